import numpy as np

from converters.test_files import source_of_kind
from edgecnn_converters.converter import Plan
from edgecnn_converters.file_summary import summarize
from edgecnn_converters.io_spec import synthetic_pictures
from edgecnn_converters.onnx import converter
from edgecnn_runtime import Classifier
from edgecnn_runtime.precision import INT8


def depthwise_channels(content):
    return {shape[0] for layer in summarize(content).layers if (shape := layer.weight_shape)[1:2] == (1,)}


def test_depthwise_layers_fill_onnxruntimes_lanes_and_no_answer_changes(monkeypatch):
    source, pictures = source_of_kind("inverted residual", "0..1"), synthetic_pictures((8, 8, 3), 40)
    onnx = converter.OnnxConverter(source, pictures)
    filled = onnx.convert(Plan(INT8), source.card)
    monkeypatch.setattr(converter, "fill_depthwise_lanes", lambda graph: None)
    plain = onnx.convert(Plan(INT8), source.card)
    assert (depthwise_channels(plain), depthwise_channels(filled)) == ({8, 24}, {64, 32})
    np.testing.assert_array_equal(Classifier(filled).run(pictures), Classifier(plain).run(pictures))
