"""One pair of scans: `register` and `apply`."""

import json
import os
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ninefold import _core
from ninefold._images import FilePath, from_core, to_core, to_rows
from ninefold._options import Options, engine_for, spelled, to_words
from ninefold._result import Result, Scans

Interpolation = Literal["auto", "nearest", "linear", "cubic", "sinc", "label"]


Transform = Result | FilePath | ArrayLike


def _to_transform(transform: Transform, subject: str) -> list[list[float]] | str:
    if isinstance(transform, str | os.PathLike):
        return os.fspath(transform)
    if hasattr(transform, "TransformPoint"):
        raise TypeError(f"{subject} cannot be an ITK transform. Write it to a file, and name that")
    return to_rows(transform.matrix if isinstance(transform, Result) else transform, subject)


def _to_links(transform: Transform | Sequence[Transform] | None) -> list[list[list[float]] | str]:
    links: Any = [] if transform is None else [transform]
    # A list is a chain, unless it holds the rows of one matrix.
    if isinstance(transform, list | tuple) and not any(np.ndim(item) == 1 for item in transform):
        links = transform
    return [_to_transform(link, "the transform") for link in links]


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
    result = Result(json.loads(found.json()), Scans(found, engine, moving))
    for note in result.warnings:
        warnings.warn(note.message, stacklevel=2)
    return result


def apply(
    image: object,
    reference: object,
    transform: Transform | Sequence[Transform] | None = None,
    *,
    inverse: bool = False,
    interpolation: Interpolation | None = None,
    dtype: DTypeLike | None = None,
    fill: float | None = None,
    series: int | str | None = None,
    spacing: Sequence[float] | None = None,
    reference_series: int | str | None = None,
    reference_spacing: Sequence[float] | None = None,
    fixed: FilePath | None = None,
    moving: FilePath | None = None,
    output: FilePath | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> Any:
    """Resamples `image` onto the grid of `reference`; with no transform, by the headers alone.

    With `output` it writes that file and returns its path. Otherwise it returns an image of the
    kind it was given, or a Volume for a path. A list of transforms is a chain, with the one nearest
    the reference first. The keywords and their defaults are those of `ninefold apply`.
    """
    values = {
        "interpolation": interpolation,
        "type": None if dtype is None else np.dtype(dtype).name,
        "fill": fill,
        "series": series,
        "spacing": spacing,
        "reference_series": reference_series,
        "reference_spacing": reference_spacing,
        "fixed": None if fixed is None else os.fspath(fixed),
        "moving": None if moving is None else os.fspath(moving),
    }
    resampled, notes = _core.apply(
        engine_for(device, threads),
        to_core(image, "image"),
        to_core(reference, "reference", voxels=False),
        _to_links(transform),
        bool(inverse),
        spelled(values),
        None if output is None else os.fspath(output),
    )
    for note in notes:
        warnings.warn(note.message, stacklevel=2)
    return Path(output or "") if resampled is None else from_core(resampled, image)
