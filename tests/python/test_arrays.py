"""Arrays of every make and layout, masks, and what is said of those that do not fit."""

import pickle
import warnings

import nibabel as nb
import numpy as np
import pytest
import SimpleITK as sitk
from numpy.testing import assert_allclose, assert_array_equal

import ninefold as nf

ONE_NODE = {"grid": {"tx": (3, 3, 1)}, "refine": False}
VOXELS = np.random.default_rng(0).integers(0, 100, (9, 7, 37, 2))
AFFINE = nb.affines.from_matvec(np.diag([2, 3, 1]), (5, 6, 7))


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.fixture(scope="module")
def brain(brains):
    image = nb.load(brains.fixed)
    array = np.asarray(image.dataobj)
    array.flags.writeable = False
    return nf.Volume(array, image.affine)


@pytest.fixture(scope="module")
def front(brain):
    return np.indices(brain.array.shape)[1] > 28


def score(fixed, moving, **masks):
    return nf.register(fixed, moving, **ONE_NODE, **masks).score


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "i8", "f2", "f4", "f8"])
@pytest.mark.parametrize("view", [np.s_[...], np.s_[::-1, 1:, ::2, 1]], ids=["whole", "strided"])
def test_a_dlpack_array_is_read_as_numpys_is(dtype, view):
    array = VOXELS.astype(dtype)[view]
    ours, plain = (nf.apply((a, AFFINE), (a, AFFINE)).array for a in (OnlyDLPack(array), array))
    assert_array_equal(ours, array)
    assert ours.dtype == plain.dtype


def test_an_array_on_another_makes_device_is_asked_for_a_host_copy():
    class OnRocm:
        def __dlpack_device__(self):
            return 10, 0

        def __dlpack__(self, *, max_version, dl_device):
            assert dl_device == (1, 0)
            return VOXELS.__dlpack__(max_version=max_version)

    assert_array_equal(nf.apply((OnRocm(), AFFINE), (VOXELS, AFFINE)).array, VOXELS)


@pytest.mark.parametrize("make", [np.asarray, OnlyDLPack])
def test_a_channel_first_scan_stays_one(make, brain):
    first = make(brain.array[None].copy()), brain.affine
    assert_array_equal(nf.apply(first, first).array, brain.array[None])
    assert score(first, first) == score(brain, brain)


def test_a_bare_mask_lies_on_its_scan_in_that_librarys_order(brains, brain, front):
    expected = score(brain, brain, fixed_mask=(front, brain.affine))
    assert expected != score(brain, brain)
    for scan, mask in [
        (brain, OnlyDLPack(front[None])),
        (brains.fixed, front),
        (nb.load(brains.fixed), front),
        (sitk.ReadImage(brains.fixed), front.T),
    ]:
        assert score(scan, brain, fixed_mask=mask) == pytest.approx(expected, rel=1e-6)


def test_what_a_masked_array_hides_does_not_count(brain, front):
    hidden = np.ma.array(np.where(front, brain.array, 30000).astype("i2"), mask=~front)
    scan, gaps = (hidden, brain.affine), (np.where(front, brain.array, np.nan), brain.affine)
    assert score(scan, brain) == score(gaps, brain, fixed_mask=front)
    top = np.indices(front.shape)[2] > 30
    both = score(gaps, brain, fixed_mask=front & top)
    assert score(scan, brain, fixed_mask=(top, brain.affine)) == both
    assert score(gaps, brain, fixed_mask=np.ma.array(top, mask=~front)) == both
    moved = nf.apply(scan, scan).array
    assert_array_equal(moved.mask, ~front)
    assert_array_equal(moved.compressed(), hidden.compressed())
    assert hidden.data.max() == 30000


def test_a_simpleitk_label_map_gives_labels():
    labels = sitk.GetImageFromArray(VOXELS[..., 0].astype("u1"))
    moved = nf.apply(sitk.LabelImageToLabelMap(labels), labels)
    assert_array_equal(sitk.GetArrayFromImage(moved), VOXELS[..., 0])


def test_an_image_made_from_an_affine_in_microns_is_in_microns(brain):
    scan = nb.Nifti1Image(brain.array, np.diag([1000, 1000, 1000, 1]) @ brain.affine)
    scan.header.set_xyzt_units("micron")
    made = nb.Nifti1Image(brain.array, scan.affine)
    assert_array_equal(nf.apply(made, scan).dataobj, brain.array)
    result = nf.register(brain, scan, grid={"tx": (0, 0, 1)}, refine=False)
    assert_allclose(nf.apply((brain.array, scan.affine), brain, result).array, brain.array, atol=1)


def test_a_tensor_on_a_gpu_gives_what_its_host_copy_does(brain, brains):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    tensor = torch.tensor(brain.array, device="cuda")
    found = nf.register((tensor, brain.affine), brains.moving)
    assert_array_equal(found.matrix, nf.register(brain, brains.moving).matrix)


def test_a_warning_has_its_code_and_names_its_scan(brain):
    rod = np.repeat(brain.array[:, :, 30:31], 20, 2)  # Nothing tells the scale along it.
    nb.Nifti1Image(np.stack([rod] * 2, 3), brain.affine).to_filename("series.nii")
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = nf.register(nb.load("series.nii"), (rod, brain.affine), local=True)
    frames, held = (pickle.loads(pickle.dumps(entry.message)) for entry in caught)
    assert isinstance(frames, nf.Warning) and caught[0].filename == __file__
    assert (frames.code, frames.scan) == (result.warnings[0].code, "series.nii")
    assert str(frames).startswith("series.nii: it") and " fixed_frame" in str(frames)
    assert (held.code, held.scan) == ("weak_scale", "<moving>") and "<moving>: " in str(held)


SCAN = VOXELS[..., 0], AFFINE


@pytest.mark.parametrize(
    "call, options, error, message",
    [
        (nf.register, {"fixed_mask": VOXELS.T[0]}, nf.InputError, r"fixed_mask has shape \(37"),
        (nf.register, {"moving_mask": 1}, TypeError, "moving_mask must be"),
        (nf.register, {"fixed_mask": (VOXELS, 0 * AFFINE)}, nf.InputError, "affine of fixed_mask"),
        (nf.register, {"fixed_mask": (VOXELS.T, AFFINE)}, nf.InputError, "may hold channels"),
        (nf.register, {"fixed_mask": OnlyDLPack(SCAN[0] * 1j)}, nf.InputError, "real numbers"),
        (nf.register, {"init": np.ones((4, 4))}, nf.InputError, "init must be"),
        (nf.register, {"local": "no"}, TypeError, "local must be True or False"),
        (nf.register, {"progress": True}, TypeError, "progress must be"),
        (
            nf.register,
            {"local": True, "refine": False},
            nf.InputError,
            "^local=True .*refine=False",
        ),
        (nf.register, {"scale_range": (0.01, 2)}, nf.InputError, r"^scale_range=\(0.01, 2\) must"),
        (nf.register, {"fixed_mask": "a--dof/--dof.nii"}, nf.InputError, "a--dof/--dof.nii"),
        (nf.apply, {"dtype": "u1", "fill": -1}, nf.InputError, '^fill: .* dtype="float32"'),
        (nf.apply, {"dtype": "text"}, TypeError, "dtype must be"),
        (nf.apply, {"transform": [AFFINE], "inverse": [0, 1]}, nf.InputError, "inverse has 2"),
        (nf.apply, {"inverse": "False"}, TypeError, "inverse must be"),
        (nf.apply, {"transform": np.eye(3)}, nf.InputError, "transform must be a 4 x 4"),
        (nf.apply, {"voxel_size": 0}, nf.InputError, "^voxel_size: "),
        (nf.apply, {"interp": "linear"}, TypeError, "unknown option 'interp'"),
    ],
)
def test_an_error_names_the_argument_as_python_spells_it(call, options, error, message):
    with pytest.raises(error, match=message):
        call(SCAN, SCAN, **options)
