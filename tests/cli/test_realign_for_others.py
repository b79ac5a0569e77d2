"""What `realign` hands to other tools, and the options that say what to fit."""

import json
import os
from pathlib import Path

import nibabel as nb
import numpy as np
import pandas as pd
import pytest
from dicoms import export, planes
from nilearn.interfaces.fmriprep import load_confounds
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import uid
from series import MOVES, OBLIQUE, moves_in, moving_head, on_device_of, result_in, save_series
from volumes import load, matrix, save

FROM_FIRST = "--reference", 0


@pytest.fixture(scope="module")
def head():
    return moving_head(axes=OBLIQUE)


def test_confounds_follow_their_formulas_and_nilearn_reads_them(ninefold):
    run = moving_head([matrix(shift=(0, 1.0 * (t >= 8), 0)) for t in range(14)])
    voxels = run.voxels + np.random.default_rng(1).normal(0, 8, run.voxels.shape).astype("f4")
    voxels[..., 0] *= 1.5
    voxels[:, :, 19, 4] = 0
    inside = run.voxels[..., 0] > 400
    mask = save("mask.nii", run.holding(inside.astype("u1")))
    image, name = "sub-1_desc-preproc_bold.nii.gz", "sub-1_desc-confounds_timeseries.tsv"
    outputs = "--out-image", image, "--out-confounds", name, "--mask", mask
    ninefold("realign", save_series("in.nii", run.holding(voxels)), *outputs, status=3)
    table = pd.read_csv(name, sep="\t")

    courses = load(image).voxels[inside].astype("f8")
    changes = np.sqrt((np.diff(courses) ** 2).mean(0))
    assert_allclose(table.dvars[1:], 1000 * changes / np.median(courses), rtol=1e-3)
    centred = courses - courses.mean(1, keepdims=True)
    lag = (centred[:, 1:] * centred[:, :-1]).sum(1) / (centred**2).sum(1)
    spread = np.ptp(np.percentile(courses, [25, 75], 1, method="lower"), axis=0) / 1.349
    expected = changes / (np.sqrt(2 - 2 * lag) * spread).mean()
    assert_allclose(table.std_dvars[1:], expected, rtol=1e-3)
    assert table.rmsd[8] == pytest.approx(1, abs=0.1) and table.rmsd.isna()[0]
    assert_allclose(table.trans_y_derivative1_power2, table.trans_y.diff() ** 2, atol=1e-6)
    assert list(table.filter(like="non_steady").idxmax()) == [0]
    assert {4, 8} <= set(table.filter(like="motion_outlier").idxmax()) <= {1, 4, 5, 8}
    confounds, kept = load_confounds(image, strategy=["motion", "scrub"], scrub=0)
    assert confounds.shape == (14, 24) and {0, 4, 8}.isdisjoint(kept)


def test_each_frame_gets_the_matrix_that_a_pair_would(ninefold, refused, head):
    series = save_series("in.nii", head)
    os.mkdir("mats")
    Path("mats/MAT_0003").write_text("of a longer series")
    outputs = "--out-transform", "fsl:mats/", "--out-transform", "t.aff12.1D"
    assert "longer series" in refused("realign", series, *outputs)
    Path("mats/MAT_0003").unlink()
    ninefold("realign", series, *FROM_FIRST, *outputs, "-o", "out")
    assert sorted(os.listdir("mats")) == ["MAT_0000", "MAT_0001", "MAT_0002"]
    images = "--fixed", series, "--moving", series
    np.savetxt("last.niftyreg.txt", moves_in(result_in("out"))[2])
    for source, targets in (
        ("last.niftyreg.txt", ("last.fsl.mat", "last.1D")),
        ("out/transforms.tfm", ("fsl:again/", "again.aff12.1D")),
    ):
        for target in targets:
            ninefold("convert", source, target, *images)
    for name in "mats/MAT_0002", "again/MAT_0002":
        assert_allclose(np.loadtxt(name), np.loadtxt("last.fsl.mat"), atol=1e-5)
    for name in "t.aff12.1D", "again.aff12.1D":
        assert np.loadtxt(name).shape == (3, 12)
        assert_allclose(np.loadtxt(name)[2], np.loadtxt("last.1D"), atol=1e-5)
    assert "--out-transform" in refused("realign", series, "--out-motion", "m.aff12.1D")
    assert "--fixed" in refused("convert", "out/transforms.tfm", "fsl:none/")


def test_other_echoes_follow_the_first_and_are_not_joined_to_it(ninefold, refused, head):
    echoes = [save_series(f"sub-1_echo-{e}_bold.nii", head) for e in (1, 2)]
    assert "another echo" in refused("realign", *echoes)
    for name, time in ("a", 0.015), ("b", 0.03):
        save_series(f"{name}.nii", head), Path(f"{name}.json").write_text(f'{{"EchoTime": {time}}}')
    assert "another echo" in refused("realign", "a.nii", "b.nii")
    ninefold("realign", echoes[0], "-o", "out")
    ninefold("apply", echoes[1], "-t", "out/transforms.tfm", "-o", "two.nii", *on_device_of("out"))
    assert_array_equal(load("two.nii").voxels, load("out/realigned.nii.gz").voxels)


@pytest.mark.parametrize("times", [(2.96, 2.98, 2.98, 2.96), (3, 3, 90, 3)])
def test_visits_with_echo_times_of_their_own_are_a_series(ninefold, head, times):
    for n, time in enumerate(times):
        save(f"{n}.nii", head.holding(head.voxels[..., n % 3]))
        Path(f"{n}.json").write_text(json.dumps({"EchoTime": time / 1000}))
    done = ninefold("realign", *(f"{n}.nii" for n in range(4)), "--out-json", "-")
    assert len(json.loads(done.stdout)["frames"]) == 4


def test_the_displacement_suits_the_size_of_the_head(ninefold, head):
    def result(volume, *options):
        command = "realign", save_series("in.nii", volume), *options, "--out-json", "-"
        return json.loads(ninefold(*command).stdout)

    human, mouse = result(head), result(head.times(matrix(scale=0.1)))
    assert human["head_radius_mm"] == 50 and 4 < mouse["head_radius_mm"] < 7
    assert mouse["mean_fd_mm"] == pytest.approx(human["mean_fd_mm"] / 10, rel=0.25)
    places = np.indices(head.voxels.shape[:3]).T - np.array(head.voxels.shape[:3]) / 2
    core = save("core.nii", head.holding((np.linalg.norm(places, axis=-1).T < 8).astype("u1")))
    assert result(head, "--mask", core, "--no-strict")["head_radius_mm"] == 50
    assert result(head, "--head-radius", 80)["mean_fd_mm"] > 1.2 * human["mean_fd_mm"]


def test_the_phase_axis_comes_from_a_sidecar_and_the_gradients_follow_the_head(ninefold):
    directions = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
    strains = [np.eye(4) + 0.03 * np.outer(np.eye(4)[0], [*g, 0]) for g in directions]
    series = save_series("dwi.nii", moving_head(strains))
    np.savetxt("dwi.bvec", directions.T)
    ninefold("realign", series, "-o", "out")
    result = result_in("out")
    assert (result["eddy"], result["reference_frame"]) == ("i", 0) and result["max_fd_mm"] < 0.5
    assert_allclose(moves_in(result)[:, :3, :3], np.array(strains)[:, :3, :3], atol=0.004)
    assert_allclose(np.loadtxt("out/realigned.bvec").T, directions, atol=0.003)
    ninefold("apply", series, "-t", "out/transforms.tfm", "-o", "again.nii")
    assert_allclose(np.loadtxt("again.bvec"), np.loadtxt("out/realigned.bvec"), atol=1e-6)
    Path("dwi.json").write_text('{"PhaseEncodingDirection": "k-"}')
    for options, axis in ((), "k"), (("--eddy", "j"), "j"), (("--eddy", "off"), None):
        done = ninefold("realign", series, *options, "--out-json", "-", status=(0, 3))
        assert json.loads(done.stdout)["eddy"] == axis


@pytest.mark.parametrize(("stated", "axis"), [("ROW", "i"), ("COL", "j")])
def test_the_phase_axis_comes_from_dicom(ninefold, stated, axis):
    still, series = moving_head([np.eye(4)] * 3), uid.generate_uid()
    for t, direction in enumerate([(0, 0, 0), (1, 0, 0), (0, 1, 0)]):
        tags = {"Modality": "MR", "SeriesInstanceUID": series, "AcquisitionNumber": t}
        tags |= {"DiffusionBValue": 1000.0 * bool(t), "InPlanePhaseEncodingDirection": stated}
        tags["DiffusionGradientOrientation"] = list(map(float, direction))
        export(planes(still.holding(still.voxels[..., t]), **tags), stem=f"t{t}-")
    assert json.loads(ninefold("realign", "study", "--out-json", "-").stdout)["eddy"] == axis


def test_a_mask_of_a_diffusion_series_is_drawn_on_the_first_frame_with_b_0(ninefold):
    """It has moved far from the others, and is not the first frame."""
    away = matrix(shift=(13.5, 0, 0))
    moves = [np.eye(4), away, *[np.eye(4)] * 3]
    head = moving_head(moves)
    # Beside the part that the mask follows there lies a copy of the head that stays put.
    head.voxels[24:, ..., 1] = head.voxels[24:, ..., 0]
    head.voxels[..., [0, 2, 3, 4]] //= 2
    np.savetxt("dwi.bvec", np.array([[1, 0, 0], [0, 0, 0], *np.eye(3)]).T)
    drawn = np.zeros(head.voxels.shape[:3], "u1")
    drawn[:23] = 1
    options = "--mask", save("mask.nii", head.holding(drawn)), "--out-json", "-"
    result = json.loads(ninefold("realign", save_series("dwi.nii", head), *options).stdout)
    assert result["reference_frame"] == 1
    assert_allclose(moves_in(result), np.array(moves) @ np.linalg.inv(away), atol=0.3)


def test_what_cannot_be_followed_is_refused(refused, head):
    series = save_series("in.nii", head)
    empty = save("empty.nii", head.holding(0 * head.voxels[..., 0]))
    assert "empty.nii: the mask is empty" in refused("realign", series, "--mask", empty)
    assert "gradient table" in refused("realign", series, "--eddy", "j")
    assert "above 0" in refused("realign", series, "--head-radius", 0)


def test_a_mask_may_be_drawn_on_another_scan(ninefold, head):
    away = matrix((10, 0, 25), (40, -30, 20))
    reference = head.holding(head.voxels[..., 0])
    nb.save(nb.Nifti1Image(reference.voxels, away @ head.ras), "scan.nii")
    nb.save(nb.Nifti1Image((reference.voxels > 400).astype("u1"), away @ head.ras), "mask.nii")
    options = "--reference", "scan.nii", "--mask", "mask.nii", "--out-json", "-"
    result = json.loads(ninefold("realign", save_series("in.nii", head), *options).stdout)
    assert_allclose((moves_in(result) @ away)[:, :3, 3], np.array(MOVES)[:, :3, 3], atol=0.4)
