"""Keyword options, which the command line's own parser reads and checks."""

import functools
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import DTypeLike

from ninefold import _core
from ninefold._types import FilePath, Progress


class Options(TypedDict, total=False):
    """The options of `ninefold register`, with underscores for hyphens."""

    dof: Literal[3, 6, 7, 9, 12]
    same_subject: bool
    scale_axes: Literal["fixed", "moving"]
    scale_range: tuple[float, float]
    lock_scale: str
    lock: str | Sequence[str] | None
    region_box: tuple[Sequence[float], Sequence[float]] | None
    max_rotation: float | None
    max_translation: float | None
    mirror: Literal["off", "check", "allow"]
    effort: Literal["fast", "normal", "thorough"]
    local: bool
    grid: Mapping[str, tuple[float, float, int]] | None
    metric: Literal["auto", "orientation", "ncc", "cr", "nmi"]
    refine: bool
    pick: int
    warp: bool
    warp_along: Literal["i", "j", "k"] | None
    stiffness: float | Literal["auto"] | None
    title: str | None
    fixed_frame: int | Literal["mean"] | None
    moving_frame: int | Literal["mean"] | None
    fixed_series: int | str | None
    moving_series: int | str | None
    fixed_spacing: Sequence[float] | None
    moving_spacing: Sequence[float] | None


class ApplyOptions(TypedDict, total=False):
    """The options of `ninefold apply`, with underscores for hyphens and `dtype` for --type."""

    inverse: bool | Sequence[bool]
    interpolation: Literal["auto", "nearest", "linear", "cubic", "sinc", "label"] | None
    dtype: DTypeLike | None
    fill: float | None
    voxel_size: float | Sequence[float] | None
    series: int | str | None
    spacing: Sequence[float] | None
    reference_series: int | str | None
    reference_spacing: Sequence[float] | None
    fixed: FilePath | None
    moving: FilePath | None
    device: str
    threads: int | None


class RealignOptions(TypedDict, total=False):
    """More options of `ninefold realign`, with underscores for hyphens and `dtype` for --type."""

    eddy: Literal["auto", "off", "i", "j", "k"] | None
    head_radius: float | None
    bval: FilePath | None
    interpolation: Literal["auto", "nearest", "linear", "cubic", "sinc", "label"] | None
    dtype: DTypeLike | None
    fill: float | None
    series: int | str | None
    spacing: Sequence[float] | None
    reference_frame: int | Literal["mean"] | None
    reference_series: int | str | None
    reference_spacing: Sequence[float] | None


class TemplateOptions(TypedDict, total=False):
    """The options of `ninefold template`, with underscores for hyphens."""

    dof: Literal[6, 7, 9, 12]
    same_subject: bool | None
    voxel_size: float | None
    effort: Literal["fast", "normal", "thorough"]
    frame: int | Literal["mean"] | None
    series: int | str | None
    spacing: Sequence[float] | None


def checked_progress(progress: Progress | None) -> Progress | None:
    if progress is not None and not callable(progress):
        raise TypeError(f"progress must be a function of (stage, fraction), not {progress!r}")
    return progress


def to_flag(value: object, name: str) -> bool:
    """Python would take "no" and [False] for true."""
    if value is None or (isinstance(value, int | np.integer | np.bool_) and value in (0, 1)):
        return bool(value)
    raise TypeError(f"{name} must be True or False, not {value!r}")


def _spell(value: Any, separator: str) -> str:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        return ",".join(f"{axis}={_spell(nodes, ':')}" for axis, nodes in value.items())
    if hasattr(value, "tolist"):
        value = value.tolist()
    if hasattr(value, "__len__") and not isinstance(value, str):
        return separator.join(_spell(item, ",") for item in value)
    return str(value)


def spelled(values: Mapping[str, Any], separator: str = ",") -> list[str]:
    """As options of the command line, but for those that are None."""
    return [
        f"--{name.replace('_', '-')}={_spell(value, separator)}"
        for name, value in values.items()
        if value is not None
    ]


@functools.cache
def rows_of(*commands: str) -> dict[str, str]:
    """What each of their options takes, which is nothing for a flag. Python has no exit status."""
    rows = (row for command in commands for row in _core.options(command).items())
    return {name.replace("-", "_"): value for name, value in rows if not name.endswith("strict")}


def keyword_of(name: str) -> str:
    return "dtype" if name == "type" else name.removeprefix("no_")


def _require_known(options: Mapping[str, Any], known: Mapping[str, Any]) -> None:
    for name in options:
        if name not in known:
            raise TypeError(f"unknown option '{name}'. The options are {', '.join(known)}")


def _with_type(options: Mapping[str, Any]) -> dict[str, Any]:
    values = dict(options)
    if (dtype := values.pop("dtype", None)) is not None:
        try:
            values["type"] = np.dtype(dtype).name
        except TypeError:
            raise TypeError(f"dtype must be a type of NumPy's, not {dtype!r}") from None
    return values


def words_for(options: Mapping[str, Any], *commands: str) -> list[str]:
    rows = rows_of(*commands)
    _require_known(options, dict.fromkeys(map(keyword_of, rows)))
    if options.get("warp_along") and options.get("warp") is not None and not options["warp"]:
        raise _core.InputError("warp_along cannot go with warp=False. Leave one of them out")
    words = []
    for name, value in _with_type(options).items():
        if value is None or rows.get(name):
            words += spelled({name: value}, ":" if ":" in rows.get(name, "") else ",")
        elif (flag := name if to_flag(value, name) else f"no_{name}") in rows:
            words.append(f"--{flag.replace('_', '-')}")
    return words


def apply_words(options: Mapping[str, Any]) -> list[str]:
    """But for `inverse`, `device` and `threads`."""
    _require_known(options, ApplyOptions.__annotations__)
    values = {k: value for k, value in options.items() if k not in ("inverse", "device", "threads")}
    for name in ("fixed", "moving"):
        if not isinstance(values.get(name), str | os.PathLike | None):
            raise TypeError(f"{name} must be a path. Transform.load takes images in memory")
    return spelled(_with_type(values))


def _worker_threads() -> int | None:
    """A Dask worker's share of the cores. Its nanny sets OMP_NUM_THREADS=1 whatever that is."""
    try:
        return int(sys.modules["distributed"].get_worker().state.nthreads)
    except (KeyError, ValueError):
        return None


@functools.cache
def _open_engine(device: str, threads: int | None, process: int) -> _core.Engine:
    return _core.Engine(spelled({"device": device, "threads": threads}))


def engine_for(device: str, threads: int | None) -> _core.Engine:
    """It stays open for the life of the process. A forked child opens its own."""
    return _open_engine(device, _worker_threads() if threads is None else threads, os.getpid())


def engine_near(images: Sequence[object], device: str, threads: int | None) -> _core.Engine:
    """The GPU that holds an image is the one to choose. "auto" would take the first."""
    gpu = next((i.gpu for i in images if isinstance(i, _core.Strided) and i.gpu is not None), 0)
    return engine_for(f"cuda:{gpu}" if device == "auto" and gpu else device, threads)
