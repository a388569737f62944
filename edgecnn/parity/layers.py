"""Where, layer by layer, a file first departs from its original.

Converters rename and fuse, so tensors are matched by their values: each layer is compared with the closest tensor of
its size in the file.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgecnn.metrics.predictions import Predictions
from edgecnn.models.model_files import ModelFile
from edgecnn.models.original import Original
from edgecnn.parity.results import Check, LayerError
from edgecnn_converters.formats import CONVERTERS
from edgecnn_converters.quantization.simulation import stored_results

_IMAGES = 8
# Honest int8 stays well under this share of a layer's spread, even deep in a net.
_DEPARTURE = 0.25


def with_layers(check: Check, file: ModelFile, source: Original, cases: Predictions) -> Check:
    furthest_first = np.argsort(
        -np.abs(check.predictions.probabilities - cases.probabilities).max(axis=1), kind="stable"
    )
    images = cases.images[furthest_first[:_IMAGES]]
    # One at a time, since a file's batch size may be fixed.
    fed = (file.fed_as(source.convention).raw_input(image[np.newaxis]) for image in images)
    runs = list(CONVERTERS[file.format].activations(file.content, fed))
    tensors = [np.stack([run[name] for run in runs]) for name in runs[0]]

    # Our int8 gives each channel a scale of its own, which the next layer undoes.
    rescaled = bool(file.card and file.precision.integer_arithmetic)
    *inner, (last, probabilities) = stored_results(source.fused, images)
    errors = [LayerError(layer, _error(values, tensors, rescaled)) for layer, values in inner]
    errors.append(LayerError(last, _error(probabilities, tensors, rescaled=False)))
    # A layer without a close tensor may just have been fused away, so the departure is after the last that has one.
    # The final probabilities do not count as agreement: any two good models give nearly the same.
    agreeing = [i for i, layer in enumerate(errors[:-1]) if layer.error is not None and layer.error < _DEPARTURE]
    after = errors[agreeing[-1] + 1 if agreeing else 0 :]
    departure = next((layer.layer for layer in after if layer.error is not None and layer.error >= _DEPARTURE), None)
    return replace(check, layers=tuple(errors), departs_at=departure)


def _error(expected: NDArray[Any], tensors: Iterable[NDArray[Any]], rescaled: bool) -> float | None:
    channels_first = (len(expected), *np.roll(expected.shape[1:], 1))
    gaps = []
    for tensor in (np.nan_to_num(tensor, posinf=0, neginf=0) for tensor in tensors if tensor.size == expected.size):
        layouts = [tensor, *([tensor.reshape(channels_first).transpose(0, 2, 3, 1)] if expected.ndim == 4 else [])]
        gaps += [_gap(expected, layout.reshape(expected.shape), rescaled) for layout in layouts]
    return float(min(gaps) / (expected.std() + 1e-12)) if gaps else None


def _gap(expected: NDArray[Any], found: NDArray[Any], rescaled: bool) -> float:
    expected, found = (values.reshape(-1, values.shape[-1]).astype(np.float64) for values in (expected, found))
    if rescaled:
        found *= ((expected * found).sum(axis=0) / (np.square(found).sum(axis=0) + 1e-30)).clip(0)
    return float(np.sqrt(np.mean(np.square(found - expected))))
