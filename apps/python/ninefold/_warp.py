"""A non-linear transform as a value."""

import os
from collections.abc import Sequence
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from ninefold import _core
from ninefold._arrays import flipped, matrix_of, numbers
from ninefold._messages import errors_in_python, warn
from ninefold._transform import Ends, Space, TransformLike, _end, _is_ras, is_warped, to_transform
from ninefold._types import Array, FilePath, Image, Matrix, Volume

# The grid of a field that starts at one end of a transform: "own" is that of the field there.
_Grid: TypeAlias = "_core._Placement | Literal['own'] | None"
_Grids: TypeAlias = tuple[_Grid, _Grid]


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
    _grids: _Grids = "own", "own"

    def __init__(self, vectors: Array, affine: Array, space: Space) -> None:
        lps = _triples(vectors, "vectors", space)
        if lps.ndim != 4 or min(lps.shape) < 2:
            raise _core.InputError(f"vectors must have shape (X, Y, Z, 3), not {lps.shape}")
        in_order = np.ascontiguousarray(lps.transpose(2, 1, 0, 3), np.float32)
        self._mapping = _core.field(in_order, flipped(matrix_of(affine, "affine")).tolist())

    @classmethod
    def _of(cls, mapping: _core.Mapping, ends: Ends | None = None, grids: _Grids = _grids) -> Self:
        warp = cls.__new__(cls)
        warp._mapping, warp._ends, warp._grids = mapping, ends or Ends(), grids
        return warp

    def _nodes(self, fixed: Image | None) -> "_core._End":
        start = _end(fixed, "fixed") or self._ends.fixed or self._grids[0]
        if start is None:
            raise _core.InputError(
                "this transform starts with a matrix or a spline, and has no grid of its own. Give "
                "the image that it starts in as fixed"
            )
        return None if start == "own" else start

    @classmethod
    def load(cls, name: FilePath, fixed: Image | None = None, moving: Image | None = None) -> Self:
        """From any file that `apply` takes. FSL's fields need the moving image."""
        with errors_in_python():
            mapping, notes, *grids = _core.load_mapping(
                os.fspath(name), _end(fixed, "fixed"), _end(moving, "moving")
            )
            notes += _core.notes_on_part(os.fspath(name))
        warn(notes, [])
        start, end = (grid and (*grid, "", True, None) for grid in grids)
        return cls._of(mapping, None, (start, end))

    def save(self, name: FilePath, fixed: Image | None = None, moving: Image | None = None) -> None:
        """As one field, on the grid of `fixed` or else its own. With fsl:, it needs `moving`."""
        with errors_in_python():
            _core.save_mapping(
                os.fspath(name),
                self._mapping,
                self._nodes(fixed),
                _end(moving, "moving") or self._ends.moving,
                self._ends.files,
            )

    def vectors(self, space: Space, fixed: Image | None = None) -> Volume:
        """As one field, as the constructor takes it, on the grid of `fixed` or else its own.

        In LPS the array cannot be changed, since it may be the warp's own memory.
        """
        with errors_in_python():
            lps, lps_from_index = _core.vectors_of(self._mapping, self._nodes(fixed))
        vectors = lps * np.array((-1, -1, 1), np.float32) if _is_ras(space) else lps
        return Volume(vectors.transpose(2, 1, 0, 3), flipped(np.array(lps_from_index)))

    def jacobian(self, fixed: Image | None = None) -> Volume:
        """The moving anatomy's volume over the fixed one's, on that grid. A fold is negative."""
        with errors_in_python():
            volumes, lps_from_index = _core.jacobian_of(self._mapping, self._nodes(fixed))
        return Volume(volumes.T.copy("K"), flipped(np.array(lps_from_index)))

    def __matmul__(self, first: "Warp | TransformLike") -> "Warp":
        """As with matrices, the right side acts first: `linear @ warp` is ANTs' pair of files."""
        return _product(self, _as_warp(first, "the right side of @"))

    def __rmatmul__(self, second: "Warp | TransformLike") -> "Warp":
        return _product(_as_warp(second, "the left side of @"), self)

    def inverse(self) -> "Warp":
        """A result's warp has its own, and any other is solved as it is used. A fold has none."""
        return self._of(self._mapping.inverse(), Ends(files=self._ends.files), self._grids[::-1])

    def map_points(self, points: Array, space: Space) -> Matrix:
        """From the fixed scan to the moving one. The last axis holds x, y and z, in mm."""
        lps = _triples(points, "points", space)
        rows = np.array(lps.reshape(-1, 3), order="C")
        self._mapping.move(rows)
        return _triples(rows.reshape(lps.shape), "points", space)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self._mapping.parts(), self._grids)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    # Or NumPy would take it for a matrix on the right side of @.
    __array_ufunc__ = None


Chain: TypeAlias = TransformLike | Warp | Sequence[TransformLike | Warp] | None


def _restored(parts: "_core._Parts", grids: _Grids) -> Warp:
    return Warp._of(_core.mapping_from(parts), None, grids)


def _product(second: Warp, first: Warp) -> Warp:
    return Warp._of(
        second._mapping.after(first._mapping), None, (first._grids[0], second._grids[1])
    )


def _as_warp(value: Any, subject: str) -> Warp:
    if isinstance(value, str | os.PathLike):
        value = Warp.load(value)
    if is_warped(value):
        value = value.transform @ value.warp
    if isinstance(value, Warp):
        return value
    linear = to_transform(value, subject)
    grids = linear._ends.fixed, linear._ends.moving
    return Warp._of(_core.mapping_from((linear.lps.tolist(), [])), None, grids)


def _mapping_of(value: Any, subject: str) -> _core.Mapping:
    return _as_warp(value, subject)._mapping
