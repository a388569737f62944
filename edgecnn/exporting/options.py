"""The choices that `export` offers, and the names that its files get."""

from typing import Any, Literal, get_args

from edgecnn.errors import UsageError
from edgecnn_runtime.card import Format
from edgecnn_runtime.precision import PRECISIONS

Formats = Literal["tflite", "onnx", "all"]
Input = Literal["tensor", "photo"]
QUANTIZE = ("auto", *PRECISIONS)


def check_choice(option: str, value: str | None, choices: Any) -> None:
    """`choices` is a tuple or a Literal."""
    choices = get_args(choices) or choices
    if value is not None and value not in choices:
        raise UsageError(f"--{option} must be one of {', '.join(choices)}, not '{value}'.")


def file_name(format: Format, input: Input) -> str:
    return f"model.photo.{format}" if input == "photo" else f"model.{format}"
