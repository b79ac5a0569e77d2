"""The Nipype interface of `evaluate`."""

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


class EvaluateInputSpec(BaseInterfaceInputSpec):
    transform = chain_trait("a transform, or a chain of them")
    fixed_points = File(exists=True, desc="landmarks in the fixed scan, as CSV")
    moving_points = File(exists=True, desc="the same in the moving scan")
    points_space = traits.Enum("lps", "ras", desc="the space of both tables")
    fixed_labels = scan_trait(desc="a label image or an RTSTRUCT of the fixed scan")
    moving_labels = scan_trait(desc="the same of the moving scan")
    fixed_structure = traits.Str(requires=["fixed_labels"], desc="which structure of an RTSTRUCT")
    moving_structure = traits.Str(requires=["moving_labels"], desc="which structure of an RTSTRUCT")
    reverse = chain_trait("from registering the other way round")
    fixed = scan_trait(desc="the fixed scan")
    moving = scan_trait(desc="the moving scan")
    out_json_file = File("evaluation.json", usedefault=True, hash_files=False, desc="the measures")
    options = traits.Dict(traits.Str, usedefault=True, desc="more keywords of ninefold.evaluate")


class EvaluateOutputSpec(TraitedSpec):
    out_json_file = File(exists=True, desc="the measures")
    landmarks = traits.Dict(desc="mean_mm, max_mm and each_mm")
    labels = traits.List(traits.Dict, desc="each label's Dice and surface distances")
    inverse_consistency_mm = traits.Float(desc="the mean over the fixed scan")


class Evaluate(ScanInterface):
    """Measures a transform against landmarks, labels or its reverse."""

    input_spec = EvaluateInputSpec
    output_spec = EvaluateOutputSpec

    def _run_interface(self, runtime: Any) -> Any:
        given = self.inputs.get_traitsfree()
        output = os.path.join(runtime.cwd, given.pop("out_json_file"))
        for role in ("fixed", "moving"):
            if structure := given.pop(f"{role}_structure", None):
                given[f"{role}_labels"] += f"#{structure}"
        options = given.pop("options")
        fields = ninefold.evaluate(**given, **options, output=output).to_dict()
        measures = fields.keys() & {"landmarks", "labels", "inverse_consistency_mm"}
        self._results.update({name: fields[name] for name in measures}, out_json_file=output)
        return runtime
