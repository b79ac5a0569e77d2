"""Between each library's images and ours. No library is imported unless its image is passed."""

import importlib
import os
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ninefold import _core

Matrix = NDArray[np.float64]
FilePath = str | os.PathLike[str]

_FLIP = np.diag([-1.0, -1.0, 1.0, 1.0])  # Between RAS and LPS, either way.
_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}


class Volume(NamedTuple):
    """Voxels, and the 4 x 4 matrix that takes their indices to RAS mm, as in nibabel."""

    array: NDArray[Any]
    affine: Matrix


def to_rows(matrix: ArrayLike, subject: str) -> list[list[float]]:
    if np.shape(matrix) != (4, 4):
        raise _core.InputError(f"{subject} must be a 4 x 4 matrix, not of shape {np.shape(matrix)}")
    rows: list[list[float]] = np.asarray(matrix, float).tolist()
    return rows


def _library_of(image: object) -> str | None:
    packages = {kind.__module__.partition(".")[0] for kind in type(image).__mro__}
    return next((name for name in ("nibabel", "SimpleITK", "itk") if name in packages), None)


def _from_nibabel(image: Any) -> tuple[Any, Matrix]:
    affine = image.header.get_best_affine() if image.affine is None else image.affine
    unit = image.header.get_xyzt_units()[0] if hasattr(image.header, "get_xyzt_units") else "mm"
    return image.dataobj, np.diag([_MM_PER_UNIT.get(unit, 1.0)] * 3 + [1.0]) @ affine


def _from_itk(image: Any, library: str, role: str) -> tuple[Any, Matrix]:
    module = importlib.import_module(library)
    size = len(image.GetSpacing())
    if size < 3 or image.GetNumberOfComponentsPerPixel() != 1:
        raise _core.InputError(f"{role} must be a 3-D or 4-D image with one number a voxel")
    if library == "itk":
        array, axes = module.array_view_from_image(image), np.array(image.GetDirection())
        first = image.TransformIndexToPhysicalPoint(image.GetBufferedRegion().GetIndex())
    else:
        array = module.GetArrayViewFromImage(image)
        axes, first = np.reshape(image.GetDirection(), (size, size)), image.GetOrigin()
    lps = np.eye(4)
    lps[:3, :3] = (axes * tuple(image.GetSpacing()))[:3, :3]
    lps[:3, 3] = tuple(first)[:3]
    return np.asarray(array).T, _FLIP @ lps


def _unpack(image: Any, role: str) -> tuple[Any, Matrix]:
    library = _library_of(image)
    if library == "nibabel":
        return _from_nibabel(image)
    if library:
        return _from_itk(image, library, role)
    if isinstance(image, tuple) and len(image) == 2:
        return image[0], np.array(to_rows(image[1], f"the affine of {role}"))
    raise TypeError(
        f"{role} must be a path, a nibabel, SimpleITK or ITK image, or (array, affine), "
        f"not {type(image).__name__}"
    )


def _flatten(voxels: Any, role: str) -> NDArray[Any]:
    array = np.asarray(voxels)
    if array.dtype.kind not in "biuf":
        raise _core.InputError(f"{role} holds {array.dtype}, where real numbers are needed")
    kind = {"bool": "uint8", "float16": "float32", "float128": "float64"}
    array = np.require(array, kind.get(array.dtype.name, array.dtype.name), ["F", "A"])
    return array.ravel("F")


def to_core(image: Any, role: str, *, voxels: bool = True) -> _core.Stored | str:
    """The result may look at the image's memory. Without `voxels`, it holds only the grid."""
    if isinstance(image, str | os.PathLike):
        return os.fspath(image)
    array, ras = _unpack(image, role)
    shape = np.shape(array)
    if len(shape) not in (3, 4) or 0 in shape:
        raise _core.InputError(f"{role} must be 3-D or 4-D and not empty, but has shape {shape}")
    flat = _flatten(array, role) if voxels else np.empty(0, np.uint8)
    lps = (_FLIP @ ras).tolist()
    return _core.Stored(flat.view(np.uint8), flat.dtype.name, (*shape, 1)[:4], lps)


def _to_nibabel(volume: Volume, like: Any, reference: Any) -> Any:
    nibabel = importlib.import_module("nibabel")
    kind = nibabel.Nifti2Image if isinstance(like, nibabel.Nifti2Image) else nibabel.Nifti1Image
    image = kind(*volume, dtype=volume.array.dtype)
    image.header.set_xyzt_units("mm")
    if _library_of(reference) == "nibabel" and isinstance(reference, nibabel.Nifti1Pair):
        image.set_sform(volume.affine, int(reference.header["sform_code"]) or "aligned")
    if volume.array.ndim == 4 and isinstance(like, nibabel.Nifti1Pair):
        image.header.set_zooms((*image.header.get_zooms()[:3], like.header.get_zooms()[3]))
        image.header.set_xyzt_units("mm", like.header.get_xyzt_units()[1])
    return image


def _to_itk(volume: Volume, like: Any, library: str) -> Any:
    module = importlib.import_module(library)
    lps, size = _FLIP @ volume.affine, volume.array.ndim
    spacing = np.linalg.norm(lps[:3, :3], axis=0)
    axes = np.eye(size)
    axes[:3, :3] = lps[:3, :3] / spacing
    if library == "itk":
        image = module.image_from_array(np.ascontiguousarray(volume.array.T))
        image.SetDirection(module.matrix_from_array(axes))
    else:
        image = module.GetImageFromArray(volume.array.T, isVector=False)
        image.SetDirection(axes.ravel().tolist())
    image.SetSpacing([*spacing.tolist(), *tuple(like.GetSpacing())[3:size]])
    image.SetOrigin([*lps[:3, 3].tolist(), *tuple(like.GetOrigin())[3:size]])
    return image


def from_core(stored: _core.Stored, like: Any, reference: Any) -> Any:
    """An image of the same library as `like`, or else a Volume."""
    shape = stored.shape if stored.shape[3] > 1 else stored.shape[:3]
    array = stored.data().view(stored.type).reshape(shape, order="F")
    volume = Volume(array, _FLIP @ np.array(stored.lps_from_index))
    library = _library_of(like)
    if library == "nibabel":
        return _to_nibabel(volume, like, reference)
    return _to_itk(volume, like, library) if library else volume
