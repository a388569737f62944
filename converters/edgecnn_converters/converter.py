"""What every format's converter does."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from edgecnn_converters.errors import ConversionError
from edgecnn_converters.fused.bands import split_into_bands
from edgecnn_converters.fused.front_end import flat_when_blank, with_front_end
from edgecnn_converters.fused.hard_swishes import spell_out_hard_swishes
from edgecnn_converters.fused.islands import Converted
from edgecnn_converters.fused.micro_kernels import means_as_pools, shifts_as_convolutions
from edgecnn_converters.fused.ops import FusedGraph
from edgecnn_converters.fused.shifts import widen_shifts
from edgecnn_converters.fused.thin_convolutions import thicken_thin_convolutions
from edgecnn_converters.graph.ir import Graph, layer_path
from edgecnn_converters.photo_card import photo_card
from edgecnn_converters.quantization.quantizer import Quantizer
from edgecnn_converters.quantization.rounding import WeightScheme
from edgecnn_runtime.backends import open_backend
from edgecnn_runtime.card import Format, ModelCard, seal
from edgecnn_runtime.errors import first_line
from edgecnn_runtime.precision import INT8_WEIGHTS, Precision

Activations = Mapping[str, NDArray[Any]]


class Source(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def fused(self) -> FusedGraph: ...


@dataclass(frozen=True)
class Plan:
    precision: Precision
    float_layers: frozenset[str] = frozenset()
    """Layers that int8 leaves alone, by their names in Keras."""

    def to_json(self) -> dict[str, object]:
        layers = {"float_layers": sorted(self.float_layers)} if self.precision.weight_type == "int8" else {}
        return {"precision": self.precision.name, **layers}


class Converter(ABC):
    """Makes files of one source. Converters that are given the same `Quantizer` share its work."""

    format: ClassVar[Format]
    weight_scheme: ClassVar[WeightScheme]
    pixels_at_once: ClassVar[Mapping[int, int]]
    """What this format's kernels are quickest with in a first convolution, by its number of input channels."""

    def __init__(
        self, source: Source, calibration: Quantizer | NDArray[np.uint8] | None = None, for_micro: bool = False
    ) -> None:
        self._name, self._for_micro = source.name, for_micro
        self.quantizer = (
            calibration if isinstance(calibration, Quantizer) else Quantizer(source.fused, calibration, for_micro)
        )
        self._islands: dict[Graph, Converted[Any]] = {}

    def convert(self, plan: Plan, card: ModelCard, front_end: Graph | None = None) -> bytes:
        """A finished file. With a `front_end`, it takes what that takes, and has it inside in float."""
        card, graph = replace(card, quantization=plan.precision.name), self._graph(plan).copy()
        spell_out_hard_swishes(graph)
        if self._for_micro:
            shifts_as_convolutions(graph)
            means_as_pools(graph)
            split_into_bands(graph)
        else:  # A microcontroller has no idle lanes to fill, so it would pay for each zero in a thickened kernel.
            thicken_thin_convolutions(graph, self.pixels_at_once)
        widen_shifts(graph, in_float_too=self.format == "tflite")
        if front_end:
            graph = with_front_end(graph, front_end)
            graph = flat_when_blank(graph) if card.preprocessing == "ink" else graph
            card = photo_card(card)
        content = seal(self._write(graph, card))
        try:
            open_backend(content).run(np.zeros((1, *card.input_shape), np.uint8))
        except Exception as error:  # The runtimes' errors share no base class.
            rare = dict.fromkeys(layer_path(op.island.output.name) for op in graph.ops() if op.island)
            where = f", probably at or before {', '.join(map(repr, rare))}" if any(rare) else ""
            raise ConversionError(
                f"The {plan.precision.title} .{self.format} file that edgecnn made of {self._name} does "
                f"not run ({first_line(error.__cause__ or error)}). The fault is in edgecnn's conversion{where}."
            ) from error
        return content

    def _graph(self, plan: Plan) -> FusedGraph:
        if plan.precision.integer_arithmetic:
            return self.quantizer.int8(self.weight_scheme, plan.float_layers)
        if plan.precision == INT8_WEIGHTS:
            return self.quantizer.int8_weights(plan.float_layers)
        return self.quantizer.graph

    @staticmethod
    @abstractmethod
    def activations(content: bytes, batches: Iterator[NDArray[np.generic]]) -> Iterator[Activations]:
        """The real values of every tensor inside any file of this format, as it runs on each batch."""

    @abstractmethod
    def _write(self, graph: FusedGraph, card: ModelCard) -> bytes: ...
