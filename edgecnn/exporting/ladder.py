"""Tries precisions from the smallest up, and gives each one try on the test data."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from edgecnn.exporting.int8_search import describe_repair
from edgecnn.exporting.options import Quantize
from edgecnn.listener import Listener
from edgecnn.model_file import ModelFile
from edgecnn.parity.reference import Reference
from edgecnn.parity.results import Check
from edgecnn.parity.statistics import PairedCounts
from edgecnn.parity.verdict import check_file
from edgecnn_converters.converter import Converter, Plan
from edgecnn_converters.graph import Graph
from edgecnn_runtime.card import Quantization


@dataclass(frozen=True)
class Ladder:
    converter: Converter
    int8_plan: Callable[[], Plan]
    reference: Reference
    budget: float
    listener: Listener

    def climb(self, path: Path, quantize: Quantize, front_end: Graph | None, may_halve: bool) -> tuple[Check, bytes]:
        """The last file tried. Its check says whether it may ship."""
        rungs: list[Quantization] = ["int8", "fp16", "none"] if quantize == "auto" else [quantize]
        rungs = [rung for rung in rungs if may_halve or rung != "fp16"]
        notes = []
        if quantize == "auto" and (obstacle := self._why_int8_cannot_pass()):
            notes.append(f"Not int8: {obstacle}")
            rungs.remove("int8")
        for quantization in rungs:
            self.listener.working(f"Making {path.name} ({quantization})")
            plan = self.int8_plan() if quantization == "int8" else Plan(quantization)
            content = self.converter.convert(plan, front_end)
            self.listener.working(f"Checking {path.name} ({quantization})")
            check = check_file(ModelFile(path, content), self.reference, self.budget)
            shipped = check.verdict == "pass" or (check.verdict == "unproven" and quantize == "int8")
            check = replace(check, shipped=shipped, notes=(*notes, *describe_repair(plan)))
            if shipped:
                break
            notes.append(f"Not {quantization}, whose verdict was {check.verdict}: {check.reason}")
        return check, content

    def _why_int8_cannot_pass(self) -> str | None:
        if self.reference.synthetic:
            return "it needs real images, as --data, to calibrate and to prove."
        lossless = PairedCounts(len(self.reference.tensor.images), 0, 0)
        if lossless.upper_bound > self.budget:
            return (
                f"proving it takes at least {lossless.images_to_settle(self.budget):,} test images, and there are "
                f"{lossless.images:,}. --quantize int8 ships it unproven."
            )
        return None
