"""What `register` returns."""

import copy
import os
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from ninefold import _core
from ninefold._images import FilePath, Matrix, from_core


class Note(NamedTuple):
    """A reason or a warning: a code for programs and a sentence for people."""

    code: str
    message: str


class Rival(NamedTuple):
    """Another pose that fits. `pick` is the value of that option which makes it the answer."""

    matrix: Matrix
    score: float
    distance_mm: float
    pick: int


class Scans(NamedTuple):
    found: _core.Registration
    engine: _core.Engine
    moving: object


def _frozen(values: Any) -> Matrix:
    array = np.array(values, float)
    array.flags.writeable = False
    return array


class Result:
    """What `register` found, or what the contents of a result.json say.

    One from `register` holds both scans. A copy, or one that was pickled, keeps only the numbers.
    """

    def __init__(self, fields: Mapping[str, Any], _scans: Scans | None = None) -> None:
        if fields.get("format") != 1:
            raise _core.InputError(
                "this is no result.json of format 1. Update Ninefold if it is later"
            )
        self._fields, self._scans = copy.deepcopy(dict(fields)), _scans
        self.matrix = _frozen(fields["moving_from_fixed_lps"])
        """Takes points of the fixed scan to the moving one, in LPS mm, as ITK's transforms do."""
        self.verdict: Literal["confident", "ambiguous", "no_match"] = fields["verdict"]
        self.reasons = [Note(note["code"], note["message"]) for note in fields["reasons"]]
        self.warnings = [Note(note["code"], note["message"]) for note in fields["warnings"]]
        self.rotation_deg = _frozen(fields["rotation_deg"])
        self.translation_mm = _frozen(fields["translation_mm"])
        self.scale = _frozen(fields["scale"])
        self.shear = _frozen(fields["shear"])
        self.score: float = fields["score"]
        self.misfit_mm: float | None = fields.get("misfit_mm")
        self.uncertainty_mm: float | None = fields.get("uncertainty_mm")
        self.rivals = [
            Rival(_frozen(r["moving_from_fixed_lps"]), r["score"], r["distance_mm"], r["pick"])
            for r in fields["rivals"]
        ]

    def to_dict(self) -> dict[str, Any]:
        """Everything that result.json holds."""
        return copy.deepcopy(self._fields)

    def resampled(self) -> Any:
        """The moving scan on the fixed grid, of the kind it was given as; a Volume for a path."""
        if self._scans is None:
            raise _core.InputError("this result does not hold its scans. Use ninefold.apply")
        return from_core(self._scans.found.resampled(self._scans.engine), self._scans.moving)

    def save_transform(self, name: FilePath) -> None:
        """The name picks the format, as in t.tfm, t.fsl.mat or fsl:t.mat."""
        fixed, moving = (
            (
                scan["size"],
                scan["lps_from_index"],
                scan["path"] or "",
                scan["format"] or "",
                scan.get("fsl_from_index"),
            )
            for scan in (self._fields["inputs"][role] for role in ("fixed", "moving"))
        )
        inputs = self._scans.found.files() if self._scans else [fixed[2], moving[2]]
        _core.save_transform(os.fspath(name), self.matrix.tolist(), fixed, moving, inputs)

    def __reduce__(self) -> tuple[type["Result"], tuple[dict[str, Any]]]:
        return Result, (self._fields,)

    def _repr_png_(self) -> bytes | None:
        return self._scans.found.snapshot() if self._scans else None

    def __repr__(self) -> str:
        return (
            f"<ninefold.Result {self.verdict}: rotation {self.rotation_deg.round(2)} deg, "
            f"translation {self.translation_mm.round(2)} mm, scale {self.scale.round(3)}>"
        )
