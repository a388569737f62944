"""Every kind of model comes out with the same input and output, and int8 files run on the integer kernels."""

import keras
import numpy as np
import onnx
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter
from keras import layers

from edgecnn.training.architectures import build_net
from edgecnn.training.recipes import RECIPES
from edgecnn.training.task import Task
from edgecnn_converters.converter import Plan
from edgecnn_converters.errors import ConversionError
from edgecnn_converters.file_summary import summarize
from edgecnn_converters.formats import CONVERTERS
from edgecnn_converters.io_spec import synthetic_pictures
from edgecnn_converters.summary import Tensor
from edgecnn_converters.tflite.flatbuffer import TensorType, unpack
from edgecnn_runtime import Classifier
from edgecnn_runtime.precision import FLOAT, INT8, PRECISIONS
from specimens import source_of, with_random_weights


def residual(x):
    x = layers.Conv2D(8, 3, activation="relu6")(x)
    x = layers.Add()([x, layers.SeparableConv2D(8, 3, padding="same", activation="swish")(x)])
    x = layers.Concatenate()([x, layers.Conv2D(4, 1, activation="tanh")(x)])
    return layers.Dense(3, "softmax")(layers.GlobalAveragePooling2D()(x))


def channels_first(x):
    x = layers.MaxPool2D(data_format="channels_first")(layers.Conv2D(4, 3, data_format="channels_first")(x))
    return layers.Dense(3)(layers.Flatten()(x))


KINDS = {
    "flat, logits": ((64,), (8, 8, 1), 3, lambda x: layers.Dense(3)(layers.Dense(16, "relu")(x))),
    "no channels, sigmoid": ((8, 6), (8, 6, 1), 2, lambda x: layers.Dense(1, "sigmoid")(layers.Flatten()(x))),
    "channels first": ((3, 8, 8), (8, 8, 3), 3, channels_first),
    "branches": ((8, 8, 3), (8, 8, 3), 3, residual),
}


@pytest.mark.parametrize("format", CONVERTERS)
@pytest.mark.parametrize("kind", KINDS)
def test_any_model_takes_uint8_nhwc_and_gives_its_probabilities(kind, format):
    declared, shape, classes, body = KINDS[kind]
    keras.utils.set_random_seed(0)
    image = keras.Input(declared)
    source = source_of(with_random_weights(keras.Model(image, body(image))), "-1..1")
    pictures, batch = synthetic_pictures(shape, 40), 1 if format == "tflite" else None
    converter = CONVERTERS[format](source, pictures)
    for quantization, tolerance in (("none", 1e-5), ("fp16", 2e-3), ("int8", 4e-2)):
        content = converter.convert(Plan(PRECISIONS[quantization]))
        assert summarize(content).inputs == (Tensor("image", "uint8", (batch, *shape)),)
        assert summarize(content).outputs == (Tensor("probabilities", "float32", (batch, classes)),)
        np.testing.assert_allclose(Classifier(content).run(pictures), source.predict(pictures), atol=tolerance)


@pytest.mark.parametrize("format", CONVERTERS)
def test_the_same_inputs_give_the_same_file(stripes, format):
    first, second = (CONVERTERS[format](source_of(stripes.path), stripes.calibration) for _ in range(2))
    assert first.convert(Plan(INT8, gptq=True)) == second.convert(Plan(INT8, gptq=True))


@pytest.mark.parametrize("format", CONVERTERS)
def test_a_plan_keeps_just_the_layer_that_it_names_in_float(stripes, format):
    converter = CONVERTERS[format](source_of(stripes.path), stripes.calibration)
    content = converter.convert(Plan(INT8, float_layers=frozenset([list(converter.layers)[1]])))
    assert [layer.precision for layer in summarize(content).layers] == ["int8", "float32", "int8"]


@pytest.mark.parametrize("format", CONVERTERS)
def test_an_op_that_a_format_lacks_names_its_layer(format):
    odd = layers.Lambda(lambda x: x * keras.ops.slogdet(x[..., 0])[0][:, None, None, None], name="odd_one")
    model = keras.Sequential([keras.Input((4, 4, 1)), odd, layers.Flatten(), layers.Dense(2)])
    with pytest.raises(ConversionError, match="odd_one"):
        CONVERTERS[format](source_of(model)).convert(Plan(FLOAT))


def test_int8_onnx_stays_on_integer_kernels_that_cannot_saturate(digit_exports, tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "optimized.onnx"), 3
    onnxruntime.InferenceSession(digit_exports / "model.onnx", options)
    ops = [node.op_type for node in onnx.load(options.optimized_model_filepath).graph.node if node.op_type != "Reshape"]
    assert ops == ["QLinearConv"] * 4 + ["QGemm", "Softmax"]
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
        assert photo <= tensor + 20_000


def test_the_tiny_recipe_fits_into_11_kb_of_onnx():
    net = build_net(RECIPES["tiny"], Task((28, 28, 1), 10, strokes=True))
    net.set_weights([np.random.default_rng(0).uniform(0.01, 0.1, weights.shape) for weights in net.get_weights()])
    converter = CONVERTERS["onnx"](source_of(net, "0..255"), synthetic_pictures((28, 28, 1), 4))
    assert len(converter.convert(Plan(INT8))) <= 11_000
