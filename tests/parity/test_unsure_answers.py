"""A file has to doubt what its original doubts, though no test picture shows it."""

import hashlib

import keras
import numpy as np
import pytest
import stock
from keras import layers

import edgecnn
from edgecnn.parity.strangers import strangers
from specimens import ROOT, json_of

pytestmark = pytest.mark.usefixtures("workspace")


@pytest.fixture
def without_doubt(stripes):
    """Exports a model that doubts pictures with green in them, which no class has. Gives it without those layers."""
    image = keras.Input((12, 12, 3))
    green = layers.Dense(1)
    doubt = layers.ReLU(max_value=0.98)(green(layers.GlobalAveragePooling2D()(image)))
    green.set_weights([np.array([[0], [40.0], [0]]), np.array([-7.0])])
    kept = layers.Multiply()([stripes.model(image), layers.Rescaling(-1.0, 1.0)(doubt)])
    keras.Model(image, layers.Add()([kept, layers.Rescaling(1 / 4)(doubt)])).save("doubting.keras")
    result = edgecnn.export("doubting.keras", "onnx", quantize="int8-weights", data=stripes.data, out="out")
    assert result.verdict == "pass"
    return stripes.model


def test_a_file_that_has_lost_unsure_fails(without_doubt, stripes):
    ours = edgecnn.export(without_doubt, "onnx", quantize="none", data=stripes.data, out="cut").exports[0].path
    foreign = stock.to_float_onnx(without_doubt, "foreign.onnx")
    for original in (
        ("--reference", "out/parity/reference.npz"),
        ("--source", "doubting.keras", "--data", stripes.data),
    ):
        checks = json_of("parity", "out/model.onnx", ours, foreign, *original, exit_code=1)["exports"]
        assert [check["verdict"] for check in checks] == ["pass", "fail", "fail"]
        assert [(check["evidence"], check["disagreements"]) for check in checks[1:]] == [("unsure", 0)] * 2


def test_an_older_reference_says_that_it_cannot_tell():
    v1, v2 = (ROOT / "tests/formats" / version for version in ("v1", "v2"))
    checks = edgecnn.check_parity([v2 / "model.onnx", v1 / "model.onnx"], reference=v2 / "parity/reference.npz").exports
    assert ["unsure answers were not checked" in "".join(check.notes) for check in checks] == [False, True]


@pytest.mark.parametrize(("shape", "digest"), [((28, 28, 1), "38b558b7abb42458"), ((96, 128, 3), "6b026c4ef1a4c8d0")])
def test_the_strangers_are_those_that_stored_references_were_made_with(shape, digest):
    assert hashlib.sha256(strangers(shape).pixels(shape).tobytes()).hexdigest()[:16] == digest
