"""Structure sets that are written for another series."""

import json
from pathlib import Path

import numpy as np
import pydicom
import pytest
from clinic import assert_valid, contour, registration, series, slices, structure_set, write
from dicoms import export, multiframe, tags
from nibabel.affines import apply_affine
from numpy.testing import assert_allclose, assert_array_equal
from plans import (
    MOVE,
    PLAN,
    ball,
    bent,
    blank,
    centres,
    circle,
    contours_in,
    dice,
    filled,
    move,
    planned,
    points_of,
    radii,
    save_field,
)
from volumes import SHEAR, load, matrix, save

CENTRE = (4, -3, 1)
NEST = [*ball(CENTRE, 27), *ball(CENTRE, 19), *ball(CENTRE, 10), *ball((-32, 26, 0), 8)]


def in_nest(points):
    r = radii(points, CENTRE)
    return (r < 27) ^ (r < 19) ^ (r < 10) | (radii(points, (-32, 26, 0)) < 8)


def moved(ninefold, *options, name="rs.dcm", onto="day"):
    said = ninefold("apply", name, "-r", onto, "-o", "new.dcm", *options).stderr
    return contours_in("new.dcm"), said


@pytest.mark.parametrize(
    "day",
    [
        blank((90, 84, 40), (1.1, 1.1, 2)),
        blank((50, 46, 30), (2, 2.2, 3), (20, -15, 180)),
        blank((48, 40, 36), (2, 2, 2.5), (90, 0, 0)),
        blank((48, 44, 30)).times(matrix(shift=(0, -5, 0)) @ SHEAR),
    ],
    ids=["finer", "oblique", "coronal", "tilted"],
)
def test_holes_and_islands_reach_any_slices(ninefold, day):
    made = series("day", day)
    planned(("Nest", NEST))
    found, said = moved(ninefold, "-t", move())
    assert dice(filled(found["Nest"], day, made), in_nest(apply_affine(MOVE, centres(day)))) > 0.98
    assert said == ""
    assert_valid("new.dcm")


def test_outlines_are_finer_than_the_pixels_and_lie_on_uneven_slices(ninefold):
    day = blank((20, 20, 41), (5, 5, 1.5))
    made = [plane for k, plane in enumerate(slices(day)) if k < 20 or k % 2 == 0]
    export(made, "day")
    planned(("Ball", ball(CENTRE, 20)))
    found, said = moved(ninefold, "-t", move())
    depths = {plane.SOPInstanceUID: plane.ImagePositionPatient[2] for plane in made}
    for item in found["Ball"]:
        depth = depths[item.ContourImageSequence[0].ReferencedSOPInstanceUID]
        assert_allclose(points_of(item)[:, 2], depth, atol=1e-3)
    points = apply_affine(MOVE, np.vstack([points_of(item) for item in found["Ball"]]))
    assert np.mean(abs(radii(points, CENTRE) - 20)) < 0.15
    assert len(found["Ball"]) >= 18 and said == ""


@pytest.mark.parametrize("pose", [MOVE, matrix(shift=(0, 0, 1.5))], ids=["turn", "half a slice"])
def test_thin_and_slanting_structures_come_back(ninefold, pose):
    fine = blank((160, 150, 26), (0.6, 0.6, 3))
    made = series("day", fine)
    depths = centres(PLAN)[0, 0, 6:20, 2]
    shapes = {
        "Skin": [contour(circle((0, 0, z), r - z / 3)) for z in depths for r in (28, 30)],
        "Vessel": [contour(circle((z, 0, z), 3)) for z in depths],
        "Disc": [contour(circle((0, 0, depths[3]), 9))],
    }
    planned(*shapes.items())
    before = {
        name: filled(contours, fine, made)
        for name, contours in moved(ninefold, "-t", "identity")[0].items()
    }
    ninefold("apply", "rs.dcm", "-r", "day", "-t", move(pose), "-o", "there.dcm")
    there = contours_in("there.dcm")
    back, _ = moved(ninefold, "-t", "move.tfm", "--inverse", name="there.dcm")
    for name, truth in before.items():
        assert filled(there[name], fine, made).sum() == pytest.approx(truth.sum(), rel=0.05)
        assert dice(filled(back[name], fine, made), truth) > 0.9, name


def test_a_contour_that_was_saved_again_from_another_start_is_no_hole(ninefold):
    made, ring = series("day", PLAN), circle((0, 0, 1.5), 20)
    planned(("Lung", [contour(ring), contour(np.roll(ring, 7, 0)[1:]), contour(ring[::-1])] * 2))
    found, _ = moved(ninefold, "-t", "identity")
    assert filled(found["Lung"], PLAN, made).sum() == pytest.approx(np.pi * 100, rel=0.03)


def test_contours_and_points_follow_a_warp(ninefold):
    day, marks = blank((60, 56, 32)), np.array([[3, 4, 5], [9, 4, -7], [12, 8, 2]])
    made = series("day", day)
    planned(
        ("Nest", NEST),
        ("Iso", [contour(marks[:1], "POINT")]),
        ("Wire", [contour(marks, "OPEN_NONPLANAR")]),
    )
    field = save_field("warp.nii", bent(centres(day)) - centres(day), day)
    found, _ = moved(ninefold, "-t", field, "-t", move())
    truth = in_nest(apply_affine(MOVE, bent(centres(day))))
    assert dice(filled(found["Nest"], day, made), truth) > 0.98
    for name, kind in ("Iso", "POINT"), ("Wire", "OPEN_NONPLANAR"):
        (item,) = found[name]
        points = apply_affine(MOVE, bent(points_of(item)))
        assert item.ContourGeometricType == kind
        assert_allclose(points, marks[: len(points)], atol=0.03)
    assert "a warp" in pydicom.dcmread("new.dcm").StructureSetDescription
    assert_valid("new.dcm")


def test_a_fold_elsewhere_in_a_warp_costs_only_the_points(ninefold):
    made, vectors = series("day", PLAN), 0 * centres(PLAN)
    vectors[2, 2, 2] = 9
    planned(("Nest", NEST), ("Iso", [contour([(0, 0, 0)], "POINT")]))
    found, said = moved(ninefold, "-t", save_field("warp.nii", vectors, PLAN))
    assert dice(filled(found["Nest"], PLAN, made), in_nest(centres(PLAN))) > 0.99
    assert len(found["Iso"]) == 0 and "'Iso' are left out" in said


def test_what_leaves_the_series_is_cut_and_named(ninefold, refused):
    day = blank((30, 30, 8), (2, 2, 6))
    made = series("day", day)
    planned(
        ("Within", ball((0, 0, 0), 9)),
        ("Side", ball((27, 0, 0), 12)),
        ("Top", ball((0, 0, 22), 12)),
        ("Away", ball((0, 0, -33), 6)),
        ("Speck", [contour(circle((0, 0, z), 4)) for z in (0, 0.5)]),
        ("Mark", [contour([(0, 0, 90)], "POINT")]),
        ("Unused", []),
    )
    found, said = moved(ninefold, "-t", "identity")
    assert dice(filled(found["Side"], day, made), radii(centres(day), (27, 0, 0)) < 12) > 0.95
    assert max(points_of(item)[:, 0].max() for item in found["Side"]) == pytest.approx(30, abs=0.05)
    assert [name for name in found if not found[name]] == ["Away", "Speck", "Unused"]
    assert [line.split("'")[1] for line in said.splitlines()] == [*found][1:-1]
    assert_valid("new.dcm")
    far = move(matrix(shift=(300, 0, 0)))
    assert "wholly outside" in refused("apply", "rs.dcm", "-r", "day", "-t", far, "-o", "new.dcm")


def test_a_set_keeps_its_meaning_and_loses_its_approval(ninefold):
    made = series("day", PLAN)
    old = structure_set([("PTV", ball(CENTRE, 12)), ("Bolus", ball((0, 20, 0), 8))])
    old.update({"ApprovalStatus": "APPROVED", "ReviewerName": "Old^Reviewer"})
    old.StructureSetROISequence[1].ROINumber = 40
    old.ROIContourSequence[0].update({"ReferencedROINumber": 40, "ROIDisplayColor": [1, 2, 250]})
    density = tags(ROIPhysicalProperty="REL_ELEC_DENSITY", ROIPhysicalPropertyValue=1.1)
    old.RTROIObservationsSequence[1] = tags(
        ReferencedROINumber=40,
        RTROIInterpretedType="BOLUS",
        ROIInterpreter="Old^Reviewer",
        ROIPhysicalPropertiesSequence=[density],
    )
    write("rs.dcm", old)
    write(
        "reg.dcm", registration("1.2.3", ("1.2.3", np.eye(4)), (made[0].FrameOfReferenceUID, MOVE))
    )
    found, _ = moved(ninefold, "-t", "reg.dcm", name="rs.dcm#bolus")
    truth = radii(apply_affine(MOVE, centres(PLAN)), (0, 20, 0)) < 8
    assert list(found) == ["Bolus"] and dice(filled(found["Bolus"], PLAN, made), truth) > 0.93
    new = pydicom.dcmread("new.dcm")
    (seen,) = new.RTROIObservationsSequence
    assert (seen.ReferencedROINumber, seen.RTROIInterpretedType) == (40, "BOLUS")
    assert seen.ROIPhysicalPropertiesSequence[0].ROIPhysicalPropertyValue == 1.1
    assert new.ROIContourSequence[0].ROIDisplayColor == [1, 2, 250]
    assert new.ApprovalStatus == "UNAPPROVED" and b"Reviewer" not in Path("new.dcm").read_bytes()
    assert new.PredecessorStructureSetSequence[0].ReferencedSOPInstanceUID == old.SOPInstanceUID
    study = new.ReferencedFrameOfReferenceSequence[0].RTReferencedStudySequence[0]
    assert study.ReferencedSOPInstanceUID == new.StudyInstanceUID == made[0].StudyInstanceUID
    assert len(study.RTReferencedSeriesSequence[0].ContourImageSequence) == len(made)


def test_another_patients_set_takes_nothing_of_theirs_along_and_says_so(ninefold):
    series("day", PLAN, PatientName="Other^One", PatientID="2", AccessionNumber="2")
    planned(("GTV", ball(CENTRE, 12)), StructureSetLabel="Secret", OperatorsName="Secret^Too")
    _, said = moved(ninefold, "-t", move())
    assert "different patients" in said and "Secret" not in said
    assert b"Secret" not in Path("new.dcm").read_bytes()
    ninefold("apply", "new.dcm", "-r", "day", "-o", "again.dcm")
    for new in map(pydicom.dcmread, ("new.dcm", "again.dcm")):
        assert (new.PatientID, new.StructureSetLabel) == ("2", "DOUBTED")
        assert new.SeriesDescription.startswith("TWO PATIENTS: ")


def test_a_doubted_registration_shows_in_the_set(ninefold):
    series("day", PLAN)
    Path("result.json").write_text(json.dumps({"verdict": "no_match"}))
    Path(move()).rename("transform.tfm")
    planned(("GTV", ball(CENTRE, 12)))
    moved(ninefold, "-t", "transform.tfm")
    assert pydicom.dcmread("new.dcm").StructureSetName.startswith("NO MATCH: ")


@pytest.mark.parametrize(
    ("patient", "theirs", "name", "own", "written"),
    [
        ("Müller", "ISO_IR 100", "Rückenmark", "ISO_IR 100", "ISO_IR 100"),
        ("Müller", "ISO_IR 100", "Cord", "ISO_IR 144", "ISO_IR 100"),
        ("Miller", "ISO_IR 100", "Печень", "ISO_IR 144", "ISO_IR 144"),
        ("Müller", "ISO_IR 100", "Печень", "ISO_IR 144", "ISO_IR 192"),
        ("山田", ["", "ISO 2022 IR 87"], "척수", ["", "ISO 2022 IR 149"], "ISO_IR 192"),
    ],
)
def test_names_keep_their_letters(ninefold, patient, theirs, name, own, written):
    series("day", PLAN, PatientName=patient, SpecificCharacterSet=theirs)
    planned((name, ball(CENTRE, 12)), SpecificCharacterSet=own, PatientName="")
    found, _ = moved(ninefold, "-t", "identity")
    new = pydicom.dcmread("new.dcm")
    assert (list(found), new.PatientName, new.SpecificCharacterSet) == ([name], patient, written)


def test_contours_name_the_frames_of_an_enhanced_series(ninefold):
    (whole,) = multiframe(slices(PLAN)[::-1])
    whole.FrameOfReferenceUID = "1.2.3"
    export([whole], "day")
    planned(("GTV", ball(CENTRE, 12)))
    for item in moved(ninefold)[0]["GTV"]:
        frame = whole.PerFrameFunctionalGroupsSequence[
            item.ContourImageSequence[0].ReferencedFrameNumber - 1
        ]
        assert frame.PlanePositionSequence[0].ImagePositionPatient[2] == item.ContourData[2]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_any_labels_come_back_voxel_for_voxel(ninefold, order):
    day = blank((21, 18, 9), (1.2, 0.9, 1), (10, 20, 30))
    made = series("day", day)
    labels = np.random.default_rng(0).choice([0, 0, 3, 3, 3, 70000], day.voxels.shape).astype("i4")
    turned = day.holding(labels.transpose(order)).times(np.eye(4)[:, [*order, 3]])
    found, _ = moved(ninefold, name=save("labels.nii", turned))
    for label in (3, 70000):
        assert_array_equal(filled(found[f"Label {label}"], day, made), labels == label)
        ninefold("apply", f"new.dcm#{label}", "-r", "day", "-o", "back.nii")
        assert_array_equal(load("back.nii").voxels, labels == label)
    assert_valid("new.dcm")


def test_a_contour_may_be_longer_than_an_explicit_length_can_say(ninefold):
    day = blank((150, 150, 2), (1, 1, 3))
    made, sieve = series("day", day), np.ones(day.voxels.shape, "u1")
    sieve[1:-1:3, 1:-1:3] = 0
    found, _ = moved(ninefold, name=save("labels.nii", day.holding(sieve)))
    assert max(item.NumberOfContourPoints for item in found["Label 1"]) > 10_000
    assert_array_equal(filled(found["Label 1"], day, made), sieve)


def test_what_cannot_become_a_set_is_refused(refused):
    series("day", PLAN)
    two = structure_set([("A", ball(CENTRE, 9)), ("B", ball(CENTRE, 9))])
    two.StructureSetROISequence[1].ReferencedFrameOfReferenceUID = "1.2.4"
    planned(("GTV", ball(CENTRE, 12)))
    onto = ("-r", "day", "-t", "identity")
    for expected, *words in [
        ("is not one", "rs.dcm", "-r", save("grid.nii", PLAN)),
        ("--reference", "rs.dcm"),
        ("--reference", "rs.dcm", *onto, "--header-only"),
        ("frame of reference", "rs.dcm", "-r", "day"),
        ("several frames", write("two.dcm", two), *onto),
        ("dicom:DIR", "day", *onto),
        ("whole numbers", save("map.nii", PLAN.holding(PLAN.voxels + 0.5)), *onto),
        ("between 1 and", save("minus.nii", PLAN.holding(PLAN.voxels - 1)), *onto),
        ("no effect", "rs.dcm", *onto, "--interpolation", "cubic"),
        ("no effect", "rs.dcm", *onto, "--voxel-size", 1),
        ("no effect", "rs.dcm", *onto, "--fill", 1),
        ("no effect", "rs.dcm", *onto, "--series", 1),
        ("spacing", "rs.dcm", *onto, "--reference-spacing", 1),
    ]:
        assert expected in refused("apply", *words, "-o", "new.dcm")
    assert "input" in refused("apply", "rs.dcm", *onto, "-o", "rs.dcm")
