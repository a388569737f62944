"""Running a model file's bytes. Only the library that the file needs is imported."""

from typing import get_args

from edgecnn_runtime.backends.base import Backend, Provider, TensorSpec
from edgecnn_runtime.backends.onnx import OnnxBackend
from edgecnn_runtime.backends.tflite import TfliteBackend
from edgecnn_runtime.card import Format, format_of
from edgecnn_runtime.errors import ProviderError

__all__ = ["Backend", "Provider", "TensorSpec", "open_backend"]

_BACKENDS: dict[Format, type[Backend]] = {"onnx": OnnxBackend, "tflite": TfliteBackend}


def open_backend(content: bytes, provider: Provider = "cpu", threads: int = 1) -> Backend:
    """Load a TFLite or ONNX file with one input and one output. It needs no card."""
    if provider not in get_args(Provider):
        raise ProviderError(f"There is no provider {provider!r}. Choose one of: {', '.join(get_args(Provider))}.")
    if not isinstance(threads, int) or threads < 1:
        raise ProviderError(f"threads is {threads!r}. Give a whole number, 1 or more.")
    return _BACKENDS[format_of(content)](content, provider, threads)
