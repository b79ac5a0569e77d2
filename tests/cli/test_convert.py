"""ninefold convert, against ITK itself and against each format's definition."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from numpy.linalg import inv
from numpy.testing import assert_allclose
from volumes import (
    FLIP,
    GRID,
    SCAN,
    Volume,
    W,
    assert_shows,
    blobs,
    from_itk,
    matrix,
    rewrite,
    save,
    save_transform,
    to_itk,
)

cases = pytest.mark.parametrize
IMAGES = "--fixed", "fixed.nii", "--moving", "moving.nii"


@pytest.fixture(autouse=True)
def inputs(in_empty_folder):
    save("fixed.nii", GRID)
    save("moving.nii", SCAN)
    save_transform("w.tfm", W)


def w_in(ninefold, name, *options):
    ninefold("convert", name, "niftyreg:w.txt", *options)
    return np.loadtxt("w.txt")


@cases("name", ["out.tfm", "out.h5", "out.itk.mat"])
def test_itk_resamples_with_our_file(ninefold, name):
    ninefold("convert", "w.tfm", name)
    moving = to_itk(SCAN.holding(SCAN.voxels.astype("f4")))
    assert_shows(from_itk(sitk.Resample(moving, to_itk(GRID), sitk.ReadTransform(name))), SCAN, W)


def itk_kinds():
    euler = sitk.Euler3DTransform((5, 6, -7), 0.2, 0.7, -0.4, (1, -2, 3))
    reordered = sitk.Euler3DTransform(euler)
    reordered.SetComputeZYX(True)
    versor = (0.6, 0, 0.8), 0.9
    stretched = sitk.ScaleVersor3DTransform((1.1, 0.9, 1.2), *versor, (3, 2, 1), (9, 8, 7))
    shift = sitk.TranslationTransform(3, (4, 5, 6))
    return {
        "euler": euler,
        "euler_zyx": reordered,
        "similarity": sitk.Similarity3DTransform(0.8, *versor, (3, 2, 1), (9, 8, 7)),
        "translation": shift,
        "identity": sitk.Transform(3, sitk.sitkIdentity),
        "composite": sitk.CompositeTransform([euler, shift, stretched]),
    }


@cases(
    "kind, ending", [*product(itk_kinds(), ["txt", "h5"]), ("euler", "mat"), ("translation", "mat")]
)
def test_every_linear_itk_kind(ninefold, kind, ending):
    transform = itk_kinds()[kind]
    sitk.WriteTransform(transform, f"in.{ending}")
    Path(f"in.{ending}").rename("any name")
    lps = FLIP @ w_in(ninefold, "any name") @ FLIP
    for point in 30 * np.eye(4, 3):
        assert_allclose((lps @ [*point, 1])[:3], transform.TransformPoint(point), atol=1e-9)


@cases("mirrored", [False, True])
def test_fsl_matrix_maps_scaled_voxels(ninefold, mirrored):
    def scaled_from_world(volume):
        scaled = matrix(scale=volume.spacing)
        if np.linalg.det(volume.ras) > 0:
            scaled = scaled @ matrix(shift=(len(volume.voxels) - 1, 0, 0), scale=(-1, 1, 1))
        return scaled @ inv(volume.ras)

    moving = blobs(mirrored=mirrored)
    save("moving.nii", moving)
    ninefold("convert", "w.tfm", "fsl:out.mat", *IMAGES)
    expected = scaled_from_world(GRID) @ inv(scaled_from_world(moving) @ W)
    assert_allclose(np.loadtxt("out.mat"), expected, atol=1e-4)
    ninefold("convert", "fsl:out.mat", "back.fsl.mat", "--inverse", *IMAGES)
    assert_allclose(np.loadtxt("back.fsl.mat"), inv(expected), atol=1e-4)


def test_afni_matrix_ignores_obliquity(ninefold):
    square = np.array([[0, 0, 3, 10], [-2, 0, 0, 20], [0, 2.5, 0, -30], [0, 0, 0, 1]])
    tilt = matrix(shift=square[:3, 3]) @ matrix((14, 0, -9)) @ matrix(shift=-square[:3, 3])
    save("fixed.nii", Volume(GRID.voxels, square))
    save("moving.nii", Volume(GRID.voxels, tilt @ square))
    ninefold("convert", "w.tfm", "out.1D", *IMAGES)
    assert_allclose(np.loadtxt("out.1D"), (FLIP @ inv(tilt) @ W @ FLIP)[:3].ravel(), atol=1e-4)


def test_lta_of_either_type_carries_its_images(ninefold):
    ninefold("convert", "w.tfm", "ras.lta", *IMAGES)
    lines = Path("ras.lta").read_text().splitlines()
    assert_allclose(np.loadtxt(lines[5:9]), inv(W), atol=1e-9)
    lines[0] = "type = 0 # LINEAR_VOX_TO_VOX"
    lines[5:9] = (" ".join(map(str, row)) for row in inv(W @ GRID.ras) @ SCAN.ras)
    Path("voxel.lta").write_text("\n".join(lines))
    assert_allclose(w_in(ninefold, "voxel.lta"), W, atol=1e-4)
    ninefold("convert", "voxel.lta", "out.fsl.mat")
    assert_allclose(w_in(ninefold, "out.fsl.mat", *IMAGES), W, atol=1e-4)


@cases("ending", ["tfm", "h5", "mat"])
def test_warps_flat_and_cut_transforms_are_refused(refused, ending):
    name = f"bad.{ending}"
    sitk.WriteTransform(sitk.BSplineTransform(3), name)
    assert "non-linear" in refused("convert", name, "out.tfm")
    sitk.WriteTransform(sitk.AffineTransform(2), name)
    assert "3-D" in refused("convert", name, "out.tfm")
    rewrite(save_transform(name, W), lambda raw: raw[: len(raw) * 4 // 5])
    assert name in refused("convert", name, "out.tfm")


@cases(
    "arguments, cause",
    [
        ("bare.txt out.tfm", "niftyreg:bare.txt"),
        ("w.tfm out.txt", "fsl:out.txt"),
        ("fsl:bare.txt out.tfm", "--fixed"),
        ("w.tfm out.lta", "--moving"),
        ("fixed.nii out.tfm", "warps"),
        ("w.tfm itk:w.tfm --inverse", "replace the input"),
    ],
)
def test_what_cannot_be_converted_is_refused(refused, arguments, cause):
    np.savetxt("bare.txt", W)
    assert cause in refused("convert", *arguments.split())
