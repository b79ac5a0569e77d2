"""A Nipype interface whose fields are named as FLIRT's are."""

import json
from pathlib import Path
from typing import Any

from nipype.interfaces.base import (
    BaseInterfaceInputSpec,
    File,
    SimpleInterface,
    TraitedSpec,
    isdefined,
    traits,
)
from nipype.utils.filemanip import split_filename

import ninefold

__all__ = ["Register"]

_INTERPOLATIONS: dict[str, Any] = {
    "trilinear": "linear",
    "nearestneighbour": "nearest",
    "spline": "cubic",
    "sinc": "sinc",
}


class RegisterInputSpec(BaseInterfaceInputSpec):
    in_file = File(exists=True, mandatory=True, desc="the moving scan")
    reference = File(exists=True, mandatory=True, desc="the fixed scan")
    out_file = File(hash_files=False, desc="the resampled scan")
    out_matrix_file = File(hash_files=False, desc="the transform, in FLIRT's format")
    in_matrix_file = File(exists=True, desc="the starting pose, in FLIRT's format")
    in_mask = File(exists=True, desc="where the moving scan counts")
    reference_mask = File(exists=True, desc="where the fixed scan counts")
    dof = traits.Enum(9, 6, 7, 12, usedefault=True, desc="degrees of freedom")
    interp = traits.Enum(*_INTERPOLATIONS, usedefault=True, desc="how out_file is interpolated")
    options = traits.Dict(traits.Str, usedefault=True, desc="more keywords of ninefold.register")
    device = traits.Str("auto", usedefault=True, nohash=True, desc="auto, cpu, cuda or cuda:N")
    num_threads = traits.Int(1, usedefault=True, nohash=True, desc="CPU threads")


class RegisterOutputSpec(TraitedSpec):
    out_file = File(exists=True, desc="the resampled scan")
    out_matrix_file = File(exists=True, desc="the transform, in FLIRT's format")
    out_itk_file = File(exists=True, desc="the transform, for ANTs and ITK")
    out_json_file = File(exists=True, desc="the whole result")
    verdict = traits.Enum("confident", "ambiguous", desc="no_match fails the node")


class Register(SimpleInterface):
    """Aligns `in_file` with `reference`, from any starting pose."""

    input_spec = RegisterInputSpec
    output_spec = RegisterOutputSpec

    def _given(self, name: str) -> Any:
        value = getattr(self.inputs, name)
        return value if isdefined(value) else None

    def _run_interface(self, runtime: Any) -> Any:
        inputs, start = self.inputs, self._given("in_matrix_file")
        running = {"device": inputs.device, "threads": inputs.num_threads}
        result = ninefold.register(
            inputs.reference,
            inputs.in_file,
            fixed_mask=self._given("reference_mask"),
            moving_mask=self._given("in_mask"),
            init=start and f"fsl:{start}",
            dof=inputs.dof,
            **running,
            **inputs.options,
        )
        if result.verdict == "no_match":
            reasons = " ".join(reason.message for reason in result.reasons)
            raise RuntimeError(f"{inputs.in_file} does not match {inputs.reference}. {reasons}")

        stem = split_filename(inputs.in_file)[1] + "_ninefold"
        files = {
            name: str(Path(runtime.cwd, default))
            for name, default in {
                "out_file": self._given("out_file") or f"{stem}.nii.gz",
                "out_matrix_file": self._given("out_matrix_file") or f"{stem}.mat",
                "out_itk_file": f"{stem}.tfm",
                "out_json_file": f"{stem}.json",
            }.items()
        }
        result.save_transform(f"fsl:{files['out_matrix_file']}")
        result.save_transform(files["out_itk_file"])
        Path(files["out_json_file"]).write_text(json.dumps(result.to_dict(), indent=2))
        ninefold.apply(
            inputs.in_file,
            inputs.reference,
            result,
            interpolation=_INTERPOLATIONS[inputs.interp],
            output=files["out_file"],
            **running,
        )
        self._results.update(files, verdict=result.verdict)
        return runtime
