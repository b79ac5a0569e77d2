"""Keyword options, which the command line's own parser reads and checks."""

import functools
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from ninefold import _core


class Options(TypedDict, total=False):
    """The options of `ninefold register`, with underscores for hyphens."""

    dof: Literal[6, 7, 9, 12]
    same_subject: bool
    scale_axes: Literal["fixed", "moving"]
    scale_range: tuple[float, float]
    lock_scale: str
    max_rotation: float | None
    max_translation: float | None
    mirror: Literal["off", "check", "allow"]
    effort: Literal["fast", "normal", "thorough"]
    local: bool
    grid: Mapping[str, tuple[float, float, int]] | None
    metric: Literal["auto", "orientation", "ncc", "cr", "nmi"]
    refine: bool
    pick: int
    fixed_frame: int | Literal["mean"] | None
    moving_frame: int | Literal["mean"] | None
    fixed_series: int | str | None
    moving_series: int | str | None
    fixed_spacing: Sequence[float] | None
    moving_spacing: Sequence[float] | None


def _spell(value: Any, separator: str) -> str:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        return ",".join(f"{axis}={_spell(nodes, ':')}" for axis, nodes in value.items())
    if hasattr(value, "__len__") and not isinstance(value, str):
        return separator.join(map(str, value))
    return str(value)


def spelled(values: Mapping[str, Any]) -> list[str]:
    """As options of the command line, but for those that are None."""
    return [
        f"--{name.replace('_', '-')}={_spell(value, ':' if name == 'scale_range' else ',')}"
        for name, value in values.items()
        if value is not None
    ]


def to_words(options: Mapping[str, Any]) -> list[str]:
    for name in options:
        if name not in Options.__annotations__:
            known = ", ".join(Options.__annotations__)
            raise TypeError(f"unknown option '{name}'. The options are {known}")
    values = {name: value for name, value in options.items() if value is not None}
    flags = {
        "--same-subject": values.pop("same_subject", False),
        "--local": values.pop("local", False),
        "--no-refine": not values.pop("refine", True),
    }
    return [flag for flag, is_set in flags.items() if is_set] + spelled(values)


@functools.cache
def _open_engine(device: str, threads: int | None, process: int) -> _core.Engine:
    return _core.Engine(spelled({"device": device, "threads": threads}))


def engine_for(device: str, threads: int | None) -> _core.Engine:
    """It stays open for the life of the process. A forked child opens its own."""
    return _open_engine(device, threads, os.getpid())
