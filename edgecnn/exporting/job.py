"""What the files of one export share: the quantized graphs, each format's converter and its int8 plan."""

from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from edgecnn.data.split_policy import Splits
from edgecnn.exporting.fallback import Candidate, export_with_fallback, what_to_try_next
from edgecnn.exporting.int8_search import Int8Search, describe_noise
from edgecnn.exporting.options import Input, file_name
from edgecnn.listener import Listener
from edgecnn.metrics.coverage import choose_threshold, costs_too_many
from edgecnn.metrics.predictions import Predictions
from edgecnn.models.model_files import ExportedFile
from edgecnn.models.original import Original
from edgecnn.models.recipe import Recipe
from edgecnn.models.timing import latency_of
from edgecnn.parity.checks import least_images
from edgecnn.parity.reference import Reference
from edgecnn_converters.converter import Plan
from edgecnn_converters.errors import ConversionError
from edgecnn_converters.file_summary import summarize
from edgecnn_converters.formats import CONVERTERS
from edgecnn_converters.graph.ir import Graph
from edgecnn_converters.graph.photo import trace_front_end
from edgecnn_converters.quantization.quantizer import Quantizer
from edgecnn_runtime.card import Format
from edgecnn_runtime.precision import FLOAT, INT8, INT8_WEIGHTS, PRECISIONS, Precision

# For photos and for digits. Between them, the number goes by the pictures' size.
_CALIBRATION_IMAGES = (128, 500)
_VALIDATION_IMAGES = (200, 3_000)
_FIRST_LOOK = 500
_PHOTO_PIXELS = 224 * 224
# With more weights in float, int8-weights is the smaller file.
_MOST_FLOAT_SHARE = 0.02


class ExportJob:
    def __init__(
        self,
        original: Original,
        splits: Splits | None,
        reference: Reference,
        listener: Listener,
        c_array: bool,
        recipe: Recipe | None,
    ) -> None:
        self._original, self._splits, self._reference, self._listener = original, splits, reference, listener
        self._micro_format = "tflite" if c_array or (recipe and recipe.is_for_micro) else None
        self._recipe = recipe
        images = original.read(splits.train.balanced_sample(self._count(_CALIBRATION_IMAGES))) if splits else None
        self._quantizer, self._card = Quantizer(original.fused, images, bool(self._micro_format)), original.card
        if splits and not original.unsure_below:
            self._card = replace(self._card, unsure_below=self._choose_threshold())
        self._converters = {
            format: converter(original, self._quantizer, for_micro=format == self._micro_format)
            for format, converter in CONVERTERS.items()
        }
        self._int8_plans: dict[Format, Plan | str] = {}

    def make(self, folder: Path, format: Format, input: Input, quantize: str, budget: float) -> Candidate:
        for_micro = format == self._micro_format
        precisions = list(PRECISIONS.values()) if quantize == "auto" else [PRECISIONS[quantize]]
        if for_micro and quantize == "auto":
            # Float takes four times the flash and the arena, so it is no fallback. Without data, it is all there is.
            precisions = [FLOAT if self._reference.synthetic else INT8]
        front_end = self._front_end if input == "photo" else None
        convert = partial(self._converters[format].convert, card=self._card, front_end=front_end)

        def plan_for(precision: Precision) -> Plan | str:
            if precision == INT8 and quantize == "auto" and not for_micro:
                if format not in self._int8_plans:
                    self._int8_plans[format] = self._search_int8(format, budget)
                return self._int8_plans[format]
            return Plan(precision, self._quantizer.worst_rounded_layers if precision == INT8_WEIGHTS else frozenset())

        def convert_within_budget(plan: Plan) -> bytes:
            content = convert(plan)
            if self._recipe and (quantize, input) == ("auto", "tensor"):
                _check_budget(content, self._recipe, for_micro, f"As {plan.precision.title}, {path.name}")
            return content

        path = folder / file_name(format, input)
        check, content, plan = export_with_fallback(
            path, precisions, plan_for, convert_within_budget, self._reference, budget, self._listener
        )
        if check.verdict != "pass":
            # Whoever asks for 8 bits by name may have hardware that runs nothing else, or no room for more.
            insisted = quantize != "auto" and plan.precision.weight_type == "int8" and check.verdict == "unproven"
            advice = what_to_try_next(plan.precision, check.verdict, for_micro)
            check = replace(check, shipped=insisted, notes=(*check.notes, advice))
        if check.verdict != "pass" and plan.precision == INT8:
            check = replace(check, notes=(describe_noise(self._quantizer, plan.float_layers), *check.notes))
        if check.shipped:
            contents = [content] if plan.precision == FLOAT else [content, convert(Plan(FLOAT))]
            latencies = [latency_of(ExportedFile.load(str(path), content)) for content in contents]
            check = replace(check, latency=latencies[0], float_latency=latencies[-1])
        if (format, input) == ("tflite", "tensor"):
            check = replace(check, footprint=summarize(content).footprint)
        return Candidate(check, content, plan)

    def _search_int8(self, format: Format, budget: float) -> Plan | str:
        """The plan, or why there is none."""
        floor, test_images = self._reference.noise_floor, len(self._reference.tensor)
        if self._reference.synthetic:
            return "It needs real images, as --data, to calibrate and to prove."
        if test_images < least_images(budget):
            return (
                f"Proving it takes at least {least_images(budget):,} test images, and there are {test_images:,}. "
                "--quantize int8 ships it unproven."
            )

        def best_plan(validation: Predictions, budget: float) -> Plan | None:
            converter = self._converters[format]
            return Int8Search(
                converter, self._card, validation, floor, test_images, budget, _MOST_FLOAT_SHARE
            ).best_plan()

        # Most small nets are so far from trouble that a few validation pictures show it.
        if self._count(_VALIDATION_IMAGES) > 2 * _FIRST_LOOK and best_plan(self._first_look, budget / 2) == Plan(INT8):
            return Plan(INT8)
        return (
            best_plan(self._validation, budget)
            or f"{describe_noise(self._quantizer)} A simulation predicts that it would not pass."
        )

    def _choose_threshold(self) -> float:
        """For a model that was trained elsewhere."""
        threshold = choose_threshold(self._validation)
        if not costs_too_many(threshold, self._reference.tensor):
            return threshold
        self._listener.note(
            "The model is far surer of the validation pictures than of the test pictures, so it was probably trained "
            "on them. The threshold for 'unsure' is taken from the test pictures instead."
        )
        return choose_threshold(self._reference.tensor)

    def _count(self, limits: tuple[int, int]) -> int:
        height, width, _ = self._original.card.input_shape
        return max(len(self._original.labels), int(np.clip(limits[0] * _PHOTO_PIXELS // (height * width), *limits)))

    @cached_property
    def _front_end(self) -> Graph:
        return trace_front_end(self._original.card)

    @cached_property
    def _first_look(self) -> Predictions:
        assert self._splits
        return self._original.answer(self._splits.validation.balanced_sample(_FIRST_LOOK))

    @cached_property
    def _validation(self) -> Predictions:
        assert self._splits
        pictures = self._splits.validation.balanced_sample(self._count(_VALIDATION_IMAGES))
        answers = self._original.answer(pictures)
        # Labels that the model has learned would make it seem never wrong, and so every changed answer a loss.
        is_learned = np.isin(pictures.digests, self._splits.train.digests).all()
        return replace(answers, pictures=replace(answers.pictures, labels=None)) if is_learned else answers


def _check_budget(content: bytes, recipe: Recipe, for_micro: bool, subject: str) -> None:
    footprint = summarize(content).footprint if for_micro else None
    needs = {"size": (len(content), recipe.max_size), "ram": (footprint.most_arena if footprint else 0, recipe.max_ram)}
    for option, (needed, limit) in needs.items():
        if limit and needed > limit:
            raise ConversionError(
                f"{subject} needs {needed:,} bytes, over the run's --max-{option} of {limit:,}. "
                "A precision that --quantize names is not held to that limit."
            )
