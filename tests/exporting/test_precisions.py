"""Which precision `export` ships, and what it says about the choice."""

import itertools
import re

import keras
import numpy as np
import pytest

import edgecnn
from edgecnn.cli import progress
from edgecnn_converters.file_summary import summarize
from edgecnn_converters.quantization import quantizer
from edgecnn_runtime import Classifier
from specimens import command, json_of, striped_pictures

pytestmark = pytest.mark.usefixtures("workspace")


def uneven(stripes, copies):
    """The first layer's channels differ ten-thousandfold, behind an op that no scale passes through.

    A dense layer, which hands on `copies` of its input, sets how small a share of the weights the convolutions are.
    """
    weights, factors = stripes.model.get_weights(), np.geomspace(0.01, 100, 12)
    weights[:3] = weights[0] * factors, weights[1] * factors, weights[2] / factors[:, None]
    first, *middle, _ = keras.models.clone_model(stripes.model).layers
    body = [first, keras.layers.ELU(name="barrier"), *middle, keras.layers.Dense(144 * copies, "relu", use_bias=False)]
    model = keras.Sequential([keras.Input((12, 12, 3)), *body, keras.layers.Dense(4)])
    head = np.tile(np.eye(144), copies), np.tile(weights[4], (copies, 1)) / copies, weights[5]
    model.set_weights([*weights[:4], *head])
    return model


def test_int8_keeps_the_layers_to_blame_in_float_and_names_them(stripes):
    model = uneven(stripes, copies=8)
    for check in edgecnn.export(model, data=stripes.data, out="out").exports:
        assert (check.quantization, check.verdict) == ("int8", "pass"), check.tried
        precisions = [layer.precision for layer in summarize(check.path.read_bytes()).layers]
        assert precisions == ["float32", "float32", "int8", "int8"]
        assert model.layers[0].name in check.notes[0]


def test_hopeless_int8_is_given_up_without_being_fitted(stripes, monkeypatch):
    monkeypatch.setattr(quantizer.Quantizer, "int8", lambda *_: pytest.fail("It was fitted."))
    model = uneven(stripes, copies=1)
    (check,) = edgecnn.export(model, "onnx", data=stripes.data, out="out").exports
    skipped = check.tried[0]
    assert (skipped.quantization, skipped.verdict, check.verdict) == ("int8", "skipped", "pass")
    assert model.layers[0].name in skipped.reason


def test_a_failure_says_which_layer_is_to_blame_and_what_to_try(stripes):
    model = uneven(stripes, copies=1)
    model.save("uneven.keras")
    result = command("export", "uneven.keras", "--format", "onnx", "--data", stripes.data, "--quantize", "int8")
    assert result.exit_code == 1
    assert f"'{model.layers[0].name}'" in result.stdout
    assert "Try --quantize int8-weights" in result.stdout


def test_int8_weights_is_a_third_of_float_at_most_and_has_no_integer_arithmetic(stripes):
    model = uneven(stripes, copies=12)
    small, large = (
        edgecnn.export(model, quantize=name, data=stripes.data, out=name).exports for name in ("int8-weights", "none")
    )
    for check, exact in zip(small, large, strict=True):
        assert (check.verdict, Classifier(check.path).card.quantization) == ("pass", "int8-weights")
        assert check.bytes < 0.32 * exact.bytes
        assert not any(layer.integer_arithmetic for layer in summarize(check.path.read_bytes()).layers)


def test_micro_takes_no_int8_weights(stripes):
    result = command("export", stripes.path, "--quantize", "int8-weights", "--c-array", "--data", stripes.data)
    assert (result.exit_code, "TFLite Micro" in result.stderr) == (2, True)


def test_with_few_images_auto_ships_a_proven_precision_and_int8_only_by_name(stripes):
    pictures, truth = striped_pictures(40, seed=3)
    np.savez("few.npz", x_train=pictures, y_train=truth, x_test=pictures, y_test=truth)
    options = ("export", stripes.path, "--format", "onnx", "--data", "few.npz", "--scale", "0..1")
    (auto,), (named,) = json_of(*options)["exports"], json_of(*options, "--quantize", "int8")["exports"]
    assert (auto["verdict"], auto["tried"][0]["verdict"]) == ("pass", "skipped")
    assert "at least 50" in auto["tried"][0]["reason"]
    assert (named["quantization"], named["verdict"], named["shipped"]) == ("int8", "unproven", True)


def test_verbose_export_prints_its_evidence_floats_speed_and_when_piped_its_progress(stripes, monkeypatch):
    clock = itertools.count(step=3)
    monkeypatch.setattr(progress, "monotonic", lambda: next(clock))
    shown = command("export", stripes.path, "--format", "onnx", "--data", stripes.data, "--verbose").output
    assert "model.onnx: pass. Accuracy" in shown
    assert re.search(r"In float, its latency would be \d+ us", shown)
    assert re.search(r"model.onnx \(int8\): rounding the layers: \d+%, \d+ s left", shown)
