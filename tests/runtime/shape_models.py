"""Three drawn shapes, and model files that tell them apart by comparing with templates."""

import io
from functools import cache

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from PIL import Image, ImageDraw

from edgecnn_runtime.card import ModelCard, seal

SHAPES = ("ring", "cross", "zed")


def draw(shape, canvas=(300, 300), box=(75, 75, 225, 225), width=8, pen="black", ground="white", mode="RGB"):
    image = ground.copy() if isinstance(ground, Image.Image) else Image.new(mode, canvas, ground)
    left, top, right, bottom = box
    painter = ImageDraw.Draw(image)
    if shape == "ring":
        painter.ellipse(box, outline=pen, width=width)
    elif shape == "cross":
        painter.line([(left + right) / 2, top, (left + right) / 2, bottom], pen, width)
        painter.line([left, (top + bottom) / 2, right, (top + bottom) / 2], pen, width)
    else:
        painter.line([left, top, right, top, left, bottom, right, bottom], pen, width)
    return image


def encode(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def template(shape):
    """The shape as MNIST would hold it: light on black, 20 of 28 pixels, centred on pixel 14."""
    box = (55, 55, 235, 235) if shape == "zed" else (45, 45, 245, 245)
    return np.asarray(draw(shape, (280, 280), box, 22, "white", "black", "L").reduce(10))


@cache
def _weights():
    templates = np.stack([template(shape).ravel() for shape in SHAPES], axis=1).astype(np.float32)
    return templates / np.linalg.norm(templates, axis=0) / 255


def expected_probabilities(batch):
    exponentials = np.exp(batch.reshape(len(batch), -1).astype(np.float64) @ _weights())
    return exponentials / exponentials.sum(axis=1, keepdims=True)


def card(**fields):
    return ModelCard(**{"labels": SHAPES, "input_shape": (28, 28, 1), "preprocessing": "ink", **fields})


def bare_onnx(batch="N", outputs=("probabilities",)):
    graph = helper.make_graph(
        [
            helper.make_node("Cast", ["image"], ["pixels"], to=TensorProto.FLOAT),
            helper.make_node("Flatten", ["pixels"], ["flat"]),
            helper.make_node("MatMul", ["flat", "weights"], ["logits"]),
            helper.make_node("Softmax", ["logits"], ["probabilities"]),
        ],
        "shapes",
        [helper.make_tensor_value_info("image", TensorProto.UINT8, [batch, 28, 28, 1])],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [batch, 3]) for name in outputs],
        [numpy_helper.from_array(_weights(), "weights")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def onnx_file(**fields):
    model = bare_onnx()
    helper.set_model_props(model, {"edgecnn": card(**fields).to_json()})
    return seal(model.SerializeToString())


@cache
def tflite_file():
    import tensorflow as tf

    @tf.function(autograph=False)
    def classify(image):
        return tf.nn.softmax(tf.reshape(tf.cast(image, tf.float32), (1, -1)) @ _weights())

    traced = classify.get_concrete_function(tf.TensorSpec((1, 28, 28, 1), tf.uint8))
    return seal(tf.lite.TFLiteConverter.from_concrete_functions([traced]).convert() + card().to_json().encode())


def noise(count, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (count, 28, 28, 1), np.uint8)
