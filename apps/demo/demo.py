"""Turns, shifts and stretches a real scan, registers it back, and measures the error.

The scan is the ICBM 152 (2009a) T1 template of the Montreal Neurological Institute, as nilearn
ships it.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import nibabel as nb
import numpy as np
from nibabel.affines import apply_affine, from_matvec
from nilearn.datasets import MNI152_FILE_PATH
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial.transform import Rotation

Array = NDArray[np.float64]

ROOT = Path(__file__).resolve().parents[2]
LPS_FROM_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])

ROTATION_DEG = (65.0, -30.0, 130.0)
TRANSLATION_MM = (18.0, -22.0, 12.0)
SCALE = (1.12, 0.9, 1.05)
MOVING_SPACING_MM = (1.2, 1.2, 1.6)
BEND_MM, WAVE_MM = 4.0, 130.0


def true_pose(centre: Array) -> Array:
    """Moving from fixed, in LPS, for a fixed grid whose axes are the world's."""
    linear = Rotation.from_euler("xyz", ROTATION_DEG, degrees=True).as_matrix() * SCALE
    return np.asarray(from_matvec(linear, centre + TRANSLATION_MM - linear @ centre))


def misplace(voxels: Array, lps: Array, pose: Array, anatomy: Array) -> nb.Nifti1Image:
    """The scan as another scanner would see it in `pose`: other voxels, and some noise."""
    moved = apply_affine(pose, anatomy)
    corner, far_corner = moved.min(axis=0) - 12, moved.max(axis=0) + 12
    grid = from_matvec(np.diag(MOVING_SPACING_MM), corner)
    shape = tuple(np.ceil((far_corner - corner) / MOVING_SPACING_MM).astype(int))
    seen = ndimage.affine_transform(
        voxels, np.linalg.inv(pose @ lps) @ grid, output_shape=shape, order=1
    )
    noisy = np.abs(seen + np.random.default_rng(0).normal(0, 0.02 * voxels.max(), shape))
    return nb.Nifti1Image(noisy.round().astype(np.int16), LPS_FROM_RAS @ grid)


def bend(points: Array) -> Array:
    """Along each axis by a wave that runs along the next."""
    return np.asarray(points + BEND_MM * np.sin(2 * np.pi * np.roll(points, 1, axis=-1) / WAVE_MM))


def bent(voxels: Array, lps: Array) -> Array:
    """It shows at each point what `voxels` show where `bend` takes that."""
    planes = []
    for plane in range(len(voxels)):
        indices = np.moveaxis(
            np.mgrid[plane : plane + 1, : voxels.shape[1], : voxels.shape[2]], 0, -1
        )
        sources = apply_affine(np.linalg.inv(lps), bend(apply_affine(lps, indices)))
        planes.append(ndimage.map_coordinates(voxels, np.moveaxis(sources, -1, 0), order=1))
    return np.concatenate(planes)


def rms_distance(a: Array, b: Array) -> float:
    return float(np.sqrt(np.mean(np.sum((a - b) ** 2, axis=1))))


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="./run demo",
        description=__doc__,
        epilog="Other options go to 'ninefold register'.",
        allow_abbrev=False,
    )
    parser.add_argument("--folder", type=Path, default=ROOT / "build/demo")
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/ninefold")
    parser.add_argument("--warp", action="store_true", help="bend the scan too, and find the warp")
    arguments, options = parser.parse_known_args()
    folder = arguments.folder
    folder.mkdir(parents=True, exist_ok=True)

    template = nb.Nifti1Image.from_filename(MNI152_FILE_PATH)
    voxels, lps = np.asarray(template.dataobj, np.float64), LPS_FROM_RAS @ template.affine
    inside = 4 * np.argwhere(voxels[::4, ::4, ::4] > 0)
    anatomy = apply_affine(lps, inside)
    truth = true_pose(apply_affine(lps, (np.array(voxels.shape) - 1) / 2))
    fixed = bent(voxels, lps).round() if arguments.warp else voxels
    nb.Nifti1Image(fixed.astype(np.uint8), template.affine, template.header).to_filename(
        folder / "fixed.nii.gz"
    )
    misplace(voxels, lps, truth, anatomy).to_filename(folder / "moving.nii.gz")

    command = ["register", "fixed.nii.gz", "moving.nii.gz", "-o", "aligned"]
    command += ["--out-snapshot", "snapshot.png", *["--warp"] * arguments.warp, *options]
    print(f"\nA real brain, turned by {ROTATION_DEG} degrees, shifted by {TRANSLATION_MM} mm")
    bending = f", and bent by waves of {BEND_MM:g} mm" if arguments.warp else ""
    print(f"and stretched by {SCALE}{bending}.\n\n$ ninefold {' '.join(command)}", flush=True)
    done = subprocess.run([arguments.program.resolve(), *command], cwd=folder, check=False)
    if done.returncode != 0:
        return done.returncode

    result = json.loads((folder / "aligned/result.json").read_text())
    linear = np.array(result["moving_from_fixed_lps"])
    matches, shifts = apply_affine(truth, bend(anatomy) if arguments.warp else anatomy), 0 * anatomy
    if result["warp"]:
        field = nb.Nifti1Image.from_filename(folder / "aligned/warp.nii.gz")
        shifts = np.asarray(field.dataobj)[(*inside.T, 0)]
    before = rms_distance(anatomy, matches)
    after = rms_distance(apply_affine(linear, anatomy + shifts), matches)
    print(f"\nThe brain was {before:.0f} mm out of place. The answer is {after:.3f} mm off (RMS).")
    if result["warp"]:
        linear_mm = rms_distance(apply_affine(linear, anatomy), matches)
        print(f"Without its warp it would be {linear_mm:.3f} mm off.")
    print(f"See for yourself: {folder / 'aligned/report.html'}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
