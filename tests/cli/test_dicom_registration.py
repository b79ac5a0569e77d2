"""DICOM Spatial Registration objects, and what a registration says of two DICOM scans."""

import json
import pickle
import re
from pathlib import Path

import nibabel as nb
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from clinic import assert_valid, box, read_series, registration, series, structure_set, write
from numpy.linalg import inv
from numpy.testing import assert_allclose
from pydicom import uid
from volumes import FLIP, GRID, SCAN, Volume, assert_shows, load, matrix, save, save_transform

import ninefold as package

RIGID = matrix((9, -6, 13), (2, -3, 1))
OTHER = matrix((-4, 8, 2), (1, 1, -2))
SCANS = "--fixed", "plan", "--moving", "day"


@pytest.fixture
def frames():
    return [series(*scan)[0].FrameOfReferenceUID for scan in (("plan", GRID), ("day", SCAN))]


def matrix_in(item):
    return item.MatrixRegistrationSequence[0].MatrixSequence[0]


def numbers_in(item):
    return np.array(matrix_in(item).FrameOfReferenceTransformationMatrix, float).reshape(4, 4)


def as_read(ninefold, name, *options):
    ninefold("convert", name, "read.tfm", *options)
    numbers = np.array(sitk.ReadTransform("read.tfm").GetParameters())
    return nb.affines.from_matvec(numbers[:9].reshape(3, 3), numbers[9:])


def written(ninefold, lps, *scans):
    ninefold("convert", save_transform("t.tfm", FLIP @ lps @ FLIP), "reg.dcm", *scans or SCANS)
    return pydicom.dcmread("reg.dcm")


def test_the_matrix_takes_the_moving_scan_into_the_fixed_frame(ninefold, frames):
    """PS3.3 C.20.2.1.1. The same anatomy lies 10 mm further left on the day."""
    made = written(ninefold, matrix(shift=(10, 0, 0)))
    plan, day = made.RegistrationSequence
    assert [plan.FrameOfReferenceUID, day.FrameOfReferenceUID] == frames
    assert made.FrameOfReferenceUID == frames[0]
    assert_allclose(numbers_in(plan), np.eye(4))
    assert_allclose(numbers_in(day) @ [15, 2, 3, 1], [5, 2, 3, 1])
    others = made.StudiesContainingOtherReferencedInstancesSequence[0]
    for item, holder, folder in ((plan, made, "plan"), (day, others, "day")):
        scan = read_series(folder)
        listed = {image.ReferencedSOPInstanceUID for image in item.ReferencedImageSequence}
        assert listed == {plane.SOPInstanceUID for plane in scan}
        assert holder.StudyInstanceUID == scan[0].StudyInstanceUID
        assert holder.ReferencedSeriesSequence[0].SeriesInstanceUID == scan[0].SeriesInstanceUID
    assert made.PatientID == "SecretID"
    assert_valid("reg.dcm")


@pytest.mark.usefixtures("frames")
@pytest.mark.parametrize(
    "stored, kind",
    [
        (RIGID, "RIGID"),
        (RIGID @ matrix(scale=(1.1, 0.9, 1)), "RIGID_SCALE"),
        (matrix(scale=(1.1, 0.9, 1)) @ RIGID, "AFFINE"),
        (RIGID @ matrix(scale=(-1, 1, 1)), "AFFINE"),
    ],
)
def test_the_type_fits_the_matrix_which_reads_back(ninefold, stored, kind):
    day = written(ninefold, inv(stored)).RegistrationSequence[1]
    assert matrix_in(day).FrameOfReferenceTransformationMatrixType == kind
    assert_allclose(as_read(ninefold, "reg.dcm"), inv(stored), atol=1e-9)


def test_matrices_multiply_if_order_is_moot_and_any_two_frames_are_joined(
    ninefold, refused, frames
):
    write("two", registration(frames[0], (frames[1], RIGID, OTHER)))
    assert "order matters" in refused("convert", "two", "out.tfm")
    write("two", registration(frames[0], (frames[1], RIGID, np.eye(4), RIGID)))
    assert_allclose(as_read(ninefold, "two"), inv(RIGID @ RIGID), atol=1e-5)
    assert "DICOM Spatial Registration" in ninefold("info", "two").stdout
    write("atlas.dcm", registration("1.2.3", (frames[1], RIGID), (frames[0], OTHER)))
    assert_allclose(as_read(ninefold, "atlas.dcm", *SCANS), inv(RIGID) @ OTHER, atol=1e-5)
    assert "unclear which two" in refused("convert", "atlas.dcm", "out.tfm")


@pytest.mark.usefixtures("frames")
@pytest.mark.parametrize("way", [("-t",), ("--inverse", "-t"), ("--inverse-transform",)])
def test_the_frames_settle_the_direction(ninefold, way):
    scans = {"fixed": "day", "moving": "plan"}
    written(ninefold, inv(RIGID), *(f"--{role}={scan}" for role, scan in scans.items()))
    ninefold("apply", "day", "-r", "plan", *way, "reg.dcm", "-o", "out.nii", "--type", "float32")
    assert_shows(load("out.nii"), SCAN, FLIP @ RIGID @ FLIP)


def test_a_chain_must_meet_in_its_frames(ninefold, refused, frames):
    write("near.dcm", registration("1.2.3", (frames[0], OTHER)))
    write("far.dcm", registration("1.2.3", (frames[1], RIGID)))
    write("stray.dcm", registration("1.2.4", (frames[1], RIGID)))
    given = "apply", "day", "-r", "plan", "-o", "out.nii", "-t", "near.dcm", "-t"
    assert "registers other scans" in refused(*given, "stray.dcm")
    ninefold(*given, "far.dcm", "--type", "float32")
    assert_shows(load("out.nii"), SCAN, FLIP @ inv(RIGID) @ OTHER @ FLIP)


def test_scans_of_one_frame_are_told_apart_by_their_images(ninefold, frames):
    series("pet", SCAN, "PT", FrameOfReferenceUID=frames[0])
    written(ninefold, RIGID, "--fixed", "plan", "--moving", "pet")
    assert_allclose(as_read(ninefold, "reg.dcm"), RIGID, atol=1e-9)
    back = as_read(ninefold, "reg.dcm", "--fixed", "pet", "--moving", "plan")
    assert_allclose(back, inv(RIGID), atol=1e-9)


def test_what_is_not_these_scans_registration_is_refused(ninefold, refused, frames):
    made = written(ninefold, RIGID)
    series("other", SCAN)
    for command in (
        ("apply", "other", "-r", "plan", "-t", "reg.dcm", "-o", "out.nii"),
        ("apply", "day", "-r", "other", "-t", "reg.dcm", "--inverse", "-o", "out.nii"),
        ("register", "day", "other", "--init", "reg.dcm"),
    ):
        assert "registers other scans" in refused(*command)
    made.RegistrationSequence[1].FrameOfReferenceUID = "1.2.3"  # Its images are still the scan's.
    made.save_as("edited.dcm")
    assert "other scans" in refused("convert", "edited.dcm", "out.tfm", *SCANS)
    made.SOPClassUID = uid.DeformableSpatialRegistrationStorage
    Path("cut.dcm").write_bytes(Path("reg.dcm").read_bytes()[:-150])
    for name, expected in (
        (write("warp.dcm", made), "Deformable Spatial Registration"),
        (write("rs.dcm", structure_set([("Part", [])])), "a structure set"),
        (write("flat.dcm", registration("1.2", ("1.3", np.diag([1, 1, 0, 1])))), "singular"),
        (write("turned.dcm", registration("1.2", ("1.3", RIGID.T))), "0 0 0 1"),
        ("cut.dcm", "damaged"),
    ):
        assert expected in refused("convert", name, "out.tfm")


@pytest.mark.usefixtures("frames")
def test_an_object_needs_two_dicom_series(refused):
    series("bare", SCAN, FrameOfReferenceUID="")
    for moving, expected in (
        (save("day.nii", SCAN), "moving scan is not given as one"),
        ("bare", "no frame of reference"),
        ("day", "one series"),
    ):
        assert expected in refused("register", "day", moving, "--out-transform", "reg.dcm")


@pytest.mark.parametrize(
    "change, differs",
    [
        ({"PatientName": "NAME^SECRET^MIDDLE", "PatientID": "secretid"}, False),
        ({"PatientName": "", "PatientID": ""}, False),
        ({"PatientName": "Secret^Other"}, True),
        ({"PatientID": "Other"}, True),
        ({"PatientBirthDate": "19990102"}, True),
    ],
)
def test_patients_differ_in_more_than_spelling(ninefold, change, differs):
    series("plan", GRID, PatientBirthDate="19990101"), series("day", SCAN, **change)
    said = ninefold("apply", "day", "-r", "plan", "-t", "identity", "-o", "out.nii").stderr
    assert ("different patients" in said) == differs


def test_a_result_tells_of_patients_and_frames_and_names_none(ninefold, brains):
    image = nb.load(brains.fixed)
    brain = Volume(np.asarray(image.dataobj), image.affine)
    plan = series("plan", brain)[0]
    moved = Volume(brain.voxels, matrix(shift=(3, 4, 0)) @ brain.ras)
    day = series("day", moved, FrameOfReferenceUID=plan.FrameOfReferenceUID, PatientID="Hidden")[0]
    given = "register", "plan", "day", "--local", "-o", "out", "--out-transform", "reg.dcm"
    for option, kind, status in (("--dof=6", "warnings", 0), ("--same-subject", "reasons", (0, 3))):
        done = ninefold(*given, option, status=status)
        result = json.loads(Path("out/result.json").read_text())
        assert "different_patient" in [note["code"] for note in result[kind]]
        assert (result["verdict"] == "confident") == (kind == "warnings")
        note = next(note for note in result["warnings"] if note["code"] == "shared_frame")
        assert float(re.search(r"([\d.]+) mm", note["message"])[1]) == pytest.approx(5, abs=0.2)
        texts = [Path("out", name).read_text() for name in ("result.json", "report.html")]
        for secret in ("Secret^", "SecretID", "Hidden", day.FrameOfReferenceUID):
            assert secret not in "".join([done.stdout, done.stderr, *texts])


def test_no_object_is_written_halfway_and_no_suite_replaces_a_slice(ninefold, refused, frames):
    written(ninefold, RIGID)
    assert "no frame of reference" in refused("convert", "reg.dcm", "half.dcm", "--halfway", *SCANS)
    Path("suite.csv").write_text("id,fixed,moving,expected,tolerance_mm\na,plan,day,reg.dcm,1\n")
    assert "would replace" in refused("check", "suite.csv", "--junit", min(Path("plan").iterdir()))


def test_python_writes_an_object_and_loads_one_only_with_its_series():
    series("plan", SCAN)
    series("day", SCAN)
    result = package.register("plan", "day", dof=6, local=True)
    result.save_transform("reg.dcm")
    assert_allclose(package.Transform.load("reg.dcm", "plan", "day").lps, result.matrix, atol=1e-6)
    with pytest.raises(package.InputError, match="either way"):
        package.Transform.load("reg.dcm")


@pytest.fixture
def shifted(brains):
    """A result whose scans lie 12 mm apart, and a structure on the fixed one."""
    brain = load(str(brains.fixed))
    plan = series("plan", brain)
    series("day", Volume(brain.voxels, matrix(shift=(12, 0, 0)) @ brain.ras))
    contours = [box(brain, (20, 20), (30, 30), k, plan) for k in range(20, 30)]
    write("rs.dcm", structure_set([("GTV", contours)], plan[0].FrameOfReferenceUID))
    return package.register("plan", "day", dof=6, local=True)


def test_a_result_in_any_form_moves_a_structure_the_right_way(shifted):
    truth = package.apply("rs.dcm#GTV", "plan").array
    shifted.transform.save("reg.dcm")
    shifted.transform.inverse().save("back.dcm")
    for transform in (
        shifted,
        "reg.dcm",
        "back.dcm",
        shifted.transform.inverse(),
        pickle.loads(pickle.dumps(shifted)),
        package.Result(shifted.to_dict()),
        package.Transform.load("reg.dcm", "plan", "day"),
    ):
        for inverse in False, True:
            moved = package.apply("rs.dcm#GTV", "day", transform, inverse=inverse)
            assert np.array_equal(moved.array, truth)
    package.apply("rs.dcm#GTV", "day", shifted, output="day.nii")
    assert (
        package.evaluate(shifted, fixed_labels="day.nii", moving_labels="rs.dcm#GTV").labels[0].dice
        == 1
    )
    back = package.register("day", "plan", init=shifted, dof=6, local=True, lock=["tx"])
    assert_allclose(back.matrix, inv(shifted.matrix), atol=0.05)
    series("other", SCAN)
    with pytest.raises(package.InputError, match="registers other scans"):
        package.apply("other", "plan", shifted)
    package.apply("other", "plan", shifted.matrix)


def test_a_results_verdict_reaches_what_python_writes(shifted):
    shifted.transform.save("reg.dcm")
    assert "confident" in pydicom.dcmread("reg.dcm").ContentDescription
    doubted = package.Result(shifted.to_dict() | {"verdict": "ambiguous"})
    (package.Transform() @ doubted).save("reg.dcm", moving="day")
    package.apply("day", "plan", doubted, output="dicom:out")
    for made in pydicom.dcmread("reg.dcm"), read_series("out")[0]:
        assert made.SeriesDescription.startswith("AMBIGUOUS: ")
