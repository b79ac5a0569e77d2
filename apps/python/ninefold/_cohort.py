"""`ninefold batch` on a Dask cluster."""

import os
import threading
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from ninefold import _core
from ninefold._images import FilePath
from ninefold._options import Options, engine_for, to_words

if TYPE_CHECKING:
    from distributed import Client

_COLUMNS = ("id", "fixed", "moving", "fixed_mask", "moving_mask", "init")
_opening = threading.Lock()  # A worker's threads would otherwise each open an engine.


class _Job(NamedTuple):
    folder: str
    outputs: str
    words: Sequence[str]
    device: str
    threads: int | None

    def batch(self) -> _core.Batch:
        return _core.Batch(self.folder, self.outputs, self.words)


def _register_row(row: Sequence[str], job: _Job) -> dict[str, str]:
    with _opening:
        engine = engine_for(job.device, job.threads)
    return job.batch().run(row, engine)


def _cells(row: Mapping[str, Any]) -> list[str]:
    if not all(column in row for column in _COLUMNS[:3]):
        raise _core.InputError(f"a row needs id, fixed and moving, but has {list(row)}")
    values = (row.get(column) for column in _COLUMNS)
    # pandas marks an empty cell with NaN, which differs from itself.
    return ["" if value is None or value != value else str(value) for value in values]


def _absolute(name: str) -> str:
    """Workers have working folders of their own. A transform's name keeps its prefix."""
    path = os.fspath(_core.transform_path(name))
    prefix = "" if path == os.fspath(Path(name)) else name[: name.index(":") + 1]
    return name and prefix + os.path.join(os.getcwd(), path)


def cohort(
    rows: FilePath | Iterable[Mapping[str, Any]],
    client: "Client",
    output: FilePath,
    *,
    outputs: Sequence[str] = ("transform", "image", "json", "report"),
    device: str = "auto",
    threads: int | None = None,
    **options: Unpack[Options],
) -> list[dict[str, str]]:
    """Registers every row on the client's cluster, into the folder `output`, as `batch` does.

    `rows` is a CSV file, or mappings with its columns. The client and all workers must see the
    files under the same paths. `device` and `threads` are each worker's. Returns the summary's
    rows without their empty cells; a row that failed has the verdict "failed" and an "error".
    """
    table = None
    pairs: Sequence[Sequence[str]]
    if isinstance(rows, str | os.PathLike):
        table = os.fspath(rows)
        pairs, notes = _core.read_pairs(table)
        for note in notes:
            warnings.warn(note.message, stacklevel=2)
    else:
        pairs = [_cells(row) for row in rows]
    pairs = [[name, *map(_absolute, files)] for name, *files in pairs]
    kinds = outputs if isinstance(outputs, str) else ",".join(outputs)
    job = _Job(os.path.join(os.getcwd(), output), kinds, to_words(options), device, threads)
    batch = job.batch()
    batch.open(pairs, table)

    # A row that a lost worker had finished is recognised by its record, and not done twice.
    futures = client.map(_register_row, pairs, job=job, pure=False)
    summary = []
    for pair, future in zip(pairs, futures):
        error = future.exception()
        summary.append(
            _core.failure(pair, f"{type(error).__name__}: {error}") if error else future.result()
        )
    batch.finish(summary)
    return summary
