"""The table of export formats."""

from edgecnn_converters.converter import Converter
from edgecnn_converters.onnx.converter import OnnxConverter
from edgecnn_converters.tflite.converter import TfliteConverter
from edgecnn_runtime.card import Format

CONVERTERS: dict[Format, type[Converter]] = {"tflite": TfliteConverter, "onnx": OnnxConverter}
