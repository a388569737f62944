"""Keras files of every era give the answers of the Keras that saved them."""

import base64
import json
import shutil
import zipfile
from pathlib import Path

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

from edgecnn_converters.loading import load_model

KERAS2 = Path(__file__).with_name("keras2")
ANSWERS = dict(np.load(KERAS2 / "answers.npz"))
IMAGES = ANSWERS["images"]


def answers_of(path, images=IMAGES, **options):
    return np.asarray(load_model(path, **options).call(tf.constant(images)))


def write_h5(path, config, weights, **attributes):
    """A file as a Keras that no longer installs wrote it. `weights` is by layer, then by name."""
    with h5py.File(path, "w") as file:
        file.attrs.update(model_config=json.dumps(config), **attributes)
        for layer, values in weights.items():
            group = file.create_group(f"model_weights/{layer}")
            group.attrs["weight_names"] = [name.encode() for name in values]
            group.update(values)
    return path


@pytest.mark.parametrize("suffix", [".h5", ".keras"])
@pytest.mark.parametrize("name", ["transfer_learning", "changed_meanings"])
def test_keras2_file_answers_as_keras2_did(name, suffix):
    np.testing.assert_allclose(answers_of(KERAS2 / (name + suffix)), ANSWERS[name], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("suffix", [".h5", ".keras"])
def test_keras2_mixed_precision_runs_in_float32(suffix):
    answers = answers_of(KERAS2 / f"mixed_precision{suffix}")
    assert answers.dtype == np.float32
    np.testing.assert_allclose(answers, ANSWERS["mixed_precision"], atol=5e-3)


def test_rebuilt_model_traces_for_any_batch():
    model = load_model(KERAS2 / "transfer_learning.h5")
    traced = tf.function(model.call, input_signature=[tf.TensorSpec((None, 8, 8, 3))])
    for answers in (traced(IMAGES), model.predict(IMAGES)):
        np.testing.assert_allclose(answers, ANSWERS["transfer_learning"], atol=1e-5)


def test_kind_is_told_by_content_and_the_file_is_left_alone(tmp_path):
    for source, misnamed in [("changed_meanings.h5", "a.keras"), ("changed_meanings.keras", "b.h5")]:
        shutil.copy(KERAS2 / source, tmp_path / misnamed)
        np.testing.assert_allclose(answers_of(tmp_path / misnamed), ANSWERS["changed_meanings"], rtol=1e-4)
        assert (tmp_path / misnamed).read_bytes() == (KERAS2 / source).read_bytes()
        assert load_model(tmp_path / misnamed).fingerprint == load_model(KERAS2 / source).fingerprint


def test_keras_213_archive_written_on_windows_finds_its_weights(tmp_path):
    with zipfile.ZipFile(KERAS2 / "changed_meanings.keras") as archive:
        archive.extractall(tmp_path)
    with h5py.File(tmp_path / "model.weights.h5", "r+") as file:
        for layer in list(file["layers"]):
            file.move(f"layers/{layer}", f"_layer_checkpoint_dependencies\\{layer}")
    np.testing.assert_allclose(answers_of(tmp_path), ANSWERS["changed_meanings"], rtol=1e-4)


@pytest.mark.parametrize(("ending", "flipped"), [("", True), (":0", False)], ids=["theano", "tensorflow"])
def test_keras1_kernels_are_flipped_only_for_theano(tmp_path, ending, flipped):
    convolution = {"name": "c", "nb_filter": 2, "nb_row": 2, "nb_col": 2, "border_mode": "valid", "subsample": [1, 1]}
    convolution |= {"dim_ordering": "th", "bias": False, "init": "uniform", "W_regularizer": None}
    config = [
        {"class_name": "Convolution2D", "config": convolution | {"batch_input_shape": [None, 1, 2, 2]}},
        {"class_name": "Dropout", "config": {"name": "d", "p": 0.5}},
        {"class_name": "Flatten", "config": {"name": "f"}},
    ]
    kernel = np.arange(8, dtype=np.float32).reshape(2, 1, 2, 2)
    weights = {"c": {f"c_W{ending}": kernel}}
    path = write_h5(tmp_path / "m.h5", {"class_name": "Sequential", "config": config}, weights, keras_version="1.2.2")
    top_left_only = np.array([[[[1, 0], [0, 0]]]], np.float32)
    assert answers_of(path, top_left_only).tolist() == [[3, 7] if flipped else [0, 4]]


def test_graph_node_layer_of_early_tensorflow_2_keeps_its_operands_in_order(tmp_path):
    subtract = {"name": "sub", "node_def": {"op": "Sub", "input": ["x", "y"]}, "constants": {"0": 10.0}}
    graph = [
        {"class_name": "InputLayer", "name": "in", "config": {"name": "in", "batch_input_shape": [None, 2]}},
        {"class_name": "TensorFlowOpLayer", "name": "sub", "config": subtract, "inbound_nodes": [[["in", 0, 0, {}]]]},
    ]
    config = {"name": "m", "layers": graph, "input_layers": [["in", 0, 0]], "output_layers": [["sub", 0, 0]]}
    path = write_h5(tmp_path / "m.h5", {"class_name": "Model", "config": config}, {}, keras_version="2.2.4-tf")
    assert answers_of(path, np.float32([[1, 2]])).tolist() == [[9, 8]]


class OwnInitializer(keras.initializers.Initializer):
    def __call__(self, shape, dtype=None):
        return keras.random.normal(shape, seed=1)

    def get_config(self):
        return {}


@pytest.mark.parametrize("suffix", [".h5", ".keras"])
def test_keras3_file_with_bare_operations_and_own_training_code_loads(tmp_path, suffix):
    base = keras.Sequential([layers.Conv2D(2, 1, kernel_initializer=OwnInitializer()), layers.BatchNormalization()])
    base.trainable = False
    image = keras.Input((8, 8, 3))
    features = base(keras.applications.vgg16.preprocess_input(layers.RandomFlip()(image)) / 127.5 - 1)
    net = keras.Model([image], {"scores": layers.Dense(3, activation=tf.nn.softmax)(layers.Flatten()(features))})
    net.save(tmp_path / f"m{suffix}")
    expected = net([IMAGES], training=False)["scores"]
    np.testing.assert_allclose(answers_of(tmp_path / f"m{suffix}"), expected, atol=1e-5)


@keras.saving.register_keras_serializable("tests")
class Doubling(layers.Layer):
    def call(self, x):
        return 2 * x


@pytest.mark.parametrize("suffix", [".h5", ".keras"])
def test_layer_that_the_program_has_registered_loads(tmp_path, suffix):
    keras.Sequential([keras.Input((2,)), Doubling()]).save(tmp_path / f"m{suffix}")
    assert answers_of(tmp_path / f"m{suffix}", np.float32([[1, 2]])).tolist() == [[2, 4]]


def mixed_net():
    return keras.Sequential([keras.Input((2,)), layers.Dense(2, kernel_initializer="ones", dtype="mixed_float16")])


def test_keras3_mixed_precision_runs_in_float32_and_a_live_model_stays_mixed(tmp_path):
    net = mixed_net()
    net.save(tmp_path / "m.keras")
    for source in (tmp_path / "m.keras", net):
        assert answers_of(source, np.float32([[4096, 1]])).tolist() == [[4097, 4097]]  # float16 has no 4097.
    assert net.layers[0].dtype_policy.name == "mixed_float16"


def test_live_subclassed_model_takes_the_shape_it_was_called_with():
    class Mean(keras.Model):
        def call(self, x):
            return keras.ops.mean(x, axis=(1, 2))

    net = Mean()
    net(IMAGES)
    model = load_model(net)
    assert model.input_shape == (8, 8, 3)
    np.testing.assert_allclose(model.predict(IMAGES), IMAGES.mean(axis=(1, 2)), rtol=1e-5)


def test_live_fingerprint_follows_weights_and_settings_but_not_names():
    def fingerprint(scale=1.0, initializer="ones"):
        dense = layers.Dense(2, kernel_initializer=initializer)
        return load_model(keras.Sequential([keras.Input((2,)), layers.Rescaling(scale), dense])).fingerprint

    assert fingerprint() == fingerprint()
    assert len({fingerprint(), fingerprint(scale=0.5), fingerprint(initializer="zeros")}) == 3


@pytest.mark.parametrize("suffix", [".h5", ".keras"])
def test_lambda_of_an_applications_preprocessing_is_that_applications(tmp_path, suffix):
    preprocessing = layers.Lambda(keras.applications.resnet50.preprocess_input)
    keras.Sequential([keras.Input((1, 1, 3)), preprocessing]).save(tmp_path / f"m{suffix}")
    answers = answers_of(tmp_path / f"m{suffix}", np.float32([[[[1, 2, 3]]]]), allow_code=True)
    np.testing.assert_allclose(answers.ravel(), [3 - 103.939, 2 - 116.779, 1 - 123.68], atol=1e-4)


def test_keras2_lambda_of_an_applications_preprocessing_needs_no_matching_python(tmp_path):
    code = base64.b64encode(b"another Python's preprocess_input").decode()
    settings = {"name": "scale", "function": [code, [None], None], "batch_input_shape": [None, 3]}
    layer = {"class_name": "Lambda", "config": settings | {"module": "keras.src.applications.mobilenet_v2"}}
    config = {"class_name": "Sequential", "config": {"layers": [layer]}}
    path = write_h5(tmp_path / "m.h5", config, {}, keras_version="2.15.0")
    assert answers_of(path, np.float32([[0, 127.5, 255]]), allow_code=True).tolist() == [[-1, 0, 1]]


def test_model_is_traced_once_for_all_batch_sizes():
    traces = []
    model = load_model(keras.Sequential([keras.Input((2,)), layers.Lambda(lambda x: traces.append(x) or 2 * x)]))
    traces.clear()
    assert [model.predict(np.ones((size, 2), np.float32)).sum() for size in (1, 2, 5)] == [4, 8, 20]
    assert len(traces) == 1
