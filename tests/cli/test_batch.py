"""Cohorts: a table in, a folder out."""

import csv
import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import nibabel as nb
import pytest

# Most of these tests are about files, so a small grid stands in for the search.
QUICK = ("--grid", "tx=-6:6:3", "--no-refine", "--outputs", "transform,json")


@pytest.fixture
def table(brains):
    """Writes pairs.csv, with a copy of the fixed scan as each row's moving one."""

    def write(*ids):
        shutil.copy(brains.fixed, "template.nii.gz")
        for number in range(len(ids)):
            shutil.copy(brains.fixed, f"{number}.nii.gz")
        rows = (f"{name},template.nii.gz,{number}.nii.gz\n" for number, name in enumerate(ids))
        Path("pairs.csv").write_text("id,fixed,moving\n" + "".join(rows))

    return write


@pytest.fixture
def redone(ninefold):
    """Runs the batch, and returns the rows that it registered."""

    def stamps():
        return {(path.stem, path.stat().st_mtime_ns) for path in Path("out/_batch").glob("*.json")}

    def run(*options):
        before = stamps()
        ninefold("batch", "pairs.csv", "-o", "out", *options)
        return {name for name, _ in stamps() - before}

    return run


def summary(name="out/summary.csv"):
    with open(name, newline="") as file:
        return {row["id"]: row for row in csv.DictReader(file)}


def test_a_row_is_what_register_gives_and_a_bad_scan_fails_only_its_own(ninefold, brains):
    Path("cut.nii.gz").write_bytes(brains.moving.read_bytes()[:9000])
    Path("pairs.csv").write_text(
        f"id,fixed,moving\ngood,{brains.fixed},{brains.moving}\n"
        f"cut,{brains.fixed},cut.nii.gz\nempty,{brains.fixed},\n"
    )
    ninefold("batch", "pairs.csv", "-o", "out", "--effort", "fast", status=1)
    ninefold("register", *brains, "-o", "single", "--effort", "fast")
    assert sorted(os.listdir("out/good")) == sorted(os.listdir("single"))
    for name in ("transform.tfm", "resampled.nii.gz"):
        assert Path("out/good", name).read_bytes() == Path("single", name).read_bytes()
    rows = summary()
    assert [row["verdict"] for row in rows.values()] == ["confident", "failed", "failed"]
    assert "cut.nii.gz" in rows["cut"]["error"] and "no moving scan" in rows["empty"]["error"]
    result = json.loads(Path("out/good/result.json").read_text())
    assert float(rows["good"]["rz"]) == pytest.approx(result["rotation_deg"][2], abs=1e-3)
    page = Path("out/index.html").read_text()
    assert re.findall('<article class="(.*?)"', page) == ["failed", "failed", "confident"]
    assert all(Path("out", link).exists() for link in re.findall('(?:src|href)="(.*?)"', page))


def test_only_what_changed_is_redone(table, redone):
    table("a", "b", "c", "d")
    assert redone(*QUICK) == {"a", "b", "c", "d"}
    first = summary()
    assert redone(*QUICK, "--threads", 1) == set()
    assert summary() == first
    os.remove("out/a/transform.tfm")
    os.utime("1.nii.gz", (0, 0))
    Path("out/_batch/c.json").write_text("{")
    assert redone(*QUICK) == {"a", "b", "c"}
    assert redone(*QUICK[:3], "--outputs", "transform") == set()
    assert redone(*QUICK[:3], "--outputs", "transform", "--dof", 6) == {"a", "b", "c", "d"}
    assert os.listdir("out/a") == ["transform.tfm"]  # The old result.json would contradict it.


def test_an_emptied_output_is_redone_and_a_replaced_one_is_kept_and_flagged(
    ninefold, table, redone
):
    table("a", "b", "c")
    redone(*QUICK)
    Path("out/a/transform.tfm").write_text("")
    ninefold(
        "register",
        "template.nii.gz",
        "1.nii.gz",
        "--grid",
        "tx=3:3:1",
        "--no-refine",
        "-o",
        "out/b",
        status=(0, 3),
    )
    os.utime("out/c/transform.tfm", (0, 0))  # As copying the folder would.
    assert redone(*QUICK) == {"a"}
    assert [name for name, row in summary().items() if "changed" in row["warnings"]] == ["b"]
    assert "1 with warnings" in ninefold("batch", "pairs.csv", "-o", "out", *QUICK).stdout
    mine = Path("out/b/transform.tfm").read_text()
    assert redone(*QUICK, "--dof", 6) == {"a", "b", "c"}
    assert Path("out/b/replaced/transform.tfm").read_text() == mine
    assert [name for name, row in summary().items() if "replaced/" in row["warnings"]] == ["b"]


def test_a_record_without_fingerprints_still_counts(table, redone):
    table("a")
    redone(*QUICK)
    record = json.loads(Path("out/_batch/a.json").read_text())
    del record["fingerprints"]
    Path("out/_batch/a.json").write_text(json.dumps(record))
    assert redone(*QUICK) == set()


def test_an_option_that_a_record_lacks_counts_as_its_default(table, redone):
    table("a")
    redone(*QUICK)
    record = json.loads(Path("out/_batch/a.json").read_text())
    *scans, options = json.loads(record["request"])
    del options["dof"]
    record["request"] = json.dumps([*scans, dict(reversed(options.items()))])
    Path("out/_batch/a.json").write_text(json.dumps(record))
    assert redone(*QUICK) == redone(*QUICK, "--dof", 9) == set()
    assert redone(*QUICK, "--dof", 6) == {"a"}


def test_a_row_of_an_older_method_is_redone_and_set_aside(table, redone):
    table("a", "b")
    redone(*QUICK)
    before = Path("out/a/result.json").read_text()
    record = json.loads(Path("out/_batch/a.json").read_text())
    Path("out/_batch/a.json").write_text(json.dumps({**record, "method": [0, 1]}))
    assert redone(*QUICK) == {"a"}
    assert Path("out/a/version-0.1/result.json").read_text() == before


def test_a_killed_batch_resumes(program, table, redone):
    ids = {f"s{number}" for number in range(12)}
    table(*ids)
    with subprocess.Popen([program, "batch", "pairs.csv", "-o", "out", *QUICK]) as process:
        while process.poll() is None and not list(Path().glob("out/_batch/*.json")):
            time.sleep(0.002)
        process.kill()
    finished = {path.stem for path in Path().glob("out/_batch/*.json")}
    assert finished and redone(*QUICK) == ids - finished
    assert all(sorted(os.listdir(f"out/{n}")) == ["result.json", "transform.tfm"] for n in ids)


def test_memory_does_not_grow_with_the_rows(program, brains):
    nb.save(nb.load(brains.fixed).slicer[::5, ::4, ::5], "tiny.nii")
    peaks_kb = []
    for count in (20, 320):
        rows = "".join(f"r{row},tiny.nii,tiny.nii\n" for row in range(count))
        Path("pairs.csv").write_text("id,fixed,moving\n" + rows)
        command = [program, "batch", "pairs.csv", "-o", f"out{count}", *QUICK, "--device", "cpu"]
        status = ""
        # getrusage would count Python's own memory, from before the program replaced it.
        with subprocess.Popen([*command, "--threads", "1"]) as process:
            while process.poll() is None:
                status += Path(f"/proc/{process.pid}/status").read_text()
                time.sleep(0.02)
        assert len(summary(f"out{count}/summary.csv")) == count
        peaks_kb.append(int(re.findall(r"VmHWM:\s*(\d+)", status)[-1]))
    assert peaks_kb[1] - peaks_kb[0] < 300 * 15


def test_shards_share_the_rows_and_merge(table, redone):
    table("a", "b", "c")
    assert redone(*QUICK, "--shard", "1/2") == {"b"}
    assert redone(*QUICK, "--shard", "0/2") == {"a", "c"}
    assert list(summary("out/summary-0-of-2.csv")) == ["a", "c"]
    assert redone(*QUICK) == set()
    assert list(summary()) == ["a", "b", "c"]
    assert not list(Path("out").glob("summary-*"))


def test_a_spreadsheets_table_with_paths_from_its_own_folder(ninefold, table):
    table("a")
    Path("sheets").mkdir()
    Path("sheets/pairs.csv").write_bytes(
        b"\xef\xbb\xbfOur cohort;;;;\r\n\r\nID;Fixed;Moving;Fixed mask;Age\r\n"
        b"a;../template.nii.gz;../0.nii.gz;../0.nii.gz;61,5\r\n;;;;\r\n"
    )
    assert "not used: Age" in ninefold("batch", "sheets/pairs.csv", "-o", "out", *QUICK).stderr
    inputs = json.loads(Path("out/a/result.json").read_text())["inputs"]
    assert Path(inputs["fixed"]["mask"]).samefile("0.nii.gz")


def test_ids_stay_text(table, redone):
    table("=1+1", "<b>#?")
    redone(*QUICK)
    assert list(summary()) == ["'=1+1", "<b>#?"]
    page = Path("out/index.html").read_text()
    assert "<b>" not in page and "_batch/%3Cb%3E%23%3F.png" in page


@pytest.mark.parametrize(
    "ids, options, expected",
    [
        (["../up"], [], "line 2: the id '../up' cannot name a folder"),
        ([".."], [], "cannot name a folder"),
        (["summary.csv"], [], "the batch's own files"),
        (["a", "a"], [], "line 3: the id 'a' is also on line 2"),
        (["a", "A"], [], "line 3: the id 'A' is also on line 2"),
        ([""], [], "line 2 has no id"),
        ([], [], "no rows"),
        (["a"], ["--shard", "2/2"], "from 0 to 1"),
        (["a"], ["--init", "absent.tfm"], "absent.tfm: there is no such file"),
        (["a"], ["--outputs", "pictures"], "'pictures'"),
    ],
)
def test_what_would_spoil_the_batch_is_refused_first(refused, table, ids, options, expected):
    table(*ids)
    assert expected in refused("batch", "pairs.csv", "-o", "out", *options)


def test_the_table_and_a_later_format_are_left_alone(refused, table, redone):
    table("a")
    redone(*QUICK)
    shutil.copy("pairs.csv", "out/summary.csv")
    assert "would replace the input" in refused("batch", "out/summary.csv", "-o", "out")
    Path("out/_batch/format").write_text("2\n")
    assert "Update Ninefold" in refused("batch", "pairs.csv", "-o", "out")


def test_no_row_replaces_anothers_input(refused, table):
    table("a", "b")
    Path("out/a").mkdir(parents=True)
    os.rename("1.nii.gz", "out/a/resampled.nii.gz")
    os.symlink("out/a/resampled.nii.gz", "1.nii.gz")
    assert "line 3: 1.nii.gz: the row 'a' would replace" in refused(
        "batch", "pairs.csv", "-o", "out"
    )


def test_no_row_removes_a_link_that_is_an_input(refused, table):
    table("a")
    Path("out/a").mkdir(parents=True)
    os.symlink("../../0.nii.gz", "out/a/resampled.nii.gz")
    Path("pairs.csv").write_text("id,fixed,moving\na,template.nii.gz,out/a/resampled.nii.gz\n")
    assert "would replace" in refused("batch", "pairs.csv", "-o", "out", *QUICK)


def test_a_users_own_files_in_the_folder_are_left_alone(refused, table, redone):
    table("a")
    Path("out").mkdir()
    Path("out/summary.csv").write_text("mine")
    assert "no batch's folder" in refused("batch", "pairs.csv", "-o", "out")
    os.rename("out/summary.csv", "out/summary-1st-half-of-2023.csv")
    redone(*QUICK)
    assert Path("out/summary-1st-half-of-2023.csv").read_text() == "mine"
