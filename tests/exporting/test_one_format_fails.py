"""One format's failure does not cost the other its file, and a broken file of ours is not the user's fault."""

from pathlib import Path

import keras
import pytest
import tensorflow as tf
from keras import layers

import edgecnn
from edgecnn_converters.errors import ConversionError
from edgecnn_converters.formats import CONVERTERS
from edgecnn_converters.onnx import from_tensorflow

pytestmark = pytest.mark.usefixtures("workspace")


def resizing_model(*more):
    keras.utils.set_random_seed(0)
    resizing = layers.Resizing(45, 45, name="shrinker")
    return keras.Sequential([keras.Input((56, 56, 3)), resizing, *more, layers.Flatten(), layers.Dense(2)], name="net")


def written():
    return [format for format in CONVERTERS if Path(f"exports/net/model.{format}").exists()]


def test_an_op_that_tflite_lacks_still_leaves_a_proven_onnx_file():
    with pytest.raises(ConversionError, match=r"odd_one.*parity: pass\) was written. --format onnx"):
        edgecnn.export(resizing_model(layers.Lambda(tf.math.atan, name="odd_one")), scale="0..1")
    assert written() == ["onnx"]
    assert (
        edgecnn.check_parity("exports/net/model.onnx", reference="exports/net/parity/reference.npz").verdict == "pass"
    )


def test_a_file_of_ours_that_does_not_run_is_called_our_fault(monkeypatch):
    def spoil(graph, *_):
        for node in (node for node in graph.get_nodes() if node.type == "Resize"):
            node.set_attr("mode", "none of ONNX's")

    monkeypatch.setattr(from_tensorflow, "mend", spoil)
    with pytest.raises(ConversionError, match=r"fault is in edgecnn's conversion.*shrinker") as failure:
        edgecnn.export(resizing_model(), scale="0..1")
    assert ("Give a whole" in str(failure.value), written()) == (False, ["tflite"])


def test_a_crash_in_one_writer_spares_the_other_format(monkeypatch):
    monkeypatch.setattr(CONVERTERS["tflite"], "_write", lambda *_: {}["bug"])
    with pytest.raises(ConversionError, match=r"edgecnn failed to make model\.tflite: KeyError"):
        edgecnn.export(resizing_model(), scale="0..1")
    assert written() == ["onnx"]


def test_a_precision_whose_file_does_not_run_gives_way_to_the_next(monkeypatch):
    converter = CONVERTERS["onnx"]
    write = converter._write

    def break_all_but_float(self, graph, card):
        content = write(self, graph, card)
        return content if card.quantization == "none" else content.replace(b"Softmax", b"Softmix")

    monkeypatch.setattr(converter, "_write", break_all_but_float)
    (check,) = edgecnn.export(resizing_model(), "onnx", scale="0..1").exports
    assert (check.quantization, check.shipped, "does not run" in check.tried[-2].reason) == ("none", True, True)
