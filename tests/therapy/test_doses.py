"""Doses that are written for another series, and the whole numbers of a CT."""

from pathlib import Path

import nibabel as nb
import numpy as np
import pydicom
import pytest
from clinic import assert_valid, series
from nibabel.affines import apply_affine
from numpy.testing import assert_allclose
from plans import MOVE, PLAN, bent, blank, centres, dose, dose_in, move, radii, save_field
from volumes import SCAN, load, matrix, save

GRID = blank((33, 31, 37), (3, 3.5, 2.5))


def gray(points):
    return 60 * np.exp(-(radii(points, (4, -3, 2)) ** 2) / 400)


def integral(volume):
    return volume.voxels.sum() * volume.spacing.prod()


@pytest.mark.parametrize("degrees", [(0, 0, 0), (0, 180, 0), (90, 20, 0)])
def test_a_dose_keeps_its_values_its_integral_and_its_meaning(ninefold, degrees):
    made = series("day", blank((20, 20, 6), degrees=degrees))
    old = GRID.holding(gray(centres(GRID)))
    ninefold("apply", dose("rd.dcm", old), "-r", "day", "-t", move(), "-o", "new.dcm")
    new, tags = dose_in("new.dcm"), pydicom.dcmread("new.dcm")
    assert abs(new.voxels - gray(apply_affine(MOVE, centres(new)))).max() < 1.1
    assert integral(new) == pytest.approx(integral(old), rel=1e-3)
    assert_allclose(sorted(new.spacing), sorted(old.spacing))
    assert_allclose(tags.ImageOrientationPatient, made[0].ImageOrientationPatient, atol=1e-6)
    assert (tags.DoseUnits, tags.DoseType, tags.DoseSummationType) == ("GY", "EFFECTIVE", "PLAN")
    assert tags.ReferencedRTPlanSequence[0].ReferencedSOPInstanceUID == "1.2.9"
    assert tags.FrameOfReferenceUID == made[0].FrameOfReferenceUID
    assert (tags.StudyInstanceUID, tags.SpatialTransformOfDose) == (
        made[0].StudyInstanceUID,
        "RIGID",
    )
    assert_valid("new.dcm")


@pytest.mark.parametrize(
    ("kind", "step", "more"), [("u4", 1e-7, {}), ("i2", 1e-3, {"DoseType": "ERROR"})]
)
def test_a_shift_interpolates_nothing(ninefold, kind, step, more):
    series("day", PLAN)
    old = GRID.holding(gray(centres(GRID)) - 30 * bool(more))
    shift = matrix(shift=(1.3, 0.4, -2.2))
    dose("rd.dcm", old, kind=kind, step=step, **more)
    ninefold("apply", "rd.dcm", "-r", "day", "-t", move(shift), "-o", "new.dcm")
    new = dose_in("new.dcm")
    assert_allclose(new.voxels, old.voxels, atol=max(step, 1e-4))
    assert_allclose(apply_affine(shift, centres(new)), centres(old), atol=1e-4)


def test_a_dose_follows_a_warp_onto_another_doses_grid_or_voxels_of_any_size(ninefold):
    day = blank((60, 56, 42))
    series("day", day)
    dose("other.dcm", PLAN, "1.2.4")
    chain = ("-t", save_field("warp.nii", bent(centres(day)) - centres(day), day), "-t", move())
    dose("rd.dcm", GRID.holding(gray(centres(GRID))))
    for onto, spacing in (("other.dcm",), PLAN.spacing), (("day", "--voxel-size", 2), 2):
        ninefold("apply", "rd.dcm", "-r", *onto, *chain, "-o", "new.dcm")
        new = dose_in("new.dcm")
        assert abs(new.voxels - gray(apply_affine(MOVE, bent(centres(new))))).max() < 1.1
        assert_allclose(new.spacing, spacing)
        assert pydicom.dcmread("new.dcm").SpatialTransformOfDose == "NON_RIGID"
        if onto == ("other.dcm",):
            assert_allclose(centres(new), centres(PLAN), atol=1e-4)


def test_a_dose_names_one_patient_and_an_image_of_it_none(ninefold, refused):
    series("day", PLAN, PatientName="Other^One", PatientID="2", AccessionNumber="2")
    onto = (dose("rd.dcm", GRID.holding(gray(centres(GRID)))), "-r", "day", "-t", move())
    for name in "new.dcm", "new.nii":
        assert "different patients" in ninefold("apply", *onto, "-o", name).stderr
        assert b"Secret" not in Path(name).read_bytes()
    assert pydicom.dcmread("new.dcm").DoseComment.startswith("TWO PATIENTS: ")
    assert ".dcm" in refused("apply", *onto, "-o", "dicom:new")
    assert "no effect" in refused("apply", *onto, "-o", "new.dcm", "--type", "uint8")
    assert "frame of reference" in refused("apply", *onto[:3], "-o", "new.dcm")
    move(matrix(shift=(500, 0, 0)))
    assert "overlap" in refused("apply", *onto, "-o", "new.dcm")


def test_a_ct_stays_in_whole_numbers_unless_that_would_lose_some(ninefold):
    def written(scan, *options, name="out.nii"):
        ninefold("apply", scan, *options, "-o", name)
        return load(name).voxels

    series("ct", SCAN)
    onto = ("-r", save("grid.nii", SCAN), "-t", move())
    exact = written("ct", *onto, "--type", "float32")
    assert exact.dtype == "f4" and (exact % 1).any()
    whole = written("ct", *onto)
    assert nb.load("out.nii").get_data_dtype() == "i2" and abs(whole - exact).max() <= 0.5
    for name in "out.nii", "out.nrrd":
        copy = written("ct", "--header-only", name=name)
        assert copy.dtype == "i2" and (copy == SCAN.voxels).all()
    assert np.isnan(written("ct", *onto, "--fill", "nan")).any()
    series("metal", SCAN, RescaleSlope=20)
    assert written("metal", "-r", "metal").max() == pytest.approx(20 * 2100 - 100)
    series("fine", SCAN, RescaleSlope=0.5)
    assert (written("fine", "-r", "fine") % 1).any()
