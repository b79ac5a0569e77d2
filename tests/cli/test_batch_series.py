"""`batch` and `cohort` on a table of series."""

import csv
import os
from pathlib import Path

import numpy as np
import pytest
from distributed import Client
from playwright.sync_api import expect
from series import MOVES, moving_head, on_device_of, result_in, save_series
from volumes import matrix, save

import ninefold as nf

TABLE = """ID;Series;reference;options;age
calm;calm.nii;;;30
restless;restless.nii.gz;1.0;--outputs json,par,image;7
gap;gap.nii;first.nii;;50
flat;first.nii;;;60
"""


@pytest.fixture(autouse=True)
def table(in_empty_folder):
    os.mkdir("data")
    head = moving_head()
    save_series("data/calm.nii", moving_head([np.eye(4), matrix(shift=(0, 0.5, 0))]))
    save_series("data/restless.nii.gz", head)
    save_series("data/gap.nii", head.holding(head.voxels * np.array([1, 1, 0], "i2")))
    save("data/first.nii", head.holding(head.voxels[..., 0]))
    Path("data/runs.csv").write_text(TABLE)


def summary():
    lines = Path("out/summary.csv").read_text().splitlines()
    return {row["id"]: row for row in csv.DictReader(lines)}


def test_series_are_realigned_summed_up_and_resumed(ninefold, open_page):
    command = "batch", "data/runs.csv", "-o", "out", "--reference", 0
    ninefold(*command, status=1)
    rows = summary()
    assert [row["verdict"] for row in rows.values()] == ["confident"] * 2 + ["ambiguous", "failed"]
    assert float(rows["calm"]["mean_fd_mm"]) == pytest.approx(0.5, abs=0.15)
    assert (rows["gap"]["frames"], rows["gap"]["flagged_frames"], rows["gap"]["age"]) == (
        "3",
        "1",
        "50",
    )
    assert "one frame" in rows["flat"]["error"] and rows["calm"]["series"] == "data/calm.nii"
    references = [result_in(f"out/{name}")["options"]["reference"] for name in list(rows)[:3]]
    assert references == ["0", "1", "data/first.nii"]
    assert sorted(os.listdir("out/restless")) == ["motion.par", "realigned.nii.gz", "result.json"]
    assert len(os.listdir("out/calm")) == 7

    page = open_page("out/index.html")
    expect(page.locator("article bdi")).to_have_text(["flat", "gap", "restless", "calm"])
    expect(page.locator("article").nth(1)).to_contain_text("flagged 1 of 3")
    page.wait_for_function("() => document.querySelector('article img').naturalWidth > 0")

    assert "3 from an earlier run" in ninefold(*command, status=1).stdout
    np.savetxt("data/restless.bvec", np.eye(len(MOVES)))
    assert "2 from an earlier run" in ninefold(*command, status=1).stdout
    assert Path("out/restless/realigned.bvec").exists()


def test_a_row_may_have_fsls_folder_of_matrices(ninefold):
    Path("runs.csv").write_text("id,series\na,data/restless.nii.gz\n")
    command = "batch", "runs.csv", "-o", "out", "--outputs", "mats,json"
    ninefold(*command)
    alone = "realign", "data/restless.nii.gz", *on_device_of("out/a")
    ninefold(*alone, "--out-transform", "fsl:alone/")
    folder = Path("out/a/transforms.mat")
    assert (folder / "MAT_0002").read_text() == Path("alone/MAT_0002").read_text()
    assert "1 from an earlier run" in ninefold(*command).stdout
    (folder / "MAT_0001").unlink()
    ninefold(*command)
    assert sorted(os.listdir(folder)) == sorted(os.listdir("alone"))
    ninefold("realign", "data/calm.nii", "-o", "out/a")
    assert sorted(os.listdir(folder)) == ["MAT_0000", "MAT_0001"]
    ninefold(*command, "--reference", 1)
    Path("runs.csv").write_text("id,series\na,data/calm.nii\n")
    ninefold(*command)
    assert sorted(os.listdir(folder)) == ["MAT_0000", "MAT_0001"]


def test_each_kind_of_table_refuses_the_others_options(refused):
    assert "on a series" in refused("batch", "data/runs.csv", "-o", "out", "--dof", 6)
    Path("pairs.csv").write_text("id,fixed,moving,series\na,data/first.nii,data/first.nii,T1\n")
    assert "on a pair" in refused("batch", "pairs.csv", "-o", "out", "--reference", 0)
    Path("pairs.csv").write_text("id,fixed,series\na,data/first.nii,T1\n")
    assert "lacks moving" in refused("batch", "pairs.csv", "-o", "out")
    Path("runs.csv").write_text("id,series,bvecs\na,data/calm.nii,a.bvec\n")
    assert "Did you mean bvec" in refused("batch", "runs.csv", "-o", "out")


def test_a_cluster_does_the_same_and_the_command_resumes_it(ninefold):
    rows = [
        {"id": "a", "series": "data/calm.nii", "options": {"interpolation": "linear"}},
        {"id": "b", "series": Path("data/restless.nii.gz")},
    ]
    with Client(processes=False, n_workers=1, dashboard_address=None) as client:
        found = nf.cohort(rows, client, "out", reference="data/first.nii", progress=False)
    assert [(row["verdict"], row["frames"]) for row in found] == [
        ("confident", 2),
        ("confident", 3),
    ]
    assert result_in("out/a")["options"] == {
        "reference": "data/first.nii",
        "mask": None,
        "eddy": "auto",
        "head_radius": None,
        "interpolation": "linear",
        "type": None,
        "fill": None,
    }
    assert result_in("out/b")["inputs"]["series"]["paths"] == ["data/restless.nii.gz"]
    Path("runs.csv").write_text("id,series\nb,data/restless.nii.gz\n")
    told = ninefold("batch", "runs.csv", "-o", "out", "--reference", "data/first.nii").stdout
    assert "1 from an earlier run" in told
