"""Between each library's images and ours. No library is imported unless its image is passed."""

import importlib
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ninefold import _core

Matrix = NDArray[np.float64]
FilePath = str | os.PathLike[str]

_FLIP = np.diag([-1.0, -1.0, 1.0, 1.0])  # Between RAS and LPS, either way.
_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}
_SECONDS_PER_UNIT = {"msec": 1e-3, "usec": 1e-6}
_NIFTI_BYTES = 348
_ANNOTATIONS = ("intent_", "slice_", "dim_info", "toffset", "xyzt_units", "descrip")
_GUESSED = (
    "it has neither an sform nor a qform, so left and right are unknown. It is placed by nibabel's "
    "guess, which mirrors how its path is read, so a transform for one does not fit the other"
)


class Volume(NamedTuple):
    """Voxels, and the 4 x 4 matrix that takes their indices to RAS mm, as in nibabel."""

    array: NDArray[Any]
    affine: Matrix


class _Parts(NamedTuple):
    voxels: Any
    ras: Matrix
    frame_step_s: float = 1.0
    files: Sequence[str] = ()
    nifti: list[int] | None = None  # A header that says all the rest.
    space: int = 1  # NIfTI's code.
    is_oriented: bool = True


def to_rows(matrix: ArrayLike, subject: str) -> list[list[float]]:
    if np.shape(matrix) != (4, 4):
        raise _core.InputError(f"{subject} must be a 4 x 4 matrix, not of shape {np.shape(matrix)}")
    rows: list[list[float]] = np.asarray(matrix, float).tolist()
    return rows


def _library_of(image: object) -> str | None:
    packages = {kind.__module__.partition(".")[0] for kind in type(image).__mro__}
    return next((name for name in ("nibabel", "SimpleITK", "itk") if name in packages), None)


def _from_nibabel(image: Any) -> _Parts:
    header = image.header
    files = [os.fspath(file.filename) for file in image.file_map.values() if file.filename]
    affine = header.get_best_affine() if image.affine is None else image.affine
    is_nifti = hasattr(header, "get_xyzt_units")
    header_stands = hasattr(header, "binaryblock") and np.allclose(affine, header.get_best_affine())
    is_oriented = not (
        is_nifti and header_stands and header["sform_code"] == header["qform_code"] == 0
    )
    if header_stands and is_oriented and len(header.binaryblock) == _NIFTI_BYTES:
        plain = header.copy()
        plain.set_data_dtype(np.uint8)  # The array has its own type.
        return _Parts(image.dataobj, affine, files=files, nifti=list(plain.binaryblock))
    unit, time_unit = header.get_xyzt_units() if is_nifti else ("mm", "msec")  # As in MGH.
    ras = np.diag([_MM_PER_UNIT.get(unit, 1.0)] * 3 + [1.0]) @ affine
    step_s = float((*header.get_zooms(), 0)[3]) * _SECONDS_PER_UNIT.get(time_unit, 1.0)
    space = (int(header["sform_code"]) or int(header["qform_code"])) if is_nifti else 0
    return _Parts(image.dataobj, ras, step_s, files, None, space or 1, is_oriented)


def _from_itk(image: Any, library: str, role: str) -> _Parts:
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
    return _Parts(np.asarray(array).T, _FLIP @ lps, (*image.GetSpacing(), 1.0)[3])


def _unpack(image: Any, role: str) -> _Parts:
    library = _library_of(image)
    if library == "nibabel":
        return _from_nibabel(image)
    if library:
        return _from_itk(image, library, role)
    if isinstance(image, tuple) and len(image) == 2:
        return _Parts(image[0], np.array(to_rows(image[1], f"the affine of {role}")))
    raise TypeError(
        f"{role} must be a path, a nibabel, SimpleITK or ITK image, or (array, affine), "
        f"not {type(image).__name__}"
    )


def _flatten(voxels: Any, role: str) -> NDArray[Any]:
    array = np.asarray(voxels)
    if array.dtype.kind not in "biuf":
        raise _core.InputError(f"{role} holds {array.dtype}, where real numbers are needed")
    kind = {"bool": "uint8", "float16": "float32", "float128": "float64"}
    if hasattr(voxels, "slope") and voxels.dtype.kind in "iu":  # nibabel scales these as doubles.
        kind["float64"] = "float32"
    array = np.require(array, kind.get(array.dtype.name, array.dtype.name), ["F", "A"])
    return array.ravel("F")


def to_core(image: Any, role: str, *, voxels: bool = True) -> _core.Stored | str:
    """The result may look at the image's memory. Without `voxels`, it holds only the grid."""
    if isinstance(image, str | os.PathLike):
        return os.fspath(image)
    array, ras, step_s, files, nifti, space, is_oriented = _unpack(image, role)
    shape = np.shape(array)
    if len(shape) not in (3, 4) or 0 in shape:
        raise _core.InputError(f"{role} must be 3-D or 4-D and not empty, but has shape {shape}")
    flat = _flatten(array, role) if voxels else np.empty(0, np.uint8)
    lps = (_FLIP @ ras).tolist()
    header = _core.describe((*shape, 1)[:4], lps, step_s, nifti, f"<{role}>", files)
    if not nifti:
        header.set_space(space)
    if not is_oriented:
        header.warn("no_orientation", f"{(*files, f'<{role}>')[0]}: {_GUESSED}")
    return _core.Stored(flat.view(np.uint8), flat.dtype.name, header)


def _to_nibabel(volume: Volume, stored: _core.Stored, like: Any) -> Any:
    nibabel = importlib.import_module("nibabel")
    kind = nibabel.Nifti2Image if isinstance(like, nibabel.Nifti2Image) else nibabel.Nifti1Image
    image = kind(*volume, dtype=volume.array.dtype)
    written = nibabel.Nifti1Header(stored.nifti_header(), check=False)
    image.set_qform(volume.affine, int(written["qform_code"]))
    image.set_sform(volume.affine, int(written["sform_code"]))
    for field in written:
        if field.startswith(_ANNOTATIONS):
            image.header[field] = written[field]
    image.header["pixdim"][4] = written["pixdim"][4]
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


def from_core(stored: _core.Stored, like: Any) -> Any:
    """An image of the same library as `like`, or else a Volume."""
    shape = stored.shape if stored.shape[3] > 1 else stored.shape[:3]
    array = stored.data().view(stored.type).reshape(shape, order="F")
    volume = Volume(array, _FLIP @ np.array(stored.lps_from_index))
    library = _library_of(like)
    if library == "nibabel":
        return _to_nibabel(volume, stored, like)
    return _to_itk(volume, like, library) if library else volume
