"""What `register` returns."""

import copy
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, get_args

from ninefold import _core
from ninefold._arrays import frozen
from ninefold._images import from_core
from ninefold._libraries import Rebuild, Unit
from ninefold._messages import errors_in_python, notes_of
from ninefold._transform import Ends, Origin, Transform
from ninefold._types import FilePath, Matrix, Verdict, Volume
from ninefold._warp import Warp, _mapping_of


class _Pose(NamedTuple):
    matrix: Matrix
    score: float
    distance_mm: float
    pick: int


class Rival(_Pose):
    """Another pose that fits. `pick` is the value of that option which makes it the answer."""

    _ends = Ends()

    @property
    def transform(self) -> Transform:
        return Transform._between(self.matrix, self._ends)


class Scans(NamedTuple):
    found: _core.Registration
    engine: _core.Engine
    rebuild: Rebuild
    units: Sequence[Unit]


def placement(scan: Mapping[str, Any]) -> "_core._Placement":
    name, fsl_reads = scan["path"] or "", scan["format"] != "DICOM"
    return scan["size"], scan["lps_from_index"], name, fsl_reads, scan.get("fsl_from_index")


def recorded_series(scan: Mapping[str, Any]) -> list[str]:
    """result.json holds no UIDs, so they are read again where it says that the series lies."""
    return _core.series_at(placement(scan), scan.get("series")) if scan["format"] == "DICOM" else []


class Result:
    """What `register` found, or what the contents of a result.json say.

    One from `register` holds both scans. A copy, or one that was pickled, keeps only the numbers,
    any warp, and which DICOM series it registered.
    """

    def __init__(
        self,
        fields: Mapping[str, Any],
        _scans: Scans | None = None,
        _known: Ends | None = None,
        _warp: Warp | None = None,
    ) -> None:
        if fields.get("format") != 1:
            raise _core.InputError(
                "this is no result.json of format 1. Update Ninefold if it is later"
            )
        self._fields, self._scans = copy.deepcopy(dict(fields)), _scans
        self._known, self._warp = _known, _warp
        self._has_warp = fields.get("warp") is not None
        self.matrix = frozen(fields["moving_from_fixed_lps"])
        """Takes points of the fixed scan to the moving one, in LPS mm, as ITK's transforms do."""
        self.verdict: Verdict = fields["verdict"]
        self.reasons = notes_of(fields["reasons"])
        self.warnings = notes_of(fields["warnings"])
        self.rotation_deg = frozen(fields["rotation_deg"])
        self.translation_mm = frozen(fields["translation_mm"])
        self.scale = frozen(fields["scale"])
        self.shear = frozen(fields["shear"])
        self.score: float = fields["score"]
        self.overlap: float = fields["overlap"]
        self.region_moved_mm: float | None = fields.get("region_moved_mm")
        self.misfit_mm: float | None = fields.get("misfit_mm")
        self.uncertainty_mm: float | None = fields.get("uncertainty_mm")

    @property
    def _ends(self) -> Ends:
        if self._known is None:
            scans = [self._fields["inputs"][role] for role in ("fixed", "moving")]
            fixed, moving = map(placement, scans)
            found = self._scans and self._scans.found
            series = found.series() if found else [recorded_series(scan) for scan in scans]
            codes = [note.code for note in (*self.reasons, *self.warnings)]
            verdict = get_args(Verdict).index(self.verdict)
            origin = Origin(series[0], series[1], verdict, "different_patient" in codes)
            self._known = Ends(
                fixed, moving, found.files() if found else [fixed[2], moving[2]], origin
            )
        return self._known

    @property
    def transform(self) -> Transform:
        """The linear part. It knows the two scans, so it can be saved in any format."""
        return Transform._between(self.matrix, self._ends._replace(is_linear_part=self._has_warp))

    @property
    def warp(self) -> Warp | None:
        """What `warp=True` found. It acts first: the whole is `result.transform @ result.warp`."""
        if self._has_warp and self._warp is None:
            if self._scans is None:
                raise _core.InputError(
                    "this result does not hold its warp. Give its folder in place of the result"
                )
            found = self._scans.found
            self._warp = Warp._of(found.warp(self._scans.engine), Ends(files=found.files()))
        return self._warp

    def jacobian(self) -> Volume:
        """At each fixed voxel, the moving anatomy's volume over its own, linear part included."""
        if not self._has_warp:
            raise _core.InputError("this result has no warp. Register with warp=True")
        return Warp._of(_mapping_of(self, "the result")).jacobian()

    @cached_property
    def rivals(self) -> list[Rival]:
        rivals = [
            Rival(frozen(r["moving_from_fixed_lps"]), r["score"], r["distance_mm"], r["pick"])
            for r in self._fields["rivals"]
        ]
        for rival in rivals:
            origin = self._ends.origin
            doubted = origin._replace(verdict=max(origin.verdict or 0, 1))
            rival._ends = self._ends._replace(origin=doubted)
        return rivals

    @property
    def margin(self) -> float | None:
        """The share of the score by which the answer leads its best rival, if there is one."""
        return 1 - self.rivals[0].score / self.score if self.rivals and self.score > 0 else None

    @property
    def _units(self) -> Sequence[Unit]:
        return self._scans.units if self._scans else ()

    def to_dict(self) -> dict[str, Any]:
        """Everything that result.json holds."""
        return copy.deepcopy(self._fields)

    def resampled(self) -> Any:
        """The moving scan on the fixed grid, of the kind it was given as; a Volume for a path."""
        if self._scans is None:
            raise _core.InputError("this result does not hold its scans. Use ninefold.apply")
        with errors_in_python():
            return from_core(self._scans.found.resampled(self._scans.engine), self._scans.rebuild)

    def save_transform(self, name: FilePath) -> None:
        """The name picks the format, as in t.tfm, t.dcm or fsl:t.mat.

        With a warp it is the whole, as one field such as t.nii.gz. `transform.save` and `warp.save`
        write the two parts.
        """
        if self._has_warp:
            Warp._of(_mapping_of(self, "the result"), self._ends).save(name)
        else:
            self.transform.save(name)

    def save_report(self, path: FilePath) -> None:
        """The page that `ninefold register` writes."""
        if self._scans is None:
            raise _core.InputError("this result does not hold its scans, which a report shows")
        found = self._scans.found
        found.save_report(self._scans.engine, os.fspath(path), found.files())

    def __reduce__(self) -> tuple[type["Result"], tuple[Any, ...]]:
        kept = (self._ends, self.warp) if self._scans else (self._known, self._warp)
        return Result, (self._fields, None, *kept)

    def _repr_png_(self) -> bytes | None:
        return self._scans.found.snapshot(self._scans.engine) if self._scans else None

    def __repr__(self) -> str:
        warp = f", warp {self._fields['warp']['rms_mm']:.2f} mm" if self._has_warp else ""
        return (
            f"<ninefold.Result {self.verdict}: rotation {self.rotation_deg.round(2)} deg, "
            f"translation {self.translation_mm.round(2)} mm, scale {self.scale.round(3)}{warp}>"
        )
