"""Models that 0.1.0 exported wrongly, with no option but their data. The figures are their authors'."""

import keras
import numpy as np
import pytest
from keras import layers

import edgecnn
from edgecnn.data import open_data
from edgecnn.errors import DataError
from edgecnn_converters.converter import Plan
from edgecnn_runtime import Classifier
from edgecnn_runtime.precision import FP16
from specimens import file_of, source_of

FASHION_NAMES = ("T-shirt", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot")


@pytest.mark.parametrize(
    ("model", "name", "accuracy"),
    [("bgr", "cifar10", 55.5), ("caffe", "cifar10", 55.6), ("l2_columns", "fashion", 87.1)],
)
def test_the_export_has_its_authors_accuracy(outside, outside_data, tmp_path, model, name, accuracy):
    for check in edgecnn.export(outside.parent / f"cases/{model}.keras", data=outside_data(name), out=tmp_path).exports:
        assert check.verdict == "pass"
        assert 100 * check.accuracy == pytest.approx(accuracy, abs=1)


def test_exchanged_cats_and_dogs_are_not_exported_in_the_usual_order(outside, tmp_path):
    with pytest.raises(DataError, match="3 = 5, 4 = 4, 5 = 3"):
        edgecnn.export(
            outside / "models/mlperf_resnet8", data=outside.parent / "cases/gate/cat_dog_swapped.npz", out=tmp_path
        )


def test_an_8_bit_softmax_on_flat_probabilities_does_not_pass(outside):
    files = (outside.parent / "cases/gate" / name for name in ("flat_int8.onnx", "flat.keras", "flat_100.npz"))
    assert edgecnn.check_parity(*files).verdict == "unproven"


def test_fashion_in_named_folders_keeps_its_trousers(outside, outside_data, tmp_path):
    with np.load(outside_data("fashion")) as arrays:
        named = {key: np.array(FASHION_NAMES)[value] if key[0] == "y" else value for key, value in arrays.items()}
    np.savez(tmp_path / "named.npz", **named)
    (check,) = edgecnn.export(
        outside / "models/fashion_h5_keras3", "onnx", data=tmp_path / "named.npz", out=tmp_path
    ).exports
    assert (Classifier(check.path).card.labels, check.accuracy > 0.88) == (FASHION_NAMES, True)


def test_the_rare_class_is_found_in_the_file_that_ships(outside, tmp_path):
    model, data = (outside.parent / f"cases/rare_class.{suffix}" for suffix in ("keras", "npz"))
    (check,) = edgecnn.export(model, "tflite", data=data, out=tmp_path).exports
    assert {entry.label: entry.accuracy for entry in edgecnn.evaluate(check.path, data).classes}["scratch"] == 1


@pytest.fixture(scope="module")
def mobilenet(outside, tmp_path_factory):
    """MobileNetV2, exported as fp16 with 150 test photos."""
    flowers, folder = open_data(outside / "photos/flowers"), tmp_path_factory.mktemp("mobilenet")
    for split, pictures in (("train", flowers.train.balanced_sample(60)), ("test", flowers.test.balanced_sample(150))):
        for name in map(pictures.name, range(len(pictures))):
            (link := folder / "photos" / split / name.partition("/")[2]).parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(outside / "photos/flowers" / name)
    path = outside / "backbones/flowers_mobilenet_v2.keras"
    result = edgecnn.export(path, quantize="fp16", data=folder / "photos", out=folder)
    return keras.saving.load_model(path), result, folder / "parity/reference.npz"


def test_150_photos_pass_an_honest_fp16_file_in_both_formats(mobilenet):
    _, result, reference = mobilenet
    assert [(check.verdict, check.images) for check in result.exports] == [("pass", 150)] * 2
    assert reference.stat().st_size < 50_000


MOBILENET_FAULTS = {
    "pixels of 0..1": (lambda x: x / 2 + 0.5, None),
    "BGR": (lambda x: x[..., ::-1], None),
    "transposed": (lambda x: keras.ops.transpose(x, (0, 2, 1, 3)), None),
    "augmentation": (lambda x: x[:, :, ::-1], None),
    "swapped labels": (None, lambda p: keras.ops.matmul(p, np.eye(5, dtype="float32")[[1, 0, 2, 3, 4]])),
    "a flattened softmax": (None, lambda p: keras.ops.softmax(0.25 * keras.ops.log(p + 1e-30))),
}


@pytest.mark.parametrize("fault", MOBILENET_FAULTS)
def test_a_planted_fault_fails_on_150_photos(mobilenet, tmp_path, fault):
    model, result, reference = mobilenet
    before, after = (layers.Lambda(step) if step else layers.Identity() for step in MOBILENET_FAULTS[fault])
    labels = result.exports[0].predictions.labels
    source = source_of(keras.Sequential([keras.Input((224, 224, 3)), before, model, after]), "-1..1", labels)
    (tmp_path / "model.onnx").write_bytes(file_of("onnx", source, Plan(FP16)))
    assert edgecnn.check_parity(tmp_path / "model.onnx", reference=reference).verdict == "fail"
