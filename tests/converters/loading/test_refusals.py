"""What cannot or may not be loaded gets one line, with the cause and the way out."""

import json
import shutil
import sys
import zipfile
from pathlib import Path

import h5py
import keras
import numpy as np
import pytest
from keras import layers

from edgecnn_converters.loading import load_model
from edgecnn_runtime.errors import ModelFileError

KERAS2 = Path(__file__).with_name("keras2")
BOTH_FORMATS = pytest.mark.parametrize("suffix", [".h5", ".keras"])
# `lambda x: x / 255`, marshalled.
PYTHON_38_LAMBDA = (
    "4wEAAAAAAAAAAAAAAAEAAAACAAAAQwAAAHMIAAAAfABkARsAUwApAk7p/wAAAKkAKQHaAXhyAgAAAHIC"
    "AAAA2gg8c3RyaW5nPtoIPGxhbWJkYT4BAAAA8wAAAAA="
)


def refusal_of(model, **options):
    with pytest.raises(ModelFileError) as raised:
        load_model(model, **options)
    message = str(raised.value)
    assert "\n" not in message
    assert len(message) < 500
    return message


def saved(path, *middle):
    keras.Sequential([keras.Input((2,)), *middle, layers.Dense(2, kernel_initializer="identity")]).save(path)
    return path


def edited_h5(source, path, edit):
    shutil.copy(KERAS2 / source, path)
    with h5py.File(path, "r+") as file:
        file.attrs["model_config"] = edit(file.attrs["model_config"])
    return path


@BOTH_FORMATS
def test_lambda_runs_only_when_allowed(tmp_path, suffix):
    marker = tmp_path / "ran"
    touch = layers.Lambda(lambda x, at=str(marker): (open(at, "w").close(), x)[1], name="touch")  # noqa: PTH123
    path = saved(tmp_path / f"m{suffix}", touch)
    marker.unlink()

    assert "layer 'touch'" in refusal_of(path)
    assert "--allow-code" in refusal_of(path)
    assert not marker.exists()
    assert load_model(path, allow_code=True).call(np.float32([[1, 2]])).numpy().tolist() == [[1, 2]]
    assert marker.exists()


@BOTH_FORMATS
def test_keras2_lambda_needs_the_flag_and_then_finds_tensorflow(suffix):
    path, answers = KERAS2 / f"with_lambda{suffix}", np.load(KERAS2 / "answers.npz")
    assert "layer 'squared'" in refusal_of(path)
    if sys.version_info[:2] != (3, 11):
        pytest.skip("the layer was compiled by Python 3.11")
    scores = load_model(path, allow_code=True).call(answers["images"])
    np.testing.assert_allclose(scores, answers["with_lambda"], atol=1e-5)


def test_lambda_of_another_python_is_named_and_not_run(tmp_path):
    def as_python_38_saved_it(text):
        config = json.loads(text)
        config["config"]["layers"][1]["config"]["function"] = [PYTHON_38_LAMBDA, None, None]
        return json.dumps(config)

    path = edited_h5("with_lambda.h5", tmp_path / "m.h5", as_python_38_saved_it)
    assert "Lambda layer 'squared' that was compiled by a Python other than" in refusal_of(path, allow_code=True)


def test_bare_operation_that_is_not_arithmetic_is_refused(tmp_path):
    path = edited_h5(
        "transfer_learning.h5", tmp_path / "m.h5", lambda text: text.replace("math.truediv", "io.read_file")
    )
    assert "tf.io.read_file is not among the operations" in refusal_of(path)


def test_layer_that_loads_another_model_is_refused_even_when_code_is_allowed(tmp_path):
    path = edited_h5("changed_meanings.h5", tmp_path / "m.h5", lambda text: text.replace('"Flatten"', '"TFSMLayer"'))
    assert "from outside the file" in refusal_of(path, allow_code=True)


def test_weights_kept_in_another_file_are_refused(tmp_path):
    path = edited_h5("changed_meanings.h5", tmp_path / "m.h5", str)
    with h5py.File(path, "r+") as file:
        file["model_weights/elsewhere"] = h5py.ExternalLink(tmp_path / "other.h5", "/")
    assert "point to other files" in refusal_of(path)


def test_weights_past_the_limit_are_refused_unread(tmp_path):
    path = edited_h5("changed_meanings.h5", tmp_path / "m.h5", str)
    with h5py.File(path, "r+") as file:
        file.create_dataset("model_weights/vast", (1 << 20, 1 << 20), np.float32, chunks=True)
    assert "limit of 8 GB" in refusal_of(path)


def test_weights_that_do_not_fit_name_their_layer(tmp_path):
    path = edited_h5("changed_meanings.h5", tmp_path / "m.h5", lambda text: text.replace('"units": 4', '"units": 5'))
    assert "weights for its layer 'dense_1'" in refusal_of(path)


class Unregistered(layers.Layer):
    def call(self, x):
        return x


def own_activation(x):
    return x


@BOTH_FORMATS
def test_own_layer_or_function_is_named(tmp_path, suffix):
    with_layer = saved(tmp_path / f"a{suffix}", Unregistered(name="mine"))
    with_function = saved(tmp_path / f"b{suffix}", layers.Activation(own_activation, name="act"))
    assert "layer 'mine' that needs Unregistered" in refusal_of(with_layer)
    assert "layer 'act' that needs the function own_activation" in refusal_of(with_function)


@BOTH_FORMATS
def test_several_inputs_or_outputs_are_named(tmp_path, suffix):
    image, age = keras.Input((2,), name="image"), keras.Input((2,), name="age")
    keras.Model([image, age], layers.Add()([image, age])).save(tmp_path / f"in{suffix}")
    heads = [layers.Dense(2, name="main")(image), layers.Dense(2, name="aux")(image)]
    keras.Model(image, heads).save(tmp_path / f"out{suffix}")
    assert "2 inputs (image, age)" in refusal_of(tmp_path / f"in{suffix}")
    assert "2 outputs (main, aux)" in refusal_of(tmp_path / f"out{suffix}")


def test_weights_alone_are_told_from_a_model(tmp_path):
    keras.Sequential([keras.Input((2,)), layers.Dense(2)]).save_weights(tmp_path / "m.weights.h5")
    assert "holds no architecture" in refusal_of(tmp_path / "m.weights.h5")


@BOTH_FORMATS
@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
def test_file_cut_short_is_called_damaged(tmp_path, suffix, share):
    content = (KERAS2 / f"changed_meanings{suffix}").read_bytes()
    (tmp_path / "m").write_bytes(content[: int(share * len(content))])
    assert "damaged or cut short" in refusal_of(tmp_path / "m")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "git lfs pull"),
        (b"\n\n<!DOCTYPE html>\n<html>", "web page"),
        (b"\x1c\0\0\0TFL3", "is an export"),
        (b"\x80\x02}q", "is not a Keras model"),
        (b'{"accuracy": 0.9}', "is not a Keras model"),
    ],
)
def test_file_of_another_kind_is_told_apart(tmp_path, content, cause):
    (tmp_path / "model.h5").write_bytes(content)
    assert cause in refusal_of(tmp_path / "model.h5")


def test_zip_around_a_model_asks_to_be_unpacked(tmp_path):
    with zipfile.ZipFile(tmp_path / "converted_keras.zip", "w") as archive:
        archive.write(KERAS2 / "changed_meanings.h5", "keras_model.h5")
    assert "Unpack it" in refusal_of(tmp_path / "converted_keras.zip")


def test_what_is_no_single_local_model_is_refused(tmp_path):
    assert "nothing is ever fetched" in refusal_of("nowhere://owner/model")
    assert "does not exist" in refusal_of(tmp_path / "absent.keras")
    assert "holds no model" in refusal_of(tmp_path)
    assert "holds several models" in refusal_of(KERAS2)
    assert "is not a Keras 3 model" in refusal_of(object())
    assert "no known input shape" in refusal_of(keras.Sequential([layers.Dense(2)]))


@BOTH_FORMATS
def test_a_model_from_a_newer_keras_is_not_called_damaged(tmp_path, suffix):
    def from_the_future(new_setting):
        path = saved(tmp_path / f"m{suffix}")

        def edit(text):
            return text.replace('"units": 2', '"units": 2' + new_setting)

        if suffix == ".h5":
            with h5py.File(path, "r+") as file:
                file.attrs.update(keras_version="3.100.0", model_config=edit(file.attrs["model_config"]))
            return path
        with zipfile.ZipFile(path) as archive:
            config, weights = archive.read("config.json").decode(), archive.read("model.weights.h5")
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("config.json", edit(config))
            archive.writestr("model.weights.h5", weights)
            archive.writestr("metadata.json", '{"keras_version": "3.100.0"}')
        return path

    assert load_model(from_the_future("")).input_shape == (2,)
    message = refusal_of(from_the_future(', "novelty": 1'))
    assert "novelty" in message
    assert 'pip install "keras>=3.100"' in message
    assert "damaged" not in message
