"""What a saved model says of itself beyond its graph: its loss, its size and its labels."""

import json
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest
import stock
from keras import layers, losses

import edgecnn
from edgecnn_converters.errors import ConversionError
from edgecnn_converters.file_summary import summarize
from edgecnn_converters.loading import load_model
from edgecnn_runtime import Classifier
from edgecnn_runtime.errors import ModelFileError
from specimens import source_of, write_folders

pytestmark = pytest.mark.usefixtures("workspace")

LEVELS = np.array([0, 0.2, 0.5, 1], np.float32)
PICTURES = np.uint8(np.rint(LEVELS * 250)).repeat(16).reshape(-1, 4, 4, 1)
FROM_LOGITS = losses.BinaryCrossentropy(from_logits=True)


def head(slopes, offsets, loss, activation=None):
    """Its scores are `slopes * level + offsets`, for pixels of 0..250."""
    dense = layers.Dense(len(slopes), activation)
    model = keras.Sequential([keras.Input((4, 4, 1)), layers.GlobalAveragePooling2D(), dense])
    dense.set_weights([np.array([slopes]) / 250, np.array(offsets)])
    if loss:
        model.compile(loss=loss)
    return model


def exported(model, format="onnx", **options):
    (check,) = edgecnn.export(model, format, quantize="none", scale="0..255", out="out", force=True, **options).exports
    assert check.verdict == "pass"
    return Classifier(check.path)


def sigmoid(scores):
    return 1 / (1 + np.exp(-scores))


@pytest.mark.parametrize("saved_as", [None, "model.keras", "model.h5"])
@pytest.mark.parametrize("loss", [FROM_LOGITS, "binary_crossentropy", losses.BinaryFocalCrossentropy(from_logits=True)])
def test_multi_label_logits_get_a_sigmoid_each(loss, saved_as):
    model = head([4, 6, -3], [-1, 1, 2], loss)
    if saved_as:
        model.save(saved_as)
    source = source_of(saved_as or model, "0..255")
    np.testing.assert_allclose(source.predict(PICTURES), sigmoid(model(PICTURES).numpy()), atol=1e-5)


def test_the_loss_is_read_from_keras2s_notes_in_a_saved_model():
    head([4, 6], [-1, 1], None).export("saved", verbose=False)
    notes = {"training_config": {"loss": {"class_name": "BinaryCrossentropy", "config": {"from_logits": True}}}}
    Path("saved/keras_metadata.pb").write_bytes(b"\n\x80\x01" + json.dumps(notes).encode() + b"2\x04")
    assert source_of("saved", "0..255").io.output == "sigmoid"


@pytest.mark.parametrize("format", ["onnx", "tflite"])
def test_the_file_of_multi_label_logits_says_so(format):
    file = exported(head([4, 6], [-1, 1], FROM_LOGITS), format)
    assert file.card.output == "sigmoid"
    np.testing.assert_allclose(file.run(PICTURES), sigmoid(np.outer(LEVELS, [4, 6]) + np.array([-1, 1])), atol=1e-5)


@pytest.mark.parametrize(
    ("slope", "offset", "loss", "activation", "expected"),
    [
        (2, -0.5, "mse", None, [0, 0, 0.5, 1]),
        (2, -0.5, losses.Huber(), None, [0, 0, 0.5, 1]),
        (2, -0.5, "binary_crossentropy", None, [0, 0, 0.5, 1]),
        # The made-up pictures are dark enough to leave this one within 0 to 1.
        (1.2, 0.1, None, None, [0.1, 0.34, 0.7, 1]),
        (0.5, 0.1, FROM_LOGITS, None, sigmoid(0.5 * LEVELS + 0.1)),
        (2, -0.5, FROM_LOGITS, "sigmoid", sigmoid(2 * LEVELS - 0.5)),
        (2, -0.5, "mse", "tanh", sigmoid(np.tanh(2 * LEVELS - 0.5))),
        (2, -0.5, "hinge", None, sigmoid(2 * LEVELS - 0.5)),
    ],
)
def test_one_unit_is_read_by_its_loss_and_stays_a_probability(slope, offset, loss, activation, expected):
    answers = exported(head([slope], [offset], loss, activation)).run(PICTURES)
    np.testing.assert_allclose(answers, np.stack([1 - np.array(expected), expected], axis=1), atol=1e-5)


def test_a_sigmoid_head_gets_no_clip():
    exported(head([4, 6], [-1, 1], "binary_crossentropy", "sigmoid"), "tflite")
    assert not {"MINIMUM", "RELU_0_TO_1"} & {op.name for op in summarize(Path("out/model.tflite").read_bytes()).ops}


@pytest.mark.parametrize(("slopes", "offsets", "loss"), [([4, 6], [-1, 1], FROM_LOGITS), ([4], [-1], "mse")])
def test_another_tools_file_of_bare_scores_is_read_as_its_source_is(slopes, offsets, loss):
    source, other = head(slopes, offsets, loss), head(slopes, np.add(offsets, 0.5), loss)
    for model, verdict in ((source, "pass"), (other, "fail")):
        file = stock.to_float_onnx(model, Path("theirs.onnx"))
        assert edgecnn.check_parity(file, source, scale="0..255").verdict == verdict


def any_size(*first_layers):
    return keras.Sequential([keras.Input((None, None, 3)), *first_layers, layers.GlobalMaxPool2D(), layers.Dense(2)])


def test_a_model_of_any_size_takes_that_of_its_resizing_layer():
    nested = keras.Sequential([layers.Rescaling(1 / 255), layers.Resizing(12, 20)])
    model = any_size(nested, layers.Conv2D(2, 3), layers.Resizing(5, 5))
    assert exported(model).card.input_shape == (12, 20, 3)
    assert exported(model, image_size=16).card.input_shape == (16, 16, 3)
    card = exported(any_size(layers.Rescaling(1 / 255), layers.Resizing(8, 8, crop_to_aspect_ratio=True))).card
    assert (card.input_shape, card.preprocessing) == ((8, 8, 3), "crop")


def test_a_resizing_of_feature_maps_says_nothing_of_the_pictures():
    with pytest.raises(ConversionError, match="--image-size"):
        exported(any_size(layers.Conv2D(2, 3), layers.Resizing(5, 5)))


def write_teachable_machine(kind, labels):
    """Its first class is the dark pictures."""
    model = head([-9, 9], [4, -4], None, "softmax")
    Path("tm").mkdir()
    if kind == "keras":
        model.save("tm/keras_model.h5")
        Path("tm/labels.txt").write_text("".join(f"{number} {label}\n" for number, label in enumerate(labels)))
        return
    weights = [{"name": weight.path, "shape": list(weight.shape), "dtype": "float32"} for weight in model.weights]
    topology = json.loads(model.to_json()) | {"keras_version": "3"}
    content = {"modelTopology": topology, "weightsManifest": [{"paths": ["weights.bin"], "weights": weights}]}
    Path("tm/model.json").write_text(json.dumps(content))
    Path("tm/weights.bin").write_bytes(b"".join(weight.tobytes() for weight in model.get_weights()))
    Path("tm/metadata.json").write_text(json.dumps({"tmVersion": "2.4.7", "labels": labels, "imageSize": 4}))


@pytest.mark.parametrize("kind", ["tensorflow.js", "keras"])
def test_teachable_machines_labels_are_read(kind):
    write_teachable_machine(kind, ["night", "2 suns"])
    assert exported("tm").card.labels == ("night", "2 suns")
    assert exported("tm", labels=["a", "b"]).card.labels == ("a", "b")


def test_data_with_other_names_overrules_the_saved_labels():
    write_teachable_machine("tensorflow.js", ["Class 1", "Class 2"])
    pictures = np.random.default_rng(0).integers(0, 60, (80, 4, 4, 1)) + np.arange(80).reshape(-1, 1, 1, 1) % 2 * 190
    write_folders("data", pictures, ["night", "day"] * 40)
    assert exported("tm", data="data", preprocess="resize").card.labels == ("night", "day")


@pytest.mark.parametrize(("package", "advice"), [("keras_cv", "pip install keras-cv"), ("keras_mine", "live model")])
def test_a_model_from_a_missing_package_is_not_called_damaged(package, advice):
    config = {"module": f"{package}.src.models", "class_name": "Net", "config": {}, "registered_name": f"{package}>Net"}
    head([1], [0], None).save_weights("model.weights.h5")
    with zipfile.ZipFile("net.keras", "w") as archive:
        archive.writestr("config.json", json.dumps(config))
        archive.write("model.weights.h5")
    with pytest.raises(ModelFileError, match=advice) as refusal:
        load_model("net.keras")
    assert "damaged" not in str(refusal.value)
