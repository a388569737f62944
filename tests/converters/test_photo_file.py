import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from PIL import Image, ImageDraw

from edgecnn_runtime import Classifier
from edgecnn_runtime.backends import open_backend
from edgecnn_runtime.preprocessing import prepare

# Digits as polylines in a unit square.
DIGITS = {"7": [0, 0, 0.7, 0, 0.25, 1], "4": [0.55, 1, 0.55, 0, 0, 0.65, 0.75, 0.65], "1": [0.3, 0, 0.3, 1]}


def written(digit, canvas=(300, 300), corner=(90, 60), size=180, pen="black", ground="white"):
    picture = Image.new("RGB", canvas, ground)
    points = np.reshape(DIGITS[digit], (-1, 2)) * size + corner
    ImageDraw.Draw(picture).line(points.ravel().tolist(), pen, size // 12, joint="curve")
    return picture


SCENES = {
    "plain": {},
    "chalk": {"pen": "white", "ground": "black"},
    "at the top": {"corner": (90, 9)},
    "into a top corner": {"corner": (2, 2)},
    "into a bottom corner": {"corner": (172, 120)},
    "wide": {"canvas": (660, 300), "corner": (400, 60)},
    "tall": {"canvas": (300, 660), "corner": (90, 100), "ground": "silver"},
    "small": {"canvas": (1200, 1200), "corner": (900, 900), "size": 96},
}
BLANKS = [Image.new("RGB", size, ground) for size in [(300, 300), (400, 200)] for ground in ("white", "black", "tan")]


def as_the_note_says(pictures):
    return np.stack([prepare(picture, (128, 128, 3), "pad") for picture in pictures])


@pytest.fixture(params=["tflite", "onnx"])
def photo_file(request, digit_exports):
    return Classifier(digit_exports / f"model.photo.{request.param}")


@pytest.mark.parametrize("scene", SCENES)
def test_digits_are_read_in_any_frame(photo_file, scene):
    assert [photo_file.predict(written(digit, **SCENES[scene])).label for digit in DIGITS] == list(DIGITS)


def test_the_note_asks_for_padding(digit_exports):
    assert "pad it with black" in (digit_exports / "model.photo.tflite.md").read_text()


def test_a_blank_picture_gets_flat_probabilities(photo_file):
    np.testing.assert_allclose(photo_file.run(as_the_note_says(BLANKS)), 0.1, atol=1e-6)
    assert {photo_file.predict(picture).label for picture in BLANKS} == {None}


def rounded_to_fp16(path):
    """The file with every float result rounded, and so infinite past 65,504."""
    model = onnx.shape_inference.infer_shapes(onnx.load(path))
    floats = {value.name for value in model.graph.value_info if value.type.tensor_type.elem_type == TensorProto.FLOAT}
    nodes = []
    for node in model.graph.node:
        nodes.append(node)
        if (name := node.output[0]) in floats:
            node.output[0] = f"{name}/exact"
            nodes.append(helper.make_node("Cast", [f"{name}/exact"], [f"{name}/half"], to=TensorProto.FLOAT16))
            nodes.append(helper.make_node("Cast", [f"{name}/half"], [name], to=TensorProto.FLOAT))
    graph = helper.make_graph(nodes, "fp16", model.graph.input, model.graph.output, model.graph.initializer)
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version).SerializeToString()


def hard_pictures():
    checkers = Image.fromarray((np.indices((128, 128)).sum(axis=0) // 8 % 2 * 255).astype(np.uint8))
    scenes = [written(digit, **scene) for scene in SCENES.values() for digit in DIGITS]
    return as_the_note_says([*scenes, *BLANKS, checkers])


def test_the_onnx_file_is_right_in_fp16(digit_exports):
    path, pictures = digit_exports / "model.photo.onnx", hard_pictures()
    np.testing.assert_allclose(
        open_backend(rounded_to_fp16(path)).run(pictures), Classifier(path).run(pictures), atol=0.1
    )
