"""What the Nipype interfaces that give a verdict share."""

import os
from typing import Any

from nipype.interfaces.base import (
    BaseInterfaceInputSpec,
    Directory,
    File,
    InputMultiObject,
    SimpleInterface,
    TraitedSpec,
    Undefined,
    isdefined,
    traits,
)

import ninefold

_FAILING = {"no_match": ("no_match",), "ambiguous": ("ambiguous", "no_match"), "never": ()}


def scan_trait(**metadata: Any) -> Any:
    """A file or a DICOM folder."""
    return traits.Either(File(exists=True), Directory(exists=True), is_scan=True, **metadata)


def scans_trait(desc: str) -> Any:
    return InputMultiObject(scan_trait(), mandatory=True, is_scan=True, desc=desc)


def chain_trait(desc: str) -> Any:
    """Files, or the folders of results."""
    return InputMultiObject(scan_trait(), is_scan=True, desc=desc)


class JudgedInputSpec(BaseInterfaceInputSpec):
    fail_on = traits.Enum(*_FAILING, usedefault=True, desc="the best verdict that fails the node")
    use_gpu = traits.Bool(nohash=True, desc="run on the GPU, which MultiProc then rations")
    device = traits.Str("auto", usedefault=True, nohash=True, desc="auto, cpu, cuda or cuda:N")
    num_threads = traits.Int(1, usedefault=True, nohash=True, desc="CPU threads")

    def _device_changed(self, old: object, new: object) -> None:
        """A node that names a GPU is rationed too."""
        if str(new).startswith("cuda") and not isdefined(self.use_gpu):
            self.use_gpu = True
        elif str(old).startswith("cuda") and not str(new).startswith("cuda"):
            self.use_gpu = Undefined


class JudgedOutputSpec(TraitedSpec):
    out_json_file = File(exists=True, desc="the whole result")
    out_report = File(exists=True, desc="the report, as HTML")
    verdict = traits.Enum("confident", "ambiguous", "no_match", desc="whether to trust it")
    reasons = traits.List(traits.Str, desc="why the verdict is not confident")


class ScanInterface(SimpleInterface):
    @property
    def always_run(self) -> bool:
        """Nipype's cache does not notice when a folder's contents change."""
        given = (getattr(self.inputs, name) for name in self.inputs.traits(is_scan=True))
        paths = (path for one in given for path in (one if isinstance(one, list) else [one]))
        return any(isdefined(path) and os.path.isdir(path) for path in paths)


class JudgedInterface(ScanInterface):
    def _given(self, name: str) -> Any:
        value = getattr(self.inputs, name)
        return value if isdefined(value) else None

    def _keywords(self, **fields: Any) -> dict[str, Any]:
        """`options`, and those of `fields` that are set. The rest keep the command's defaults."""
        given = {name: value for name, value in fields.items() if value is not None}
        for name in given.keys() & self.inputs.options.keys():
            raise ninefold.InputError(f"{name} is given twice. Leave it out of options")
        return {**given, **self.inputs.options, **self._running()}

    def _running(self) -> dict[str, Any]:
        device, use_gpu = self.inputs.device, self._given("use_gpu")
        if device == "auto" and use_gpu is not None:
            device = "cuda" if use_gpu else "cpu"
        if use_gpu is not None and use_gpu != device.startswith("cuda"):
            raise ninefold.InputError(f"use_gpu={use_gpu} cannot go with device='{device}'")
        return {"device": device, "threads": self.inputs.num_threads}

    def _judge(self, result: Any, complaint: str, report: str) -> None:
        """Hands on the verdict, or fails the node."""
        reasons = [reason.message for reason in result.reasons]
        if result.verdict in _FAILING[self.inputs.fail_on]:
            raise RuntimeError(
                f"{complaint}. {' '.join(reasons)} See {report}, or set fail_on='never' to "
                "carry on."
            )
        self._results.update(verdict=result.verdict, reasons=reasons)
