"""Motion correction: `realign`."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Unpack

import numpy as np

from ninefold import _core
from ninefold._arrays import numbers
from ninefold._images import from_core, is_one_image, listed, take, take_each
from ninefold._libraries import units_of
from ninefold._masks import take_mask
from ninefold._messages import errors_in_python, warn
from ninefold._options import (
    RealignOptions,
    checked_progress,
    engine_near,
    spelled,
    to_flag,
    words_for,
)
from ninefold._realignment import Realignment
from ninefold._transform import Ends
from ninefold._types import Array, FilePath, Image, Mask, Progress


def _names_a_pose(reference: object) -> bool:
    if isinstance(reference, bool):
        raise TypeError(f"reference must be a frame's number, 'mean' or an image, not {reference}")
    is_mean = isinstance(reference, str) and reference == "mean"
    return reference is None or is_mean or isinstance(reference, int | np.integer)


def _directions(bvec: Any) -> list[list[float]]:
    """Three rows, as in a .bvec file, or a row a frame."""
    table = numbers(bvec, "bvec")
    if table.ndim != 2 or 3 not in table.shape or not table.size or not np.isfinite(table).all():
        raise _core.InputError(
            f"bvec must hold finite numbers in shape (3, frames) or (frames, 3), not {table.shape}"
        )
    rows: list[list[float]] = (table.T if len(table) == 3 else table).tolist()
    return rows


def _names(files: FilePath | Iterable[FilePath]) -> list[str]:
    return [
        os.fspath(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)
    ]


def _refuse_unused(options: Mapping[str, object], resample: bool, output: object) -> None:
    if not isinstance(options.get("bval"), str | os.PathLike | None):
        raise TypeError("bval must be a path. Without one, a direction of zero stands for b = 0")
    if not resample and output is not None:
        raise _core.InputError(
            "output holds the realigned series, so it cannot go with resample=False. Name files "
            "with out_motion and out_transform"
        )
    for name in () if resample else ("interpolation", "dtype", "fill"):
        if options.get(name) is not None:
            raise _core.InputError(f"{name} has no effect with resample=False. Leave it out")
    if output is None and options.get("eddy") == "off" and options.get("bval") is not None:
        raise _core.InputError("bval has no effect with eddy='off' and no output. Leave it out")


def realign(
    image: Image | Iterable[Image],
    *,
    reference: int | Literal["mean"] | Image | None = None,
    mask: Mask | None = None,
    bvec: FilePath | Array | None = None,
    resample: bool = True,
    output: FilePath | None = None,
    out_motion: FilePath | Sequence[FilePath] = (),
    out_transform: FilePath | Sequence[FilePath] = (),
    out_confounds: FilePath | Sequence[FilePath] = (),
    progress: Progress | None = None,
    device: str = "auto",
    threads: int | None = None,
    **options: Unpack[RealignOptions],
) -> Realignment:
    """Finds each frame's rigid motion, and undoes it.

    `image` is a 4-D image of any kind that `register` takes, or a list of images on one grid. An
    array on the host is read where it lies. `resample=False` only estimates the motion. `output` is
    a folder for the command line's files, and the realigned series is then not kept in memory.
    `mask` is the part to follow, drawn on the reference. `out_motion`, `out_transform` and
    `out_confounds` name further files. `progress(stage, fraction)` may raise to stop the run.
    """
    words, progress = words_for(options, "realign"), checked_progress(progress)
    resample = to_flag(resample, "resample")
    is_pose, is_table_file = _names_a_pose(reference), isinstance(bvec, str | os.PathLike | None)
    with errors_in_python():
        _refuse_unused(options, resample, output)
        given = [image] if is_one_image(image) else listed(image, "image")
        units = units_of([*given, reference, mask])
        parts = (
            [take(image, "image", units)]
            if is_one_image(image)
            else take_each(given, "image", units)
        )
        target = None if is_pose else take(reference, "reference", units)
        words += spelled({"reference": reference if is_pose else "<reference>"})
        words += spelled({"bvec": bvec}) if is_table_file else []
        contents = [part.whole() for part in parts]
        engine = engine_near(contents, device, threads)
        own = ("reference_series", "reference_spacing") if target else ("series", "spacing")
        reading = {name.removeprefix("reference_"): dict(options).get(name) for name in own}
        part = take_mask(target or parts[0], mask, "mask", engine, spelled(reading), units)
        if part:
            words += spelled({"mask": part.content if isinstance(part.content, str) else "<mask>"})
        found = _core.realign(
            engine,
            contents,
            target.whole() if target else None,
            part.whole() if part else None,
            [] if is_table_file else _directions(bvec),
            words,
            resample,
            None if output is None else os.fspath(output),
            _names(out_motion),
            _names(out_transform),
            _names(out_confounds),
            progress,
        )
    rebuild = parts[0].rebuild
    made = Realignment(
        json.loads(found.json()),
        np.array(found.motion()),
        found.series and from_core(found.series, rebuild),
        found.mean and from_core(found.mean, rebuild),
        np.array(directions).T if (directions := found.directions()) else None,
        Ends(files=[os.fspath(file) for file in found.input_files]),
    )
    warn(made.warnings, [*parts, *filter(None, [target])])
    return made
