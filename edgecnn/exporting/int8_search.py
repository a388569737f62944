"""Chooses which layers int8 leaves in float, or finds that it is hopeless, on validation data alone.

Calibration tells how much noise each tensor's rounding adds to the logits. So a plan is judged by putting that much
noise on the original's own outputs, and only one that looks good enough is fitted and converted.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edgecnn.metrics.predictions import Predictions
from edgecnn.models.model_files import ExportedFile
from edgecnn.parity.checks import is_likely_to_pass
from edgecnn.parity.comparison import Comparison
from edgecnn_converters.converter import Converter, Plan
from edgecnn_converters.quantization.quantizer import Quantizer
from edgecnn_runtime.card import ModelCard
from edgecnn_runtime.precision import INT8

_NOISIEST_TRIED = 12
_NAMED_LAYERS = 3
# The estimate leaves out the weights' rounding, and errors that go together.
_LEAST_UNDERESTIMATE = 1.2
_PICTURES_FOR_HALF_THE_BUDGET = 60


@dataclass(frozen=True)
class Int8Search:
    converter: Converter
    card: ModelCard
    validation: Predictions
    noise_floor: float
    test_images: int
    budget: float
    most_float_share: float
    """Of the weights."""

    def best_plan(self) -> Plan | None:
        """None if int8 is hopeless."""
        noises = {floats: _noise(self.converter.quantizer, floats) for floats in self._float_layers()}
        hopeful = [floats for floats, noise in noises.items() if self._bears(_LEAST_UNDERESTIMATE * noise)]
        if not hopeful:
            # Nor can few pictures show that it is hopeless.
            safest = min(noises, key=noises.__getitem__)
            return Plan(INT8, safest) if self._bears(noises[safest] * self._certainty**2) else None
        if len(hopeful) == 1:
            return Plan(INT8, hopeful[0])
        first = Plan(INT8, hopeful[0])
        outputs = ExportedFile.load("candidate", self.converter.convert(first, self.card)).predict(
            self.validation.images
        )
        if self._is_likely_to_pass(outputs):
            return first
        underestimate = _logit_noise(self.validation.probabilities, outputs) / (noises[hopeful[0]] + 1e-9)
        better = (floats for floats in hopeful[1:] if self._bears(underestimate * noises[floats]))
        return Plan(INT8, next(better, hopeful[-1]))

    def _float_layers(self) -> list[frozenset[str]]:
        """Ever larger sets, from none: each spares the noisiest tensor that is left and still fits."""
        quantizer, sets = self.converter.quantizer, [frozenset[str]()]
        noise, sizes = quantizer.noise(), quantizer.layer_sizes
        for tensor in sorted(noise, key=noise.__getitem__, reverse=True)[:_NOISIEST_TRIED]:
            floats = sets[-1] | quantizer.layers_around(tensor)
            if floats != sets[-1] and sum(sizes[layer] for layer in floats) <= self.most_float_share * sizes.total():
                sets.append(floats)
        return sets

    @property
    def _certainty(self) -> float:
        """Few validation pictures foretell the test poorly, so a plan has to do with a part of the budget."""
        return len(self.validation) / (len(self.validation) + _PICTURES_FOR_HALF_THE_BUDGET)

    def _bears(self, noise: float) -> bool:
        exact = self.validation.probabilities.astype(np.float64)
        moved = exact * np.exp(min(noise, 10) * np.random.default_rng(0).standard_normal(exact.shape))
        others = moved.sum(axis=1, keepdims=True) - moved if _sums_to_one(exact) else 1 - exact
        return self._is_likely_to_pass((moved / (moved + others)).astype(np.float32))

    def _is_likely_to_pass(self, outputs: NDArray[np.float32]) -> bool:
        export = replace(self.validation, probabilities=outputs)
        multi_label = not _sums_to_one(self.validation.probabilities)
        pair = Comparison(
            self.validation, export, self.budget * self._certainty, INT8, self.noise_floor, multi_label=multi_label
        )
        return is_likely_to_pass(pair, self.test_images)


def describe_noise(quantizer: Quantizer, float_layers: frozenset[str] = frozenset()) -> str:
    noise = quantizer.noise(float_layers)
    names = list(dict.fromkeys(tensor.name for tensor in sorted(noise, key=noise.__getitem__, reverse=True)))
    where = f", mostly from {', '.join(map(repr, names[:_NAMED_LAYERS]))}" if names else ""
    return f"int8 activations add an error of about {_noise(quantizer, float_layers):.2g} to the logits{where}."


def _noise(quantizer: Quantizer, float_layers: frozenset[str]) -> float:
    return math.sqrt(sum(quantizer.noise(float_layers).values()))


def _logit_noise(original: NDArray[np.float32], export: NDArray[np.float32]) -> float:
    """From the log-odds of each picture's first class against its second, which has the noise of two logits."""
    best_two = np.argsort(original, axis=1)[:, -2:]
    before, after = (np.diff(np.log(np.take_along_axis(p, best_two, 1).clip(1e-30))) for p in (original, export))
    return float(np.sqrt(np.mean(np.square(after - before)[before <= np.median(before)]) / 2))


def _sums_to_one(probabilities: NDArray[np.floating]) -> bool:
    return np.allclose(probabilities.sum(axis=1), 1, atol=1e-3)
