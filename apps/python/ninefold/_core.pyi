from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_Rows = Sequence[Sequence[float]]

version: str

class InputError(ValueError): ...

class Engine:
    def __init__(self, words: Sequence[str], /) -> None: ...

class Note:
    @property
    def message(self) -> str: ...

class Stored:
    def __init__(
        self, data: NDArray[np.uint8], type: str, shape: Sequence[int], lps_from_index: _Rows, /
    ) -> None: ...
    @property
    def shape(self) -> list[int]: ...
    @property
    def type(self) -> str: ...
    @property
    def lps_from_index(self) -> _Rows: ...
    def data(self) -> NDArray[np.uint8]: ...

class Registration:
    def json(self) -> str: ...
    def snapshot(self) -> bytes: ...
    def save_transform(self, name: str, /) -> None: ...
    def resampled(self, engine: Engine, /) -> Stored: ...

class Batch:
    def __init__(self, folder: str, outputs: str, words: Sequence[str], /) -> None: ...
    def open(self, rows: Sequence[Sequence[str]], table: str | None, /) -> None: ...
    def run(self, row: Sequence[str], engine: Engine, /) -> dict[str, str]: ...
    def finish(self, rows: Sequence[dict[str, str]], /) -> None: ...

def transform_path(name: str, /) -> Path: ...
def read_pairs(path: str, /) -> tuple[list[tuple[str, ...]], list[Note]]: ...
def failure(row: Sequence[str], error: str, /) -> dict[str, str]: ...
def register(
    engine: Engine,
    fixed: Stored | str,
    moving: Stored | str,
    fixed_mask: Stored | str | None,
    moving_mask: Stored | str | None,
    words: Sequence[str],
    start: _Rows | None,
    output: str | None,
    progress: Callable[[str, float], object] | None,
    /,
) -> Registration: ...
def apply(
    engine: Engine,
    image: Stored | str,
    reference: Stored | str,
    transform: _Rows | str,
    inverse: bool,
    interpolation: str | None,
    type: str | None,
    fill: float | None,
    output: str | None,
    /,
) -> tuple[Stored | None, list[Note]]: ...
