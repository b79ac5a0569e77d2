"""ninefold info."""

import re

import numpy as np
from numpy.testing import assert_allclose
from volumes import FLIP, SCAN, Volume, matrix, save, save_transform


def numbers(report, title, lines=1):
    text = " ".join(report.split(f"\n{title}")[1].splitlines()[:lines])
    return [float(word) for word in re.findall(r"-?\d[\d.]*(?:e-?\d+)?", text)]


def test_image(ninefold):
    report = ninefold("info", save("a.nii.gz", SCAN)).stdout
    assert numbers(report, "Size") == [23, 19, 17]
    assert numbers(report, "Voxel size") == [1.5, 1.9, 2.3]
    assert numbers(report, "Values")[:2] == [0, 2000]
    assert_allclose(numbers(report, "Voxel index", 5), (FLIP @ SCAN.ras).ravel(), atol=1e-4)
    assert "RAS, right-handed, oblique" in report and "Warning" not in report


def test_suspicious_image(ninefold):
    voxels = np.full((4, 5, 6), 2, "f4")
    voxels[0, 0, :3] = np.nan
    report = ninefold("info", save("a.nrrd", Volume(voxels, matrix(scale=(-900, 900, 900))))).stdout
    assert "LAS, left-handed, not oblique" in report and "3 voxels are NaN" in report
    assert re.findall(r"\[(\w+)\]", report) == ["odd_size", "not_finite", "constant"]


def test_transform_as_nine_numbers(ninefold):
    fixed = Volume(SCAN.voxels, matrix(shift=(5, 6, 7)))
    centre = matrix(shift=(FLIP @ fixed.ras @ [11, 9, 8, 1])[:3])
    lps = centre @ matrix((10, -20, 30), (1, 2, 3), (1.1, 0.9, 1.2)) @ np.linalg.inv(centre)
    save_transform("w.h5", FLIP @ lps @ FLIP)
    report = ninefold("info", "w.h5", "--fixed", save("fixed.nii", fixed)).stdout
    assert_allclose(numbers(report, "Moving from fixed", 5), lps.ravel(), atol=1e-4)
    assert numbers(report, "Rotation") == [10, -20, 30]
    assert numbers(report, "Translation") == [1, 2, 3]
    assert numbers(report, "Scale") == [1.1, 0.9, 1.2]
    assert numbers(report, "Shear") == [0, 0, 0]
    assert "point of the fixed image" in report


def test_installation(ninefold):
    report = ninefold("info").stdout
    assert ninefold("--version").stdout in report
    assert "ITK 5.4" in report and "cpu (" in report and "\nGPU" in report
