"""Runs the manual's recipe on a made-up trunk, and the same step from each interface."""

import json
import os
import subprocess
from pathlib import Path

import nibabel as nb
import numpy as np
import pydicom
from clinic import contour, series, structure_set, write
from nibabel.affines import apply_affine
from nipype import Node
from plans import (
    MOVE,
    PLAN,
    ball,
    blank,
    centres,
    circle,
    contours_in,
    dose,
    dose_in,
    move,
    planned,
    radii,
)
from scipy import ndimage
from test_manual import ROOT, examples

import ninefold as package
from ninefold.nipype import Apply

TRUNK = blank((64, 54, 48), (3, 3, 3))
TUMOUR, SLIP = np.array([24, -6, -9]), np.array([5, 3, -3])
TISSUE = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(50, 50, 50)), 1.2)


def hounsfield(points):
    def organ(centre, sizes):
        depth = (1 - radii((points - centre) / sizes, 0)) * min(sizes)
        return 0.5 + 0.5 * np.tanh(depth / 2)

    grain = 500 * ndimage.map_coordinates(TISSUE, np.moveaxis(points / 4 + 25, -1, 0), order=1)
    body = (1000 + grain) * organ(0, (80, 60, 62))
    bones = 900 * organ((4, 38, 0), (11, 9, 40)) + 600 * organ((-25, -30, -26), (9, 8, 8))
    lung = -700 * organ((-38, -6, 14), (22, 26, 26))
    return body + bones + lung + 300 * organ(TUMOUR, (15, 15, 15)) - 1000


def plan_from_later(points):
    """The tumour has slipped, and has drawn the tissue around it along."""
    points = apply_affine(MOVE, points)
    pull = np.exp(-((np.maximum(radii(points, TUMOUR + SLIP) - 15, 0) / 20) ** 2))
    return points - pull[..., None] * SLIP


def tumour_in(name, made, centre):
    depths = [z for z in centres(TRUNK)[0, 0, :, 2] if abs(z - centre[2]) < 15]
    rings = [circle((*centre[:2], z), np.sqrt(225 - (z - centre[2]) ** 2)) for z in depths]
    write(name, structure_set([("GTV", [*map(contour, rings)])], made[0].FrameOfReferenceUID))


def gray(points):
    return 60 * np.exp(-(radii(points, TUMOUR) ** 2) / 1500)


def test_a_plan_reaches_a_later_ct_and_the_warp_follows_the_tumour(program, monkeypatch):
    points = centres(TRUNK)
    plan = series("plan-ct", TRUNK.holding(hounsfield(points)))
    later = series("later-ct", TRUNK.holding(hounsfield(plan_from_later(points))))
    tumour_in("structures.dcm", plan, TUMOUR)
    tumour_in("drawn.dcm", later, apply_affine(np.linalg.inv(MOVE), TUMOUR + SLIP))
    dose("dose.dcm", TRUNK.holding(gray(points)), plan[0].FrameOfReferenceUID)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    for _, text, _ in examples(ROOT / "docs/contours.md"):
        subprocess.run(["bash", "-ec", text], check=True)

    assert nb.load("warped/resampled.nii.gz").get_data_dtype() == "i2"
    assert nb.load("warped/warp.nii.gz").get_data_dtype() == "f4"

    def found(how):
        new = dose_in(f"{how}-dose.dcm")
        error = abs(new.voxels - gray(plan_from_later(centres(new))))[new.voxels > 30]
        return json.loads(Path(f"{how}-gtv.json").read_text())["labels"][0]["dice"], error.mean()

    (rigid_dice, rigid_gy), (warped_dice, warped_gy) = found("rigid"), found("warped")
    assert 0.6 < rigid_dice < 0.8 and warped_dice > 0.9
    assert warped_gy < 1 < rigid_gy


def test_python_nipype_and_cpp_write_what_the_command_does(ninefold, program):
    def outlines(name):
        return [item.ContourData for item in contours_in(name)["GTV"]]

    series("day", PLAN)
    planned(("Other", ball((0, 9, 0), 9)), ("GTV", ball((0, 0, 0), 12)))
    ninefold("apply", "rs.dcm", "-r", "day", "-t", move(), "-o", "command.dcm")
    written = package.apply("rs.dcm", "day", "move.tfm", output="python.dcm")
    paths = {"in_file": "rs.dcm", "reference": "day", "transform": "move.tfm"}
    given = {field: os.path.abspath(path) for field, path in paths.items()}
    node = Node(Apply(**given, structure="GTV", out_file="node.dcm"), "move", base_dir=".")
    assert outlines("command.dcm") == outlines(written) == outlines(node.run().outputs.out_file)
    host = program.parents[1] / "tests/move_host"
    subprocess.run([host, "cpp.dcm", "rs.dcm", "day", "move.tfm"], check=True)
    assert outlines("cpp.dcm") == outlines(written)
    assert pydicom.dcmread("cpp.dcm").SeriesDescription.startswith("AMBIGUOUS: ")
    package.apply(dose("rd.dcm", PLAN), "day", package.Transform(), output="python.dcm")
    assert pydicom.dcmread("python.dcm").Modality == "RTDOSE"


def test_labels_in_either_order_give_one_structure_set():
    series("day", PLAN)
    grid = package.apply("day", "day")
    labels = np.zeros(grid.array.shape, "u1")
    labels[3:9, 5:8, 2:6] = 1

    def outlines(order):
        package.apply((labels.copy(order), grid.affine), "day", output=f"{order}.dcm")
        return [item.ContourData for item in contours_in(f"{order}.dcm")["Label 1"]]

    assert outlines("C") == outlines("F") != []
