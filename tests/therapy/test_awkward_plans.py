"""Sparse and flawed structures, unusual doses, second passes, and files that must survive."""

from pathlib import Path

import numpy as np
import pydicom
import pytest
from clinic import assert_valid, contour, series, structure_set, write
from dicoms import decimals, tags
from numpy.testing import assert_allclose, assert_array_equal
from plans import (
    PLAN,
    ball,
    bent,
    blank,
    centres,
    circle,
    contours_in,
    dose,
    dose_in,
    move,
    planned,
    save_field,
)
from volumes import load, matrix, save

THIN = blank((48, 44, 78), (2, 2, 1))
ONTO = ("-r", "day", "-t", "identity", "-o", "new.dcm")


def rings(*depths):
    return [contour(circle((0, 0, z), 6)) for z in depths]


@pytest.mark.parametrize("depths", [(1.5,), (-19.5, 19.5), (-31.5, -10.5, 10.5, 31.5)])
def test_sparse_contours_are_not_bridged_and_take_the_moving_scans_slices(ninefold, depths):
    series("day", THIN.times(matrix(shift=(0, 0, 0.25))))
    series("plan", PLAN, FrameOfReferenceUID="1.2.3")
    planned(("Clips", rings(*depths)))
    assert "'Clips' do not show their slices" in ninefold("apply", "rs.dcm", *ONTO).stderr
    assert len(contours_in("new.dcm")["Clips"]) == len(depths)
    for scan in "plan", save("plan.nii", PLAN):
        assert ninefold("apply", "rs.dcm", *ONTO, "--moving", scan).stderr == ""
        assert len(contours_in("new.dcm")["Clips"]) == 3 * len(depths)


def test_wide_gaps_beside_neighbouring_contours_are_not_bridged(ninefold):
    series("day", PLAN)
    planned(("Nodes", rings(-34.5, -31.5, -13.5, 4.5, 28.5)))
    assert ninefold("apply", "rs.dcm", *ONTO).stderr == ""
    assert len(contours_in("new.dcm")["Nodes"]) == 5


def test_an_unusable_structure_spoils_only_itself(ninefold, refused):
    series("day", PLAN)
    odd, shifted = rings(1.5, 4.5), rings(1.5, 4.5)
    odd[0].ContourGeometricType, shifted[0].ContourOffsetVector = "SPIRAL", [0, 0, 1]
    crossed = [*rings(1.5), contour(circle((0, 0, 0), 6)[:, [0, 2, 1]])]
    planned(("Crossed", crossed), ("Odd", odd), ("Shifted", shifted), ("GTV", ball((0, 0, 0), 12)))
    said = ninefold("apply", "rs.dcm", *ONTO).stderr
    assert [len(each) for each in contours_in("new.dcm").values()] == [0, 0, 0, 8]
    assert [line.split("'")[1] for line in said.splitlines()] == ["Crossed", "Odd", "Shifted"]
    assert "parallel" in said and "parallel" in refused("apply", "rs.dcm#Crossed", *ONTO)


def test_codes_descriptions_and_relations_are_kept(ninefold):
    series("day", PLAN)
    code = [tags(CodeValue="64033007", CodingSchemeDesignator="SCT", CodeMeaning="Niere für")]
    codes = ("AnatomicRegionSequence", "TherapeuticRoleTypeCodeSequence")
    old = structure_set([("A", rings(1.5, 4.5)), ("B", rings(1.5, 4.5))])
    old.StructureSetROISequence[0].ROIDescription = "5 mm margin"
    old.RTROIObservationsSequence[0].update(dict.fromkeys(codes, code))
    old.RTROIObservationsSequence[0].RTRelatedROISequence = [tags(ReferencedROINumber=2)]
    for name, related in (write("rs.dcm", old), [2]), ("rs.dcm#A", []):
        ninefold("apply", name, *ONTO)
        new = pydicom.dcmread("new.dcm")
        seen = new.RTROIObservationsSequence[0]
        assert new.StructureSetROISequence[0].ROIDescription == "5 mm margin"
        assert [seen[key][0].CodeMeaning for key in codes] == ["Niere für"] * 2
        assert [r.ReferencedROINumber for r in seen.get("RTRelatedROISequence", [])] == related


def test_negative_doses_are_kept_and_interpolation_makes_none(ninefold):
    series("day", PLAN)
    step = np.where(centres(PLAN)[..., 0] > 0, 20.0, 0)
    ninefold("apply", dose("rd.dcm", PLAN.holding(step - 5), kind="i2"), *ONTO)
    assert_allclose(dose_in("new.dcm").voxels, step - 5, atol=1e-3)
    dose("rd.dcm", PLAN.holding(step), kind="i2")
    ninefold("apply", "rd.dcm", "-t", move(), *ONTO, "--interpolation", "cubic")
    assert pydicom.dcmread("new.dcm").PixelRepresentation == 0


@pytest.mark.parametrize(
    ("first", "offsets"),
    [(12, [0, -3, -6, -9]), (-9, [0, 6, 12, 14, 16, 19, 25, 31]), (9, [9, 7, 5, 2])],
    ids=["falling", "uneven", "absolute"],
)
def test_a_dose_takes_another_doses_own_frames(ninefold, first, offsets):
    dose("rd.dcm", PLAN.holding(30 + centres(PLAN)[..., 2] / 2))
    place = {"ImagePositionPatient": [-4, -3, first], "GridFrameOffsetVector": decimals(offsets)}
    dose("other.dcm", blank((5, 4, len(offsets))), **place)
    assert ninefold("apply", "rd.dcm", "-r", "other.dcm", "-o", "new.dcm").stderr == ""
    new = pydicom.dcmread("new.dcm")
    assert {key: new[key].value for key in place} == {
        key: pydicom.dcmread("other.dcm")[key].value for key in place
    }
    depths = first + np.array(offsets) - offsets[0]
    assert_allclose(new.pixel_array[:, 1, 2] * new.DoseGridScaling, 30 + depths / 2, atol=0.01)
    assert_valid("new.dcm")


def test_later_passes_still_say_that_it_was_deformed(ninefold):
    series("day", PLAN)
    warp = save_field("warp.nii", bent(centres(PLAN)) - centres(PLAN), PLAN)
    for name in planned(("GTV", ball((0, 0, 0), 12))), dose("rd.dcm", PLAN):
        ninefold("apply", name, "-r", "day", "-t", warp, "-o", "0.dcm")
        for i, chain in enumerate([(), ("-t", move())]):
            ninefold("apply", f"{i}.dcm", "-r", "day", *chain, "-o", f"{i + 1}.dcm")
            new = pydicom.dcmread(f"{i + 1}.dcm")
            assert "Deformed before" in new.SeriesDescription
            assert name == "rs.dcm" or new.SpatialTransformOfDose == "NON_RIGID"


def test_no_output_replaces_another_programs_dicom_file(ninefold, refused):
    series("day", PLAN)
    slice_ = write("slice.dcm", series("plan", PLAN)[0])
    drawn = write("day/RS.dcm", structure_set([("GTV", rings(1.5, 4.5))]))
    planned(("GTV", ball((0, 0, 0), 12)))
    for name in drawn, slice_:
        before = Path(name).read_bytes()
        assert "would replace" in refused("apply", "rs.dcm", *ONTO[:-1], name)
        scans = ("--fixed", "day", "--moving", "plan")
        assert "would replace" in refused("convert", move(), name, *scans)
        assert Path(name).read_bytes() == before
    for _ in range(2):
        ninefold("apply", "rs.dcm", *ONTO)


def test_a_ct_in_unspecified_units_is_neither_rounded_nor_filled_with_air(ninefold):
    values = np.random.default_rng(0).integers(0, 14, PLAN.voxels.shape)
    series("map", PLAN.holding(values), RescaleType="US")
    onto = ("map", "-r", "map", "-t", move())
    ninefold("apply", *onto, "-o", "plain.nii")
    ninefold("apply", *onto, "-o", "exact.nii", "--type", "float32")
    assert_array_equal(load("plain.nii").voxels, load("exact.nii").voxels)
    assert load("plain.nii").voxels.min() > -1000
