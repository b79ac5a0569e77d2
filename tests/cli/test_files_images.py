"""Each image format, as it is met in the wild and when it is damaged."""

import gzip
import re
import resource
import shlex
import struct
from pathlib import Path

import h5py
import nibabel as nb
import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy.io import savemat
from volumes import (
    FLIP,
    GRID,
    SCAN,
    SHEAR,
    Volume,
    W,
    as_read,
    assert_same,
    assert_shows,
    from_itk,
    load,
    matrix,
    nifti,
    rewrite,
    save,
    save_transform,
    slope,
    to_itk,
)

cases = pytest.mark.parametrize
FRAMES = SCAN.holding(np.stack([SCAN.voxels, SCAN.voxels[::-1], 3 * SCAN.voxels], -1))
NAMES = ["a.nii", "a.nii.gz", "a.img", "a.hdr", "a.nrrd", "a.nhdr", "a.mha", "a.mhd", "a.mgz"]


@cases("name", [*NAMES, "a.mgh", "a.img.gz"])
def test_format_loads_without_a_warning(ninefold, name):
    found, warnings = as_read(ninefold, save(name, SCAN))
    assert_same(found, SCAN)
    assert warnings == ""


@cases("name", NAMES)
@cases("compress", [False, True])
def test_truncated_voxels_are_refused(refused, name, compress):
    save(name, SCAN, compress)
    rewrite(max(Path().iterdir(), key=lambda path: path.stat().st_size), lambda raw: raw[:-900])
    assert "truncated" in refused("info", name)


@cases("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.mha", "a.mgh", "a.mgz"])
@cases("kept", [0, 3, 40])
def test_truncated_header_is_refused(refused, name, kept):
    assert name in refused("info", rewrite(save(name, SCAN), lambda raw: raw[:kept]))


@cases("name", ["a.nii.gz", "a.nrrd", "a.mha", "a.mgz"])
def test_wrong_checksum_is_refused(refused, name):
    rewrite(save(name, SCAN), lambda raw: raw[:-1] + bytes([raw[-1] ^ 1]))
    assert "corrupt" in refused("info", name)


@cases("name", ["a.hdr", "a.nhdr", "a.mhd"])
def test_missing_half_of_a_pair_is_named(refused, name):
    save(name, SCAN)
    (data,) = (path for path in Path().iterdir() if path.name != name)
    data.unlink()
    assert data.name in refused("info", name)


@cases("name", ["a.nhdr", "a.mhd"])
@cases("encoding, end", [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_header_saved_by_an_editor(ninefold, name, encoding, end):
    rewrite(save(name, SCAN), lambda raw: raw.decode().replace("\n", end).strip().encode(encoding))
    assert_same(as_read(ninefold, name)[0], SCAN)


def test_decimal_comma_in_a_header_is_refused(refused):
    rewrite(save("a.mhd", SCAN), lambda raw: raw.replace(b"Spacing = 1.", b"Spacing = 1,"))
    assert "not a number" in refused("info", "a.mhd")


def test_content_decides_the_format(ninefold):
    raw = Path(save("a.nii", SCAN)).read_bytes()
    Path("plain.nii.gz").write_bytes(raw)
    Path("two_members.nii").write_bytes(gzip.compress(raw[:999]) + gzip.compress(raw[999:]))
    save("plain.nii", SCAN.holding(0 * SCAN.voxels))
    for name in ["plain.nii.gz", "two_members.nii"]:
        assert_same(as_read(ninefold, name)[0], SCAN)


def test_big_endian_nifti_with_a_rescale(ninefold):
    image = nb.Nifti1Image(SCAN.voxels / 7, SCAN.ras, nb.Nifti1Header(endianness=">"), dtype="i2")
    image.to_filename("a.nii")
    assert_same(as_read(ninefold, "a.nii")[0], load("a.nii"))


@cases("unit, mm", [("micron", 1e-3), ("meter", 1e3)])
def test_units_become_millimetres(ninefold, unit, mm):
    image = nifti(Volume(SCAN.voxels, matrix(scale=1 / mm) @ SCAN.ras))
    image.header.set_xyzt_units(unit)
    image.to_filename("a.nii")
    assert_same(as_read(ninefold, "a.nii")[0], SCAN)


def test_files_without_an_orientation_say_so(ninefold):
    nifti(SCAN, sform=0, qform=0).to_filename("bare.nii")
    nb.AnalyzeImage(*SCAN).to_filename("old.img")
    for name, ras in ("bare.nii", matrix(scale=SCAN.spacing)), ("old.img", None):
        found, warnings = as_read(ninefold, name)
        # Without a form code, nibabel would make a guess of its own.
        found = found._replace(ras=nb.load("as_read.nii").get_sform())
        assert_same(found, Volume(SCAN.voxels, load(name).ras if ras is None else ras))
        assert "left and right" in warnings


def test_negative_voxel_size_is_a_dispute(ninefold):
    rewrite(save("a.nii", SCAN), lambda raw: raw[:83] + bytes([raw[83] | 0x80]) + raw[84:])
    found, warnings = as_read(ninefold, "a.nii")
    assert_same(found, SCAN)
    assert "negative" in warnings


def disputed(kind):
    """Saves a file that ITK misplaces, and returns its name and what it holds."""
    truth = slope(SCAN.times(SHEAR if kind == "shear" else np.eye(4)))
    image = nifti(truth.holding(truth.voxels.astype("f4")), sform=2, qform=int(kind != "pixdim"))
    if kind == "forms":
        image.set_qform(W @ SCAN.ras, 1)
    if kind == "pixdim":
        image.header.set_zooms((1, 1, 1))
    image.to_filename("Zoë's scan.nii")
    return "Zoë's scan.nii", truth


@cases("kind", ["shear", "forms", "pixdim"])
def test_remedy_makes_itk_agree(ninefold, kind):
    name, truth = disputed(kind)
    assert_same(as_read(ninefold, name)[0], truth)
    report = ninefold("info", name).stdout
    assert "itk_geometry_differs" in report
    ninefold(*shlex.split(report.split("`")[1])[1:])
    assert "Warning" not in ninefold("info", "copy.nii.gz").stdout
    transform = sitk.ReadTransform(save_transform("w.tfm", W))
    grid = sitk.ReadImage(save("grid.nii", GRID))
    theirs = sitk.Resample(sitk.ReadImage("copy.nii.gz"), grid, transform)
    assert_shows(from_itk(theirs), truth, W, margin=1.5)


@cases("name", ["a.nii.gz", "a.mgz"])
def test_frames_load(ninefold, name):
    assert_same(as_read(ninefold, save(name, FRAMES))[0], FRAMES)


def save_nrrd(voxels, *fields, encoding="raw"):
    head = ["NRRD0005", "type: short", f"dimension: {voxels.ndim}", "endian: big"]
    head += ["sizes: " + " ".join(map(str, voxels.shape)), f"encoding: {encoding}", *fields]
    flat = voxels.ravel("F").astype(">i2")
    data = " ".join(map(str, flat)).encode() if encoding == "ascii" else flat.tobytes()
    Path("a.nrrd").write_bytes("\r\n".join([*head, "", ""]).encode() + data)
    return "a.nrrd"


@cases("place, encoding", [(0, "raw"), (3, "raw"), (2, "ascii")])
def test_nrrd_list_of_volumes_in_ras_microns(ninefold, place, encoding):
    *axes, origin = (f"({x},{y},{z})" for x, y, z in 1000 * SCAN.ras[:3].T)
    kinds = ["domain"] * 3
    axes.insert(place, "none")
    kinds.insert(place, "list")
    name = save_nrrd(
        np.moveaxis(FRAMES.voxels, 3, place),
        "space: right-anterior-superior",
        "space directions: " + " ".join(axes),
        "kinds: " + " ".join(kinds),
        'space units: "um" "um" "um"',
        f"space origin: {origin}",
        encoding=encoding,
    )
    assert_same(as_read(ninefold, name)[0], FRAMES)


@cases("name", ["a.nii", "a.nrrd", "a.mha"])
def test_vectors_and_slices_are_refused(refused, name):
    sitk.WriteImage(sitk.Image([5, 6, 7], sitk.sitkVectorFloat32, 3), name)
    assert "vector" in refused("info", name)
    sitk.WriteImage(sitk.Image([5, 6], sitk.sitkFloat32), name)
    assert "2-D" in refused("info", name)


def save_minc(volume):
    with h5py.File("a.mnc", "w") as file:
        root = file.create_group("minc-2.0")
        root.create_group("info")
        steps = volume.spacing * (1, -1, 1)
        cosines = volume.ras[:3, :3] / steps
        starts = np.linalg.solve(cosines, volume.ras[:3, 3])
        for i, axis in enumerate("xyz"):
            root.create_dataset(f"dimensions/{axis}space", data=0).attrs.update(
                length=np.int32(volume.voxels.shape[i]),
                step=steps[i],
                start=starts[i],
                direction_cosines=cosines[:, i],
                spacing=np.bytes_("regular__"),
            )
        image = root.create_dataset("image/0/image", data=volume.voxels.T)
        image.attrs.update(dimorder=np.bytes_("zspace,yspace,xspace"), valid_range=[0.0, 4000.0])
        root["image/0/image-min"], root["image/0/image-max"] = 0.0, 2000.0
    return "a.mnc"


def test_minc2(ninefold, refused):
    found, _ = as_read(ninefold, save_minc(SCAN.holding(2 * SCAN.voxels)))
    assert_shows(found, SCAN)
    assert "truncated" in refused("info", rewrite("a.mnc", lambda raw: raw[:-900]))


@cases(
    "name, start, remedy",
    [
        ("a.mnc", b"CDF\1", "mincconvert"),
        ("a.PAR", b"#", "dcm2niix"),
        ("a+orig.HEAD", b"t", "3dAFNI"),
    ],
)
def test_unread_formats_name_their_converter(refused, name, start, remedy):
    Path(name).write_bytes(start + bytes(200))
    assert remedy in refused("info", name)


@cases("order", "<>")
@cases("kind, name", [(nb.Nifti2Image, "a.nii.gz"), (nb.Nifti2Pair, "a.img")])
def test_nifti2(ninefold, order, kind, name):
    image = kind(FRAMES.voxels / 7, FRAMES.ras, kind.header_class(endianness=order), dtype="i2")
    image.set_qform(FRAMES.ras, 1)
    image.set_sform(None, 0)
    image.to_filename(name)
    assert_same(as_read(ninefold, name)[0], load(name))


def test_afni_bucket_is_read_and_a_warp_is_not(ninefold, refused):
    image = nifti(FRAMES.holding(FRAMES.voxels[:, :, :, None]))
    image.to_filename("a.nii")
    assert_same(as_read(ninefold, "a.nii")[0], FRAMES)
    for intent in 1006, 1007, 2006:
        image.header["intent_code"] = intent
        image.to_filename("a.nii")
        assert "vector" in refused("info", "a.nii")


def test_mgh_of_unsigned_shorts_or_without_geometry(ninefold, refused):
    bright = SCAN.holding(SCAN.voxels.astype("u2") + 40000)
    save("a.mgh", bright.holding(bright.voxels.view("i2")))
    rewrite("a.mgh", lambda raw: raw[:23] + b"\x0a" + raw[24:])
    assert_same(as_read(ninefold, "a.mgh")[0], bright)
    rewrite("a.mgh", lambda raw: raw[:29] + b"\0" + raw[30:])
    assert "--spacing" in refused("apply", "a.mgh", "--header-only", "-o", "out.nii")
    assert "no_orientation" in ninefold("info", "a.mgh").stdout


@cases("key", ["mat", "M"])
@cases("options", [{"format": "4"}, {}, {"do_compression": True}], ids=["v4", "v6", "v7"])
def test_spm_places_an_analyze_image(ninefold, refused, key, options):
    nb.AnalyzeImage(*SCAN).to_filename("a.img")
    from_1 = matrix(scale=(-1 if key == "M" else 1, 1, 1)) @ SCAN.ras @ matrix(shift=(-1, -1, -1))
    savemat("a.mat", {"note": "text", key: from_1}, **options)
    found, warnings = as_read(ninefold, "a.img")
    assert_same(found, SCAN)
    assert ("left and right" in warnings) == (key == "M")
    rewrite("a.mat", lambda raw: raw[:-30])
    assert "a.mat" in refused("info", "a.img")
    np.savetxt("a.mat", W)  # As FLIRT writes.
    assert "left and right" in as_read(ninefold, "a.img")[1]


@cases("unit, mm", [("micrometres", 1e-3), ("Centimeters", 10), ("µm", 1e-3), ("furlong", None)])
def test_nrrd_unit_is_known_or_refused(ninefold, refused, unit, mm):
    name = save_nrrd(SCAN.voxels, "spacings: 2 3 4", f'units: "{unit}" "{unit}" "mm"')
    if mm:
        assert as_read(ninefold, name)[0].spacing == pytest.approx([2 * mm, 3 * mm, 4])
    else:
        assert unit in refused("apply", name, "--header-only", "-o", "out.nii")


def test_no_voxel_size_is_invented(ninefold, refused):
    rewrite(save("a.mhd", SCAN), lambda raw: re.sub(rb"ElementSpacing.*\n", b"", raw))
    for name in ["a.mhd", save_nrrd(SCAN.voxels)]:
        assert "--spacing" in refused("apply", name, "--header-only", "-o", "out.nii")
        assert as_read(ninefold, name, "--spacing", "2,3,4")[0].spacing == pytest.approx([2, 3, 4])


@cases("name", ["a.nii", "a.nrrd", "a.mha"])
@cases("kind", ["vector", "complex"])
def test_any_voxels_serve_as_a_reference(ninefold, name, kind):
    part = to_itk(SCAN.holding(SCAN.voxels.astype("f4")))
    make = sitk.Compose if kind == "vector" else sitk.RealAndImaginaryToComplex
    sitk.WriteImage(make(part, part), name)
    ninefold("apply", save("scan.nii", SCAN), "--reference", name, "-o", "out.nii")
    assert_same(load("out.nii"), SCAN)


def save_tiff(name, voxels, **options):
    first, *rest = (Image.fromarray(page.astype("u2")) for page in voxels.T)
    first.save(name, save_all=True, append_images=rest, **options)
    return name


STACK = Volume(SCAN.voxels, FLIP @ matrix(scale=(0.02, 0.025, 0.1)))


def test_tiff_needs_its_voxel_size(ninefold, refused):
    save_tiff("a.tif", SCAN.voxels, compression="tiff_lzw", dpi=(72, 72))
    assert "--spacing" in refused("apply", "a.tif", "--header-only", "-o", "out.nii")
    assert "no_spacing" in ninefold("info", "a.tif").stdout
    assert_same(as_read(ninefold, "a.tif", "--spacing", "0.02,0.025,0.1")[0], STACK)


def test_imagej_stack(ninefold, refused):
    text = "ImageJ=1.54\nimages=17\nslices=17\nunit=micron\nspacing=100\n"
    save_tiff("a.tif", SCAN.voxels, description=text, x_resolution=0.05, y_resolution=0.04)
    assert_same(as_read(ninefold, "a.tif")[0], STACK)
    save_tiff("a.tif", SCAN.voxels, description=text + "channels=2\n")
    assert "channels" in refused("info", "a.tif")


def test_folder_of_tiff_slices_is_in_numeric_order(ninefold):
    Path("stack").mkdir()
    for k in range(17):
        save_tiff(f"stack/slice{k}.TIF", SCAN.voxels[..., k : k + 1])
    assert_same(as_read(ninefold, "stack", "--spacing", "0.02,0.025,0.1")[0], STACK)


@cases(
    "names, cause",
    [("s1 s2 s4 s5", "missing"), ("c0z0 c0z1 c1z0 c1z1", "channels"), ("s1 s2 preview", "preview")],
)
def test_folder_that_is_not_one_whole_stack_is_refused(refused, names, cause):
    Path("stack").mkdir()
    for name in names.split():
        save_tiff(f"stack/{name}.tif", SCAN.voxels[..., :1])
    assert cause in refused("info", "stack")


def ome(order, planes=""):
    return f"""<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06">
        <Image><Pixels DimensionOrder = '{order}' SizeZ="17" SizeT="3" SizeC="1" PhysicalSizeX="20"
        PhysicalSizeY="25" PhysicalSizeYUnit="&#181;m" PhysicalSizeZ="0.1" PhysicalSizeZUnit="mm"
        >{planes}</Pixels></Image></OME>"""


@cases("order", ["XYZCT", "XYCTZ", "listed"])
def test_ome_orders_the_pages(ninefold, refused, order):
    places = [(z, t) for t in range(3) for z in range(17)]
    places = {"XYZCT": places, "XYCTZ": sorted(places), "listed": places[::-1]}[order]
    listed = "".join(
        f'<TiffData IFD="{i}" FirstZ="{z}" FirstT="{t}"/>' for i, (z, t) in enumerate(places)
    )
    text = ome("XYZTC", listed) if order == "listed" else ome(order, "<TiffData/>")
    pages = np.stack([FRAMES.voxels[..., z, t] for z, t in places], -1)
    found = as_read(ninefold, save_tiff("a.ome.tif", pages, description=text))[0]
    assert_same(found, STACK.holding(FRAMES.voxels))
    assert "missing" in refused("info", save_tiff("a.tif", pages[..., :34], description=text))


@cases("share", [0.3, 0.5, 0.7, 0.99])
@cases("compression", ["raw", "tiff_lzw"])
def test_truncated_tiff_is_refused(refused, share, compression):
    name = save_tiff("a.tif", SCAN.voxels, compression=compression)
    assert "truncated" in refused("info", rewrite(name, lambda raw: raw[: int(share * len(raw))]))


def test_size_past_the_file_or_the_memory_is_refused(ninefold, refused):
    rewrite(save("a.nii", SCAN), lambda raw: raw[:42] + struct.pack("<3h", *[2048] * 3) + raw[48:])
    assert "cannot hold" in refused("info", "a.nii")
    with Path("a.nii").open("ab") as file:
        file.truncate(352 + 2 * 2048**3)  # Sparse.

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))

    message = ninefold("info", "a.nii", status=2, preexec_fn=limit).stderr
    Path("a.nii").unlink()
    assert "a.nii" in message and "17.2 GB of memory" in message
