"""Images on their way to the compiled library, and back."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ninefold import _core
from ninefold._arrays import flattened, flipped, in_place, is_array
from ninefold._libraries import Parts, Rebuild, Unit, is_image, library_of, unpack
from ninefold._types import FilePath as FilePath
from ninefold._types import Volume


def as_volume(volume: Volume, stored: _core.Stored) -> Volume:
    return volume


class Argument(NamedTuple):
    """An image that a call was given."""

    role: str
    content: Parts | str

    @property
    def name(self) -> str:
        if isinstance(self.content, str):
            return self.content
        return (*self.content.files, self.content.name or f"<{self.role}>")[0]

    @property
    def rebuild(self) -> Rebuild:
        return as_volume if isinstance(self.content, str) else self.content.rebuild

    def _header(self, parts: Parts) -> _core.Header:
        shape, lps = (*parts.voxels.shape, 1)[:4], flipped(parts.ras).tolist()
        header = _core.describe(shape, lps, parts.frame_step_s, parts.nifti, self.role, parts.files)
        if not parts.nifti:
            header.set_space(parts.space)
        if parts.holds_labels:
            header.mark_labels()
        if not parts.is_oriented:
            header.mark_guessed(self.name)
        return header

    def grid(self) -> _core.Stored | str:
        """Without the voxels."""
        if isinstance(self.content, str):
            return self.content
        return _core.Stored(np.empty(0, np.uint8), "uint8", self._header(self.content))

    def whole(self) -> _core.Stored | _core.Strided | str:
        """An array in any order is left where it lies, to be read as it is needed."""
        if isinstance(self.content, str):
            return self.content
        voxels, header = in_place(self.content.voxels, self.role), self._header(self.content)
        if isinstance(voxels, _core.Tensor):
            return voxels.placed(header)
        flat = flattened(voxels, self.role)
        return _core.Stored(flat.view(np.uint8), flat.dtype.name, header)


def take(image: object, role: str, units: Sequence[Unit] = ()) -> Argument:
    if isinstance(image, str | os.PathLike):
        return Argument(role, os.fsdecode(image))
    parts = unpack(image, role, units)
    shape = tuple(parts.voxels.shape)
    if len(shape) not in (3, 4) or 0 in shape:
        raise _core.InputError(f"{role} must be 3-D or 4-D and not empty, but has shape {shape}")
    if parts.is_warp and shape[3:] > (1,):
        raise _core.InputError(f"{role} is a warp of AFNI's, where one number a voxel is needed")
    return Argument(role, parts)


def is_one_image(value: object) -> bool:
    """A tuple of two may also hold two images."""
    if isinstance(value, tuple) and len(value) == 2:
        return not any(isinstance(item, str | os.PathLike) or is_image(item) for item in value)
    return isinstance(value, str | os.PathLike) or library_of(value) is not None or is_array(value)


def listed(images: Any, role: str) -> list[Any]:
    if is_one_image(images) or not isinstance(images, Iterable):
        raise TypeError(f"{role} must be a list of images, not {type(images).__name__}")
    return list(images)


def take_each(images: Sequence[object], role: str, units: Sequence[Unit]) -> list[Argument]:
    return [take(image, f"{role}[{index}]", units) for index, image in enumerate(images)]


def from_core(stored: _core.Stored, rebuild: Rebuild) -> Any:
    shape = stored.shape if stored.shape[3] > 1 else stored.shape[:3]
    array = stored.data().view(stored.type).reshape(shape, order="F")
    return rebuild(Volume(array, flipped(np.array(stored.lps_from_index))), stored)
