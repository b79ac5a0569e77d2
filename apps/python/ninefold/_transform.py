"""A linear transform as a value."""

import importlib
import os
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ninefold import _core
from ninefold._arrays import flipped, frozen, is_array, matrix_of, numbers
from ninefold._images import take
from ninefold._messages import errors_in_python, warn
from ninefold._types import AntsTransform, Array, DLPackArray, FilePath, Image, ItkTransform, Matrix

Space: TypeAlias = Literal["lps", "ras"]


class Found(Protocol):
    """A result, or one of its rivals."""

    @property
    def transform(self) -> "Transform": ...


class Origin(NamedTuple):
    """The DICOM series that a transform was found between, which settle its direction."""

    fixed: Sequence[str] = ()
    moving: Sequence[str] = ()
    verdict: int | None = None  # From 0 for confident.
    joins_patients: bool = False

    def then(self, second: "Origin") -> "Origin":
        verdicts = self.verdict, second.verdict
        worst = max(verdict or 0 for verdict in verdicts)
        verdict = worst if worst or None not in verdicts else None
        return Origin(
            self.fixed, second.moving, verdict, self.joins_patients or second.joins_patients
        )


class Ends(NamedTuple):
    """What is known of the two images, which FSL's, AFNI's and FreeSurfer's files depend on."""

    fixed: "_core._Placement | None" = None
    moving: "_core._Placement | None" = None
    files: Sequence[str] = ()  # Theirs, which no transform may replace.
    origin: Origin = Origin()
    is_linear_part: bool = False  # Of a warp, which a saved file then says.


def _is_ras(space: Space) -> bool:
    if space not in ("lps", "ras"):
        raise _core.InputError(f"space must be 'lps' (ITK, ANTs) or 'ras' (nibabel), not {space!r}")
    return space == "ras"


def _in_other_space(matrix: Matrix) -> Matrix:
    return flipped(flipped(matrix).T).T + 0.0  # With no negative zeros.


def _probed(move: Callable[[list[float]], Any]) -> Matrix:
    far_mm = 1024.0  # So that the offset's rounding does not show in the matrix.
    origin, *ends = (np.array(tuple(move(p.tolist()))) for p in far_mm * np.eye(4, 3, -1))
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = (np.array(ends) - origin).T / far_mm, origin
    return matrix


def _matrix_of_object(transform: Any, subject: str) -> Matrix:
    if hasattr(transform, "apply_to_point"):
        # ANTsPy does not say whether a composite is linear, but any warp has more parameters.
        is_warp = "Field" in transform.type or len(transform.parameters) > 120
        size, is_linear, move = transform.dimension, not is_warp, transform.apply_to_point
    elif hasattr(transform, "TransformPoint"):
        has_one = hasattr(transform, "GetDimension")
        size = transform.GetDimension() if has_one else transform.GetInputSpaceDimension()
        is_linear, move = transform.IsLinear(), transform.TransformPoint
    else:
        raise TypeError(
            f"{subject} must be a Transform, a result, a file's name, a 4 x 4 matrix, or a "
            f"transform of SimpleITK, ITK or ANTsPy, not {type(transform).__name__}"
        )
    if size != 3 or not is_linear:
        raise _core.InputError(f"{subject} must be linear and 3-D")
    return matrix_of(_probed(move), subject)


def _end(image: Image | None, role: str) -> _core.Stored | str | None:
    return None if image is None else take(image, role).grid()


class Transform:
    """Takes points of the fixed scan to the moving one, and so resamples that onto the fixed grid.

    It cannot be changed. `matrix` is 4 x 4, in mm; by default it is the identity.
    """

    def __init__(self, matrix: Array | None = None, space: Space = "lps") -> None:
        if isinstance(matrix, Transform):
            matrix = matrix.ras if _is_ras(space) else matrix.lps
        checked = np.eye(4) if matrix is None else matrix_of(matrix, "matrix")
        self._lps = _in_other_space(checked) if _is_ras(space) else checked
        self._ends = Ends()

    @classmethod
    def _between(cls, matrix: Array, ends: Ends) -> Self:
        transform = cls(matrix)
        transform._ends = ends
        return transform

    def _found(self) -> "_core._FoundMatrix":
        return self._lps.tolist(), self._ends.origin

    @property
    def lps(self) -> Matrix:
        """The matrix for the points of ITK, ANTs and DICOM."""
        return frozen(self._lps)

    @property
    def ras(self) -> Matrix:
        """The matrix for the points of nibabel, MONAI and TorchIO."""
        return frozen(_in_other_space(self._lps))

    def __matmul__(self, first: "TransformLike") -> "Transform":
        """As with matrices: `pet_to_t1 @ t1_to_template` resamples the PET onto the template."""
        if hasattr(first, "_mapping"):  # A warp makes the product itself.
            return NotImplemented
        first = to_transform(first, "the right side of @")
        near, far = first._ends, self._ends
        ends = Ends(near.fixed, far.moving, (*near.files, *far.files), near.origin.then(far.origin))
        return self._between(self._lps @ first._lps, ends)

    def __rmatmul__(self, second: "TransformLike") -> "Transform":
        return to_transform(second, "the left side of @") @ self

    def inverse(self) -> "Transform":
        """With the fixed and the moving scan exchanged."""
        fixed, moving, files, origin, _ = self._ends
        swapped = origin._replace(fixed=origin.moving, moving=origin.fixed)
        return self._between(np.linalg.inv(self._lps), Ends(moving, fixed, files, swapped))

    def halfway(self) -> "Transform":
        """The transform that, done twice, is this one. A reflection or a half turn has none."""
        origin = self._ends.origin._replace(fixed=(), moving=())  # No series lies halfway.
        return self._between(_core.halfway(self._lps.tolist()), self._ends._replace(origin=origin))

    def map_points(self, points: Array, space: Space) -> Matrix:
        """From the fixed scan to the moving one. The last axis holds x, y and z, in mm."""
        matrix, given = self.ras if _is_ras(space) else self.lps, numbers(points, "points")
        if given.shape[-1:] != (3,):
            raise _core.InputError(f"points must have shape (3,) or (..., 3), not {given.shape}")
        return given @ matrix[:3, :3].T + matrix[:3, 3]

    @classmethod
    def load(cls, name: FilePath, fixed: Image | None = None, moving: Image | None = None) -> Self:
        """From any format. FSL's, AFNI's and DICOM's need the two images that were registered."""
        with errors_in_python():
            rows, origin, *ends = _core.load_transform(
                os.fspath(name), _end(fixed, "fixed"), _end(moving, "moving")
            )
            notes = _core.notes_on_part(os.fspath(name))
        warn(notes, [])
        files = [end[2] for end in ends if end]
        return cls._between(rows, Ends(ends[0], ends[1], files, Origin(*origin)))

    def save(self, name: FilePath, fixed: Image | None = None, moving: Image | None = None) -> None:
        """The name picks the format, as in t.tfm, t.fsl.mat or fsl:t.mat.

        FSL's, AFNI's, FreeSurfer's and DICOM's need both scans, which a result's transform knows.
        """
        with errors_in_python():
            _core.save_transform(
                os.fspath(name),
                self._found(),
                _end(fixed, "fixed") or self._ends.fixed,
                _end(moving, "moving") or self._ends.moving,
                self._ends.files,
                self._ends.is_linear_part,
            )

    @classmethod
    def from_itk(cls, transform: ItkTransform) -> Self:
        """From any linear transform of ITK."""
        return cls(_matrix_of_object(transform, "transform"))

    @classmethod
    def from_simpleitk(cls, transform: ItkTransform) -> Self:
        """From any linear transform of SimpleITK."""
        return cls(_matrix_of_object(transform, "transform"))

    @classmethod
    def from_ants(cls, transform: AntsTransform) -> Self:
        """From any linear ANTsTransform."""
        return cls(_matrix_of_object(transform, "transform"))

    def _itk_parameters(self) -> list[float]:
        return [*self._lps[:3, :3].ravel().tolist(), *self._lps[:3, 3].tolist()]

    def to_simpleitk(self) -> Any:
        """An AffineTransform, as `Resample` and `SetMovingInitialTransform` take it."""
        made = importlib.import_module("SimpleITK").AffineTransform(3)
        made.SetParameters(self._itk_parameters())
        return made

    def to_itk(self) -> Any:
        """An AffineTransform of doubles, as `resample_image_filter` takes it."""
        itk = importlib.import_module("itk")
        made = itk.AffineTransform[itk.D, 3].New()
        made.SetParameters(itk.OptimizerParameters[itk.D](self._itk_parameters()))
        return made

    def to_ants(self) -> Any:
        """An ANTsTransform. `ants.registration` and `ants.apply_transforms` take only files."""
        ants = importlib.import_module("ants")
        return ants.create_ants_transform(parameters=self._itk_parameters())

    # Or NumPy would take it for a matrix on the right side of @, and return one.
    __array_ufunc__ = None

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._lps, dtype)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Transform) and np.array_equal(self._lps, other._lps)

    def __hash__(self) -> int:
        return hash(tuple(self._lps.flat))

    def __repr__(self) -> str:
        return f"ninefold.Transform({self._lps.tolist()})"


_Single: TypeAlias = (
    Transform | Found | FilePath | NDArray[Any] | DLPackArray | ItkTransform | AntsTransform
)
TransformLike: TypeAlias = _Single | Sequence[Sequence[float]]


def is_warped(value: Any) -> bool:
    """Whether it is a result whose `transform` is only the linear part."""
    return getattr(value, "_has_warp", False) is True


def to_transform(value: Any, subject: str) -> Transform:
    if is_warped(value):
        raise _core.InputError(
            f"{subject} must be linear, and this result has a warp. Its linear part is "
            "`result.transform`, and the whole is `result.transform @ result.warp`"
        )
    if isinstance(found := getattr(value, "transform", value), Transform):
        return found
    if hasattr(value, "_mapping"):
        raise _core.InputError(f"{subject} must be linear, and this is a warp")
    if isinstance(value, str | os.PathLike):
        return Transform.load(value)
    if is_array(value) or isinstance(value, list | tuple):
        return Transform(matrix_of(value, subject))
    return Transform(_matrix_of_object(value, subject))
