"""Runs the manual's examples, page by page and in order, on a small brain."""

import os
import re
import shutil
import subprocess
import sys
import types
from pathlib import Path

import nibabel as nb
import numpy as np
import pytest
from clinic import box, series, structure_set, write
from series import moving_head, save_series
from test_files_dicom import export, planes
from volumes import Volume, matrix, save, save_transform

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TESTED_APART = ("contours", "cpp")
# These examples build the project, as CI itself and test_install.py do.
BUILDS = re.compile(r"^(\./run|cmake|pip install) ", re.MULTILINE)


def examples(page):
    """Each block's language and text, and the last file that the text before it names."""
    blocks = re.findall(r"(.*?)^```(\w+)\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)
    for before, language, text in blocks:
        if language != "text" and not BUILDS.search(text):
            names = re.findall(rf"`(\w+\.{language})`", before)
            yield language, text, names[-1] if names else "CMakeLists.txt"


@pytest.fixture
def samples(brains):
    image = nb.load(brains.fixed)
    brain = Volume(np.asarray(image.dataobj), image.affine)
    turned = Volume(brain.voxels, matrix((20, -10, 30), (5, 8, -4)) @ brain.ras)
    for name in ("template", "fixed", "baseline", "atlas"):
        save(f"{name}.nii.gz", brain)
    for name in ("t1", "moving", "followup", "mouse", "pet", "scan"):
        save(f"{name}.nii.gz", turned)
    save("slab.nii.gz", turned.holding(turned.voxels[..., 20:36]).times(matrix(shift=(0, 0, 20))))
    save("atlas-labels.nii.gz", brain.holding(brain.voxels // 100))
    save("healthy.nii.gz", turned.holding(np.ones_like(turned.voxels)))
    export(planes(turned), "ct-dicom")
    os.mkdir("aligned")
    for name in ("aligned/transform", "t1_to_template", "pet_to_t1"):
        save_transform(f"{name}.tfm", matrix((3, 2, 1)))
    Path("points.csv").write_text("x,y,z\n1,2,3\n")


def add_clinic_samples(brains):
    image = nb.load(brains.fixed)
    brain = Volume(np.asarray(image.dataobj), image.affine)
    made = series("plan-ct", brain)
    pet = Volume(brain.voxels, matrix((6, -3, 4), (5, 8, -4)) @ brain.ras)
    on_pet = [("GTV", [box(pet, (30, 25), (38, 31), k) for k in range(30, 36)])]
    write(
        "pet-structures.dcm",
        structure_set(on_pet, series("pet-dicom", pet, "PT")[0].FrameOfReferenceUID),
    )
    body = [box(brain, (2, 2), (63, 56), k, made) for k in range(len(made))]
    tumour = [box(brain, (30, 25), (38, 31), k, made) for k in range(30, 36)]
    structures = [("BODY", body), ("GTV", tumour)]
    write("structures.dcm", structure_set(structures, made[0].FrameOfReferenceUID))
    for scan in ("ct", "pet"):
        shutil.copy("points.csv", f"{scan}-points.csv")


@pytest.fixture
def local_slurm(monkeypatch):
    """Stands in for dask-jobqueue, which needs a scheduler, with a local worker."""

    def cluster(**resources):
        from distributed import LocalCluster

        made = LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
        scale = made.scale
        made.scale = lambda jobs: scale(min(jobs, 1))
        return made

    monkeypatch.setitem(sys.modules, "dask_jobqueue", types.SimpleNamespace(SLURMCluster=cluster))
    monkeypatch.setenv("SLURM_ARRAY_TASK_ID", "1")


@pytest.mark.usefixtures("samples", "local_slurm")
@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if any(examples(p)) and p.stem not in TESTED_APART],
    ids=lambda page: page.stem,
)
def test_examples_run(program, page, brains, monkeypatch):
    if page.stem in ("clinic", "evaluate"):
        add_clinic_samples(brains)
    if "bold.nii.gz" in page.read_text():
        for name in "bold", "echo-1", "echo-2":
            save_series(f"{name}.nii.gz", moving_head())
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    os.symlink(program.parents[1], "build")
    if re.search(r'(-o |output=")aligned\b', page.read_text()):
        shutil.rmtree("aligned")  # The page makes its own.
    variables = {}
    for language, text, name in examples(page):
        if language == "sh":
            subprocess.run(["bash", "-ec", text], check=True)
        elif language == "python":
            exec(text, variables)
        else:
            assert language == "csv"
            Path(name).write_text(text)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for name, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text()):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []
