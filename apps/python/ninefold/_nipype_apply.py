"""The Nipype interface of `apply`."""

import os
from typing import Any

from nipype.interfaces.base import (
    BaseInterfaceInputSpec,
    File,
    TraitedSpec,
    traits,
)

import ninefold
from ninefold._nipype_base import ScanInterface, chain_trait, scan_trait


class ApplyInputSpec(BaseInterfaceInputSpec):
    in_file = scan_trait(mandatory=True, desc="an image, a structure set, segments or a dose")
    structure = traits.Str(desc="which structure or segment of in_file")
    reference = scan_trait(mandatory=True, desc="the scan to move it onto")
    transform = chain_trait("a transform, or a chain of them")
    out_file = File("moved.nii.gz", usedefault=True, hash_files=False, desc=".dcm for contours")
    options = traits.Dict(traits.Str, usedefault=True, desc="more keywords of ninefold.apply")


class ApplyOutputSpec(TraitedSpec):
    out_file = File(exists=True, desc="the moved image, structure set or dose")


class Apply(ScanInterface):
    """Moves an image, structures or a dose onto `reference`."""

    input_spec = ApplyInputSpec
    output_spec = ApplyOutputSpec

    def _run_interface(self, runtime: Any) -> Any:
        given = self.inputs.get_traitsfree()
        name = f"#{given['structure']}" if given.get("structure") else ""
        output = os.path.join(runtime.cwd, given["out_file"])
        ninefold.apply(
            given["in_file"] + name,
            given["reference"],
            given.get("transform"),
            output=output,
            **{"threads": 1} | given["options"],
        )
        self._results["out_file"] = output
        return runtime
