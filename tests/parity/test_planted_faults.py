"""The gate fails each fault, in both formats, with a card that claims all is well and with no card at all."""

import keras
import numpy as np
import pytest
from keras import layers

import edgecnn
from edgecnn.data import open_data
from edgecnn_converters.converter import Plan
from edgecnn_converters.formats import CONVERTERS
from edgecnn_runtime.precision import PRECISIONS
from specimens import STRIPE_CLASSES, source_of, train_on_stripes


def wrapped(model, before=lambda x: x, after=lambda x: x):
    return keras.Sequential([keras.Input((12, 12, 3)), layers.Lambda(before), model, layers.Lambda(after)])


def files_of(source, card, calibration, quantization, folder):
    paths = []
    for format, converter in CONVERTERS.items():
        content = converter(source, calibration).convert(Plan(PRECISIONS[quantization]), card)
        paths += [folder / f"carded.{format}", folder / f"bare.{format}"]
        paths[-2].write_bytes(content)
        paths[-1].write_bytes(content.replace(b"edgecnn_card", b"someone_else"))
    return paths


@pytest.fixture(scope="module")
def honest(stripes):
    return source_of(stripes.path, labels=STRIPE_CLASSES)


@pytest.fixture(scope="module")
def reference(stripes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    edgecnn.export(stripes.path, "onnx", quantize="none", data=stripes.data, out=folder)
    return folder / "parity" / "reference.npz"


def checks_of(model, honest, stripes, reference, folder, quantization="int8"):
    return edgecnn.check_parity(
        files_of(source_of(model), honest.card, stripes.calibration, quantization, folder), reference=reference
    ).exports


@pytest.mark.parametrize("quantization", ["int8", "fp16", "none"])
def test_honest_files_pass(honest, stripes, reference, tmp_path, quantization):
    checks = checks_of(stripes.model, honest, stripes, reference, tmp_path, quantization)
    assert [(check.verdict, check.quantization) for check in checks] == [("pass", quantization)] * 4


FAULTS = {
    "pixels of 0..255": {"before": lambda x: x * 255},
    "pixels of -1..1": {"before": lambda x: x * 2 - 1},
    "swapped labels": {"after": lambda p: keras.ops.matmul(p, np.eye(4, dtype="float32")[[1, 0, 2, 3]])},
    "BGR": {"before": lambda x: x[..., ::-1]},
    "transposed": {"before": lambda x: keras.ops.transpose(x, (0, 2, 1, 3))},
    "a constant": {"after": lambda p: p * 1e-9 + np.array([0.7, 0.1, 0.1, 0.1], "float32")},
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_fails(fault, honest, stripes, reference, tmp_path):
    checks = checks_of(wrapped(stripes.model, **FAULTS[fault]), honest, stripes, reference, tmp_path)
    assert [check.verdict for check in checks] == ["fail"] * 4


def test_nan_fails(honest, stripes, reference, tmp_path):
    model = wrapped(stripes.model, after=lambda p: p + 1e-9 * keras.ops.sqrt(0.9999 - p))
    checks = checks_of(model, honest, stripes, reference, tmp_path, "none")
    assert [(check.verdict, "NaN" in check.reason) for check in checks] == [("fail", True)] * 4


def test_augmentation_left_on_fails_though_it_costs_no_accuracy(honest, stripes, reference, tmp_path):
    """Frozen at one draw: a flip, which these classes do not mind."""
    checks = checks_of(wrapped(stripes.model, lambda x: x[:, :, ::-1]), honest, stripes, reference, tmp_path)
    assert [(check.verdict, "outputs differ" in check.reason) for check in checks] == [("fail", True)] * 4


def test_another_training_run_of_the_same_accuracy_fails(honest, stripes, reference, tmp_path):
    source = source_of(train_on_stripes(seed=1))
    files = files_of(source, honest.card, stripes.calibration, "int8", tmp_path)
    assert {check.verdict for check in edgecnn.check_parity(files, reference=reference).exports} == {"fail"}
    result = edgecnn.check_parity(files, reference=reference, max_drop="5%")
    assert [(check.verdict, check.drop_upper_bound < 0.05) for check in result.exports] == [("fail", True)] * 4


def test_calibration_on_noise_fails(digit_run, digit_exports, tmp_path):
    """The usual slip: random values of up to 1, for a model that takes 0..255."""
    noise = np.random.default_rng(0).integers(0, 2, (100, 28, 28, 1), np.uint8)
    source = source_of(digit_run.model_path, "0..255")
    files = files_of(source, source.card, noise, "int8", tmp_path)
    result = edgecnn.check_parity(files, reference=digit_exports / "parity/reference.npz")
    assert [check.verdict for check in result.exports] == ["fail"] * 4


def test_an_honest_file_departs_at_no_layer(digit_run, digit_exports):
    files = [digit_exports / "model.onnx", digit_exports / "model.tflite"]
    for check in edgecnn.check_parity(files, digit_run.folder, layers=True).exports:
        assert (check.departs_at, len(check.layers)) == (None, 5)


def test_a_failure_names_the_pictures_the_classes_and_the_layer(honest, stripes, tmp_path):
    broken = keras.models.clone_model(stripes.model)
    weights = stripes.model.get_weights()
    weights[2] = weights[2][:, :, ::-1]
    broken.set_weights(weights)
    files = files_of(source_of(broken), honest.card, stripes.calibration, "int8", tmp_path)
    truth = open_data(stripes.data).test.labels
    for check in edgecnn.check_parity(files, stripes.path, stripes.data, layers=True).exports:
        assert check.departs_at == stripes.model.layers[2].name
        first = check.changed[0]
        assert first.label == first.original == STRIPE_CLASSES[truth[first.position]] != first.export
        assert sum(loss.lost for loss in check.suffered) == pytest.approx(check.lost, rel=0.2)
    with pytest.raises(AssertionError, match=r"fail(.|\n)*suffered(.|\n)*became"):
        edgecnn.assert_parity(files[0], stripes.path, stripes.data)
