"""DICOM series that the tests write with pydicom."""

import copy
import gzip
import shlex
import shutil
import struct
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from dicoms import decimals, export, multiframe, planes, tags
from pydicom import uid
from volumes import (
    FLIP,
    SCAN,
    SHEAR,
    as_read,
    assert_same,
    assert_shows,
    from_itk,
    load,
    matrix,
    rewrite,
    save,
    slope,
)

cases = pytest.mark.parametrize


def encoded(made, syntax):
    for plane in made:
        if syntax.is_compressed:
            plane.compress(syntax)
        else:
            plane.file_meta.TransferSyntaxUID = syntax
    return made


SYNTAXES = [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless]


@cases("syntax", SYNTAXES, ids=lambda syntax: syntax.keyword)
def test_series_loads_from_its_folder_or_any_file(ninefold, syntax):
    export(encoded(planes(SCAN), syntax))
    for name in ["study", "study/i14"]:
        found, warnings = as_read(ninefold, name)
        assert_same(found, SCAN)
        assert warnings == ""


@cases("pack", [list, multiframe])
def test_tilted_shuffled_slices_with_their_own_slopes(ninefold, pack):
    made = planes(SCAN.times(SHEAR), slopes=(1, 0.5, 0.125))
    found, warnings = as_read(ninefold, export(pack(made[1::2] + made[::2])))
    assert_same(found, SCAN.times(SHEAR))
    assert "sheared" in warnings


@cases("pack", [list, multiframe])
def test_uneven_tilted_slices_and_their_remedy(ninefold, pack):
    truth = slope(SCAN.times(SHEAR))
    made = planes(truth)
    export(pack([made[k] for k in (0, 1, 2, 3, 5, 6, 9, 12, 16)]))
    assert_same(as_read(ninefold, "study")[0], truth)
    report = ninefold("info", "study").stdout
    assert "uneven_slices" in report and "itk_geometry_differs" in report
    ninefold(*shlex.split(report.split("`")[1])[1:], "--type", "float32")
    assert_shows(from_itk(sitk.ReadImage("copy.nii.gz")), truth)


def test_repeated_positions(ninefold, refused):
    early = planes(SCAN, AcquisitionNumber=1)
    late = planes(
        SCAN.holding(2 * SCAN.voxels),
        AcquisitionNumber=2,
        SeriesInstanceUID=early[0].SeriesInstanceUID,
    )
    assert_same(as_read(ninefold, export(early + early[3:5], "copied"))[0], SCAN)
    both = SCAN.holding(np.stack([SCAN.voxels, 2 * SCAN.voxels], -1))
    assert_same(as_read(ninefold, export(late + early, "timed"))[0], both)
    assert "repeated" in refused("info", export(early + late[:4], "partial"))


def mosaic(volume, direction):
    """Five tiles by five, with the slices in the given direction along the volume's third axis."""
    nx, ny, nz = volume.voxels.shape
    tiles = np.zeros((5 * nx, 5 * ny, 1), "i2")
    for k in range(nz):
        row, column = divmod(k, 5)
        tiles[column * nx :, row * ny :, 0][:nx, :ny] = volume.voxels[..., ::direction][..., k]
    corner = matrix(shift=(-2 * nx, -2 * ny, 0 if direction > 0 else nz - 1))
    (frame,) = planes(
        volume.holding(tiles).times(corner),
        SOPClassUID=uid.MRImageStorage,
        ImageType=["ORIGINAL", "PRIMARY", "MOSAIC"],
        SpacingBetweenSlices=decimals(volume.spacing[2]),
    )
    normal = direction * (FLIP @ volume.ras)[:3, 2] / volume.spacing[2]
    header = struct.pack("<4s4B2I", b"SV10", 4, 3, 2, 1, 2, 77)
    for name, kind, values in (
        (b"NumberOfImagesInMosaic", b"US", [nz]),
        (b"SliceNormalVector", b"FD", decimals(normal)),
    ):
        header += struct.pack("<64sI4s3I", name, len(values), kind, 4, len(values), 77)
        for value in values:
            header += struct.pack("<4I12s", 12, 12, 77, 12, str(value).encode())
    frame.private_block(0x29, "SIEMENS CSA HEADER", create=True).add_new(0x10, "OB", header)
    return frame


@cases("direction", [1, -1])
def test_mosaic(ninefold, refused, direction):
    frame = mosaic(SCAN, direction)
    assert_same(as_read(ninefold, export([frame]))[0], SCAN)
    frame.remove_private_tags()
    assert "mosaic" in refused("info", export([frame]))


def test_what_is_not_the_scan_is_passed_over(ninefold):
    made = planes(SCAN)
    (scout,) = planes(
        SCAN.holding(SCAN.voxels[..., :1]).times(matrix((90, 0, 0))),
        SeriesInstanceUID=made[0].SeriesInstanceUID,
    )
    dose = planes(SCAN, 8, SOPClassUID=uid.RTDoseStorage, Modality="RTDOSE")
    structures = tags(SOPClassUID=uid.RTStructureSetStorage, SOPInstanceUID=uid.generate_uid())
    structures.file_meta = copy.deepcopy(scout.file_meta)
    export([*made, scout], "study/a/b")
    export([*dose, structures], "study/rt")
    Path("study/notes.txt").write_text("Some notes.\n" * 30)
    Path("study/a/b/._i0").write_bytes(bytes(500))
    found, warnings = as_read(ninefold, "study")
    assert_same(found, SCAN)
    assert "left out" in warnings


def test_several_series_are_listed_and_chosen(ninefold, refused):
    other = SCAN.holding(SCAN.voxels[::-1])
    made = planes(other, 11)
    export(planes(SCAN))
    export(made, stem="j")
    for options in [], ["--series", "5"]:
        message = refused("info", "study", *options)
        assert all(word in message for word in ["--series", "scan 4", "scan 11", "17 slices"])
    assert_same(as_read(ninefold, "study", "--series", 4)[0], SCAN)
    assert_same(as_read(ninefold, "study", "--series", made[0].SeriesInstanceUID)[0], other)
    assert_same(as_read(ninefold, "study/j7")[0], other)


@cases("syntax", SYNTAXES, ids=lambda syntax: syntax.keyword)
def test_a_slice_cut_anywhere_is_refused(ninefold, syntax):
    export(encoded(planes(SCAN)[:4], syntax))
    whole = Path("study/i7").read_bytes()
    for kept in range(132, len(whole) - 4, 131):
        Path("study/i7").write_bytes(whole[:kept])
        assert "study/i7" in ninefold("info", "study", status=2).stderr, kept


def test_preamble_that_looks_like_another_format(ninefold):
    made = planes(SCAN)
    made[0].preamble = struct.pack("<i124x", 348)
    assert_same(as_read(ninefold, export(made) + "/i0")[0], SCAN)


@cases("left", [0, 100, 140])
def test_a_file_without_identity_is_a_slice_only_if_it_is_named_as_one(ninefold, refused, left):
    remnant = Path(export(planes(SCAN)), "i7").read_bytes()[:left]
    Path("study/preview.dcm").write_bytes(remnant)
    Path("study/notes.dcm").write_text("Not DICOM.\n" * 30)
    Path("study/index.bin").write_bytes(b"\2\0\0\0" + bytes(range(200)))
    for name in ["study", "study/i0"]:
        assert_same(as_read(ninefold, name)[0], SCAN)
    Path("study/preview.dcm").rename("study/i999")
    assert "i999" in refused("info", "study")


@cases("kind", [uid.RawDataStorage, uid.MRSpectroscopyStorage, "1.3.46.670589.11.0.0.12.2"])
def test_an_object_with_a_matrix_size_and_no_pixels_is_passed_over(ninefold, kind):
    made = planes(SCAN)
    extra = copy.deepcopy(made[0])
    extra.SOPClassUID = kind
    del extra.PixelData
    found, warnings = as_read(ninefold, export([*made, extra]))
    assert_same(found, SCAN)
    assert warnings == ""


@cases("fault, cause", [("cut", "truncated"), ("unplaced", "position")])
def test_an_unreadable_series_still_counts_in_the_choice(ninefold, refused, fault, cause):
    made = planes(SCAN, 5)
    if fault == "unplaced":
        for plane in made:
            del plane.ImagePositionPatient
    for path in Path(export(made)).iterdir():
        rewrite(path, lambda raw: raw[:-50] if fault == "cut" else raw)
    export(planes(SCAN), stem="j")
    assert "cannot be read" in refused("info", "study")
    assert cause in refused("info", "study", "--series", 5)
    assert_same(as_read(ninefold, "study", "--series", 4)[0], SCAN)


@cases("kept", [[*range(6), *range(8, 17)], [0, 1, 2, 3, 9, 13, 14, 15, 16], [0, 1, 16]])
def test_a_hole_is_not_filled(refused, kept):
    made = planes(SCAN)
    assert "slices are missing" in refused("info", export([made[k] for k in kept]))


def test_gzipped_files_are_read(ninefold):
    for path in sorted(Path(export(planes(SCAN))).iterdir())[::2]:
        Path(rewrite(path, gzip.compress)).rename(f"{path}.gz")
    for name in ["study", "study/i0.gz"]:
        assert_same(as_read(ninefold, name)[0], SCAN)


@cases("bits", [16, 32])
def test_big_endian_pixels_are_right_or_refused(ninefold, refused, bits):
    Path("study").mkdir()
    for k, plane in enumerate(planes(SCAN)):
        plane.PixelData = plane.pixel_array.astype(f">i{bits // 8}").tobytes()
        plane.BitsAllocated, plane.BitsStored, plane.HighBit = bits, bits, bits - 1
        plane.file_meta.TransferSyntaxUID = uid.ExplicitVRBigEndian
        pydicom.dcmwrite(f"study/{k}", plane, enforce_file_format=True)
    if bits == 16:
        assert_same(as_read(ninefold, "study")[0], SCAN)
    else:
        assert "big-endian" in refused("info", "study")


def test_colours_serve_only_as_a_reference(ninefold, refused):
    made = planes(SCAN)
    for plane in made:
        plane.set_pixel_data(np.zeros((plane.Rows, plane.Columns, 3), "u1"), "RGB", 8)
    assert "colours" in refused("info", export(made))
    ninefold("apply", save("scan.nii", SCAN), "--reference", "study", "-o", "out.nii")
    assert_same(load("out.nii"), SCAN)


def test_united_imaging_tiles(ninefold, refused):
    made = planes(SCAN, ImageType=["ORIGINAL", "PRIMARY", "M", "VFRAME"])
    pixels = [plane.pixel_array for plane in made] + [0 * made[0].pixel_array] * 3
    listed = [tags(ImagePositionPatient=plane.ImagePositionPatient) for plane in made]
    frame = made[0]
    frame.set_pixel_data(np.block([pixels[k : k + 5] for k in range(0, 20, 5)]), "MONOCHROME2", 16)
    del frame.ImagePositionPatient
    frame.private_block(0x65, "Image Private Header", create=True).add_new(0x51, "SQ", listed)
    assert_same(as_read(ninefold, export([frame]))[0], SCAN)
    frame.remove_private_tags()
    assert "United Imaging" in refused("info", export([frame]))


def test_cut_multiframe_and_lone_slice_are_refused(refused):
    export(multiframe(planes(SCAN)))
    assert "truncated" in refused("info", rewrite("study/i0", lambda raw: raw[:-50]))
    assert "2-D" in refused("info", export(planes(SCAN)[:1], "one"))


def test_nothing_tells_who_the_patient_is(ninefold, refused):
    export(planes(SCAN))
    said = ninefold("info", "study").stdout
    for name in ["out.nii", "out.nrrd", "out.mha", "out.mgh"]:
        said += ninefold("apply", "study", "--reference", "study", "-o", name).stderr
        said += Path(name).read_text("latin-1")
    shutil.copytree(export(planes(SCAN, 9), "more"), "study/more")
    assert "Secret" not in said + refused("info", "study")
