import json
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import edgecnn
from edgecnn.errors import DivergedError, OutputError, UsageError
from edgecnn.listener import Listener
from edgecnn.models.runs import Run, new_run_folder
from edgecnn.training import loop
from edgecnn.training.architectures import ARCHITECTURES
from edgecnn.training.recipes import RECIPES
from edgecnn_runtime.errors import ModelFileError

pytestmark = pytest.mark.usefixtures("workspace")
SHORT = {"recipe": "tiny", "steps": 12, "batch_size": 16, "dropout": 0.2}


def weights_of(run):
    return np.concatenate([array.ravel() for array in keras.saving.load_model(run.model_path).get_weights()])


class Interrupter(Listener):
    def stepped(self, step, loss):
        if step == 7:
            raise KeyboardInterrupt


def test_an_interrupted_run_resumes_to_the_very_model_of_an_unbroken_one(monkeypatch):
    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    with pytest.raises(KeyboardInterrupt):
        edgecnn.train(listener=Interrupter(), **SHORT)
    (folder,) = Path("runs").iterdir()
    assert not (folder / "model.keras").exists()
    with pytest.raises(ModelFileError, match="--resume"):
        edgecnn.export(folder)
    with pytest.raises(OutputError, match="--resume"):
        edgecnn.train(out=folder)
    with pytest.raises(UsageError, match="seed"):
        edgecnn.train(resume=True, seed=5)

    resumed, unbroken = edgecnn.train(resume=True), edgecnn.train(**SHORT)
    assert resumed.folder == folder != unbroken.folder
    assert np.array_equal(weights_of(resumed), weights_of(unbroken))
    assert not np.array_equal(weights_of(edgecnn.train(seed=1, **SHORT)), weights_of(unbroken))


def test_a_nan_loss_stops_the_run_and_leaves_no_model():
    with pytest.raises(DivergedError, match="--learning-rate"):
        edgecnn.train(recipe="one-conv", out="run", steps=50, batch_size=8, learning_rate=1e12, l2=1)
    assert not Path("run/model.keras").exists()


def test_tensorboard_gets_the_graph_the_images_and_the_curves():
    run = edgecnn.train(recipe="softmax", steps=6, eval_every=2, tensorboard=True)
    events = EventAccumulator(str(run.folder / "tensorboard")).Reload()
    assert [event.step for event in events.Tensors("validation_accuracy")] == [2, 4, 6]
    assert {"input", "loss"} <= set(events.Tags()["tensors"])
    assert any(node.op == "MatMul" for node in events.Graph().node)


def test_the_run_folder_records_how_the_model_was_made(digit_run):
    record = json.loads((digit_run.folder / "run.json").read_text())
    assert (record["run_version"], record["recipe"]["name"], record["seed"]) == (3, "edge", 0)
    assert (record["data"], record["preprocessing"]) == ("mnist-sample", "ink")
    assert record["versions"]["keras"] == keras.__version__
    assert Run.open(digit_run.folder) == digit_run


def test_a_trained_model_is_accurate_and_its_confidence_honest(digit_run):
    score = edgecnn.evaluate(digit_run.folder)
    assert (score.images, len(score.classes)) == (2_000, 10)
    assert score.accuracy > 0.97
    assert score.calibration_error < 0.02


def test_a_trained_model_is_replaced_only_by_force():
    first = edgecnn.train(recipe="softmax", out="run", steps=2).model_path.read_bytes()
    with pytest.raises(OutputError, match="--force"):
        edgecnn.train(recipe="softmax", out="run", steps=3)
    assert Path("run/model.keras").read_bytes() == first
    assert edgecnn.train(recipe="softmax", out="run", steps=3, force=True).kept_step == 3


def test_grey_pictures_that_are_not_ink_keep_plain_resizing():
    labels = np.arange(600) % 2
    shades = np.random.default_rng(0).normal(80 + 90 * labels[:, None, None], 4, (600, 28, 28))
    np.savez("shades.npz", x=shades.astype(np.uint8), y=labels)
    run = edgecnn.train("shades.npz", "mlp", steps=600)
    assert run.validation_accuracy > 0.8
    assert run.preprocessing == "resize"


def test_a_recipe_can_name_any_keras_model(monkeypatch):
    def branched(task, recipe):
        image = keras.Input(task.shape)
        flat = keras.layers.Flatten()(keras.layers.Rescaling(1 / 255)(image))
        hidden = keras.layers.BatchNormalization(momentum=0.5)(keras.layers.Dense(32, "relu")(flat))
        return keras.Model(image, keras.layers.Dense(task.classes)(keras.layers.Concatenate()([flat, hidden])))

    monkeypatch.setitem(ARCHITECTURES, "branched", branched)
    monkeypatch.setitem(RECIPES, "mine", replace(RECIPES["mlp"], name="mine", architecture="branched"))
    assert edgecnn.evaluate(edgecnn.train(recipe="mine", steps=100).folder).accuracy > 0.8


def test_runs_that_start_in_the_same_second_get_folders_of_the_usual_permissions():
    folders = {new_run_folder("edge") for _ in range(3)}
    assert len(folders) == 3
    assert {folder.stat().st_mode for folder in folders} == {Path("runs").stat().st_mode}
