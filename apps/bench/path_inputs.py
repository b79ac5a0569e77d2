"""The files and arrays on which each command and Python call is timed."""

import gzip
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel as nb
import numpy as np
import pydicom
import SimpleITK as sitk
from cases import Array, coarsened
from nibabel.affines import apply_affine, from_matvec
from numpy.typing import NDArray
from pydicom import uid
from scipy import ndimage
from scipy.spatial.transform import Rotation
from series import write_series

TURN = Rotation.from_euler("xyz", (4, -3, 6), degrees=True).as_matrix()
FLIP = np.diag([-1.0, -1.0, 1.0, 1.0])


@dataclass(frozen=True)
class Size:
    ct: tuple[int, int, int]
    head_mm: float
    frames: int


SIZES = {"tiny": Size((48, 48, 24), 5, 4), "large": Size((512, 512, 200), 1, 60)}


def save(file: Path, voxels: NDArray[Any], ras: Array) -> None:
    image = nb.Nifti1Image(voxels, ras)
    image.set_qform(ras, 1)
    data = image.to_bytes()
    file.write_bytes(gzip.compress(data, 1) if file.suffix == ".gz" else data)


def write_dicom(folder: Path, voxels: NDArray[Any], ras: Array) -> None:
    folder.mkdir()
    lps, spacing = FLIP @ ras, np.diag(ras)[:3]
    shared = {
        f"{name}UID": uid.generate_uid()
        for name in ("SeriesInstance", "StudyInstance", "FrameOfReference")
    }
    for k in range(voxels.shape[2]):
        plane = pydicom.Dataset()
        for name, value in shared.items():
            setattr(plane, name, value)
        plane.SOPClassUID, plane.Modality, plane.PatientID = uid.CTImageStorage, "CT", "phantom"
        plane.SeriesNumber, plane.InstanceNumber = 1, k + 1
        plane.ImagePositionPatient = [f"{x:.4f}" for x in apply_affine(lps, (0, 0, k))]
        plane.ImageOrientationPatient = [-1, 0, 0, 0, -1, 0]
        plane.PixelSpacing = [f"{x:.4f}" for x in spacing[:2]]
        plane.RescaleSlope, plane.RescaleIntercept = 1, 0
        plane.set_pixel_data(np.ascontiguousarray(voxels[..., k].T), "MONOCHROME2", 16)
        plane.save_as(folder / f"{k:04}.dcm", enforce_file_format=True)


def write_ct(folder: Path, shape: tuple[int, int, int]) -> None:
    """A noisy trunk in air, an organ's mask, and the grids of a slice and of a box in it."""
    spacing = np.round(np.divide((400, 400, 300), shape), 3)
    ras = from_matvec(np.diag(spacing), -spacing * (np.array(shape) - 1) / 2)
    x, y, z = np.ix_(*(np.linspace(-1, 1, count, dtype="f4") for count in shape))
    ct = np.random.default_rng(0).integers(-15, 15, shape, np.int16)
    ct += np.where((x / 0.8) ** 2 + (y / 0.6) ** 2 < 1, 40, -1000).astype(np.int16)
    mask = ((x - 0.2) ** 2 + y**2 + z**2 < 0.1).astype(np.uint8)
    save(folder / "ct.nii", ct, ras)
    save(folder / "mask.nii.gz", mask, ras)
    save(folder / "other_mask.nii.gz", np.roll(mask, 3, 0), ras)
    write_dicom(folder / "dicom", ct, ras)
    for name, size in ("slice", (*shape[:2], 2)), ("box", (shape[0] // 8,) * 3):
        corner = -spacing * (np.array(size) - 1) / 2
        save(folder / f"{name}.nii", np.zeros(size, np.uint8), from_matvec(ras[:3, :3], corner))


def write_heads(folder: Path, scan: Path, pitch_mm: float) -> None:
    """One head at two poses, and a smooth warp on the first one's grid."""
    image = nb.Nifti1Image.from_filename(scan)
    voxels, ras = coarsened(np.asarray(image.dataobj, float), np.asarray(image.affine), pitch_mm)
    voxels = (1000 * voxels / voxels.max()).astype(np.int16)
    save(folder / "head.nii.gz", voxels, ras)
    save(folder / "moved.nii.gz", voxels, from_matvec(TURN, (3, -2, 1)) @ ras)
    coarse = np.random.default_rng(0).normal(0, 2, (3, 6, 6, 6)).astype("f4")
    parts = [ndimage.zoom(part, np.divide(voxels.shape[::-1], 6), order=1) for part in coarse]
    field = sitk.GetImageFromArray(np.stack(parts, -1), isVector=True)
    field.CopyInformation(sitk.ReadImage(folder / "head.nii.gz"))
    sitk.WriteImage(field, folder / "warp.nii")


def write_inputs(folder: Path, scan: Path, size: Size) -> None:
    folder.mkdir()
    write_ct(folder, size.ct)
    write_heads(folder, scan, size.head_mm)
    write_series(scan, folder / "series.nii.gz", size.frames)
    sitk.WriteTransform(sitk.AffineTransform(TURN.ravel(), (3, -2, 1)), folder / "turn.tfm")
