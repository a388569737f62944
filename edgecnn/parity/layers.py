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
from edgecnn.parity.results import Check, LayerError
from edgecnn_converters.formats import CONVERTERS
from edgecnn_converters.graph.ir import layer_name
from edgecnn_converters.quantization.simulation import stored_results
from edgecnn_converters.source import SourceModel

_IMAGES = 8
# Honest int8 stays well under this share of a layer's spread, even deep in a net.
_DEPARTURE = 0.25


def with_layers(check: Check, file: ModelFile, source: SourceModel, cases: Predictions) -> Check:
    graph = source.graph
    # Logits are compared as probabilities, since int8 may clip those that do not matter.
    layers = stored_results(graph)
    nodes = [*layers[:-1], graph.output]
    furthest_first = np.argsort(
        -np.abs(check.predictions.probabilities - cases.probabilities).max(axis=1), kind="stable"
    )
    images = cases.images[furthest_first[:_IMAGES]]
    expected = [values.numpy() for values in graph.function(outputs=nodes)(images.astype(np.float32))]
    # One at a time, since a file's batch size may be fixed.
    fed = (file.fed_as(source.convention).raw_input(image[np.newaxis]) for image in images)
    runs = list(CONVERTERS[file.format].activations(file.content, fed))
    tensors = [np.stack([run[name] for run in runs]) for name in runs[0]]

    errors = [
        LayerError(layer_name(node.name), _error(values, tensors))
        for node, values in zip(layers, expected, strict=True)
    ]
    # A layer without a close tensor may just have been fused away, so the departure is after the last that has one.
    # The final probabilities do not count as agreement: any two good models give nearly the same.
    agreeing = [i for i, layer in enumerate(errors[:-1]) if layer.error is not None and layer.error < _DEPARTURE]
    after = errors[agreeing[-1] + 1 if agreeing else 0 :]
    departure = next((layer.layer for layer in after if layer.error is not None and layer.error >= _DEPARTURE), None)
    return replace(check, layers=tuple(errors), departs_at=departure)


def _error(expected: NDArray[Any], tensors: Iterable[NDArray[Any]]) -> float | None:
    layouts = [expected.ravel(), *([expected.transpose(0, 3, 1, 2).ravel()] if expected.ndim == 4 else [])]
    gaps = [
        np.sqrt(np.mean(np.square(np.nan_to_num(tensor.ravel(), posinf=0, neginf=0) - layout, dtype=np.float64)))
        for tensor in tensors
        if tensor.size == expected.size
        for layout in layouts
    ]
    return float(min(gaps) / (expected.std() + 1e-12)) if gaps else None
