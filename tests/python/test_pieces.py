"""A small result is made from the voxels that it needs, in whatever order the array lies."""

import numpy as np
import pytest
from nibabel.affines import from_matvec
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from scipy.spatial.transform import Rotation

import ninefold as nf
from ninefold._realignment import FrameTransforms

cases = pytest.mark.parametrize
RAS = np.diag([0.9, 1.1, 1.3, 1])
TILTED = Rotation.from_euler("xyz", (35, -25, 10), degrees=True).as_matrix()


@pytest.fixture(scope="module")
def ct():
    rng = np.random.default_rng(0)
    voxels = np.kron(rng.integers(-200, 400, (35, 34, 33)), np.ones((5, 5, 5), "i2"))
    voxels[:20] = voxels[-20:] = voxels[:, :20] = -1010
    return (voxels + rng.integers(-9, 9, voxels.shape)).astype("i2")


def grid(shape, axes, origin):
    return np.zeros(shape, "u1"), from_matvec(axes, origin)


@cases("order", "CF")
@cases("interpolation", ["nearest", "linear", "cubic", "sinc"])
def test_an_oblique_slice_that_leaves_the_image_is_a_slice_of_the_whole(ct, order, interpolation):
    image = np.asarray(ct, order=order), RAS
    reference = grid((150, 140, 1), 1.4 * TILTED, (-5.3, -10.1, 20.7))
    found = nf.apply(image, reference, interpolation=interpolation, dtype="float32").array
    index = np.linalg.inv(RAS) @ reference[1]
    at = np.tensordot(index[:3, :3], np.indices((150, 140, 1)), 1).T + index[:3, 3]
    depth = np.minimum(at + 0.5, np.array(ct.shape) - 0.5 - at).min(-1).T
    assert (depth < 0).any() and np.all(np.abs(found[depth < -0.01] + 1010) < 3)
    if interpolation == "sinc":  # SciPy has none, but a series is never cut into pieces.
        series = np.stack([ct, ct], -1), RAS
        still = FrameTransforms([nf.Transform(np.eye(4), "lps")] * 2)
        expected = nf.apply(series, reference, still, interpolation="sinc", fill=0, dtype="float32")
        expected = expected.array[..., 0]
    else:
        degree = {"nearest": 0, "linear": 1, "cubic": 3}[interpolation]
        expected = ndimage.map_coordinates(ct, at.T, "f4", degree, mode="mirror")
    assert np.mean(np.abs(found - expected)[depth > 0.5] > 0.1) < 1e-3


@cases("dtype", ["u1", "i8"])
def test_a_mask_has_no_seams(dtype):
    radius = np.linalg.norm(np.indices((150, 140, 130), "f4").T - 70, axis=-1).T
    label = np.iinfo(dtype).max
    turned = from_matvec(TILTED @ RAS[:3, :3], (RAS[:3, :3] - TILTED @ RAS[:3, :3]) @ (70, 70, 70))
    mask = np.where(radius < 55, label, 0).astype(dtype)
    found = nf.apply((mask, RAS), (mask, turned), fill=1).array
    index = np.linalg.inv(RAS) @ turned
    share = ndimage.affine_transform(radius < 55, index, output="f4", order=1, cval=np.nan)
    assert np.all(found[share > 0.51] == label) and np.all(found[share < 0.49] == 0)
    assert set(np.unique(found)) == {0, 1, label}


def test_a_coarse_box_is_averaged_and_a_far_nan_still_marks_the_outside(ct):
    box = grid((4, 4, 4), 3 * RAS[:3, :3], RAS[:3, :3] @ (41, 51, 61))
    means = ct[40:52, 50:62, 60:72].reshape(4, 3, 4, 3, 4, 3).mean((1, 3, 5))
    assert_allclose(nf.apply((ct, RAS), box).array, means, atol=0.501)
    gapped = ct.astype("f4")
    gapped[-1, -1, -1] = np.nan
    corner = nf.apply((gapped, RAS), grid((4, 4, 4), RAS[:3, :3], (-0.9, 0, 0))).array
    assert np.isnan(corner[0]).all()
    assert_array_equal(corner[1:], ct[:3, :4, :4])


def test_labels_in_thick_slices_are_known_in_either_order():
    labels = np.kron(np.random.default_rng(1).integers(1, 9, (8, 8, 30)), np.ones((6, 6, 1), "i2"))
    shifted = grid(labels.shape, RAS[:3, :3], (0.3, 0.3, 0.4))
    for order in "CF":
        moved = nf.apply((np.asarray(100 * labels, order=order), RAS), shifted).array
        assert not (moved % 100).any()
