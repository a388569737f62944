"""A stranger's habits are found from the data: the file answers as the model did for its author."""

from pathlib import Path

import keras
import numpy as np
import pytest
from keras import layers
from PIL import Image

import edgecnn
from edgecnn.data import open_data
from edgecnn.errors import DataError, UsageError
from edgecnn.models.label_order import LabelOrder
from edgecnn_runtime import Classifier
from specimens import command, write_folders

pytestmark = pytest.mark.usefixtures("workspace")
NAMES = np.array(["ant", "Bee", "cat", "Dog", "eel"])
PREPROCESS = keras.applications.imagenet_utils.preprocess_input
HABITS = {
    "0..1": lambda x: x / 255,
    "0..255": lambda x: x,
    "-1..1": lambda x: x / 127.5 - 1,
    "caffe": lambda x: PREPROCESS(x.copy(), mode="caffe"),
    "torch": lambda x: PREPROCESS(x.copy(), mode="torch"),
    "l2": lambda x: keras.utils.normalize(x, axis=1),
    "l2 over channels": keras.utils.normalize,
}


def patterns(count, seed):
    """Each class is a faint colour pattern, in enough noise that a wrong convention costs accuracy."""
    random, truth = np.random.default_rng(seed), np.arange(count) % 5
    prototypes = np.random.default_rng(0).normal((90, 130, 160), 9, (5, 6, 6, 3))
    return (prototypes[truth] + random.normal(0, 22, (count, 6, 6, 3))).clip(0, 255).astype(np.uint8), truth


def authors_model(habit, bgr=False, order=range(5)):
    """A net trained behind a habit, with output `order[c]` for class c; and its outputs on the test pictures."""

    def prepared(pictures):
        return HABITS[habit](pictures[..., :: -1 if bgr else 1].astype(np.float32))

    (pictures, truth), (test, test_truth) = patterns(1_500, seed=1), patterns(1_000, seed=2)
    np.savez("data.npz", x_train=pictures, y_train=NAMES[truth], x_test=test, y_test=NAMES[test_truth])
    keras.utils.set_random_seed(0)
    body = [layers.Flatten(), layers.BatchNormalization(momentum=0.7), layers.Dense(24, "tanh")]
    model = keras.Sequential([keras.Input((6, 6, 3)), *body, layers.Dense(5, "softmax")])
    model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")
    model.fit(prepared(pictures), np.array(order)[truth], epochs=2, batch_size=100, verbose=0)
    outputs = model.predict_on_batch(prepared(test))[:, order]
    return model, outputs, np.mean(outputs.argmax(axis=1) == test_truth)


@pytest.mark.parametrize("bgr", [False, True], ids=["rgb", "bgr"])
@pytest.mark.parametrize("habit", HABITS)
def test_every_convention_in_any_label_order_gives_the_authors_accuracy(habit, bgr):
    order = np.random.default_rng([list(HABITS).index(habit), bgr]).permutation(5)
    model, _, accuracy = authors_model(habit, bgr, order)
    assert accuracy > 0.8
    (check,) = edgecnn.export(model, "onnx", quantize="none", data="data.npz", out="out").exports
    test, truth = patterns(1_000, seed=2)
    labels = [prediction.label for prediction in Classifier(check.path).predict_many(test)]
    assert check.accuracy == np.mean(labels == NAMES[truth]) >= accuracy - 0.002


@pytest.mark.parametrize(
    ("habit", "bgr", "printed"),
    [
        ("0..1", True, "0..1, BGR"),
        ("caffe", False, "caffe, BGR"),
        ("torch", False, "torch, RGB"),
        ("l2", False, "l2-col"),
    ],
)
def test_the_convention_is_printed_and_goes_inside_both_files(habit, bgr, printed):
    model, outputs, _ = authors_model(habit, bgr, order=[3, 0, 4, 1, 2])
    model.save("model.keras")
    result = command("export", "model.keras", "--data", "data.npz", "--quantize", "none")
    assert f"Input scaling: {printed}" in result.stderr
    assert "0 = Bee, 1 = Dog, 2 = eel, 3 = ant, 4 = cat" in result.stderr
    for format in ("onnx", "tflite"):
        given = Classifier(f"exports/model/model.{format}").run(patterns(1_000, seed=2)[0])
        np.testing.assert_allclose(given[:, [3, 0, 4, 1, 2]], outputs, atol=1e-3)


def test_without_data_the_options_name_the_convention():
    model, outputs, _ = authors_model("-1..1", bgr=True)
    (check,) = edgecnn.export(model, "onnx", quantize="none", scale="-1..1", channels="bgr", out="out").exports
    np.testing.assert_allclose(Classifier(check.path).run(patterns(1_000, seed=2)[0]), outputs, atol=1e-4)


def test_labels_that_the_data_contradicts_are_refused_with_the_order_that_fits():
    model, _, accuracy = authors_model("0..1")
    with pytest.raises(DataError, match="fits is: 0 = ant, 1 = Bee, 2 = cat, 3 = Dog, 4 = eel"):
        edgecnn.export(model, data="data.npz", labels=NAMES[[0, 1, 3, 2, 4]], out="out")
    Path("labels.txt").write_text("1. Ant\n2. bee\n3. CAT\n4. dog\n5. Eel\n")
    score = edgecnn.evaluate(model, "data.npz", labels="labels.txt")
    assert ([entry.label for entry in score.classes], score.accuracy) == (["Ant", "bee", "CAT", "dog", "Eel"], accuracy)


def test_an_order_that_the_pictures_do_not_show_is_asked_for():
    model, _, _ = authors_model("0..1", order=[3, 0, 4, 1, 2])
    kernel, bias = model.layers[-1].get_weights()
    kernel[:, 3], bias[3] = kernel[:, 0], bias[0]
    model.layers[-1].set_weights([kernel, bias])
    with pytest.raises(DataError, match="do not show clearly which output"):
        edgecnn.evaluate(model, "data.npz")


def test_the_usual_order_stands_only_where_the_pictures_support_it():
    """Ten classes, of which 3 and 5 are hard to tell apart, as cats and dogs are."""
    random, usual, exchanged = np.random.default_rng(0), np.arange(10), np.array([0, 1, 2, 5, 4, 3, 6, 7, 8, 9])
    means = 3.0 * np.eye(10)
    means[[3, 5], [5, 3]] = 2.2

    def stands(order, each):
        truth = np.repeat(usual, each)
        logits = 3 * (means[truth] + random.normal(size=(len(truth), 10)))[:, order]
        found = LabelOrder.find(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True), truth, 10, [usual])
        return found.expected == 0 and found.evidence in ("clear", "supported")

    assert max(sum(stands(exchanged, each) for _ in range(200)) for each in (3, 10)) <= 6
    assert sum(stands(usual, 25) for _ in range(100)) >= 95


def test_two_outputs_that_no_picture_tells_apart_are_asked_for_though_the_order_is_usual():
    model, _, _ = authors_model("0..1")
    kernel, bias = model.layers[-1].get_weights()
    kernel[:, 3], bias[3] = kernel[:, 0], bias[0]
    model.layers[-1].set_weights([kernel, bias])
    with pytest.raises(DataError, match="do not show clearly which output"):
        edgecnn.export(model, "onnx", data="data.npz", out="out")
    (check,) = edgecnn.export(model, "onnx", quantize="none", data="data.npz", labels=NAMES, out="out").exports
    assert edgecnn.check_parity(check.path, model, "data.npz", labels=NAMES).verdict == "pass"


def test_conventions_that_answer_alike_raise_no_question_and_others_do():
    """The model reads red alone. The classes lie in the brightness, which is the same in blue, but for the noise."""
    model = keras.Sequential([keras.Input((2, 2, 3)), layers.GlobalAveragePooling2D(), layers.Dense(2, "softmax")])
    model.layers[-1].set_weights([np.array([[0, 20.0], [0, 0], [0, 0]]), np.array([10.0, 0])])
    random, truth = np.random.default_rng(0), np.arange(400) % 2
    pixels = random.normal(100 + 55 * truth[:, None, None, None], 50, (400, 2, 2, 2)).clip(0, 255).astype(np.uint8)
    np.savez("grey.npz", x=pixels[..., [0, 0, 0]], y=truth)
    np.savez("colour.npz", x=np.concatenate([pixels[..., [0, 0, 1]], pixels[..., [1, 0, 0]]]), y=np.tile(truth, 2))
    assert edgecnn.evaluate(model, "grey.npz").accuracy > 0.8
    with pytest.raises(UsageError, match="--channels"):
        edgecnn.evaluate(model, "colour.npz")


def test_a_multi_label_head_keeps_its_values():
    model, _, _ = authors_model("0..1")
    head = layers.Dense(5, "sigmoid")
    tagger = keras.Sequential([keras.Input((6, 6, 3)), *model.layers[:-1], head])
    head.set_weights([model.layers[-1].kernel, model.layers[-1].bias - 2])
    pictures = patterns(50, seed=3)[0]
    for check in edgecnn.export(tagger, quantize="none", data="data.npz", out="out").exports:
        classifier = Classifier(check.path)
        assert (check.verdict, classifier.card.output) == ("pass", "sigmoid")
        values = [list(classifier.predict(picture).probabilities.values()) for picture in pictures]
        np.testing.assert_allclose(values, tagger.predict_on_batch(pictures / 255), atol=1e-4)


@pytest.fixture(scope="module")
def digits():
    sample = open_data("mnist-sample").test.balanced_sample(300)
    return sample.pixels((28, 28, 1)), sample.labels


def test_a_hundred_digits_in_any_folder_get_ink(digit_run, digits):
    write_folders("things", digits[0][:100], digits[1][:100])
    model = keras.saving.load_model(digit_run.model_path)
    model.save("model.keras")
    result = command("export", "model.keras", "--data", "things", "--format", "onnx", "--quantize", "none")
    assert "Preprocessing: ink" in result.stderr
    assert Classifier("exports/model/model.onnx").card.preprocessing == "ink"
    assert Path("exports/model/model.photo.onnx").exists()


def test_photos_of_digits_are_identified_through_ink(digit_run, digits):
    photos = [np.array(Image.fromarray(200 - digit[..., 0] // 2).resize((90, 90))) for digit in digits[0][:100]]
    write_folders("photos", np.stack(photos), digits[1][:100])
    assert edgecnn.evaluate(keras.saving.load_model(digit_run.model_path), "photos").accuracy > 0.9


def test_a_folder_named_mnist_decides_nothing():
    labels = np.arange(300) % 2
    write_folders("MNIST", np.random.default_rng(0).normal(80 + 90 * labels[:, None, None], 4, (300, 28, 28)), labels)
    assert edgecnn.train("MNIST", "mlp", steps=150).preprocessing == "resize"


def test_a_printed_accuracy_is_what_predict_gets(digit_run, digits):
    """Small marks in a corner, which `ink` enlarges, and blank pictures, which get no label."""
    images, truth = digits[0].copy(), digits[1]
    images[:60] = np.pad(images[:60, ::2, ::2], ((0, 0), (0, 14), (0, 14), (0, 0)))
    images[60:90] = np.arange(30)[:, None, None, None]
    np.savez("test.npz", x_train=digits[0][:50] // 2, y_train=truth[:50], x_test=images, y_test=truth)
    for check in edgecnn.export(digit_run.folder, "onnx", quantize="none", data="test.npz", out="out").exports:
        labels = np.array([prediction.label for prediction in Classifier(check.path).predict_many(images)])
        assert (
            check.accuracy == edgecnn.evaluate(check.path, "test.npz").accuracy == np.mean(labels == truth.astype(str))
        )
