"""Regression suites, and the cases that perturb makes for them."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import SimpleITK as sitk
from volumes import FLIP, assert_shows, load, matrix, save, save_transform

HEADER = "id,fixed,moving,expected,tolerance_mm,expected_verdict,options\n"


@pytest.fixture(scope="module")
def suite(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    script = Path(__file__).parents[1] / "suite/make_scans.py"
    subprocess.run([sys.executable, script, program, folder], check=True)
    return folder / "suite.csv"


def read_ras(name):
    transform = sitk.ReadTransform(str(name))
    points = np.array([transform.TransformPoint(point) for point in np.eye(4, 3).tolist()])
    lps = np.eye(4)
    lps[:3, :3], lps[:3, 3] = (points[:3] - points[3]).T, points[3]
    return FLIP @ lps @ FLIP


def write_suite(pair, *rows):
    lines = (f"{name},{pair.fixed},{pair.moving},{rest}\n" for name, rest in rows)
    Path("suite.csv").write_text(HEADER + "".join(lines))


def test_the_projects_suite_passes(ninefold, suite):
    assert "5 of 5 passed" in ninefold("check", suite, "--effort", "fast").stdout


def test_a_pipeline_without_refinement_fails_it(ninefold, suite):
    ninefold("check", suite, "--effort", "fast", "--no-refine", "--junit", "out.xml", status=3)
    assert len(ElementTree.parse("out.xml").findall(".//failure")) == 5


def test_the_builtin_suite_needs_and_leaves_no_files(ninefold):
    done = ninefold("check", "--builtin", "--effort", "fast", env={"TMPDIR": "."})
    assert "4 of 4 passed" in done.stdout
    assert not list(Path().iterdir())


def test_the_truth_registers_the_case_for_another_resampler(ninefold, brains):
    ninefold("perturb", brains.fixed, "-o", "case", "--seed", 7, "--noise", 0)
    back = np.linalg.inv(read_ras("case/truth.tfm"))
    assert_shows(load("case/moving.nii.gz"), load(str(brains.fixed)), back, atol=0.6)


def test_a_seed_decides_the_case_within_its_limits(ninefold, brains):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        limits = ("--dof", 6, "--max-rotation", 20, "--voxel-size", "4,4,5", "--slab", 30)
        ninefold("perturb", brains.fixed, "-o", name, "--seed", seed, *limits)
    a, b, c = (Path(name, "moving.nii.gz").read_bytes() for name in "abc")
    assert a == b != c
    turn = read_ras("a/truth.tfm")[:3, :3]
    assert np.allclose(turn @ turn.T, np.eye(3))
    assert 0 < np.degrees(np.arccos((np.trace(turn) - 1) / 2)) <= 20
    moving = load("a/moving.nii.gz")
    assert moving.voxels.shape[2] == 6 and np.allclose(moving.spacing, (4, 4, 5))


def test_the_error_is_in_millimetres_and_markup_stays_text(ninefold, brains):
    truth = FLIP @ brains.truth @ FLIP
    save_transform("truth.tfm", truth)
    save_transform("off.tfm", matrix(shift=(3, 0, 4)) @ truth)
    start = "--local --init truth.tfm"
    write_suite(
        brains,
        ("<a&b>", f"off.tfm,4.5,,{start}"),
        ("wide", f"off.tfm,5.5,,{start}"),
        ("verdict", f"truth.tfm,1,No match,{start}"),
    )
    Path("elsewhere").mkdir()
    done = ninefold("check", "../suite.csv", "--junit", "../out.xml", status=3, cwd="elsewhere")
    assert float(done.stdout.splitlines()[1].split()[1]) == pytest.approx(5, abs=0.1)
    cases = ElementTree.parse("out.xml").iter("testcase")
    failed = {case.get("name"): case.find("failure") is not None for case in cases}
    assert failed == {"<a&b>": True, "wide": False, "verdict": True}


def test_a_suite_typed_on_windows_and_pasted_from_a_page(ninefold, brains):
    Path("our data").mkdir()
    save_transform("our data/truth.tfm", FLIP @ brains.truth @ FLIP)
    row = "our data\\truth.tfm\xa0,0.5\xa0,,--local --init\xa0our\\ data\\truth.tfm"
    write_suite(brains, ("a", row))
    assert "1 of 1 passed" in ninefold("check", "suite.csv").stdout


def test_record_writes_only_what_is_missing(ninefold, brains):
    before = Path(save_transform("old.tfm", np.eye(4))).read_bytes()
    save_transform("truth.tfm", FLIP @ brains.truth @ FLIP)
    write_suite(brains, ("new", "expected/new.tfm,0.001,,"), ("old", "old.tfm,1,,"))
    options = ("--local", "--init", "truth.tfm")
    assert "--record" in ninefold("check", "suite.csv", *options, status=2).stdout
    assert "recorded" in ninefold("check", "suite.csv", "--record", *options, status=3).stdout
    assert Path("old.tfm").read_bytes() == before
    assert "1 of 2 passed" in ninefold("check", "suite.csv", *options, status=3).stdout


@pytest.mark.parametrize(
    "row, expected",
    [
        ("t.tfm,much,,", "line 2: 'much'"),
        ("t.tfm,-1,,", "negative"),
        ("t.tfm,1,sure,", "'sure' is no verdict"),
        (",1,,", "expects no transform"),
        ("t.tfm,1,,--dof 5", "line 2: --dof"),
        ("t.tfm,1,,--threads 2", "only on the command line"),
    ],
)
def test_a_faulty_suite_is_refused(refused, brains, row, expected):
    write_suite(brains, ("a", row))
    assert expected in refused("check", "suite.csv")


def test_a_misnamed_column_is_named(refused):
    Path("suite.csv").write_text("id;fixed;moving;expected;tolerance\na;f;m;t.tfm;1\n")
    assert "its header lacks tolerance_mm" in refused("check", "suite.csv")


def test_junit_replaces_no_input(refused, brains):
    write_suite(brains, ("a", "t.tfm,1,,"))
    options = ("--init", save_transform("start.tfm", np.eye(4)), "--junit", "start.tfm")
    assert "would replace the input" in refused("check", "suite.csv", *options)


def test_a_files_warnings_are_shown(ninefold, brains):
    brain = load(str(brains.fixed))
    save("series.nii", brain.holding(np.stack([brain.voxels] * 2, axis=-1)))
    save_transform("t.tfm", np.eye(4))
    Path("suite.csv").write_text(f"{HEADER}a,{brains.fixed},series.nii,t.tfm,1,,--local\n")
    assert "a: series.nii: it is 4-D" in ninefold("check", "suite.csv").stderr


def test_a_slab_of_one_slice_is_refused(refused, brains):
    assert "one voxel thick" in refused("perturb", brains.fixed, "-o", "case", "--slab", 1)


def test_a_later_format_is_refused(refused):
    Path("suite.csv").write_text("id,fixed,moving,expected,tolerance_mm,format\na,f,m,t.tfm,1,2\n")
    assert "Update Ninefold" in refused("check", "suite.csv")
