"""The choices that `export` offers, and the names that its files get."""

from typing import Any, Literal, get_args

from edgecnn.errors import UsageError
from edgecnn_runtime.card import Format

Formats = Literal["tflite", "onnx", "all"]
Quantize = Literal["auto", "int8", "fp16", "none"]
Input = Literal["tensor", "photo"]


def check_choice(option: str, value: str | None, choices: Any) -> None:
    if value is not None and value not in get_args(choices):
        raise UsageError(f"--{option} must be one of {', '.join(get_args(choices))}, not '{value}'.")


def file_name(format: Format, input: Input) -> str:
    return f"model.photo.{format}" if input == "photo" else f"model.{format}"
