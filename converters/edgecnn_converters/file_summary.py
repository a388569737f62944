"""Summarizes a file of either format, and imports only that format's library."""

from edgecnn_converters.summary import ModelSummary
from edgecnn_runtime.card import format_of
from edgecnn_runtime.errors import ModelFileError, first_line, require_extra


def summarize(content: bytes, name: str = "The file") -> ModelSummary:
    """Any tool's .tflite or .onnx file."""
    if format_of(content) == "tflite":
        require_extra("tflite", "ai_edge_litert", "Looking inside a TFLite file")
        from edgecnn_converters.tflite.summary import summarize_tflite as read
    else:
        require_extra("train", "onnx", "Looking inside an ONNX file")
        from edgecnn_converters.onnx.summary import summarize_onnx as read
    try:
        return read(content)
    except Exception as error:  # The parsers raise whatever they trip over.
        raise ModelFileError(f"{name} is damaged, or is no .tflite or .onnx file ({first_line(error)}).") from error
