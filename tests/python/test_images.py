"""register and apply, on every kind of image."""

import json
import pickle
import threading
from pathlib import Path

import nibabel as nb
import numpy as np
import pytest
import SimpleITK as sitk
from numpy.testing import assert_allclose, assert_array_equal

import ninefold as nf


def as_volume(path):
    image = nb.load(path)
    return nf.Volume(np.ascontiguousarray(image.dataobj, ">f8"), image.affine)


KINDS = {
    "path": (Path, nf.Volume, lambda image: image.array),
    "nibabel": (nb.load, nb.Nifti1Image, lambda image: image.get_fdata()),
    "SimpleITK": (sitk.ReadImage, sitk.Image, lambda image: sitk.GetArrayFromImage(image).T),
    "array": (as_volume, nf.Volume, lambda image: image.array),
}


@pytest.fixture(scope="module")
def expected(ninefold, brains, tmp_path_factory):
    """The command line's folder."""
    folder = tmp_path_factory.mktemp("command")
    ninefold("register", *brains, "-o", folder, "--effort", "fast")
    return folder


@pytest.fixture(scope="module")
def result(brains):
    return nf.register(*brains, effort="fast")


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_gives_the_command_lines_answer_in_its_own_kind(kind, brains, expected):
    read, returned, voxels = KINDS[kind]
    fixed, moving = map(read, brains)
    found = nf.register(fixed, moving, effort="fast")
    matrix = json.loads((expected / "result.json").read_text())["moving_from_fixed_lps"]
    # ITK rounds a header's axes differently.
    assert_allclose(found.matrix, matrix, rtol=0, atol=0.01 if kind == "SimpleITK" else 0)
    for image in (found.resampled(), nf.apply(moving, fixed, found)):
        assert isinstance(image, returned)
        assert_allclose(voxels(image), nb.load(expected / "resampled.nii.gz").get_fdata(), atol=1)
        assert_allclose(voxels(nf.apply(image, brains.fixed)), voxels(image), atol=0.01)


def test_a_result_shows_its_picture_and_saves_its_transform(result, brains, expected):
    assert result._repr_png_().startswith(b"\x89PNG")
    assert result.verdict in repr(result)
    result.save_transform("t.tfm")
    assert Path("t.tfm").read_bytes() == (expected / "transform.tfm").read_bytes()
    with pytest.raises(nf.InputError, match="would replace the input"):
        result.save_transform(f"itk:{brains.fixed}")


def test_apply_keeps_frames_and_labels_and_inverts():
    labels = np.zeros((9, 8, 7, 2), np.int64)
    labels[2:7, 2:6, 1:6] = (2**40 + 1, 3)
    shift = nb.affines.from_matvec(np.eye(3), (0, 0, 1))
    image = (labels, np.eye(4))
    moved = nf.apply(image, image, shift, interpolation="label")
    assert_array_equal(moved.array, np.roll(labels, -1, axis=2))
    back = nf.apply(moved, image, shift, inverse=True, interpolation="label", output="back.nii")
    assert_array_equal(nb.load(back).dataobj, labels)


def test_a_result_travels_without_its_scans(result, brains):
    copy = pickle.loads(pickle.dumps(result))
    assert copy.to_dict() == result.to_dict()
    for name, found in (("here", result), ("there", copy)):
        found.save_transform(f"{name}.lta")
    assert Path("here.lta").read_text() == Path("there.lta").read_text()
    assert_array_equal(nf.apply(brains.moving, brains.fixed, copy).array, result.resampled().array)
    with pytest.raises(nf.InputError, match=r"Use ninefold\.apply"):
        copy.resampled()
    with pytest.raises(ValueError, match="read-only"):
        copy.matrix[0, 3] = 10


def test_result_json_opens_as_a_result(result, expected):
    opened = nf.Result(json.loads((expected / "result.json").read_text()))
    assert_array_equal(opened.matrix, result.matrix)
    assert opened.score > opened.rivals[0].score


@pytest.mark.parametrize("kind", [nb.Nifti1Image, nb.Nifti2Image, nb.AnalyzeImage])
def test_a_nibabel_image_with_no_orientation_warns_and_fits_those_made_from_it(kind, brains):
    image = kind(np.asarray(nb.load(brains.fixed).dataobj), None)
    image.header.set_zooms((3, 4, 3))
    derived = nb.Nifti1Image(image.dataobj, image.header.get_best_affine())
    with pytest.warns(UserWarning, match="left and right are unknown"):
        found = nf.register(derived, image, local=True)
    assert [note.code for note in found.warnings] == ["no_orientation"]
    assert_allclose(found.matrix, np.eye(4), atol=0.05)


def test_a_nibabel_image_warns_as_its_file_does(brains):
    image = nb.load(brains.fixed)
    image.set_qform(np.eye(4), 1)
    image.to_filename("torn.nii")
    with pytest.warns(UserWarning, match="torn.nii: .* sform and qform disagree"):
        nf.apply(nb.load("torn.nii"), brains.fixed)


def test_a_nibabel_images_type_is_that_of_its_values(brains):
    image = nb.load(brains.fixed)
    thirds = nb.Nifti1Image(image.get_fdata() / 3, image.affine, dtype="i2")
    thirds.to_filename("scaled.nii")
    assert nf.apply(nb.load("scaled.nii"), image).get_data_dtype() == np.float32
    thirds.set_data_dtype("c8")  # As a magnitude inherits it.
    assert nf.apply(thirds, image).get_data_dtype() == np.float64


def test_a_nibabel_images_edited_affine_counts(brains):
    image = nb.load(brains.fixed)
    image.affine[0, 3] += 2 * image.affine[0, 0]
    moved = nf.apply(image, brains.fixed).get_fdata()
    assert_array_equal(moved[2:], image.get_fdata()[:-2])


@pytest.mark.parametrize("kind", [nb.Nifti1Image, nb.Nifti2Image])
def test_the_time_step_and_the_space_are_kept(kind):
    series = kind(np.random.default_rng(0).random((5, 6, 7, 2), "f4"), np.eye(4))
    series.header.set_zooms((1, 1, 1, 2500))
    series.header.set_xyzt_units("mm", "msec")
    reference = kind(np.zeros((4, 4, 4), "u1"), np.eye(4))
    reference.set_sform(np.eye(4), "mni")
    written = nb.load(nf.apply(series, reference, output="out.nii"))
    for image in (written, nf.apply(series, reference)):
        assert image.header.get_zooms()[3] == 2.5
        assert image.header["sform_code"] == 4


def test_a_statistic_stays_one_and_gradients_are_not_left_unsaid():
    series = nb.Nifti1Image(np.random.default_rng(0).random((5, 6, 7, 2), "f4"), np.eye(4))
    series.header.set_intent("t test", (17,))
    assert nf.apply(series, series).header.get_intent()[:2] == ("t test", (17,))
    series.to_filename("dwi.nii")
    np.savetxt("dwi.bvec", np.eye(3, 2))
    with pytest.warns(UserWarning, match="gradients"):
        nf.apply(nb.load("dwi.nii"), series)
    nf.apply(nb.load("dwi.nii"), series, output="out.nii")
    assert_allclose(np.loadtxt("out.bvec"), np.eye(3, 2))


def test_a_nibabel_images_file_is_not_replaced(brains):
    nf.apply(brains.fixed, brains.fixed, output="resampled.nii.gz")
    image = nb.load("resampled.nii.gz")
    with pytest.raises(nf.InputError, match="would replace the input"):
        nf.apply(image, brains.fixed, output="resampled.nii.gz")
    with pytest.raises(nf.InputError, match="would replace the input"):
        nf.register(brains.fixed, image, output=".")


def test_apply_takes_chains_and_inverts_an_fsl_matrix(result, brains):
    result.save_transform("t.fsl.mat")
    back = nf.apply(*brains, result, inverse=True).array
    originals = {"fixed": brains.fixed, "moving": brains.moving}
    assert_allclose(nf.apply(*brains, "t.fsl.mat", inverse=True, **originals).array, back, atol=1)
    shift = nb.affines.from_matvec(np.eye(3), (3, 0, 7))
    chained = nf.apply(*brains, [shift, result], inverse=True).array
    assert_array_equal(
        chained, nf.apply(*brains, (result.matrix @ shift).tolist(), inverse=True).array
    )


def test_options_masks_and_a_start_reach_the_search(result, brains):
    volume = as_volume(brains.fixed)
    mask = (volume.array > 0, volume.affine)
    options = {"scale_range": (0.5, 2), "grid": {"tx": (-2, 2, 3)}, "refine": False}
    found = nf.register(*brains, init=result, fixed_mask=mask, output="out", **options)
    assert_allclose(found.matrix, result.matrix, atol=1e-4)
    written = json.loads(Path("out/result.json").read_text())
    assert written["options"]["scale_range"] == [0.5, 2]
    assert written["grid"]["candidates"] == 3
    assert written["inputs"]["fixed"]["mask"] == "<fixed_mask>"


def test_a_masks_warnings_and_voxel_size_count_beside_an_image_in_memory(brains):
    volume = as_volume(brains.fixed)
    half = np.zeros((*volume.array.shape, 2), "u1")
    half[: len(half) // 2] = 1
    unsized = volume.affine @ np.diag([1 / 3, 1 / 4, 1 / 3, 1])
    nb.Nifti1Image(half, unsized).to_filename("mask.nii")
    nb.Nifti1Image(volume.array, unsized, dtype="f4").to_filename("scan.nii")
    options = {"moving_spacing": (3, 4, 3), "grid": {"tx": (3, 3, 1)}, "refine": False}
    scores = []
    for fixed, mask in (brains.fixed, "mask.nii"), (volume, "mask.nii"), (volume, (half, unsized)):
        with pytest.warns(UserWarning, match="4-D|ITK") as notes:
            scores.append(nf.register(fixed, "scan.nii", moving_mask=mask, **options).score)
        assert any("mask" in str(note.message) and "4-D" in str(note.message) for note in notes)
    assert scores[0] > 0 and scores == pytest.approx([scores[0]] * 3, rel=1e-5)


def test_other_threads_run_meanwhile_and_progress_can_stop_it(result, brains):
    class StopError(Exception):
        pass

    def stop(stage, fraction):
        raise StopError

    found = []
    thread = threading.Thread(target=lambda: found.append(nf.register(*brains, effort="fast")))
    thread.start()
    # Both want the one engine, which would deadlock if either waited for it with the GIL.
    with pytest.raises(StopError):
        nf.register(*brains, progress=stop)
    thread.join()
    assert_array_equal(found[0].matrix, result.matrix)


@pytest.mark.parametrize(
    "moving, options, error, message",
    [
        ("absent.nii", {}, nf.InputError, "absent.nii"),
        (np.ones((9, 9, 9)), {}, TypeError, r"\(array, affine\)"),
        ((np.ones((9, 9)), np.eye(4)), {}, nf.InputError, "3-D"),
        ((np.ones((9, 9, 9)), np.eye(4)), {}, nf.InputError, "<moving>.*blank"),
        ((np.ones((9, 9, 9)), np.zeros((4, 4))), {}, nf.InputError, "invertible"),
        ((np.ones((9, 9, 9), complex), np.eye(4)), {}, nf.InputError, "real numbers"),
        ("absent.nii", {"dof": 5}, nf.InputError, "6, 7, 9 or 12"),
        ("absent.nii", {"dofs": 6}, TypeError, "unknown option 'dofs'"),
    ],
)
def test_bad_input_is_explained(brains, moving, options, error, message):
    with pytest.raises(error, match=message):
        nf.register(brains.fixed, moving, **options)
