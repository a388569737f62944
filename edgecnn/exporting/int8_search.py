"""Chooses the int8 candidate, on validation data alone: plain, or with better rounding, ranges or float layers."""

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from edgecnn.listener import Listener
from edgecnn.metrics.distance import distance, explained_distance
from edgecnn.metrics.paired import PairedCounts
from edgecnn.metrics.predictions import Predictions
from edgecnn.models.model_files import ExportedFile
from edgecnn_converters.converter import Converter, Plan
from edgecnn_converters.graph.ir import layer_name
from edgecnn_runtime.precision import INT8

# With more of its weights in float than this, a file is hardly smaller than fp16.
_MOST_FLOAT_SHARE = 0.25
_SENSITIVITY_IMAGES = 400
_WORTHWHILE_GAIN = 0.05


@dataclass(frozen=True)
class _Candidate:
    plan: Plan
    counts: PairedCounts
    distance: float


@dataclass(frozen=True)
class Int8Search:
    converter: Converter
    validation: Predictions
    noise_floor: float
    test_images: int
    budget: float
    listener: Listener

    def best_plan(self, may_keep_floats: bool) -> Plan:
        best = self._try(Plan(INT8))
        # Better rounding is cheap, and worth having for fewer changed answers even where plain int8 would pass.
        if self._should_pass(best) and best.counts.lost + best.counts.gained <= self.budget * best.counts.images:
            return best.plan
        self.listener.working(f"Trying other calibration for int8 {self.converter.format}")
        for improve in (partial(replace, gptq=True), partial(replace, calibration="mse")):
            best = min(best, self._try(improve(best.plan)), key=lambda candidate: candidate.distance)
            if self._should_pass(best):
                return best.plan
        if not may_keep_floats:
            return best.plan
        self.listener.working(f"Finding the layers that int8 {self.converter.format} hurts")
        # GPTQ has rounded every layer's weights already, which would leave a float layer little to gain.
        mixed = self._keep_floats(self._try(replace(best.plan, gptq=False)))
        return mixed.plan if self._should_pass(mixed) or mixed.distance < best.distance else best.plan

    def _keep_floats(self, best: _Candidate) -> _Candidate:
        layers = list(self.converter.layers)
        # The tensor between two layers is spared only if both stay float, so pairs are the second resort.
        for suspects in ([frozenset([layer]) for layer in layers], list(map(frozenset, pairwise(layers)))):
            for group in self._most_sensitive(best.plan, suspects):
                if (plan := self._with_floats(best.plan, group)) is None:
                    continue
                candidate = self._try(plan)
                if candidate.distance < (1 - _WORTHWHILE_GAIN) * best.distance:
                    best = candidate
                if self._should_pass(best):
                    return best
        return best

    def _most_sensitive(self, plan: Plan, suspects: list[frozenset[str]]) -> list[frozenset[str]]:
        """Those that matter, worst first, by how much closer the outputs come with each alone in float."""
        baseline = self._try(plan, _SENSITIVITY_IMAGES).distance
        distances = {
            group: self._try(spared, _SENSITIVITY_IMAGES).distance
            for group in suspects
            if (spared := self._with_floats(plan, group))
        }
        return sorted((group for group in distances if distances[group] < 0.99 * baseline), key=distances.__getitem__)

    def _with_floats(self, plan: Plan, more: frozenset[str]) -> Plan | None:
        """None if that changes nothing, or leaves too much in float."""
        sizes, floats = self.converter.layers, plan.float_layers | more
        fits = sum(sizes[layer] for layer in floats) <= _MOST_FLOAT_SHARE * sum(sizes.values())
        return replace(plan, float_layers=floats) if fits and floats != plan.float_layers else None

    def _try(self, plan: Plan, images: int | None = None) -> _Candidate:
        cases = self.validation.take(np.arange(len(self.validation))[:images])
        file = ExportedFile.load("candidate", self.converter.convert(plan))
        original, outputs = cases.probabilities[:images], file.predict(cases.images[:images])
        counts = PairedCounts.of(cases, replace(cases, probabilities=outputs))
        apart = distance(original, outputs)
        return _Candidate(plan, counts, apart if math.isfinite(apart) else math.inf)

    def _should_pass(self, candidate: _Candidate) -> bool:
        """Whether the one try on the test data is likely to prove it.

        The rate of changed answers is measured well, and the drop badly. So the drop counts only as far as it stands
        out from its noise here, and the test is taken to be unlucky by one standard error of its own.
        """
        counts, images = candidate.counts, self.test_images
        changed = (counts.lost + counts.gained) / counts.images
        drop = max(0.0, counts.drop - math.sqrt(changed / counts.images)) + math.sqrt(changed / images)
        drop = changed if self.validation.truth is None else min(drop, changed)
        expected = PairedCounts(images, images * (changed + drop) / 2, images * (changed - drop) / 2)
        return expected.upper_bound <= self.budget and candidate.distance <= explained_distance(self.noise_floor, INT8)


def describe_plan(plan: Plan) -> tuple[str, ...]:
    notes = ["Weights were rounded with GPTQ."] if plan.gptq else []
    if plan.calibration != "minmax":
        notes.append("Activation ranges were clipped for the least squared error.")
    if plan.float_layers:
        names = ", ".join(sorted(map(layer_name, plan.float_layers)))
        notes.append(f"Plain int8 fell short on validation data, so these layers stay float: {names}.")
    return tuple(notes)
