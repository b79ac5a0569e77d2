"""`ninefold register`, from files to files."""

import json
import os
import subprocess
import sys
from pathlib import Path

import nibabel as nb
import numpy as np
import pytest
from matplotlib.image import imread
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

ROOT = Path(__file__).resolve().parents[2]
QUICK = ["--grid", "tx=-4:4:3", "--no-refine"]  # For tests that do not look at the answer.


@pytest.fixture(scope="module")
def aligned(ninefold, brains, tmp_path_factory):
    """The folder of one run with every usual output, and what it printed."""
    folder = tmp_path_factory.mktemp("aligned") / "new" / "folder"
    extra = ["--out-snapshot", folder / "snapshot.png", "--out-transform", folder / "second.tfm"]
    return folder, ninefold("register", *brains, "-o", folder, *extra)


@pytest.fixture
def registered(ninefold):
    def run(*arguments, status=(0, 3)):
        return json.loads(ninefold("register", *arguments, "--out-json", "-", status=status).stdout)

    return run


def test_writes_just_the_files_asked_for(aligned):
    folder, _ = aligned
    standard = {"transform.tfm", "resampled.nii.gz", "result.json", "report.html"}
    assert set(os.listdir(folder)) == standard | {"snapshot.png", "second.tfm"}
    assert (folder / "second.tfm").read_bytes() == (folder / "transform.tfm").read_bytes()


def test_the_nine_numbers_compose_to_the_matrix(aligned, brains):
    result = json.loads((aligned[0] / "result.json").read_text())
    assert (result["format"], result["verdict"]) == (1, "confident")
    assert brains.error_mm(result) < 0.5
    linear = Rotation.from_euler("xyz", result["rotation_deg"], degrees=True).as_matrix()
    matrix, centre = np.array(result["moving_from_fixed_lps"]), np.array(result["centre_mm"])
    assert_allclose(matrix[:3, :3], linear * result["scale"], atol=1e-9)
    assert_allclose(matrix[:3] @ [*centre, 1], centre + result["translation_mm"], atol=1e-9)
    assert result["grid"]["candidates"] == np.prod([a["count"] for a in result["grid"]["axes"]])


def test_the_manual_describes_every_field(aligned):
    manual = (ROOT / "docs/results.md").read_text()
    fields = json.loads((aligned[0] / "result.json").read_text())
    assert [field for field in fields if f"`{field}`" not in manual] == []


def test_the_resampled_image_lies_on_the_fixed_one(aligned, brains):
    fixed, resampled = nb.load(brains.fixed), nb.load(aligned[0] / "resampled.nii.gz")
    assert resampled.get_data_dtype() == "i2"
    assert_allclose(resampled.affine, fixed.affine, atol=1e-4)
    assert np.corrcoef(fixed.get_fdata().ravel(), resampled.get_fdata().ravel())[0, 1] > 0.999


def test_the_summary_is_for_a_person(aligned):
    _, done = aligned
    labels = [line[:13].strip() for line in done.stdout.splitlines()]
    assert {"verdict", "rotation", "translation", "scale", "best rival", "device"} < set(labels)
    assert "confident" in done.stdout and {"uncertainty", "misfit"} < set(labels)
    assert "\r" not in done.stderr


def test_the_snapshot_shows_the_verdict_and_outlines(aligned):
    pixels = np.round(255 * imread(aligned[0] / "snapshot.png"))
    assert (pixels == (74, 222, 128)).all(axis=-1).any()
    assert (pixels == (255, 128, 0)).all(axis=-1).mean() > 0.005


def test_no_match_exits_with_3_after_writing(ninefold, brains, noise):
    done = ninefold("register", brains.fixed, noise, "-o", "out", "--quiet", status=3)
    assert done.stdout == "" and "no_match" in done.stderr
    assert len(os.listdir("out")) == 4


def test_an_ambiguous_fit_is_flagged_and_pick_takes_a_rival(registered, eggs):
    first = registered(*eggs, "--dof", 6, "--no-strict", status=0)
    assert first["verdict"] == "ambiguous"
    rival = first["rivals"][1]
    second = registered(*eggs, "--dof", 6, "--pick", rival["pick"], status=3)
    turns = [np.array(r["moving_from_fixed_lps"])[:3, :3] for r in (second, rival)]
    assert_allclose(*turns, atol=0.05)
    assert [r["pick"] for r in second["rivals"][:3]] == [0, 1, 3]


def test_one_subject_is_fitted_rigidly_and_told_its_millimetres(registered, brains):
    result = registered(brains.fixed, brains.fixed, "--same-subject")
    assert result["options"]["dof"] == 6 and result["verdict"] == "confident"
    assert result["uncertainty_mm"] < 0.1 and result["misfit_mm"] < 0.5
    shifts = np.array([cell["shift_mm"] for cell in result["local_shifts"]])
    weights = [cell["weight"] for cell in result["local_shifts"]]
    assert_allclose(
        np.average(np.linalg.norm(shifts, axis=1), weights=weights), result["misfit_mm"]
    )


def test_init_is_where_a_local_search_starts(registered, aligned, brains):
    result = registered(*brains, "--init", aligned[0] / "transform.tfm", "--local")
    assert brains.error_mm(result) < 0.5 and result["grid"]["candidates"] == 0


def test_options_reach_the_search(registered, brains):
    words = (
        "--dof 12 --scale-axes moving --scale-range 0.5:2 --lock-scale ik --max-rotation 20 "
        "--max-translation 15 --effort fast --metric cr"
    )
    result = registered(*brains, *words.split())
    assert result["options"] == result["options"] | {
        "dof": 12,
        "scale_range": [0.5, 2],
        "lock_scale": [True, False, True],
        "max_rotation_deg": 20,
        "max_translation_mm": 15,
        "effort": "fast",
    }
    assert (result["scale_axes"], result["metric"]) == ("moving", "cr")
    assert np.linalg.norm(result["translation_mm"]) < 15.001


def test_an_explicit_grid_keeps_every_score(registered, brains):
    grid = ["--grid", "rz=-10:10:5,ty=-6:12:4", "--metric", "ncc", "--no-refine"]
    result = registered(brains.fixed, brains.fixed, *grid, "--out-fitness", "scores.nii")
    scores = nb.load("scores.nii").get_fdata().squeeze()
    assert result["grid"]["candidates"] == 20 and sorted(scores.shape) == [4, 5]
    assert scores.max() == pytest.approx(1, abs=1e-3)
    assert_allclose(result["moving_from_fixed_lps"], np.eye(4), atol=1e-6)


def test_scans_too_unlike_in_size_for_a_grid_leave_no_fitness(registered, brains):
    brain = nb.load(brains.fixed)
    nb.Nifti1Image(brain.dataobj, np.diag([3e-3, 4e-3, 3e-3, 1])).to_filename("speck.nii")
    Path("scores.nii").write_text("of an earlier run")
    result = registered(brains.fixed, "speck.nii", "--out-fitness", "scores.nii", status=3)
    assert "no_fitness" in [note["code"] for note in result["warnings"]]
    assert not Path("scores.nii").exists()


def test_frame_and_spacing_reach_the_reader(registered, brains):
    brain = nb.load(brains.fixed)
    frames = np.stack([np.zeros(brain.shape, "i2"), brain.dataobj], axis=-1)
    nb.Nifti1Image(frames, brain.affine).to_filename("series.nii")
    choices = ["--moving-frame", 1, "--moving-spacing", "3,5,2"]
    moving = registered(brains.fixed, "series.nii", *choices, *QUICK)["inputs"]["moving"]
    assert moving["frame"] == "1" and moving["spacing_mm"] == pytest.approx([3, 5, 2])


def test_a_name_that_is_not_utf8_still_gives_json(registered, brains):
    name = os.fsdecode(b"caf\xe9.nii.gz")
    Path(name).symlink_to(brains.moving)
    assert registered(brains.fixed, name, *QUICK)["inputs"]["moving"]["path"] == "caf\ufffd.nii.gz"


@pytest.mark.parametrize(
    "option, value",
    [
        ("--dof", "8"),
        ("--effort", "max"),
        ("--device", "gpu"),
        ("--device", "cuda:x"),
        ("--threads", "0"),
        ("--pick", "-1"),
        ("--scale-range", "2:1"),
        ("--scale-range", "0:2"),
        ("--scale-range", "1,5"),
        ("--lock-scale", "xyz"),
        ("--max-rotation", "nan"),
        ("--max-translation", "-5"),
        ("--grid", "rx=1:2"),
        ("--grid", "qq=0:1:2"),
        ("--grid", "rx=0:9:1"),
        ("--grid", "rx=0:1:2,rx=0:1:2"),
        ("--fixed-frame", "last"),
        ("--moving-spacing", "1,2"),
        ("--out-image", "-"),
        ("--out-json", ""),
    ],
)
def test_a_bad_value_names_its_option(refused, brains, option, value):
    assert option in refused("register", *brains, "-o", "out", option, value)


@pytest.mark.parametrize(
    "option, name",
    [
        ("-o", "file/out"),
        ("-o", "file"),
        ("--out-json", "nowhere/result.json"),
        ("--out-report", "folder"),
        ("--out-transform", "unclear.mat"),
        ("--out-image", "image.xyz"),
        ("--out-snapshot", "picture.jpg"),
    ],
)
def test_a_bad_output_is_refused_before_reading(refused, option, name):
    Path("file").write_text("kept")
    Path("folder").mkdir()
    assert name in refused("register", "absent.nii", "absent.nii", option, name)


@pytest.mark.parametrize("role", [[], ["--fixed-mask"], ["--init"]], ids=["scan", "mask", "init"])
@pytest.mark.parametrize("name", ["absent.nii", "damaged.nii"])
def test_a_bad_input_is_named_and_leaves_nothing(refused, brains, role, name):
    Path("damaged.nii").write_text("not an image")
    scans = brains if role else [brains.fixed]
    assert name in refused("register", *scans, *role, name, "-o", "new/out")


def test_an_output_never_replaces_a_mask(refused, brains):
    nb.load(brains.fixed).to_filename("mask.nii")
    message = refused("register", *brains, "--fixed-mask", "mask.nii", "--out-image", "./mask.nii")
    assert "mask.nii" in message


def test_a_gpu_that_is_not_there_is_an_error(refused, brains):
    assert "GPU 99" in refused("register", *brains, "--device", "cuda:99")


@pytest.mark.parametrize("options, most_mm", [([], 0.2), (["--warp"], 0.5)])
def test_the_demo_finds_its_pose(program, options, most_mm):
    demo = [sys.executable, ROOT / "apps/demo/demo.py", "--folder", ".", "--program", program]
    printed = subprocess.check_output([*demo, *options], text=True)
    assert float(printed.split("The answer is ")[1].split()[0]) < most_mm
