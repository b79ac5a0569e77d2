"""The benchmark reports its figures. What they should be is not a test's business."""

import re
import subprocess
import sys
from pathlib import Path

BENCH = Path(__file__).resolve().parents[2] / "apps/bench/bench.py"


def test_the_benchmark_times_and_races(program, brains):
    command = [sys.executable, BENCH, "--programs", program.parent, "--pair", *brains]
    command += [
        "--parts",
        "call",
        "process",
        "batch",
        "series",
        "peers",
        "warp",
        "--frames",
        "4",
        "--rows",
        "1",
        "--cases",
        "1",
        "--chart",
        "race.png",
    ]
    printed = subprocess.check_output(command, text=True, env={"PATH": ""})  # No peers are on it.
    for name in (
        "whole process",
        "host memory",
        "library call",
        "library call: grid",
        "call with a warp: warp",
        "process with a warp",
        "batch, all outputs",
        "realign, from memory",
        "realign, Ninefold",
    ):
        assert float(re.search(rf"^{name} +([\d.e+]+) ", printed, re.MULTILINE)[1]) > 0
    assert re.search(r"^Ninefold .* found 1 of 1 ", printed, re.MULTILINE)
    bent, left = re.search(r"bent by (\S+) mm\nNinefold .* (\S+) mm off", printed).groups()
    assert float(left) < float(bent) / 2
    assert Path("race.png").read_bytes().startswith(b"\x89PNG")


def test_every_path_is_timed_beside_its_peers(program, brains):
    command = [sys.executable, BENCH, "--programs", program.parent, "--pair", *brains]
    command += ["--parts", "paths", "--sizes", "tiny"]
    printed = subprocess.check_output(command, text=True, env={"PATH": ""})
    assert re.search(r"^DICOM out +[\d.]+$", printed, re.MULTILINE)
    assert re.search(
        r"^Python: apply, a box +[\d.]+ +SimpleITK +[\d.]+ +[\d.]+$", printed, re.MULTILINE
    )
