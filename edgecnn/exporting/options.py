"""The choices that `export` offers, and the names that its files get."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

from edgecnn.errors import UsageError
from edgecnn_runtime.card import Format, Preprocessing
from edgecnn_runtime.precision import PRECISIONS, Precision

Formats = Literal["tflite", "onnx", "all"]
Input = Literal["tensor", "photo"]
QUANTIZE = ("auto", *PRECISIONS)


@dataclass(frozen=True)
class ExportOptions:
    format: Formats
    quantize: str
    input: Input | None
    preprocess: Preprocessing | None
    budget: float
    c_array: bool
    embed_pictures: bool
    force: bool

    def __post_init__(self) -> None:
        check_choice("format", self.format, Formats)
        check_choice("quantize", self.quantize, QUANTIZE)
        check_choice("input", self.input, Input)
        check_choice("preprocess", self.preprocess, Preprocessing)
        if self.c_array and not self.suits_micro:
            raise UsageError(
                "--c-array is for TFLite Micro, which takes --format tflite, --input tensor, "
                "and neither fp16 nor int8-weights."
            )

    @property
    def formats(self) -> tuple[Format, ...]:
        return get_args(Format) if self.format == "all" else (self.format,)

    @property
    def precision(self) -> Precision | None:
        """None for auto."""
        return PRECISIONS.get(self.quantize)

    @property
    def makes_micro_file(self) -> bool:
        return self.format != "onnx" and self.input != "photo"

    @property
    def suits_micro(self) -> bool:
        return self.makes_micro_file and (self.precision is None or self.precision.runs_on_micro)


def check_choice(option: str, value: str | None, choices: Any) -> None:
    """`choices` is a tuple or a Literal."""
    choices = get_args(choices) or choices
    if value is not None and value not in choices:
        raise UsageError(f"--{option} must be one of {', '.join(choices)}, not '{value}'.")


def file_name(format: Format, input: Input) -> str:
    return f"model.photo.{format}" if input == "photo" else f"model.{format}"
