"""Every command and Python call, on a tiny input and a large one, beside the installed peers."""

import contextlib
import importlib
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import nibabel as nb
import numpy as np
import SimpleITK as sitk
from contestants import call
from path_inputs import SIZES, write_inputs

Task = Callable[[], object]
ANTS = "antsApplyTransforms -d 3 --float 1"
PLASTIMATCH = "plastimatch convert --input"
# Ours, and then the same job for each peer. All write into out/.
COMMANDS = {
    "info": ["info ct.nii", "plastimatch stats ct.nii"],
    "convert": [
        "convert turn.tfm out/t.itk.mat",
        "ConvertTransformFile 3 turn.tfm out/t.mat --convertToAffineType",
    ],
    "register": [
        "register head.nii.gz moved.nii.gz --out-image out/a.nii",
        "niimath moved.nii.gz -allineate head.nii.gz -final linear -gz 0 out/a.nii",
    ],
    "realign": [
        "realign series.nii.gz --out-image out/a.nii --out-motion out/m.1D",
        "niimath series.nii.gz -moco -1Dfile out/m.1D -gz 0 out/a.nii",
    ],
    "template": ["template head.nii.gz moved.nii.gz -o out/t"],
    "batch": ["batch pairs.csv -o out/b"],
    "perturb": ["perturb head.nii.gz -o out/p"],
    "apply": [
        "apply ct.nii -r ct.nii -t turn.tfm -o out/a.nii",
        f"{ANTS} -i ct.nii -r ct.nii -t turn.tfm -u short -o out/a.nii",
    ],
    "apply, a mask": [
        "apply mask.nii.gz -r ct.nii -t turn.tfm -o out/a.nii.gz",
        f"{ANTS} -i mask.nii.gz -r ct.nii -t turn.tfm -n NearestNeighbor -u uchar -o out/a.nii.gz",
    ],
    "apply, a slice": [
        "apply ct.nii -r slice.nii -t turn.tfm -o out/a.nii",
        f"{ANTS} -i ct.nii -r slice.nii -t turn.tfm -u short -o out/a.nii",
    ],
    "apply, a warp": [
        "apply moved.nii.gz -r head.nii.gz -t warp.nii -t turn.tfm -o out/a.nii",
        f"{ANTS} -i moved.nii.gz -r head.nii.gz -t warp.nii -t turn.tfm -u short -o out/a.nii",
    ],
    "DICOM in": [
        "apply dicom --header-only -o out/a.nii",
        "dcm2niix -z n -b n -o out dicom",
        f"{PLASTIMATCH} dicom --output-img out/a.nii",
    ],
    "DICOM out": [
        "apply dicom -r dicom -t turn.tfm -o dicom:out/d",
        f"{PLASTIMATCH} dicom --xf turn.tfm --fixed ct.nii --output-dicom out/d",
    ],
    "evaluate": [
        "evaluate -t identity --fixed-labels mask.nii.gz --moving-labels other_mask.nii.gz",
        "plastimatch dice --all mask.nii.gz other_mask.nii.gz",
    ],
}


@dataclass(frozen=True)
class Row:
    name: str
    ours: Task
    peers: dict[str, Task]


def command_rows(program: Path, device: str) -> Iterator[Row]:
    Path("pairs.csv").write_text(
        "id,fixed,moving\na,head.nii.gz,moved.nii.gz\nb,moved.nii.gz,head.nii.gz\n"
    )
    for name, (ours, *others) in COMMANDS.items():
        words = ours.split() + (
            [] if name in ("info", "convert", "evaluate", "perturb") else ["--device", device]
        )
        peers: dict[str, Task] = {
            peer[0]: partial(call, peer, Path())
            for peer in map(str.split, others)
            if shutil.which(peer[0])
        }
        yield Row(name, partial(call, [program, *words], Path(), (0, 3)), peers)


def python_rows(nf: Any, device: str) -> Iterator[Row]:
    """Each side starts from its own kind of image in memory, but for the array in C's order."""

    def both(name: str) -> tuple[tuple[Any, Any], sitk.Image]:
        image = nb.Nifti1Image.from_filename(name)
        return (np.array(image.dataobj, order="F"), image.affine), sitk.ReadImage(name)

    ct, mask, other, head, moved, thin, box = map(
        both,
        [
            "ct.nii",
            "mask.nii.gz",
            "other_mask.nii.gz",
            "head.nii.gz",
            "moved.nii.gz",
            "slice.nii",
            "box.nii",
        ],
    )
    turn = nf.Transform.load("turn.tfm"), sitk.ReadTransform("turn.tfm")
    field = sitk.ReadImage("warp.nii", sitk.sitkVectorFloat64)
    warp = nf.Warp.load("warp.nii"), sitk.DisplacementFieldTransform(field)
    for name, image, grid, transform, method in (
        ("apply", ct, ct, turn, sitk.sitkLinear),
        ("apply, a mask", mask, ct, turn, sitk.sitkNearestNeighbor),
        ("apply, a slice", ct, thin, turn, sitk.sitkLinear),
        ("apply, a box", ct, box, turn, sitk.sitkLinear),
        ("apply, a warp", moved, head, warp, sitk.sitkLinear),
    ):
        ours = partial(nf.apply, image[0], grid[0], transform[0], device=device)
        theirs = partial(sitk.Resample, image[1], grid[1], transform[1], method)
        yield Row(f"Python: {name}", ours, {"SimpleITK": theirs})

    in_c = np.ascontiguousarray(ct[0][0]), ct[0][1]
    for name, grid in ("C's order", ct), ("C's order, a box", box):
        theirs = partial(sitk.Resample, ct[1], grid[1], turn[1])
        yield Row(
            f"Python: apply, {name}",
            partial(nf.apply, in_c, grid[0], turn[0], device=device),
            {"SimpleITK": theirs},
        )

    def slice_from_dicom() -> None:
        series = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames("dicom"))
        sitk.Resample(series, thin[1], turn[1])

    ours = partial(nf.apply, "dicom", thin[0], turn[0], device=device)
    yield Row("Python: DICOM in, a slice", ours, {"SimpleITK": slice_from_dicom})

    def overlap() -> None:
        sitk.LabelOverlapMeasuresImageFilter().Execute(mask[1], other[1])
        sitk.HausdorffDistanceImageFilter().Execute(mask[1], other[1])

    labels = {"fixed_labels": mask[0], "moving_labels": other[0]}
    yield Row("Python: evaluate", partial(nf.evaluate, np.eye(4), **labels), {"SimpleITK": overlap})
    series = nb.Nifti1Image.from_filename("series.nii.gz")
    frames = np.asarray(series.dataobj), series.affine
    yield Row("Python: register", partial(nf.register, head[0], moved[0], device=device), {})
    yield Row("Python: realign", partial(nf.realign, frames, device=device), {})
    yield Row("Python: cohort", partial(nf.cohort, "pairs.csv", output="out/c", device=device), {})
    yield Row("Python: template", partial(nf.template, [head[0], moved[0]], device=device), {})


def seconds_of(task: Task) -> float:
    """The best of three runs, or of as many as begin within a second."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 1:
        shutil.rmtree("out", ignore_errors=True)
        Path("out").mkdir()
        start = time.perf_counter()
        task()
        times.append(time.perf_counter() - start)
    return min(times)


def show_paths(program: Path, device: str, scan: Path, sizes: list[str], work: Path) -> None:
    sys.path.insert(0, str(program.parents[1] / "python"))
    nf = importlib.import_module("ninefold")
    for size in sizes:
        write_inputs(work / size, scan, SIZES[size])
        print(f"\n{size + ' input':34}{'ms':>10}   {'fastest peer':22}{'ms':>10}{'our speed':>11}")
        with contextlib.chdir(work / size):
            for row in (*command_rows(program, device), *python_rows(nf, device)):
                ours = seconds_of(row.ours)
                line = f"{row.name:34}{1e3 * ours:10.1f}"
                if row.peers:
                    theirs, peer = min((seconds_of(task), name) for name, task in row.peers.items())
                    line += f"   {peer:22}{1e3 * theirs:10.1f}{theirs / ours:11.2f}"
                print(line, flush=True)
