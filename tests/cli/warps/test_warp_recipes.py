"""The manual's recipes with a warp, as they are written, on scans whose truth is known."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from nibabel.affines import apply_affine
from numpy.linalg import inv, norm
from scipy import ndimage
from series import MOVES, save_series
from volumes import Volume, load, matrix, sample, save

RECIPES = (Path(__file__).resolve().parents[3] / "docs/recipes.md").read_text()


@pytest.fixture
def follow(program):
    def run(heading, change=lambda commands: commands):
        commands = re.search(f"## {heading}\n.*?```sh\n(.*?)```", RECIPES, re.DOTALL)[1]
        path = f"{program.parent}:{os.environ['PATH']}"
        subprocess.run(
            ["bash", "-ec", change(commands)], check=True, env={**os.environ, "PATH": path}
        )

    return run


def centres(volume):
    return apply_affine(volume.ras, np.moveaxis(np.indices(volume.voxels.shape[:3]), 0, -1))


def seen_at(volume, points, order=3):
    return ndimage.map_coordinates(
        volume.voxels, apply_affine(inv(volume.ras), points).T, order=order
    ).T


def test_labels_come_back_and_a_bold_run_reaches_the_template(follow, ninefold, brains, bent):
    brain, template = load(str(brains.fixed)), load(str(bent.fixed))
    turn = matrix((10, -6, 8), (4, -3, 5))
    save("template.nii.gz", template)
    save("t1.nii.gz", Volume(brain.voxels, turn @ brain.ras))
    save("atlas-labels.nii.gz", template.holding((template.voxels > 195).astype("u1")))
    follow("A warp to a template, and labels back")

    def wrong(name):
        return np.sum(load(name).voxels != (brain.voxels > 195))

    back = "-r", "t1.nii.gz", "-t", "warped/transform.tfm", "--inverse", "-o", "linear.nii"
    ninefold("apply", "atlas-labels.nii.gz", *back)
    assert wrong("t1-labels.nii.gz") < 0.6 * wrong("linear.nii")

    points = centres(brain)
    points[..., 1] += 5 * np.exp(-(norm(points - (0, 35, 10), axis=-1) ** 2) / 1800)
    frames = [seen_at(brain, apply_affine(inv(move), points)) for move in MOVES]
    save_series("bold.nii.gz", brain.holding(np.stack(frames, -1).clip(0)))
    heading = "A BOLD run to a template in one step"

    def errors():
        moved = load("bold-in-template.nii.gz")
        expected = sample(template, moved, order=3)[0]
        return np.abs(moved.voxels - expected[..., None])[expected > 50].mean(axis=0)

    follow(heading)
    corrected = errors()
    follow(heading, lambda commands: commands.replace(" --warp-along j", ""))
    assert len(corrected) == len(MOVES) and all(corrected < 0.85 * errors())


def test_a_swelling_shows_in_the_jacobian(follow, brains):
    followup = load(str(brains.fixed))
    offsets = centres(followup) - (25, -15, 20)
    shifts = 0.1 * offsets * np.exp(-(norm(offsets, axis=-1, keepdims=True) ** 2) / 1800)
    slopes = np.stack(np.gradient(shifts, axis=(0, 1, 2)), -1) @ inv(followup.ras[:3, :3])
    truth = np.linalg.det(np.eye(3) + slopes)
    save("baseline.nii.gz", followup.holding(seen_at(followup, centres(followup) + shifts).clip(0)))
    save("followup.nii.gz", Volume(followup.voxels, matrix((8, 5, -6), (3, 2, 1)) @ followup.ras))
    follow("A follow-up's change of volume")
    found, distance = load("change/jacobian.nii.gz").voxels, norm(offsets, axis=-1)
    for part in distance < 25, (distance > 80) & (followup.voxels > 50):
        assert found[part].mean() == pytest.approx(truth[part].mean(), abs=0.03)
    assert truth[distance < 25].mean() > 1.15
