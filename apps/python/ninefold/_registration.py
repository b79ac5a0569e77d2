"""One pair of scans: `register`, its result, and `apply`."""

import json
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ninefold import _core
from ninefold._images import FilePath, Matrix, from_core, to_core, to_rows
from ninefold._options import Options, engine_for, to_words

Interpolation = Literal["nearest", "linear", "cubic", "sinc", "label"]


class Note(NamedTuple):
    """A reason or a warning: a code for programs and a sentence for people."""

    code: str
    message: str


class Result:
    """What `register` found. It holds both scans, so keep only `to_dict()` of very many."""

    def __init__(
        self, found: _core.Registration, engine: _core.Engine, fixed: object, moving: object
    ) -> None:
        self._found, self._engine, self._fixed, self._moving = found, engine, fixed, moving
        fields = self.to_dict()
        self.matrix: Matrix = np.array(fields["moving_from_fixed_lps"])
        """Takes points of the fixed scan to the moving one, in LPS mm, as ITK's transforms do."""
        self.verdict: Literal["confident", "ambiguous", "no_match"] = fields["verdict"]
        self.reasons = [Note(note["code"], note["message"]) for note in fields["reasons"]]
        self.warnings = [Note(note["code"], note["message"]) for note in fields["warnings"]]
        self.rotation_deg: Matrix = np.array(fields["rotation_deg"])
        self.translation_mm: Matrix = np.array(fields["translation_mm"])
        self.scale: Matrix = np.array(fields["scale"])

    def to_dict(self) -> dict[str, Any]:
        """Everything that result.json holds."""
        return dict(json.loads(self._found.json()))

    def resampled(self) -> Any:
        """The moving scan on the fixed grid, of the kind it was given as; a Volume for a path."""
        return from_core(self._found.resampled(self._engine), self._moving, self._fixed)

    def save_transform(self, name: FilePath) -> None:
        """The name picks the format, as in t.tfm, t.fsl.mat or fsl:t.mat."""
        self._found.save_transform(os.fspath(name))

    def _repr_png_(self) -> bytes:
        return self._found.snapshot()

    def __repr__(self) -> str:
        return (
            f"<ninefold.Result {self.verdict}: rotation {self.rotation_deg.round(2)} deg, "
            f"translation {self.translation_mm.round(2)} mm, scale {self.scale.round(3)}>"
        )


Transform = Result | FilePath | ArrayLike


def _to_transform(transform: Transform, subject: str) -> list[list[float]] | str:
    if isinstance(transform, str | os.PathLike):
        return os.fspath(transform)
    return to_rows(transform.matrix if isinstance(transform, Result) else transform, subject)


def register(
    fixed: object,
    moving: object,
    *,
    fixed_mask: object = None,
    moving_mask: object = None,
    init: Transform | None = None,
    output: FilePath | None = None,
    progress: Callable[[str, float], object] | None = None,
    device: str = "auto",
    threads: int | None = None,
    **options: Unpack[Options],
) -> Result:
    """Finds the transform that aligns `moving` with `fixed`.

    An image is a path, a nibabel, SimpleITK or ITK image, or (array, affine). `init` is a result,
    a transform file or a matrix like `Result.matrix`. `output` is a folder for the command line's
    four files. `progress(stage, fraction)` may raise to stop the run, but not call Ninefold.
    """
    words = to_words(options)
    start = None if init is None else _to_transform(init, "init")
    if isinstance(start, str):
        words.append(f"--init={start}")
        start = None
    engine = engine_for(device, threads)
    found = _core.register(
        engine,
        to_core(fixed, "fixed"),
        to_core(moving, "moving"),
        None if fixed_mask is None else to_core(fixed_mask, "fixed_mask"),
        None if moving_mask is None else to_core(moving_mask, "moving_mask"),
        words,
        start,
        None if output is None else os.fspath(output),
        progress,
    )
    return Result(found, engine, fixed, moving)


def apply(
    image: object,
    reference: object,
    transform: Transform | None = None,
    *,
    inverse: bool = False,
    interpolation: Interpolation | None = None,
    dtype: DTypeLike | None = None,
    fill: float | None = None,
    output: FilePath | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> Any:
    """Resamples `image` onto the grid of `reference`; with no transform, by the headers alone.

    With `output` it writes that file and returns its path. Otherwise it returns an image of the
    kind it was given, or a Volume for a path. The defaults are those of `ninefold apply`.
    """
    resampled, notes = _core.apply(
        engine_for(device, threads),
        to_core(image, "image"),
        to_core(reference, "reference", voxels=False),
        _to_transform(np.eye(4) if transform is None else transform, "the transform"),
        bool(inverse),
        interpolation,
        None if dtype is None else np.dtype(dtype).name,
        fill,
        None if output is None else os.fspath(output),
    )
    for note in notes:
        warnings.warn(note.message, stacklevel=2)
    return Path(output or "") if resampled is None else from_core(resampled, image, reference)
