"""What the files of one export share: the reference, the calibration images and each format's converter."""

from functools import cached_property
from pathlib import Path

from edgecnn.exporting.int8_search import Int8Search
from edgecnn.exporting.ladder import Ladder
from edgecnn.exporting.options import Input, Quantize, file_name
from edgecnn.listener import Listener
from edgecnn.original import Origin
from edgecnn.parity.recording import record_cases, record_reference, with_photos
from edgecnn.parity.reference import Cases
from edgecnn.parity.results import Check
from edgecnn_converters.converter import Converter, Plan
from edgecnn_converters.formats import CONVERTERS
from edgecnn_converters.photo import trace_front_end
from edgecnn_converters.source import SourceModel
from edgecnn_runtime.card import Format

_CALIBRATION_IMAGES = 500
_VALIDATION_IMAGES = 3_000


class ExportJob:
    def __init__(
        self, origin: Origin, source: SourceModel, budget: float, listener: Listener, with_photo: bool, for_micro: bool
    ) -> None:
        self._origin, self._source, self._budget, self._listener = origin, source, budget, listener
        card, self._splits = source.card, origin.splits(source.card.labels)
        test = calibration = None
        if self._splits:
            test, sample = (
                self._splits.test,
                self._splits.train.balanced_sample(max(_CALIBRATION_IMAGES, len(card.labels))),
            )
            calibration = origin.pixels(sample, card.input_shape, card.preprocessing)
        self.reference = record_reference(origin, source, test, listener)
        self._front_end = trace_front_end(card) if with_photo else None
        if with_photo:
            self.reference = with_photos(self.reference, source, test)
        self._for_micro = for_micro
        self._converters = {
            # A microcontroller has no idle lanes to fill, so it would pay for each zero in a thickened kernel.
            format: converter(source, calibration, thicken=not (for_micro and format == "tflite"))
            for format, converter in CONVERTERS.items()
        }
        self._int8_plans: dict[Format, Plan] = {}

    def make(self, folder: Path, format: Format, input: Input, quantize: Quantize) -> tuple[Check, bytes]:
        converter = self._converters[format]
        ladder = Ladder(
            converter, lambda: self._int8_plan(converter, quantize), self.reference, self._budget, self._listener
        )
        front_end = self._front_end if input == "photo" else None
        may_halve = not (self._for_micro and format == "tflite")
        return ladder.climb(folder / file_name(format, input), quantize, front_end, may_halve)

    def _int8_plan(self, converter: Converter, quantize: Quantize) -> Plan:
        if converter.format not in self._int8_plans:
            reference = self.reference
            search = Int8Search(
                converter,
                self._validation,
                reference.noise_floor,
                len(reference.tensor.images),
                self._budget,
                self._listener,
            )
            # Whoever asks for int8 by name may have hardware that runs nothing else.
            self._int8_plans[converter.format] = search.best_plan(may_keep_floats=quantize == "auto")
        return self._int8_plans[converter.format]

    @cached_property
    def _validation(self) -> Cases:
        assert self._splits
        card, sample = self._source.card, self._splits.validation.balanced_sample(_VALIDATION_IMAGES)
        return record_cases(self._source, sample, self._origin.pixels(sample, card.input_shape, card.preprocessing))
