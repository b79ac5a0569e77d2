"""ninefold.Warp."""

import copy
import pickle

import nibabel as nb
import numpy as np
import pytest
import SimpleITK as sitk
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import ninefold as nf
from ninefold.nipype import Apply, Register

RAS = np.array([[0, -2.0, 0, 15], [2.5, 0, 0, -20], [0, 0, 3, -18], [0, 0, 0, 1]])
NOISE = np.random.default_rng(0).normal(size=(17, 15, 13, 3))
VECTORS = 20 * ndimage.gaussian_filter(NOISE, (3, 3, 3, 0), mode="wrap")
POINTS = np.random.default_rng(1).uniform(-8, 8, (20, 3))
LINEAR = nf.Transform([[1, 0.1, 0, 2], [-0.1, 1, 0, -1], [0, 0, 1.1, 1], [0, 0, 0, 1]])


@pytest.fixture
def warp():
    return nf.Warp(VECTORS, RAS, "ras")


def test_it_moves_each_voxel_by_its_vector_in_either_space(warp):
    node = (RAS @ (4, 5, 6, 1))[:3]
    assert_allclose(warp.map_points(node, "ras"), node + VECTORS[4, 5, 6], atol=1e-4)
    in_lps = warp.vectors("lps")
    assert_allclose(in_lps.array, VECTORS * (-1, -1, 1), atol=1e-4)
    assert_allclose(in_lps.affine, RAS, atol=1e-9)
    again = nf.Warp(*in_lps, "lps")
    assert_allclose(again.map_points(POINTS, "ras"), warp.map_points(POINTS, "ras"), atol=1e-4)


def test_it_is_composed_inverted_pickled_and_saved(warp):
    whole = LINEAR @ warp
    there = whole.map_points(POINTS, "lps")
    assert_allclose(there, LINEAR.map_points(warp.map_points(POINTS, "lps"), "lps"), atol=1e-4)
    back = pickle.loads(pickle.dumps(warp.inverse() @ LINEAR.inverse()))
    assert_allclose(back.map_points(there, "lps"), POINTS, atol=2e-3)
    whole.save("whole.nii.gz")
    theirs = sitk.DisplacementFieldTransform(sitk.ReadImage("whole.nii.gz", sitk.sitkVectorFloat64))
    assert_allclose([theirs.TransformPoint(point) for point in POINTS], there, atol=1e-3)
    assert_allclose(nf.Warp.load("whole.nii.gz").map_points(POINTS, "lps"), there, atol=1e-3)


def test_it_is_a_link_of_apply_and_evaluate(warp):
    image = NOISE[..., 0].astype("f4"), RAS
    warp.save("warp.nrrd")
    moved = nf.apply(image, image, [warp, LINEAR]).array
    assert np.abs(moved - nf.apply(image, image, LINEAR).array).max() > 0.5
    assert_array_equal(nf.apply(image, image, LINEAR @ warp).array != 0, moved != 0)
    assert_allclose(nf.apply(image, image, ["warp.nrrd", LINEAR]).array, moved, atol=1e-3)
    there = warp.map_points(POINTS, "ras")
    found = nf.evaluate(warp, fixed_points=POINTS, moving_points=there, points_space="ras")
    assert found.landmarks.max_mm < 1e-6


def test_what_is_no_warp_or_needs_a_matrix_is_refused(warp):
    image = NOISE[..., 0], RAS
    warp.save("warp.nii")
    for cause, call in (
        ("shape", lambda: nf.Warp(VECTORS[..., :2], RAS, "ras")),
        ("shape", lambda: nf.Warp(VECTORS[0], RAS, "ras")),
        ("NaN", lambda: nf.Warp(VECTORS * np.nan, RAS, "ras")),
        ("inverted", lambda: nf.Warp(9 * NOISE, RAS, "ras").inverse().map_points(POINTS, "ras")),
        ("matrix", lambda: warp.save("warp.tfm")),
        ("non-linear", lambda: nf.Transform.load("warp.nii")),
        ("linear", lambda: nf.register(image, image, init=warp)),
    ):
        with pytest.raises(nf.InputError, match=cause):
            call()


@pytest.fixture(scope="module")
def warped(bent, tmp_path_factory):
    folder = tmp_path_factory.mktemp("warped")
    return nf.register(*bent, warp=True, stiffness=1, output=folder), folder


def voxels(name):
    return np.asarray(nb.load(name).dataobj).squeeze()


def test_a_result_holds_its_fields_once_and_is_applied_whole(bent, warped):
    result, folder = warped
    forward, back = (warp.vectors("lps").array for warp in (result.warp, result.warp.inverse()))
    assert_array_equal(forward, voxels(folder / "warp.nii.gz"))
    assert_array_equal(back, voxels(folder / "inverse_warp.nii.gz"))
    again = copy.deepcopy(result).warp.inverse().inverse().vectors("lps").array
    assert np.shares_memory(forward, again) and not again.flags.writeable

    image = voxels(folder / "resampled.nii.gz")
    assert_array_equal(result.resampled().array, image)
    for link in result, pickle.loads(pickle.dumps(result)), folder, [result.warp, result.transform]:
        assert_array_equal(nf.apply(bent.moving, bent.fixed, link).array, image)
    ways_back = [
        nf.apply(*bent, link, inverse=True).array
        for link in (result, pickle.loads(pickle.dumps(result)), folder)
    ]
    assert_allclose(ways_back[1:], [ways_back[0]] * 2, atol=0.01)
    pairs = {"fixed_points": 4 * POINTS, "moving_points": bent.matches(4 * POINTS)}
    whole, linear = (
        nf.evaluate(t, points_space="lps", **pairs) for t in (result, result.transform)
    )
    assert whole.landmarks.mean_mm < linear.landmarks.mean_mm / 3
    expected = result.warp.jacobian().array * np.linalg.det(result.matrix)
    assert_allclose(result.jacobian().array, expected, rtol=1e-5)


def test_a_warped_result_is_never_taken_for_its_matrix(bent, warped):
    result, _ = warped
    result.save_transform("fsl:whole.nii.gz")
    whole = nf.Warp.load("fsl:whole.nii.gz", *bent).map_points(POINTS, "lps")
    assert_allclose(whole, (result.transform @ result.warp).map_points(POINTS, "lps"), atol=1e-3)
    for cause, call in (
        ("only with a matrix", lambda: result.save_transform("t.tfm")),
        ("has a warp", lambda: LINEAR @ result),
        ("has a warp", lambda: nf.register(*bent, init=result)),
        ("does not hold its warp", lambda: nf.apply(*bent, nf.Result(result.to_dict()))),
        ("replace the input", lambda: result.warp.save(bent.fixed)),
        ("stiffness has no effect", lambda: nf.register(*bent, stiffness=2)),
    ):
        with pytest.raises(nf.InputError, match=cause):
            call()


def test_the_jacobian_of_a_stretch_is_its_volume_under_a_reflection_too():
    slopes = np.array([[0.1, 0.02, 0], [0, -0.2, 0.03], [0.01, 0, 0.05]])
    points = nb.affines.apply_affine(RAS, np.moveaxis(np.indices((5, 4, 3)), 0, -1))
    mirrored = nf.Transform(np.diag([-2, 1, 1, 1])) @ nf.Warp(points @ slopes.T, RAS, "ras")
    assert_allclose(mirrored.jacobian().array, 2 * np.linalg.det(np.eye(3) + slopes), rtol=1e-5)


def test_nipype_hands_on_both_parts(bent, warped):
    result, folder = warped
    scans = {"reference": bent.fixed, "in_file": bent.moving}
    outputs = Register(warp=True, stiffness=1, **scans).run().outputs
    assert_array_equal(voxels(outputs.out_file), voxels(folder / "resampled.nii.gz"))
    assert_array_equal(voxels(outputs.out_warp_file), voxels(folder / "warp.nii.gz"))
    assert_array_equal(
        voxels(outputs.out_inverse_warp_file), voxels(folder / "inverse_warp.nii.gz")
    )
    assert_array_equal(voxels(outputs.out_jacobian_file), result.jacobian().array)
    assert outputs.out_transforms == [outputs.out_warp_file, outputs.out_itk_file]
    for chain in outputs.out_transforms, folder:
        moved = Apply(transform=chain, **scans).run().outputs.out_file
        assert_allclose(voxels(moved), voxels(outputs.out_file), atol=1)
    with pytest.raises(nf.InputError, match="without warp"):
        Register(out_warp_file="w.nii", **scans).run()


def test_an_inverse_lies_on_the_moving_scan_or_asks_for_a_grid(bent, warp, warped):
    result, folder = warped
    for whole in result.transform @ result.warp, nf.Warp.load(folder):
        pickle.loads(pickle.dumps(whole)).inverse().save("back.nii")
        assert_allclose(nb.load("back.nii").affine, nb.load(bent.moving).affine, atol=1e-3)
    with pytest.raises(nf.InputError, match="no grid of its own"):
        (LINEAR @ warp).inverse().save("back.nii")


def test_a_saved_linear_part_says_so(bent, warped):
    warped[0].transform.save("part.tfm")
    assert_allclose(nf.Transform.from_simpleitk(sitk.ReadTransform("part.tfm")), warped[0].matrix)
    for load in nf.Transform.load, nf.Warp.load:
        with pytest.warns(UserWarning, match="only the linear part"):
            load("part.tfm")
    with pytest.raises(nf.InputError, match="warp=False"):
        nf.register(*bent, warp=False, warp_along="j")
