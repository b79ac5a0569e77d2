"""The source keeps the shape that docs/architecture.md describes."""

import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FILES = [
    path.relative_to(ROOT)
    for top in ("apps", "kernels", "pipeline", "tests", "transforms")
    for path in (ROOT / top).rglob("*")
    if path.is_file() and "__pycache__" not in path.parts
]
# Each line may include itself and those above it.
LAYERS = """
transforms/
kernels/
pipeline/include/ pipeline/median. pipeline/notes.
pipeline/device/
pipeline/schedule.
pipeline/scan/
pipeline/resample/
pipeline/run.
pipeline/score/
pipeline/search/
pipeline/refine/
pipeline/verdict/
pipeline/warp/
pipeline/registration.
pipeline/realign/
pipeline/template/
pipeline/io/base/
pipeline/io/dicom/ pipeline/io/image/ pipeline/io/transform/ pipeline/io/modules.
pipeline/io/itk/ pipeline/io/gdcm/
pipeline/apply/
pipeline/therapy/
pipeline/evaluate/
pipeline/report/
pipeline/jobs/
pipeline/cohort/
pipeline/suite/
pipeline/api/
apps/options/
apps/
tests/
""".splitlines()


def layer_of(path):
    return next(n for n, line in enumerate(LAYERS) if str(path).startswith(tuple(line.split())))


def test_no_include_runs_back_up_the_tree():
    includes = [
        (path, header)
        for path in FILES
        if path.suffix in (".h", ".cpp", ".cu", ".cuh")
        for header in re.findall(r'#include "(.+)"', (ROOT / path).read_text())
        if (ROOT / header).exists()
    ]
    assert includes
    assert [pair for pair in includes if layer_of(pair[1]) > layer_of(pair[0])] == []


def test_no_folder_holds_over_40_files():
    assert [entry for entry in Counter(p.parent for p in FILES).items() if entry[1] > 40] == []
