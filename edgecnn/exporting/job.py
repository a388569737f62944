"""What the files of one export share: the calibration images, each format's converter and its int8 plan."""

from functools import cached_property
from pathlib import Path

from edgecnn.data.split_policy import Splits
from edgecnn.exporting.fallback import Candidate, export_with_fallback
from edgecnn.exporting.int8_search import Int8Search
from edgecnn.exporting.options import Input, file_name
from edgecnn.listener import Listener
from edgecnn.metrics.predictions import Predictions
from edgecnn.models.original import Original
from edgecnn.parity.reference import Reference
from edgecnn_converters.converter import Converter, Plan
from edgecnn_converters.formats import CONVERTERS
from edgecnn_converters.graph.ir import Graph
from edgecnn_converters.graph.photo import trace_front_end
from edgecnn_runtime.card import Format
from edgecnn_runtime.precision import PRECISIONS, Precision

_CALIBRATION_IMAGES = 500
_VALIDATION_IMAGES = 3_000


class ExportJob:
    def __init__(
        self, original: Original, splits: Splits | None, reference: Reference, listener: Listener, for_micro: bool
    ) -> None:
        self._original, self._splits, self._reference, self._listener = original, splits, reference, listener
        self._for_micro = for_micro
        count = max(_CALIBRATION_IMAGES, len(original.labels))
        calibration = original.read(splits.train.balanced_sample(count)) if splits else None
        self._converters = {
            # A microcontroller has no idle lanes to fill, so it would pay for each zero in a thickened kernel.
            format: converter(original.source, calibration, thicken=not (for_micro and format == "tflite"))
            for format, converter in CONVERTERS.items()
        }
        self._int8_plans: dict[Format, Plan] = {}

    def make(self, folder: Path, format: Format, input: Input, quantize: str, budget: float) -> Candidate:
        converter, on_micro = self._converters[format], self._for_micro and format == "tflite"
        asked = PRECISIONS.values() if quantize == "auto" else [PRECISIONS[quantize]]
        precisions = [precision for precision in asked if precision.runs_on_micro or not on_micro]

        def convert(precision: Precision) -> tuple[Plan, bytes]:
            searched = precision.integer_arithmetic
            plan = self._int8_plan(converter, budget, quantize == "auto") if searched else Plan(precision)
            return plan, converter.convert(plan, self._front_end if input == "photo" else None)

        path = folder / file_name(format, input)
        return export_with_fallback(path, precisions, convert, self._reference, budget, self._listener)

    def _int8_plan(self, converter: Converter, budget: float, may_keep_floats: bool) -> Plan:
        if converter.format not in self._int8_plans:
            floor, test_images = self._reference.noise_floor, len(self._reference.tensor)
            search = Int8Search(converter, self._validation, floor, test_images, budget, self._listener)
            self._int8_plans[converter.format] = search.best_plan(may_keep_floats)
        return self._int8_plans[converter.format]

    @cached_property
    def _front_end(self) -> Graph:
        return trace_front_end(self._original.card)

    @cached_property
    def _validation(self) -> Predictions:
        assert self._splits
        return self._original.answer(self._splits.validation.balanced_sample(_VALIDATION_IMAGES))
