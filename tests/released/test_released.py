"""Files that earlier releases wrote still open. README.md here says how each folder was made."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ninefold as nf

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/suite.csv"))
TRANSFORMS = "t.tfm t.itk.mat t.h5 t.fsl.mat t.niftyreg.txt t.greedy.mat t.lta t.1D"
FLIP = np.diag([-1, -1, 1, 1])


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def old_result(request, in_empty_folder, brains):
    """Puts the release's files and the scans into the working folder."""
    shutil.copytree(request.param, ".", dirs_exist_ok=True)
    for scan in brains:
        shutil.copy(scan, ".")
    record = Path("cohort/_batch/a.json")
    record.write_text(record.read_text().replace("@FOLDER@", str(Path.cwd())))
    return json.loads(Path("cohort/a/result.json").read_text())


@pytest.mark.parametrize("name", TRANSFORMS.split())
def test_a_transform_means_what_it_did(ninefold, old_result, name):
    scans = "--fixed", "fixed.nii.gz", "--moving", "moving.nii.gz"
    ninefold("convert", name, "new.niftyreg.txt", *scans)
    found = FLIP @ np.loadtxt("new.niftyreg.txt") @ FLIP
    assert_allclose(found, old_result["moving_from_fixed_lps"], atol=1e-4)


def test_a_result_opens(old_result, brains):
    result = nf.Result(old_result)
    assert result.verdict == "confident" and result.score > result.rivals[0].score
    assert brains.error_mm({"moving_from_fixed_lps": result.matrix}) < 0.5
    result.save_transform("again.fsl.mat")
    assert_allclose(np.loadtxt("again.fsl.mat"), np.loadtxt("t.fsl.mat"), atol=1e-4)


def test_a_recorded_suite_passes(ninefold, old_result):
    assert "1 of 1 passed" in ninefold("check", "suite.csv").stdout


def test_a_batch_is_redone_and_its_files_are_set_aside(ninefold, old_result, brains):
    before = {path.name: path.read_bytes() for path in Path("cohort/a").iterdir()}
    command = "batch", "pairs.csv", "-o", "cohort", "--outputs", "transform,json"
    assert "earlier run" not in ninefold(*command).stdout
    aside = Path("cohort/a", "version-" + old_result["version"].rpartition(".")[0])
    assert {path.name: path.read_bytes() for path in aside.iterdir()} == before
    result = json.loads(Path("cohort/a/result.json").read_text())
    assert result["version"] == nf.__version__ and brains.error_mm(result) < 0.5
    assert old_result.keys() <= result.keys()
    assert "1 from an earlier run" in ninefold(*command).stdout
