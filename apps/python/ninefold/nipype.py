"""Nipype interfaces. Where FLIRT's has a field of the same meaning, `Register` has that name."""

import itertools
import json
import os
from pathlib import Path
from typing import Any, get_args

from nipype.interfaces.base import File, isdefined, traits
from nipype.utils.filemanip import split_filename

import ninefold
from ninefold._nipype_apply import Apply
from ninefold._nipype_base import JudgedInputSpec, JudgedInterface, JudgedOutputSpec, scan_trait
from ninefold._nipype_evaluate import Evaluate
from ninefold._nipype_flirt import centred, isotropic_grid, unit_matrix
from ninefold._nipype_realign import Realign
from ninefold._nipype_template import Template
from ninefold._types import Verdict

__all__ = ["Apply", "Evaluate", "Realign", "Register", "Template"]

_INTERPOLATIONS: dict[str, Any] = {
    "auto": "auto",
    "trilinear": "linear",
    "nearestneighbour": "nearest",
    "spline": "cubic",
    "sinc": "sinc",
}
_MASKS = ("in_mask", "reference_mask", "in_weight", "ref_weight")
_INPUTS = ("in_file", "reference", "in_matrix_file", *_MASKS)
_FINDINGS = ("out_json_file", "out_report")
_WARP_OPTIONS = ("warp", "warp_along", "stiffness")
_WARP_FILES = ("out_warp_file", "out_inverse_warp_file", "out_jacobian_file")
_ENDINGS = {
    "out_file": ".nii.gz",
    "out_matrix_file": ".mat",
    "out_itk_file": ".tfm",
    "out_json_file": ".json",
    "out_report": ".html",
    "out_warp_file": "_warp.nii.gz",
    "out_inverse_warp_file": "_inverse_warp.nii.gz",
    "out_jacobian_file": "_jacobian.nii.gz",
}


def _has_dicom(result: ninefold.Result) -> bool:
    return "DICOM" in [scan["format"] for scan in result.to_dict()["inputs"].values()]


class RegisterInputSpec(JudgedInputSpec):
    in_file = scan_trait(mandatory=True, desc="the moving scan")
    reference = scan_trait(mandatory=True, desc="the fixed scan")
    out_file = File(hash_files=False, desc="the resampled scan")
    out_matrix_file = File(hash_files=False, desc="the transform, in FLIRT's format")
    out_itk_file = File(hash_files=False, desc="the transform, for ANTs and ITK")
    out_json_file = File(hash_files=False, desc="the whole result")
    out_report = File(hash_files=False, desc="the report, as HTML")
    in_matrix_file = File(exists=True, desc="the starting pose, in FLIRT's format")
    uses_qform = traits.Bool(desc="start from the headers' pose, as a search does by default")
    apply_xfm = traits.Bool(desc="only resample, by in_matrix_file or uses_qform")
    apply_isoxfm = traits.Float(desc="as apply_xfm, onto voxels of this size in mm")
    no_search = traits.Bool(desc="search over no rotations")
    in_weight = File(exists=True, xor=["in_mask"], desc="as in_mask: 0, and one other weight")
    ref_weight = File(exists=True, xor=["reference_mask"], desc="likewise, as reference_mask")
    in_mask = File(exists=True, desc="where the moving scan counts")
    reference_mask = File(exists=True, desc="where the fixed scan counts")
    region = File(exists=True, desc="the part of the fixed scan to refine on")
    region_structure = traits.Str(requires=["region"], desc="which structure of an RTSTRUCT")
    lock = traits.List(traits.Enum("rx", "ry", "rz", "tx", "ty", "tz"), desc="held at the start")
    dof = traits.Enum(3, 6, 7, 9, 12, desc="degrees of freedom: 9, or 6 for same_subject")
    warp = traits.Bool(desc="go on to a warp; the matrices then hold the linear part")
    warp_along = traits.Enum("i", "j", "k", desc="as warp, along this axis of in_file alone")
    stiffness = traits.Either(traits.Enum("auto"), traits.Float, desc="how smooth the warp is")
    out_warp_file = File(hash_files=False, desc="the warp, for ANTs and ITK")
    out_inverse_warp_file = File(hash_files=False, desc="the field that undoes it")
    out_jacobian_file = File(hash_files=False, desc="the change of volume")
    interp = traits.Enum(*_INTERPOLATIONS, usedefault=True, desc="how out_file is interpolated")
    options = traits.Dict(traits.Str, usedefault=True, desc="more keywords of ninefold.register")


class RegisterOutputSpec(JudgedOutputSpec):
    out_file = File(exists=True, desc="the resampled scan")
    out_matrix_file = File(exists=True, desc="the transform, in FLIRT's format")
    out_itk_file = File(exists=True, desc="the transform, for ANTs and ITK")
    out_transforms = traits.List(File(exists=True), desc="the whole chain, for Apply or ANTs")
    out_warp_file = File(exists=True, desc="the warp, which comes before out_itk_file in a chain")
    out_inverse_warp_file = File(exists=True, desc="the field that undoes it")
    out_jacobian_file = File(exists=True, desc="the change of volume, linear part included")


class Register(JudgedInterface):
    """Aligns `in_file` with `reference`, from any starting pose."""

    input_spec = RegisterInputSpec
    output_spec = RegisterOutputSpec

    def _output_files(self, folder: str) -> dict[str, str]:
        """Those that are not named follow the first that is, or else `in_file`."""
        named = next(filter(None, map(self._given, _ENDINGS)), None)
        place, stem, _ = split_filename(named or os.path.abspath(self.inputs.in_file))
        default = os.path.join(place if named else "", f"{stem}_ninefold")
        files = {
            name: os.path.join(folder, self._given(name) or default + ending)
            for name, ending in _ENDINGS.items()
        }
        for output, given in itertools.product(files.values(), map(self._given, _INPUTS)):
            if given and os.path.exists(output) and os.path.samefile(output, given):
                raise ninefold.InputError(f"{output} would replace an input. Choose another name")
        return files

    def _mask(self, mask: str, weight: str) -> Any:
        if (path := self._given(weight)) is None:
            return self._given(mask)
        weights = ninefold.apply(path, path, interpolation="nearest", **self._running()).array
        if (positive := weights[weights > 0]).size and positive.min() < 0.99 * positive.max():
            raise ninefold.InputError(
                f"{weight}: {path} has weights from {positive.min():g} to {positive.max():g}, and "
                "a voxel can only count or not. Threshold it"
            )
        return path

    def _volume(self, path: str, role: str) -> ninefold.Volume:
        series, spacing = (
            self.inputs.options.get(f"{role}_{key}") for key in ("series", "spacing")
        )
        volume: ninefold.Volume = ninefold.apply(
            path,
            path,
            interpolation="nearest",
            series=series,
            spacing=spacing,
            reference_series=series,
            reference_spacing=spacing,
            **self._running(),
        )
        return volume

    def _centred_starts(self, first: ninefold.Result) -> list[ninefold.Transform]:
        inputs, matrix = self.inputs, self._given("in_matrix_file")
        ends = inputs.reference, inputs.in_file
        starts = [
            ninefold.Transform.load(f"fsl:{matrix}", *ends) if matrix else ninefold.Transform()
        ]
        if not (matrix or inputs.uses_qform or _has_dicom(first)):
            starts.append(unit_matrix(*ends))
        fixed, moving = self._volume(ends[0], "fixed"), self._volume(ends[1], "moving")
        return list(dict.fromkeys(centred(start, fixed, moving) for start in starts))

    def _register_from(self, start: ninefold.Transform | str | None) -> ninefold.Result:
        inputs, structure = self.inputs, self._given("region_structure")
        local: dict[str, Any] = {"local": True} if inputs.no_search else {}
        return ninefold.register(
            inputs.reference,
            inputs.in_file,
            fixed_mask=self._mask("reference_mask", "ref_weight"),
            moving_mask=self._mask("in_mask", "in_weight"),
            init=start,
            region=f"{inputs.region}#{structure}" if structure else self._given("region"),
            landscape=True,
            **local | self._register_keywords(),
        )

    def _register_keywords(self) -> dict[str, Any]:
        fields = {name: self._given(name) for name in ("dof", *_WARP_OPTIONS)}
        return self._keywords(lock=self._given("lock") or None, **fields)

    def _save_warp(
        self, result: ninefold.Result, warp: ninefold.Warp, files: dict[str, str]
    ) -> None:
        warp.save(files["out_warp_file"])
        warp.inverse().save(files["out_inverse_warp_file"])
        volumes = result.jacobian()
        ninefold.apply(
            volumes,
            volumes,
            interpolation="nearest",
            output=files["out_jacobian_file"],
            **self._running(),
        )

    def _register(self, files: dict[str, str]) -> ninefold.Result:
        inputs, matrix = self.inputs, self._given("in_matrix_file")
        result = self._register_from(matrix and f"fsl:{matrix}")
        if inputs.no_search and result.verdict != "confident" and not self._given("lock"):
            results = [result, *map(self._register_from, self._centred_starts(result))]
            result = min(results, key=lambda r: (get_args(Verdict).index(r.verdict), -r.score))
        result.save_report(files["out_report"])
        Path(files["out_json_file"]).write_text(json.dumps(result.to_dict(), indent=2))
        how = "does not match" if result.verdict == "no_match" else "may not match"
        self._judge(result, f"{inputs.in_file} {how} {inputs.reference}", files["out_report"])
        return result

    def _given_transform(self) -> ninefold.Transform:
        for name in (*_MASKS, *_FINDINGS, *_WARP_OPTIONS, "no_search"):
            if self._given(name):
                raise ninefold.InputError(f"{name} has no effect with apply_xfm. Leave it out")
        if self.inputs.uses_qform:
            return ninefold.Transform()
        if not (start := self._given("in_matrix_file")):
            if isdefined(self.inputs.apply_isoxfm):
                return unit_matrix(self.inputs.reference, self.inputs.in_file)
            raise ninefold.InputError("apply_xfm needs in_matrix_file or uses_qform")
        return ninefold.Transform.load(f"fsl:{start}", self.inputs.reference, self.inputs.in_file)

    def _run_interface(self, runtime: Any) -> Any:
        inputs, files = self.inputs, self._output_files(runtime.cwd)
        if inputs.uses_qform and self._given("in_matrix_file"):
            raise ninefold.InputError("uses_qform cannot go with in_matrix_file")
        keywords, warp = self._register_keywords(), None
        if not (keywords.get("warp") or keywords.get("warp_along")):
            for name in filter(self._given, _WARP_FILES):
                raise ninefold.InputError(f"{name} has no effect without warp. Leave it out")
        if inputs.apply_xfm or isdefined(inputs.apply_isoxfm):
            transform, ends = self._given_transform(), [inputs.reference, inputs.in_file]
            files = {name: file for name, file in files.items() if name not in _FINDINGS}
            has_dicom = any(map(os.path.isdir, ends))
        else:
            result = self._register(files)
            transform, ends = result.transform, []
            has_dicom = _has_dicom(result)
            if warp := result.warp:
                self._save_warp(result, warp, files)
        if warp is None:
            files = {name: file for name, file in files.items() if name not in _WARP_FILES}
        if has_dicom and not self._given("out_matrix_file"):
            del files["out_matrix_file"]  # FSL reads no DICOM.
        else:
            transform.save(f"fsl:{files['out_matrix_file']}", *ends)
        transform.save(f"itk:{files['out_itk_file']}")
        reference, read = inputs.reference, inputs.options
        if isdefined(inputs.apply_isoxfm):
            scan = self._volume(reference, "fixed")
            reference, read = isotropic_grid(reference, scan, inputs.apply_isoxfm), {}
        ninefold.apply(
            inputs.in_file,
            reference,
            transform @ warp if warp else transform,
            interpolation=_INTERPOLATIONS[inputs.interp],
            series=inputs.options.get("moving_series"),
            spacing=inputs.options.get("moving_spacing"),
            reference_series=read.get("fixed_series"),
            reference_spacing=read.get("fixed_spacing"),
            output=files["out_file"],
            **self._running(),
        )
        chain = [files[name] for name in ("out_warp_file", "out_itk_file") if name in files]
        self._results.update(files, out_transforms=chain)
        return runtime
