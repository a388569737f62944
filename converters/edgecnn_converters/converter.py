"""What every format's converter does."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from edgecnn_converters.batches import batches
from edgecnn_converters.graph.ir import Graph
from edgecnn_converters.graph.rewrites.thin_convolutions import thicken_thin_convolutions
from edgecnn_converters.quantization.calibration import Activations, Calibration, Ranges
from edgecnn_converters.quantization.gptq import round_with_gptq
from edgecnn_converters.source import SourceModel
from edgecnn_runtime.card import Format, ModelCard, seal
from edgecnn_runtime.precision import Precision


@dataclass(frozen=True)
class Plan:
    precision: Precision
    calibration: Calibration = "minmax"
    float_layers: frozenset[str] = frozenset()
    """Layers that int8 leaves alone."""
    gptq: bool = False
    """Whether weights are rounded with GPTQ, and not each to the nearest step."""

    def to_json(self) -> dict[str, object]:
        if not self.precision.integer_arithmetic:
            return {"precision": self.precision.name}
        return {
            "precision": self.precision.name,
            "calibration": self.calibration,
            "rounding": "gptq" if self.gptq else "nearest",
            "float_layers": sorted(self.float_layers),
        }


class Converter(ABC):
    """Makes files of one source. What they have in common is worked out once, so trying many plans is cheap."""

    format: ClassVar[Format]
    weight_limit: ClassVar[int]
    dense_per_tensor: ClassVar[bool]
    thin_channels: ClassVar[tuple[int, ...]]
    """The numbers of input channels with which this format's kernels gain from a thickened convolution."""

    def __init__(
        self, source: SourceModel, calibration_images: NDArray[np.uint8] | None = None, thicken: bool = True
    ) -> None:
        self.source, self._thicken = source, thicken
        self._calibration_images = calibration_images
        self._int8_models: dict[bool, bytes] = {}
        self._ranges: dict[bool, Ranges] = {}

    def convert(self, plan: Plan, front_end: Graph | None = None) -> bytes:
        """A finished file. With a `front_end`, it takes what that takes, and has it inside in float."""
        card = replace(self.source.card, quantization=plan.precision.name)
        if front_end:
            card = replace(
                card, input_shape=front_end.input_shape, preprocessing="resize", front_end=card.preprocessing
            )
        return seal(self._convert(plan, card, front_end))

    def _int8_model(self, gptq: bool = False) -> bytes:
        """Still float, but arranged for the integer kernels."""
        if gptq not in self._int8_models:
            graph = self.source.graph.copy()
            if gptq:
                graph = round_with_gptq(graph, self._images, self.weight_limit, self.dense_per_tensor)
            thicken_thin_convolutions(graph, self.thin_channels if self._thicken else ())
            self._int8_models[gptq] = self._prepare_int8(graph)
        return self._int8_models[gptq]

    def _calibrated(self, plan: Plan) -> tuple[bytes, Ranges]:
        model = self._int8_model(plan.gptq)
        if plan.gptq not in self._ranges:
            floats = (batch.astype(np.float32) for batch in batches(self._images))
            self._ranges[plan.gptq] = Ranges(self.activations(model, floats))
        return model, self._ranges[plan.gptq]

    @property
    def _images(self) -> NDArray[np.uint8]:
        if self._calibration_images is None:
            raise ValueError("int8 needs calibration images.")
        return self._calibration_images

    @property
    @abstractmethod
    def layers(self) -> dict[str, int]:
        """What a plan can keep in float, in order, each with its number of weights."""

    @staticmethod
    @abstractmethod
    def activations(content: bytes, batches: Iterator[NDArray[np.generic]]) -> Iterator[Activations]:
        """The real values of every tensor inside any file of this format, as it runs on each batch."""

    @abstractmethod
    def _convert(self, plan: Plan, card: ModelCard, front_end: Graph | None) -> bytes: ...

    @abstractmethod
    def _prepare_int8(self, graph: Graph) -> bytes: ...
