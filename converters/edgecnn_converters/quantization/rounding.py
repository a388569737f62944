"""Puts a layer's weights on a grid of integers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgecnn_converters.fused.ops import Op
from edgecnn_converters.quantization.gptq import Array, damped, round_with_gptq

# A unit with few weights can be lucky in its step, so several are tried.
_FEW_INPUTS = 64
_STEP_SHARES = np.linspace(1.05, 0.85, 9, dtype=np.float32)


@dataclass(frozen=True)
class WeightScheme:
    """What a format's kernels allow."""

    limit: int = 127
    """The largest integer. Depthwise kernels always take 127."""
    dense_per_tensor: bool = False
    evened_up_to: float = 0.0
    """A layer has one step for all outputs if its largest is no more than this many times its typical one."""

    def limit_for(self, layer: Op) -> int:
        return 127 if layer.is_depthwise else self.limit

    def steps(self, layer: Op) -> Array:
        peaks = np.abs(layer.weights).reshape(-1, layer.shape[-1]).max(axis=0)
        # A dead channel's weights are so small that its bias, in their units, would overflow 32 bits.
        grid = layer.grid and layer.inputs[0].grid
        least = np.abs(np.asarray(layer.bias)) / grid.scale / 2**29 if grid else 0
        steps: Array = (
            np.maximum(peaks / self.limit_for(layer), least).clip(1e-8 * peaks.max() + 1e-20).astype(np.float32)
        )
        is_even = steps.max() <= self.evened_up_to * np.median(steps)
        shared = is_even or (self.dense_per_tensor and layer.kind == "dense")
        return np.full_like(steps, steps.max() if shared else steps)


def as_matrices(layer: Op) -> Array:
    """Its weights as groups x inputs x outputs."""
    return layer.weights.reshape(-1, layer.groups, layer.shape[-1] // layer.groups).transpose(1, 0, 2)


def as_kernel(matrices: Array, layer: Op) -> Array:
    return np.ascontiguousarray(matrices.transpose(1, 0, 2)).reshape(layer.weights.shape)


def round_to_nearest(layer: Op, scheme: WeightScheme) -> tuple[Array, Array]:
    """The kernel in steps, and the steps."""
    steps = scheme.steps(layer)
    return np.rint(layer.weights / steps), steps


def relative_error(layer: Op) -> float:
    """Of rounding to 8 bits, without data: each input channel is taken to count alike, however small its weights."""
    integers, steps = round_to_nearest(layer, WeightScheme())
    errors, weights = (
        np.square(values).reshape(-1, *values.shape[-2:]).sum(axis=(0, 2))
        for values in (integers * steps - layer.weights, layer.weights)
    )
    return float(np.mean(errors / (weights + 1e-12 * weights.max() + 1e-30)))


def round_for_inputs(layer: Op, schemes: Sequence[WeightScheme], covariance: Array) -> list[tuple[Array, Array]]:
    """For each scheme, the rounding that least changes the layer's output. All are worked out side by side."""
    weights = as_matrices(layer)
    groups, inputs, outputs = weights.shape
    shares = _STEP_SHARES if inputs <= _FEW_INPUTS and layer.kind == "conv" else np.ones(1, np.float32)
    # Groups x 1 x schemes x shares x outputs
    steps = np.stack([scheme.steps(layer).reshape(groups, 1, 1, outputs) * shares[:, None] for scheme in schemes], 2)
    limits = np.repeat(np.array([scheme.limit_for(layer) for scheme in schemes], np.float32), len(shares) * outputs)
    wanted = np.asarray(weights[:, :, None, None] / steps, np.float32)
    integers = round_with_gptq(wanted.reshape(groups, inputs, -1), covariance, limits).reshape(wanted.shape)
    if len(shares) > 1:
        errors = ((integers - wanted) * steps).reshape(groups, inputs, -1)
        harm = (errors * (damped(covariance, 0.01) @ errors)).sum(axis=1).reshape(steps.shape)
        is_shared = np.ptp(steps, axis=(0, 4), keepdims=True) == 0
        best = np.where(is_shared, harm.sum(axis=(0, 4), keepdims=True), harm).argmin(3, keepdims=True)
        integers, steps = np.take_along_axis(integers, best, 3), np.take_along_axis(steps, best, 3)
    return [(as_kernel(integers[:, :, n, 0], layer), steps[:, 0, n, 0].ravel()) for n in range(len(schemes))]
