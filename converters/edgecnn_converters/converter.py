"""What every format's converter does."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from edgecnn_converters.calibration import Activations, Calibration
from edgecnn_converters.graph import Graph
from edgecnn_converters.source import SourceModel
from edgecnn_runtime.card import Format, ModelCard, Quantization, seal


@dataclass(frozen=True)
class Plan:
    quantization: Quantization
    calibration: Calibration = "minmax"
    float_layers: frozenset[str] = frozenset()
    """Layers that int8 leaves alone."""


class Converter(ABC):
    """Makes files of one source. What they have in common is worked out once, so trying many plans is cheap."""

    format: ClassVar[Format]

    def __init__(self, source: SourceModel, calibration_images: NDArray[np.uint8] | None = None) -> None:
        self.source = source
        self._calibration_images = calibration_images

    def convert(self, plan: Plan, front_end: Graph | None = None) -> bytes:
        """A finished file. With a `front_end`, it takes what that takes, and has it inside in float."""
        card = replace(self.source.card, quantization=plan.quantization)
        if front_end:
            card = replace(
                card, input_shape=front_end.input_shape, preprocessing="resize", front_end=card.preprocessing
            )
        return seal(self._convert(plan, card, front_end))

    @property
    def calibration_images(self) -> NDArray[np.uint8]:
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
