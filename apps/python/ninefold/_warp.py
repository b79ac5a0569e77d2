"""A non-linear transform as a value."""

import os
from collections.abc import Sequence
from typing import Any, Self, TypeAlias

import numpy as np

from ninefold import _core
from ninefold._arrays import flipped, matrix_of, numbers
from ninefold._messages import errors_in_python, warn
from ninefold._transform import Ends, Space, TransformLike, _end, _is_ras, is_warped, to_transform
from ninefold._types import Array, FilePath, Image, Matrix, Volume


def _triples(values: Array, subject: str, space: Space) -> Matrix:
    """In LPS if they were in `space`, and the other way round."""
    given = numbers(values, subject)
    if given.shape[-1:] != (3,):
        raise _core.InputError(f"{subject} must have shape (..., 3), not {given.shape}")
    return given * ((-1, -1, 1) if _is_ras(space) else 1)


class Warp:
    """Takes points of the fixed scan to the moving one, through displacement fields and matrices.

    It cannot be changed. `vectors` has shape (X, Y, Z, 3), and moves the centre of each voxel by so
    many mm along the axes of `space`. `affine` takes the voxels' indices to RAS mm, as in nibabel.
    """

    _ends = Ends()

    def __init__(self, vectors: Array, affine: Array, space: Space) -> None:
        lps = _triples(vectors, "vectors", space)
        if lps.ndim != 4 or min(lps.shape) < 2:
            raise _core.InputError(f"vectors must have shape (X, Y, Z, 3), not {lps.shape}")
        in_order = np.ascontiguousarray(lps.transpose(2, 1, 0, 3), np.float32)
        self._mapping = _core.field(in_order, flipped(matrix_of(affine, "affine")).tolist())

    @classmethod
    def _of(cls, mapping: _core.Mapping, ends: Ends | None = None) -> Self:
        warp = cls.__new__(cls)
        warp._mapping, warp._ends = mapping, ends or Ends()
        return warp

    @classmethod
    def load(cls, name: FilePath, fixed: Image | None = None, moving: Image | None = None) -> Self:
        """From any file that `apply` takes. FSL's fields need the moving image."""
        with errors_in_python():
            mapping, notes = _core.load_mapping(
                os.fspath(name), _end(fixed, "fixed"), _end(moving, "moving")
            )
        warn(notes, [])
        return cls._of(mapping)

    def save(self, name: FilePath, fixed: Image | None = None, moving: Image | None = None) -> None:
        """As one field, on the grid of `fixed` or else its own. With fsl:, it needs `moving`."""
        with errors_in_python():
            _core.save_mapping(
                os.fspath(name),
                self._mapping,
                _end(fixed, "fixed") or self._ends.fixed,
                _end(moving, "moving") or self._ends.moving,
                self._ends.files,
            )

    def vectors(self, space: Space, fixed: Image | None = None) -> Volume:
        """As one field, as the constructor takes it, on the grid of `fixed` or else its own.

        In LPS the array cannot be changed, since it may be the warp's own memory.
        """
        with errors_in_python():
            lps, lps_from_index = _core.vectors_of(self._mapping, _end(fixed, "fixed"))
        vectors = lps * np.array((-1, -1, 1), np.float32) if _is_ras(space) else lps
        return Volume(vectors.transpose(2, 1, 0, 3), flipped(np.array(lps_from_index)))

    def jacobian(self, fixed: Image | None = None) -> Volume:
        """The moving anatomy's volume over the fixed one's, on that grid. A fold is negative."""
        with errors_in_python():
            volumes, lps_from_index = _core.jacobian_of(self._mapping, _end(fixed, "fixed"))
        return Volume(volumes.T.copy("K"), flipped(np.array(lps_from_index)))

    def __matmul__(self, first: "Warp | TransformLike") -> "Warp":
        """As with matrices, the right side acts first: `linear @ warp` is ANTs' pair of files."""
        return self._of(self._mapping.after(_mapping_of(first, "the right side of @")))

    def __rmatmul__(self, second: "Warp | TransformLike") -> "Warp":
        return self._of(_mapping_of(second, "the left side of @").after(self._mapping))

    def inverse(self) -> "Warp":
        """A result's warp has its own, and any other is solved as it is used. A fold has none."""
        return self._of(self._mapping.inverse(), Ends(files=self._ends.files))

    def map_points(self, points: Array, space: Space) -> Matrix:
        """From the fixed scan to the moving one. The last axis holds x, y and z, in mm."""
        lps = _triples(points, "points", space)
        rows = np.array(lps.reshape(-1, 3), order="C")
        self._mapping.move(rows)
        return _triples(rows.reshape(lps.shape), "points", space)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self._mapping.parts(),)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    # Or NumPy would take it for a matrix on the right side of @.
    __array_ufunc__ = None


Chain: TypeAlias = TransformLike | Warp | Sequence[TransformLike | Warp] | None


def _restored(parts: "_core._Parts") -> Warp:
    return Warp._of(_core.mapping_from(parts))


def _mapping_of(value: Any, subject: str) -> _core.Mapping:
    if isinstance(value, str | os.PathLike):
        value = Warp.load(value)
    if is_warped(value):
        value = value.transform @ value.warp
    if isinstance(value, Warp):
        return value._mapping
    return _core.mapping_from((to_transform(value, subject).lps.tolist(), []))
