"""A race of warps, on scans that are bent by a known field and need no linear transform.

Ninefold's time is its whole process, with the search for a pose. A peer's is its warp alone.
"""

import importlib.util
import json
import logging
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import nibabel as nb
import numpy as np
from cases import Array, coarsened
from contestants import FLIP, call
from nibabel.affines import apply_affine, voxel_sizes
from scipy import ndimage

# A tool runs in a case's folder. It returns a function, called off the clock, that gives the point
# in RAS mm that matches each voxel of the fixed scan.
Matches = Callable[[], Array]
WarpingTool = Callable[[Path], Matches]


@dataclass(frozen=True)
class BentCase:
    folder: Path
    truth_ras: Array
    foreground: Array

    def error_mm(self, found_ras: Array) -> float:
        distances = np.linalg.norm(found_ras - self.truth_ras, axis=-1)
        return float(np.average(distances, weights=self.foreground))


def indices_of(shape: tuple[int, ...]) -> Array:
    return np.moveaxis(np.indices(shape, float), 0, -1)


def centres_in(folder: Path) -> Array:
    fixed = nb.Nifti1Image.from_filename(folder / "fixed.nii.gz")
    return np.asarray(apply_affine(fixed.affine, indices_of(fixed.shape)))


def bend(scan: Path, folder: Path, seed: int, pitch_mm: float) -> BentCase:
    """The field is smooth over a quarter of the anatomy's radius, and moves it by 6 % of that."""
    rng = np.random.default_rng(seed)
    image = nb.Nifti1Image.from_filename(scan)
    whole = image.get_fdata() - image.get_fdata().min()
    voxels, ras = coarsened(whole, np.asarray(image.affine), pitch_mm)
    level = 0.1 * np.quantile(voxels, 0.98)
    radius = float(np.sqrt(apply_affine(ras, np.argwhere(voxels > level)).var(axis=0).sum()))
    widths = (*(radius / 4 / voxel_sizes(ras)), 0)
    shifts = ndimage.gaussian_filter(rng.normal(size=(*voxels.shape, 3)), widths, mode="wrap")
    shifts *= 0.06 * radius / np.sqrt(3) / shifts.std()
    truth = apply_affine(ras, indices_of(voxels.shape)) + shifts
    bent = ndimage.map_coordinates(voxels, apply_affine(np.linalg.inv(ras), truth).T).T
    folder.mkdir(parents=True)
    for name, values in (("fixed", bent), ("moving", voxels)):
        noisy = np.abs(values + rng.normal(0, 0.01 * voxels.max(), values.shape))
        nb.Nifti1Image(noisy.astype("f4"), ras).to_filename(folder / f"{name}.nii.gz")
    return BentCase(folder, truth, (bent > level).astype(float))


def through_field(folder: Path, linear_ras: Array) -> Array:
    lps = nb.Nifti1Image.from_filename(folder / "warp.nii.gz").get_fdata()[:, :, :, 0]
    return np.asarray(apply_affine(linear_ras, centres_in(folder) + lps * (-1, -1, 1)))


def ninefold(program: Path, device: str, folder: Path) -> Matches:
    words = "register fixed.nii.gz moving.nii.gz --warp --out-warp warp.nii.gz --out-json -"
    result = json.loads(call([program, *words.split(), "--device", device], folder, (0, 3)))
    return partial(through_field, folder, FLIP @ np.array(result["moving_from_fixed_lps"]) @ FLIP)


def greedy(folder: Path) -> Matches:
    """Local correlation, with the steps that its manual suggests."""
    words = "-i fixed.nii.gz moving.nii.gz -m NCC 2x2x2 -n 100x50x10 -float -o warp.nii.gz"
    script = f"from picsl_greedy import Greedy3D\nGreedy3D().execute('{words}')"
    call([sys.executable, "-c", script], folder)
    return partial(through_field, folder, np.eye(4))


def fireants(folder: Path, device: str = "cuda") -> Matches:
    """Its greedy registration. It runs in this process, so only its first case starts PyTorch."""
    logging.disable(logging.WARNING)
    files = importlib.import_module("fireants.io.image")
    fixed, moving = (
        files.BatchedImages([files.Image.load_file(str(folder / name), device=device)])
        for name in ("fixed.nii.gz", "moving.nii.gz")
    )
    fit = importlib.import_module("fireants.registration.greedy").GreedyRegistration(
        [4, 2, 1], [200, 100, 25], fixed, moving, cc_kernel_size=5, progress_bar=False
    )
    fit.optimize()
    # From -1 to 1 across the moving grid, which is the fixed one, and indexed by z, y and x.
    shares = fit.get_warped_coordinates(fixed, moving)[0].detach().cpu().numpy().swapaxes(0, 2)
    grid = nb.Nifti1Image.from_filename(folder / "moving.nii.gz")
    last = np.array(grid.shape) - 1
    return lambda: np.asarray(apply_affine(grid.affine, last * (shares + 1) / 2))


def warping_tools(program: Path, device: str) -> dict[str, WarpingTool]:
    tools: dict[str, WarpingTool] = {"Ninefold": partial(ninefold, program, device)}
    if importlib.util.find_spec("picsl_greedy"):
        tools["greedy"] = greedy
    if device == "cuda" and importlib.util.find_spec("fireants"):
        tools["FireANTs"] = fireants
    return tools


def race(tools: dict[str, WarpingTool], cases: list[BentCase]) -> None:
    bent_mm = statistics.mean(case.error_mm(centres_in(case.folder)) for case in cases)
    print(f"\nWarps of scans that are bent by {bent_mm:.2f} mm")
    for name, tool in tools.items():
        times, errors = [], []
        for case in cases:
            start = time.perf_counter()
            matches = tool(case.folder)
            times.append(time.perf_counter() - start)
            errors.append(case.error_mm(matches()))
        seconds, error_mm = statistics.median(times), statistics.mean(errors)
        print(f"{name:18}{seconds:8.2f} s   {error_mm:.2f} mm off", flush=True)
