"""Every kind of model comes out with the same input and output, and int8 files run on the integer kernels."""

import functools
import os
import subprocess
import sys

import keras
import numpy as np
import onnx
import onnxruntime
import pytest
import stock
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from keras import layers
from onnxruntime.quantization import quantize_dynamic

from edgecnn.training.architectures import build_net
from edgecnn.training.recipes import RECIPES
from edgecnn.training.task import Task
from edgecnn_converters.converter import Plan
from edgecnn_converters.errors import ConversionError
from edgecnn_converters.file_summary import summarize
from edgecnn_converters.formats import CONVERTERS
from edgecnn_converters.graph.photo import trace_front_end
from edgecnn_converters.io_spec import synthetic_pictures
from edgecnn_converters.quantization import gates
from edgecnn_converters.summary import Tensor
from edgecnn_converters.tflite.flatbuffer import TensorType, unpack
from edgecnn_runtime import Classifier
from edgecnn_runtime.precision import FLOAT, FP16, INT8, PRECISIONS
from specimens import ROOT, file_of, source_of, with_random_weights


def residual(x):
    x = layers.Conv2D(8, 3, activation="relu6")(x)
    x = layers.Add()([x, layers.SeparableConv2D(8, 3, padding="same", activation="swish")(x)])
    x = layers.Concatenate()([x, layers.Conv2D(4, 1, activation="tanh")(x)])
    return layers.Dense(3, "softmax")(layers.GlobalAveragePooling2D()(x))


def channels_first(x):
    x = layers.MaxPool2D(data_format="channels_first")(layers.Conv2D(4, 3, data_format="channels_first")(x))
    return layers.Dense(3)(layers.Flatten()(x))


def mobile(x):
    x = layers.Conv2D(8, 3, 2, activation="hard_swish")(layers.ZeroPadding2D()(x))
    x = layers.DepthwiseConv2D(3, padding="same", dilation_rate=2, activation="relu")(x)
    squeezed = layers.Conv2D(4, 1, activation="swish")(layers.GlobalAveragePooling2D(keepdims=True)(x))
    x = x * layers.Conv2D(8, 1, activation="sigmoid")(squeezed)
    x = layers.LeakyReLU(0.1)(layers.Conv2D(8, 3, padding="same", groups=2)(x))
    return layers.Dense(3)(layers.Flatten()(layers.AveragePooling2D(3, 2, "same")(x)))


def dense_block(x):
    x = layers.MaxPool2D(3, 2)(layers.ZeroPadding2D()(layers.Conv2D(4, 3, activation="relu")(x)))
    for _ in range(2):
        x = layers.Concatenate()(
            [x, layers.Conv2D(4, 3, padding="same")(layers.ReLU()(layers.BatchNormalization()(x)))]
        )
    return layers.Conv2D(3, 3)(layers.ReLU()(x))


def unfused_ops(x):
    """Two runs of ops that are left to the general converters, one with two results."""
    x = layers.Conv2D(8, 3, activation="elu")(layers.UnitNormalization(axis=1)(x))
    left, right = keras.ops.split(x, 2, axis=3)
    x = layers.Concatenate()([layers.Conv2D(4, 1)(right), layers.Conv2D(2, 1, activation="gelu")(left)])
    return layers.Dense(3, "softmax")(layers.GlobalMaxPooling2D()(x))


def gated(x):
    """One unit scales the logits, as in a photo model that can be unsure."""
    x = layers.Conv2D(8, 3, 2, activation="hard_swish")(layers.ZeroPadding2D()(x))
    pooled = [layers.GlobalAveragePooling2D()(part) for part in (x, layers.Conv2D(8, 3, activation="hard_swish")(x))]
    logits, hidden = layers.Dense(3)(pooled[1]), layers.ReLU()(layers.Add()([layers.Dense(6)(part) for part in pooled]))
    score = layers.ReLU(6.0)(layers.Add()([layers.Dense(1)(hidden), layers.Dense(1)(layers.ReLU()(logits))]))
    return layers.Softmax()(layers.Multiply()([logits, layers.Dense(1, "sigmoid")(score)]))


def inverted_residual(x):
    """Its depthwise layers have channel counts that onnxruntime is slow with."""
    x = layers.DepthwiseConv2D(1, activation="relu")(layers.Conv2D(8, 3, padding="same", activation="relu")(x))
    wide = layers.DepthwiseConv2D(3, padding="same", activation="hard_swish")(
        layers.Conv2D(24, 1, activation="relu")(x)
    )
    squeezed = layers.Conv2D(4, 1, activation="relu")(layers.GlobalAveragePooling2D(keepdims=True)(wide))
    x = x + layers.Conv2D(8, 1)(wide * layers.Conv2D(24, 1, activation="sigmoid")(squeezed))
    return layers.Add()([layers.Dense(3)(layers.GlobalAveragePooling2D()(part)) for part in (x, wide)])


TINY = "no channels, sigmoid"
KINDS = {
    "mobile": ((10, 10, 3), (10, 10, 3), 3, mobile),
    "dense block": ((8, 8, 3), (8, 8, 3), 3, dense_block),
    "unfused ops": ((8, 8, 3), (8, 8, 3), 3, unfused_ops),
    "multi-label": ((8, 8, 3), (8, 8, 3), 3, lambda x: layers.Dense(3, "sigmoid")(layers.Flatten()(x))),
    "flat, logits": ((64,), (8, 8, 1), 3, lambda x: layers.Dense(3)(layers.Dense(16, "relu")(x))),
    TINY: ((8, 6), (8, 6, 1), 2, lambda x: layers.Dense(1, "sigmoid")(layers.Flatten()(x))),
    "channels first": ((3, 8, 8), (8, 8, 3), 3, channels_first),
    "gated": ((8, 8, 3), (8, 8, 3), 3, gated),
    "gated, grey": ((8, 8, 1), (8, 8, 1), 3, gated),
    "inverted residual": ((8, 8, 3), (8, 8, 3), 3, inverted_residual),
    "branches": ((8, 8, 3), (8, 8, 3), 3, residual),
}


@functools.cache
def source_of_kind(kind, scale):
    declared, _, _, body = KINDS[kind]
    keras.utils.set_random_seed(0)
    image = keras.Input(declared)
    return source_of(with_random_weights(keras.Model(image, body(image))), scale)


@pytest.mark.parametrize("format", CONVERTERS)
@pytest.mark.parametrize("kind", KINDS)
def test_any_model_takes_uint8_nhwc_and_gives_its_probabilities(kind, format):
    (_, shape, classes, _), source = KINDS[kind], source_of_kind(kind, "-1..1")
    pictures, batch = synthetic_pictures(shape, 40), 1 if format == "tflite" else None
    converter = CONVERTERS[format](source, pictures)
    for quantization, tolerance in (("none", 1e-5), ("fp16", 2e-3), ("int8-weights", 2e-2), ("int8", 4e-2)):
        content = converter.convert(Plan(PRECISIONS[quantization]), source.card)
        assert summarize(content).inputs == (Tensor("image", "uint8", (batch, *shape)),)
        assert summarize(content).outputs == (Tensor("probabilities", "float32", (batch, classes)),)
        np.testing.assert_allclose(Classifier(content).run(pictures), source.predict(pictures), atol=tolerance)
        # So few weights are not worth halving.
        assert summarize(content).precision.name == quantization or (kind, quantization) == (TINY, "fp16")


@pytest.mark.parametrize("kind", ["branches", "mobile", "dense block", "channels first", "gated"])
def test_int8_tflite_is_integer_from_the_pixels_to_the_logits(kind):
    _, shape, _, _ = KINDS[kind]
    source = source_of_kind(kind, "124,116,104/58,57,57")
    graph = unpack(file_of("tflite", source, Plan(INT8), synthetic_pictures(shape, 8))).subgraphs[0]
    floats = [tensor for tensor in graph.tensors if tensor.type == TensorType.FLOAT32]
    assert {int(np.prod(tensor.shape)) for tensor in floats} == {3}


@pytest.mark.parametrize("precision", [FLOAT, FP16])
def test_float_onnx_has_uint8_only_where_tensorrt_allows_it(precision):
    """As the file's input, with a Cast right after it. The photo front end must round its pixels without it."""
    source = source_of_kind("gated, grey", "-1..1")
    for front_end in (None, trace_front_end(source.card)):
        model = onnx.load_from_string(CONVERTERS["onnx"](source).convert(Plan(precision), source.card, front_end))
        graph = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph
        assert [node.op_type for node in graph.node if "image" in node.input] == ["Cast"]
        types = {info.type.tensor_type.elem_type for info in graph.value_info}
        assert onnx.TensorProto.UINT8 not in types | {tensor.data_type for tensor in graph.initializer}


def test_a_hard_swish_is_one_op_in_both_formats():
    source = source_of_kind("mobile", "0..1")
    for format, op in (("tflite", "HARD_SWISH"), ("onnx", "HardSwish")):
        summary = summarize(file_of(format, source, Plan(FLOAT)))
        assert [use.count for use in summary.ops if use.name == op] == [1]
        assert len(summary.layers) == 6


def test_an_int8_hard_swish_runs_in_xnnpack_and_keeps_both_of_its_bends(monkeypatch):
    monkeypatch.setattr(gates, "_HARMLESS_NOISE", np.inf)
    layer = layers.Conv2D(1, 1, activation="hard_swish")
    model = keras.Sequential([keras.Input((1, 1, 1)), layer, layers.Flatten(), head := layers.Dense(2, "softmax")])
    layer.set_weights([np.full((1, 1, 1, 1), 10), np.full(1, -4)])
    head.set_weights([np.array([[0.5, -0.5]]), np.zeros(2)])
    pixels = np.arange(256, dtype=np.uint8).reshape(-1, 1, 1, 1)
    content = file_of("tflite", source_of(model, "0..1"), Plan(INT8), pixels)
    assert {"ADD", "MUL"} == {use.name for use in summarize(content).ops} & {"ADD", "MUL", "HARD_SWISH"}
    inputs = pixels.ravel() / 25.5 - 4
    log_odds = -np.diff(np.log(Classifier(content).run(pixels))).ravel()
    np.testing.assert_allclose(log_odds, inputs * (inputs + 3).clip(0, 6) / 6, atol=0.08)


def test_the_precision_of_another_tools_file_goes_by_its_arithmetic(tmp_path):
    """Dynamic-range files quantize their activations as they run. Without that, only the weights are int8."""
    model = keras.Sequential([keras.Input((8, 8, 1)), layers.Flatten(), layers.Dense(32)])
    converter = tf.lite.TFLiteConverter.from_concrete_functions([stock.traced(model, 1).get_concrete_function()])
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    assert summarize(converter.convert()).precision == INT8
    quantize_dynamic(stock.to_float_onnx(model, tmp_path / "float.onnx"), tmp_path / "dynamic.onnx")
    assert summarize((tmp_path / "dynamic.onnx").read_bytes()).precision == INT8

    weights_only = onnx.load(tmp_path / "float.onnx")
    (weights,) = (tensor for tensor in weights_only.graph.initializer if len(tensor.dims) == 2)
    weights_only.graph.node.insert(0, onnx.helper.make_node("DequantizeLinear", ["stored", "step"], [weights.name]))
    weights.CopyFrom(onnx.numpy_helper.from_array(np.ones(weights.dims, np.int8), "stored"))
    weights_only.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(0.1), "step"))
    assert summarize(weights_only.SerializeToString()).precision.name == "int8-weights"


@pytest.mark.parametrize("format", CONVERTERS)
def test_the_same_inputs_give_the_same_file(stripes, format):
    first, second = (file_of(format, source_of(stripes.path), Plan(INT8), stripes.calibration) for _ in range(2))
    assert first == second


def test_the_photo_front_end_repeats_to_the_byte_in_other_processes():
    """tf2onnx walks sets, whose order changes with the process."""
    program = (
        "import hashlib, keras, specimens; from dataclasses import replace;"
        "from edgecnn_converters.converter import Plan; from edgecnn_converters.formats import CONVERTERS;"
        "from edgecnn_converters.graph.photo import trace_front_end; from edgecnn_runtime.precision import FLOAT;"
        "net = keras.Sequential([keras.Input((784,)), keras.layers.Dense(2, kernel_initializer='ones')]);"
        "source = specimens.source_of(net); card = replace(source.card, source='', preprocessing='ink');"
        "front_end = trace_front_end(card);"
        "print(hashlib.sha256(CONVERTERS['onnx'](source).convert(Plan(FLOAT), card, front_end)).hexdigest())"
    )
    environments = (os.environ | {"PYTHONHASHSEED": seed} for seed in "12")
    command = [sys.executable, "-c", program]
    runs = [subprocess.Popen(command, cwd=ROOT / "tests", env=env, stdout=subprocess.PIPE) for env in environments]
    first, second = (run.communicate()[0].strip() for run in runs)
    assert (len(first), first) == (64, second)


@pytest.mark.parametrize("format", CONVERTERS)
def test_a_plan_keeps_just_the_layer_that_it_names_in_float(stripes, format):
    plan = Plan(INT8, float_layers=frozenset([stripes.model.layers[2].name]))
    content = file_of(format, source_of(stripes.path), plan, stripes.calibration)
    assert [layer.precision for layer in summarize(content).layers] == ["int8", "float32", "int8"]


@pytest.mark.parametrize("format", CONVERTERS)
def test_an_op_that_a_format_lacks_names_its_layer(format):
    odd = layers.Lambda(lambda x: x * keras.ops.slogdet(x[..., 0])[0][:, None, None, None], name="odd_one")
    model = keras.Sequential([keras.Input((4, 4, 1)), odd, layers.Flatten(), layers.Dense(2)])
    with pytest.raises(ConversionError, match="odd_one"):
        file_of(format, source_of(model), Plan(FLOAT))


def test_int8_onnx_stays_on_integer_kernels_that_cannot_saturate(digit_exports, tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "optimized.onnx"), 3
    onnxruntime.InferenceSession(digit_exports / "model.onnx", options)
    ops = [node.op_type for node in onnx.load(options.optimized_model_filepath).graph.node if node.op_type != "Reshape"]
    assert ops == ["QLinearConv"] * 4 + ["QGemm", "DequantizeLinear", "Softmax"]
    model = onnx.load(digit_exports / "model.onnx")
    weights = [onnx.numpy_helper.to_array(t) for t in model.graph.initializer if t.data_type == onnx.TensorProto.INT8]
    # A pair of products must fit into 16 bits.
    assert 2 * 255 * max(int(np.abs(array).max()) for array in weights) < 2**15
    assert (model.ir_version, [(entry.domain, entry.version) for entry in model.opset_import]) == (8, [("", 17)])


def test_int8_tflite_runs_whole_in_xnnpack_with_one_scale_for_a_dense_layer(digit_exports):
    interpreter = Interpreter(str(digit_exports / "model.tflite"))
    interpreter.allocate_tensors()
    ops = interpreter._get_ops_details()
    (delegate,) = (op for op in ops if op["op_name"] == "DELEGATE")
    # All but the first op, which moves the pixels from uint8 to int8.
    assert ops[0]["outputs"][0] in delegate["inputs"]
    assert interpreter.get_output_details()[0]["index"] in delegate["outputs"]
    (weights,) = (op["inputs"][1] for op in ops if op["op_name"] == "FULLY_CONNECTED")
    # As stored, since the interpreter repeats the one scale for each unit.
    stored = unpack((digit_exports / "model.tflite").read_bytes()).subgraphs[0].tensors[weights]
    assert (stored.type, len(stored.quantization.scale)) == (TensorType.INT8, 1)


def test_the_default_recipe_fits_its_size_limits(digit_exports):
    for format in CONVERTERS:
        tensor, photo = ((digit_exports / f"{name}.{format}").stat().st_size for name in ("model", "model.photo"))
        assert tensor <= 50_000
        assert photo <= tensor + 24_000


def test_the_tiny_recipe_fits_into_11_and_a_half_kb_of_onnx():
    net = build_net(RECIPES["tiny"], Task((28, 28, 1), 10, strokes=True))
    net.set_weights([np.random.default_rng(0).uniform(0.01, 0.1, weights.shape) for weights in net.get_weights()])
    assert len(file_of("onnx", source_of(net, "0..255"), Plan(INT8), synthetic_pictures((28, 28, 1), 4))) <= 11_500
