"""`template`, and what it returns."""

import copy
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Unpack

from ninefold import _core
from ninefold._arrays import frozen
from ninefold._images import from_core, listed, take_each
from ninefold._libraries import units_of
from ninefold._messages import Note, errors_in_python, notes_of, warn
from ninefold._options import TemplateOptions, checked_progress, engine_near, words_for
from ninefold._result import placement
from ninefold._transform import Ends, Transform
from ninefold._types import FilePath, Image, Matrix, Progress, Verdict


class TemplateScan(NamedTuple):
    """One scan's entry in result.json. `transform` takes the template's points to the scan."""

    transform: Transform
    verdict: Verdict
    averaged: bool
    reasons: list[Note]
    warnings: list[Note]
    scale: Matrix
    misfit_mm: float | None
    uncertainty_mm: float | None
    gain: float
    offset: float


class Template:
    """What `template` made. `image` is of the first scan's kind, or a Volume for a path."""

    def __init__(self, fields: Mapping[str, Any], image: Any, files: Sequence[str] = ()) -> None:
        self._fields, self.image = copy.deepcopy(dict(fields)), image
        self.verdict: Verdict = fields["verdict"]
        self.reasons = notes_of(fields["reasons"])
        own = placement({"path": "", "format": None, **fields["template"]})
        self.scans = [
            TemplateScan(
                Transform._between(
                    scan["moving_from_fixed_lps"], Ends(own, placement(scan), files)
                ),
                scan["verdict"],
                scan["averaged"],
                notes_of(scan["reasons"]),
                notes_of(scan["warnings"]),
                frozen(scan["scale"]),
                scan["misfit_mm"],
                scan["uncertainty_mm"],
                scan["gain"],
                scan["offset"],
            )
            for scan in fields["scans"]
        ]
        """In the order given. Each serves as a transform."""

    @property
    def transforms(self) -> list[Transform]:
        return [scan.transform for scan in self.scans]

    def to_dict(self) -> dict[str, Any]:
        """Everything that result.json holds."""
        return copy.deepcopy(self._fields)

    def __repr__(self) -> str:
        averaged = sum(scan.averaged for scan in self.scans)
        return f"<ninefold.Template {self.verdict}: {averaged} of {len(self.scans)} scans>"


def template(
    scans: Iterable[Image],
    *,
    output: FilePath | None = None,
    progress: Progress | None = None,
    device: str = "auto",
    threads: int | None = None,
    **options: Unpack[TemplateOptions],
) -> Template:
    """Averages two or more scans, from any poses, in a space that favours none of them.

    A scan is any image that `register` takes. Paths are read one at a time. `output` is a folder
    for the command line's files. `progress(stage, fraction)` may raise to stop the run.
    """
    words, progress = words_for(options, "template"), checked_progress(progress)
    with errors_in_python():
        given = listed(scans, "scans")
        taken = take_each(given, "scans", units_of(given))
        contents = [scan.whole() for scan in taken]
        text, stored, files = _core.template(
            engine_near(contents, device, threads),
            contents,
            words,
            None if output is None else os.fspath(output),
            progress,
        )
    image = from_core(stored, taken[0].rebuild)
    made = Template(json.loads(text), image, [os.fspath(file) for file in files])
    for scan, argument in zip(made.scans, taken):
        warn(scan.warnings, [argument])
    return made
