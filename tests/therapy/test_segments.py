"""DICOM Segmentations, wherever a structure is taken."""

import json
from pathlib import Path

import numpy as np
import pydicom
import pytest
from clinic import assert_valid, series, write
from dicoms import SECRETS, decimals, tags
from numpy.testing import assert_allclose, assert_array_equal
from plans import blank, contours_in, filled
from pydicom import uid
from volumes import FLIP, load, matrix, save

GRID = blank((13, 9, 12), (1.5, 2, 2.5), (10, -20, 30))  # No frame fills whole bytes.
MASKS = np.random.default_rng(1).random((2, *GRID.voxels.shape)) < 0.6
MASKS[..., [0, 1, 5, 7, 8, 11]] = False
MASKS[1, ..., 2] = False


def segmentation(kind, arrays, names=("Leber", "Läsion"), pack=np.ravel, **more):
    """Without the empty frames, and with the rest from the top down."""
    lps = FLIP @ GRID.ras
    kept = [
        (n, k) for n, array in enumerate(arrays) for k in range(11, -1, -1) if array[..., k].any()
    ]
    made = tags(
        SOPClassUID=f"1.2.840.10008.5.1.4.1.1.66.{7 if kind == 'LABELMAP' else 4}",
        Modality="SEG",
        SpecificCharacterSet="ISO_IR 100",
        FrameOfReferenceUID="1.2.3",
        SegmentationType=kind,
        SegmentSequence=[
            tags(
                SegmentNumber=n,
                SegmentLabel=name,
                RecommendedDisplayCIELabValue=[34891, 53480, 50167],
            )
            for n, name in enumerate(names, 1)
        ],
        SharedFunctionalGroupsSequence=[
            tags(
                PlaneOrientationSequence=[
                    tags(ImageOrientationPatient=decimals((lps[:3, :2] / GRID.spacing[:2]).T))
                ],
                PixelMeasuresSequence=[tags(PixelSpacing=[2, 1.5], SliceThickness=2.5)],
            )
        ],
        PerFrameFunctionalGroupsSequence=[
            tags(
                PlanePositionSequence=[tags(ImagePositionPatient=decimals(lps[:3] @ [0, 0, k, 1]))],
                SegmentIdentificationSequence=[tags(ReferencedSegmentNumber=n + 1)],
            )
            for n, k in kept
        ],
        **SECRETS,
        **more,
    )
    frames = np.array([arrays[n][..., k].T for n, k in kept], "u1")
    made.set_pixel_data(frames, "MONOCHROME2", 8)
    if kind == "BINARY":
        made.update({"BitsAllocated": 1, "BitsStored": 1, "HighBit": 0})
        made.PixelData = np.packbits(pack(frames), -1, "little").tobytes()
    return made


def drawn(ninefold, name):
    ninefold("apply", name, "-r", save("grid.nii", GRID), "-o", "drawn.nii")
    assert b"Secret" not in Path("drawn.nii").read_bytes()
    return load("drawn.nii").voxels


@pytest.mark.parametrize(
    "made",
    [
        segmentation("BINARY", MASKS),
        segmentation("BINARY", MASKS, pack=lambda frames: frames.reshape(len(frames), -1)),
        segmentation("FRACTIONAL", 200 * MASKS, MaximumFractionalValue=200),
    ],
    ids=["binary", "each frame on a byte", "fractions that are whole"],
)
def test_overlapping_segments_are_drawn_and_become_structures(ninefold, refused, made):
    write("seg.dcm", made)
    assert_array_equal(drawn(ninefold, "seg.dcm#1"), MASKS[0])
    assert_array_equal(drawn(ninefold, "seg.dcm#LÄSION"), MASKS[1])
    assert "2  Läsion" in ninefold("info", "seg.dcm").stdout
    assert "2  Läsion" in refused("apply", "seg.dcm", "-r", "grid.nii", "-o", "all.nii")
    planes = series("ct", GRID, FrameOfReferenceUID="1.2.3")
    ninefold("apply", "seg.dcm", "-r", "ct", "-o", "rs.dcm")
    for name, mask in zip(("Leber", "Läsion"), MASKS):
        assert_array_equal(filled(contours_in("rs.dcm")[name], GRID, planes), mask)
    assert pydicom.dcmread("rs.dcm").ROIContourSequence[0].ROIDisplayColor == [255, 0, 0]
    assert_valid("rs.dcm")


def test_a_label_map_is_read_whole_or_by_segment(ninefold):
    labels = np.where(MASKS[1], 2, MASKS[0])
    made = segmentation("LABELMAP", [labels])
    made.compress(uid.RLELossless)
    made.save_as("seg.dcm", enforce_file_format=True)
    assert_array_equal(drawn(ninefold, "seg.dcm"), labels)
    assert_array_equal(drawn(ninefold, "seg.dcm#Läsion"), labels == 2)


def test_a_fractional_segment_is_an_image_and_no_label(ninefold, refused):
    parts = MASKS * np.random.default_rng(2).integers(1, 201, MASKS.shape)
    write("seg.dcm", segmentation("FRACTIONAL", parts, MaximumFractionalValue=200))
    assert_allclose(drawn(ninefold, "seg.dcm#2"), parts[1] / 200, atol=1e-4)
    series("ct", GRID, FrameOfReferenceUID="1.2.3")
    for words in [
        ("apply", "seg.dcm#2", "-r", "ct", "-o", "rs.dcm"),
        ("apply", "seg.dcm#2", "-r", "ct", "-o", "x.nii", "--interpolation", "label"),
        ("evaluate", "--fixed-labels", "seg.dcm#1", "--moving-labels", "seg.dcm#2"),
    ]:
        assert "fractional segment" in refused(*words)


def test_a_segment_is_measured_and_belongs_to_its_frame(ninefold, refused):
    write("seg.dcm", segmentation("BINARY", MASKS))
    labels = ("--fixed-labels", save("mask.nii", GRID.holding(MASKS[1].astype("u1"))))
    ninefold("evaluate", *labels, "--moving-labels", "seg.dcm#2", "--out-json", "found.json")
    assert json.loads(Path("found.json").read_text())["labels"][0]["dice"] == 1
    series("other", GRID)
    words = ("register", "other", "other", "--fixed-mask", "seg.dcm#1", "-o", "out")
    assert "frame of reference" in refused(*words)


def test_a_cut_or_unplaced_segmentation_is_refused(refused):
    made = segmentation("BINARY", MASKS)
    whole = Path(write("seg.dcm", made)).read_bytes()
    for lost in (2, 60, 400, len(whole) // 2):
        Path("cut.dcm").write_bytes(whole[:-lost])
        assert "cut.dcm" in refused("info", "cut.dcm#1")
    del made.PerFrameFunctionalGroupsSequence[3].PlanePositionSequence
    assert "does not place" in refused("info", write("seg.dcm", made) + "#1")


@pytest.mark.parametrize("thickness", [1.25, 0.5, 5])
@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_neighbouring_frames_overrule_a_bare_thickness(ninefold, kind, thickness):
    fractional = kind == "FRACTIONAL"
    made = segmentation(kind, MASKS[:1], ["Leber"], MaximumFractionalValue=2 if fractional else 1)
    made.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].SliceThickness = thickness
    fine = GRID.holding(np.zeros((13, 9, 36), "u1")).times(
        matrix(shift=(0, 0, -1 / 3), scale=(1, 1, 1 / 3))
    )
    words = ("-r", save("fine.nii", fine), "--interpolation", "nearest", "-o", "drawn.nii")
    ninefold("apply", write("seg.dcm", made), *words)
    assert_array_equal(load("drawn.nii").voxels > 0, MASKS[0].repeat(3, 2))


def test_a_segment_keeps_its_region_and_description(ninefold):
    made = segmentation("BINARY", MASKS)
    code = tags(CodeValue="10200004", CodingSchemeDesignator="SCT", CodeMeaning="Liver")
    made.SegmentSequence[0].update({"AnatomicRegionSequence": [code], "SegmentDescription": "All"})
    series("ct", GRID, FrameOfReferenceUID="1.2.3")
    ninefold("apply", write("seg.dcm", made), "-r", "ct", "-o", "rs.dcm")
    new = pydicom.dcmread("rs.dcm")
    assert new.RTROIObservationsSequence[0].AnatomicRegionSequence[0].CodeMeaning == "Liver"
    assert new.StructureSetROISequence[0].ROIDescription == "All"
