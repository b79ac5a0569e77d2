"""`ninefold batch` on a Dask cluster."""

import os
import threading
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from ninefold import _core
from ninefold._images import FilePath
from ninefold._options import Options, engine_for, spelled, to_words

if TYPE_CHECKING:
    from distributed import Client

_TEXT_COLUMNS = ("id", "verdict", "reasons", "warnings", "error", "fixed", "moving", "device")
_opening = threading.Lock()  # A worker's threads would otherwise each open an engine.


class _Job(NamedTuple):
    folder: str
    outputs: str
    words: Sequence[str]
    device: str
    threads: int | None
    base: str

    def batch(self) -> _core.Batch:
        return _core.Batch(self.folder, self.outputs, self.words, self.base)


def _register_row(row: Sequence[str], job: _Job) -> dict[str, str]:
    with _opening:
        engine = engine_for(job.device, job.threads)
    return job.batch().run(row, engine)


def _register_rows(
    client: "Client", pairs: Sequence[Sequence[str]], job: _Job
) -> list[dict[str, str]]:
    # A row that a lost worker had finished is recognised by its record, and not done twice.
    futures = client.map(_register_row, pairs, job=job, pure=False)
    summary = []
    try:
        for pair, future in zip(pairs, futures):
            error = future.exception()
            failure = error and job.batch().failure(pair, f"{type(error).__name__}: {error}")
            summary.append(failure or future.result())
    finally:  # After Ctrl-C, a notebook's traceback would keep them running.
        client.cancel(futures)
    return summary


def _cell(value: object) -> str:
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    text = str(value)
    if text in ("None", "nan", "<NA>"):  # The last two are pandas' empty cells.
        return ""
    return f"<{type(value).__name__}>" if "\n" in text else text


def _table(rows: Any) -> list[list[str]] | str:
    if isinstance(rows, str | os.PathLike):
        return os.fsdecode(rows)
    records = rows.to_dict("records") if hasattr(rows, "to_dict") else list(map(dict, rows))
    keys = list(dict.fromkeys(key for row in records for key in row))
    return [list(map(str, keys)), *([_cell(row.get(key)) for key in keys] for row in records)]


def _typed(cells: Mapping[str, str]) -> dict[str, Any]:
    return {
        name: (str if name in _TEXT_COLUMNS else float)(cells[name]) if cells.get(name) else None
        for name in _core.summary_columns
    }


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
    fixed_mask: FilePath | None = None,
    moving_mask: FilePath | None = None,
    init: FilePath | None = None,
    device: str = "auto",
    threads: int | None = None,
    **options: Unpack[Options],
) -> list[dict[str, Any]]:
    """Registers every row on the client's cluster, into the folder `output`, as `batch` does.

    `rows` is a CSV file, a DataFrame, or mappings with its columns. The client and all workers
    must see the files under the same paths. `device` and `threads` are each worker's. Returns the
    summary's rows, with None for an empty cell; one that failed has the verdict "failed".
    """
    files = {"fixed_mask": fixed_mask, "moving_mask": moving_mask, "init": init}
    shared = {name: _absolute(os.fspath(file)) for name, file in files.items() if file is not None}
    words = to_words(options) + spelled({**shared, "device": device, "threads": threads})
    kinds = outputs if isinstance(outputs, str) else ",".join(outputs)
    job = _Job(os.path.join(os.getcwd(), output), kinds, words, device, threads, os.getcwd())
    batch = job.batch()
    table, notes = batch.open(_table(rows))
    for note in notes:
        warnings.warn(note.message, stacklevel=2)
    pairs = [[name, *map(_absolute, paths)] for name, *paths in table]

    with closing(_core.BatchLock(job.folder)):
        summary = _register_rows(client, pairs, job)
        batch.finish(summary)
    return list(map(_typed, summary))
