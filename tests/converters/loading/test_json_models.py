"""An architecture in JSON, beside its weights: as Keras 2 and 3 save the pair, and as TensorFlow.js does."""

import json
import shutil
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
ANSWERS = dict(np.load(KERAS2 / "answers.npz"))


def split_h5(name, folder):
    """What Keras 2's to_json and save_weights write of a model."""
    with h5py.File(KERAS2 / f"{name}.h5") as whole, h5py.File(folder / "weights.h5", "w") as weights:
        config = json.loads(whole.attrs["model_config"]) | {"keras_version": whole.attrs["keras_version"]}
        weights.attrs.update(whole["model_weights"].attrs)
        for layer in whole["model_weights"].values():
            whole.copy(layer, weights)
    (folder / "model.json").write_text(json.dumps(config))
    return config


def assert_answers(path, name="changed_meanings"):
    np.testing.assert_allclose(load_model(path).predict(ANSWERS["images"]), ANSWERS[name], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", ["transfer_learning", "changed_meanings"])
def test_keras2_pair_loads_by_either_file_or_their_folder(tmp_path, name):
    split_h5(name, tmp_path)
    (tmp_path / "history.json").write_text('{"loss": [1, 0]}')
    for path in (tmp_path, tmp_path / "model.json", tmp_path / "weights.h5"):
        assert_answers(path, name)


def test_architecture_saved_as_one_string_finds_weights_of_the_later_format(tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(json.dumps(split_h5("changed_meanings", tmp_path))))
    with zipfile.ZipFile(KERAS2 / "changed_meanings.keras") as archive:
        archive.extract("model.weights.h5", tmp_path)
    (tmp_path / "weights.h5").unlink()
    assert_answers(tmp_path / "model.json")


def test_keras3_pair_loads(tmp_path):
    net = keras.Sequential([keras.Input((2,)), layers.Dense(3, "gelu"), layers.Dense(2)])
    (tmp_path / "net.json").write_text(net.to_json())
    net.save_weights(tmp_path / "net.weights.h5")
    batch = np.float32([[1, 2]])
    np.testing.assert_allclose(load_model(tmp_path / "net.json").predict(batch), net(batch), atol=1e-6)


def write_tfjs(name, folder, stored="float32"):
    config, entries, content = split_h5(name, folder), [], b""
    with h5py.File(folder / "weights.h5") as file:
        for layer in file.values():
            for key in layer.attrs["weight_names"]:
                values = layer[key][()]
                entries.append({"name": key.removesuffix(":0"), "shape": values.shape, "dtype": "float32"})
                if stored == "uint16":
                    grid = {"min": float(values.min()), "scale": float(np.ptp(values) or 1) / 65_535}
                    entries[-1]["quantization"] = {"dtype": stored, **grid}
                    values = np.rint((values - grid["min"]) / grid["scale"])
                content += values.astype(stored).tobytes()
    (folder / "weights.h5").unlink()
    (folder / "1.bin").write_bytes(content[:50])
    (folder / "2.bin").write_bytes(content[50:])
    manifest = [{"paths": ["./1.bin", "2.bin"], "weights": entries}]
    (folder / "model.json").write_text(json.dumps({"modelTopology": config, "weightsManifest": manifest}))


@pytest.mark.parametrize("stored", ["float32", "uint16"])
def test_tensorflow_js_model_answers_as_the_keras_model_it_was_made_from(tmp_path, stored):
    write_tfjs("transfer_learning", tmp_path, stored)
    np.testing.assert_allclose(load_model(tmp_path).predict(ANSWERS["images"]), ANSWERS["transfer_learning"], atol=1e-3)
    (tmp_path / "2.bin").unlink()
    with pytest.raises(ModelFileError, match=r"lacks 2\.bin"):
        load_model(tmp_path)


@pytest.mark.parametrize("write", [split_h5, write_tfjs])
def test_code_in_an_architecture_needs_the_flag(tmp_path, write):
    write("with_lambda", tmp_path)
    with pytest.raises(ModelFileError, match="--allow-code"):
        load_model(tmp_path)


def test_architecture_with_no_weights_or_with_two_is_refused(tmp_path):
    split_h5("changed_meanings", tmp_path)
    shutil.copy(tmp_path / "weights.h5", tmp_path / "best.h5")
    with pytest.raises(ModelFileError, match=r"best\.h5, weights\.h5"):
        load_model(tmp_path / "model.json")
    assert_answers(tmp_path / "best.h5")
    for name in ("weights.h5", "best.h5"):
        (tmp_path / name).unlink()
    with pytest.raises(ModelFileError, match="an architecture without weights"):
        load_model(tmp_path)
