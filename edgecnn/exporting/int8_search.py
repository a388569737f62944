"""Chooses the int8 candidate, on validation data alone: plain if that will do, else repaired."""

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

from edgecnn.listener import Listener
from edgecnn.model_file import ModelFile
from edgecnn.parity.distance import distance, explained_distance
from edgecnn.parity.reference import Cases
from edgecnn.parity.statistics import PairedCounts
from edgecnn_converters.converter import Converter, Plan
from edgecnn_converters.graph import layer_name
from edgecnn_converters.scaling import RAW_PIXELS

# With more of its weights in float than this, a file is hardly smaller than fp16.
_MOST_FLOAT_SHARE = 0.25
_BLAME_IMAGES = 400
_WORTHWHILE_GAIN = 0.05


@dataclass(frozen=True)
class _Candidate:
    plan: Plan
    counts: PairedCounts
    distance: float


@dataclass(frozen=True)
class Int8Search:
    converter: Converter
    validation: Cases
    noise_floor: float
    test_images: int
    budget: float
    listener: Listener

    def best_plan(self, may_keep_floats: bool) -> Plan:
        best = self._try(Plan("int8"))
        # Better rounding is cheap, and worth having for fewer changed answers even where plain int8 would pass.
        if self._should_pass(best) and best.counts.lost + best.counts.gained <= self.budget * best.counts.images:
            return best.plan
        self.listener.working(f"Trying other calibration for int8 {self.converter.format}")
        for improve in (partial(replace, compensated=True), partial(replace, calibration="least-error")):
            best = min(best, self._try(improve(best.plan)), key=lambda candidate: candidate.distance)
            if self._should_pass(best):
                return best.plan
        if not may_keep_floats:
            return best.plan
        self.listener.working(f"Finding the layers that int8 {self.converter.format} hurts")
        # Compensation has rounded every layer's weights already, which would leave a float layer little to gain.
        mixed = self._keep_floats(self._try(replace(best.plan, compensated=False)))
        return mixed.plan if self._should_pass(mixed) or mixed.distance < best.distance else best.plan

    def _keep_floats(self, best: _Candidate) -> _Candidate:
        layers = list(self.converter.layers)
        # The tensor between two layers is spared only if both stay float, so pairs are the second resort.
        for suspects in ([frozenset([layer]) for layer in layers], list(map(frozenset, pairwise(layers)))):
            for group in self._most_to_blame(best.plan, suspects):
                if (plan := self._with_floats(best.plan, group)) is None:
                    continue
                candidate = self._try(plan)
                if candidate.distance < (1 - _WORTHWHILE_GAIN) * best.distance:
                    best = candidate
                if self._should_pass(best):
                    return best
        return best

    def _most_to_blame(self, plan: Plan, suspects: list[frozenset[str]]) -> list[frozenset[str]]:
        """Those that matter, worst first, by how much closer the outputs come with each alone in float."""
        baseline = self._try(plan, _BLAME_IMAGES).distance
        distances = {
            group: self._try(spared, _BLAME_IMAGES).distance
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
        cases = self.validation
        file = ModelFile(Path("candidate"), self.converter.convert(plan))
        original, outputs = cases.probabilities[:images], file.predict(RAW_PIXELS, cases.images[:images])
        truth = None if cases.truth is None else cases.truth[:images]
        counts = PairedCounts.of(original.argmax(axis=1), outputs.argmax(axis=1), truth)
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
        return expected.upper_bound <= self.budget and candidate.distance <= explained_distance(
            self.noise_floor, "int8"
        )


def describe_repair(plan: Plan) -> tuple[str, ...]:
    notes = ["Its weights are rounded so that their errors cancel."] if plan.compensated else []
    if plan.calibration != "minmax":
        notes.append("Its activations are calibrated with outliers clipped.")
    if plan.float_layers:
        names = ", ".join(sorted(map(layer_name, plan.float_layers)))
        notes.append(f"Plain int8 fell short on validation data, so these layers stay float: {names}.")
    return tuple(notes)
