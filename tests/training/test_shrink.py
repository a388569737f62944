from pathlib import Path

import keras
import numpy as np
import pytest

import edgecnn
from specimens import command, json_of, striped_pictures

pytestmark = pytest.mark.usefixtures("workspace")


@pytest.fixture(scope="module")
def bloated(stripes, tmp_path_factory):
    """The stripes model, with a wide layer that adds weights and changes no answer."""
    head = stripes.model.layers[-1]
    wide = keras.layers.Dense(144 * 4, "relu", use_bias=False)
    model = keras.Sequential([keras.Input((12, 12, 3)), *stripes.model.layers[:-1], wide, keras.layers.Dense(4)])
    wide.set_weights([np.tile(np.eye(144), 4)])
    model.layers[-1].set_weights([np.tile(head.kernel, (4, 1)) / 4, head.bias])
    model.save(path := tmp_path_factory.mktemp("bloated") / "bloated.keras")
    return path


def test_shrinking_leaves_a_smaller_run_that_is_as_accurate(bloated, stripes):
    result = json_of("shrink", bloated, "--data", stripes.data, "--out", "small", "--epochs", 8, "--max-drop", "3%")
    assert result["verdict"] == "pass"
    assert result["weights"] * 5 < result["source_weights"]
    assert 0 < result["disagreements"] < result["images"] / 10
    assert edgecnn.evaluate("small").accuracy > edgecnn.evaluate(bloated, stripes.data).accuracy - 0.03


def test_unlabelled_pictures_teach_a_net_whose_export_fits_the_size(bloated):
    np.savez("pictures.npz", x=striped_pictures(3_000, seed=2)[0])
    result = edgecnn.shrink(bloated, "pictures.npz", max_size=15_000, epochs=8, scale="0..1")
    assert result.accuracy is None
    assert result.disagreements < result.images / 10
    sizes = [check.bytes for check in edgecnn.export(quantize="int8", max_drop="5%").exports]
    assert 7_500 < max(sizes) <= 15_000


def test_a_size_that_nothing_fits_is_said_and_writes_nothing(bloated, stripes):
    result = command("shrink", bloated, "--data", stripes.data, "--max-size", 100)
    assert (result.exit_code, "Nothing fits" in result.stdout, Path("runs").exists()) == (1, True, False)
