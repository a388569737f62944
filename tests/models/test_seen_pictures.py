"""No training picture is judged as a test picture."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import edgecnn
from edgecnn.errors import DataError
from specimens import STRIPE_CLASSES, command, json_of, striped_pictures, write_folders

pytestmark = pytest.mark.usefixtures("workspace")


def write_stripes(folder, count, seed):
    pictures, truth = striped_pictures(count, seed)
    write_folders(folder, pictures, np.array(STRIPE_CLASSES)[truth], prefix=f"{seed}-")


def judged(*arguments):
    return {image.tobytes() for image in edgecnn.evaluate(*arguments).predictions.images}


@pytest.fixture
def run():
    write_stripes("pictures", 200, seed=0)
    return edgecnn.train("pictures", "quick", "run", steps=40)


def test_the_split_survives_added_renamed_copied_and_resaved_files(run):
    held_out = judged("run")
    (check,) = edgecnn.export("run", "onnx", quantize="none").exports
    assert len(held_out) == check.images == 40
    for number, path in enumerate(sorted(Path("pictures").rglob("*.png"))):
        shutil.copy(path, path.with_name(f"copy of {path.name}"))
        Image.open(path).save(path.with_suffix(".bmp"))
        path.rename(path.with_name(f"{number * 37 % 200}.png"))
    write_stripes("pictures", 4, seed=1)
    expected = held_out | {image.tobytes() for image in striped_pictures(4, seed=1)[0]}
    assert judged("run") == judged("run", "pictures") == judged(check.path, "pictures") == expected
    assert edgecnn.export("run", "onnx", quantize="none", data="pictures").exports[0].images == 44


def test_data_of_nothing_but_training_pictures_is_refused(run):
    for name in map(edgecnn.evaluate("run").predictions.pictures.name, range(40)):
        Path("pictures", name).unlink()
    with pytest.raises(DataError, match="every picture"):
        edgecnn.evaluate("run", "pictures")


def test_copies_never_straddle_the_split():
    pictures, truth = striped_pictures(100, seed=0)
    np.savez("copies.npz", x=np.tile(pictures, (5, 1, 1, 1)), y=np.tile(truth, 5))
    result = command("train", "--data", "copies.npz", "--recipe", "softmax", "--steps", 2)
    assert "360 images to train on, 8 to validate and 20 to test" in result.stderr


def test_test_pictures_that_stand_among_the_training_pictures_are_left_out(stripes):
    pictures, truth = striped_pictures(300, seed=7)
    np.savez("leaky.npz", x_train=pictures[:200], y_train=truth[:200], x_test=pictures[100:], y_test=truth[100:])
    assert judged(stripes.model, "leaky.npz") == {image.tobytes() for image in pictures[200:]}


def test_a_strangers_figure_on_unsplit_data_is_not_called_held_out(stripes):
    write_stripes("pictures", 200, seed=0)
    export = ("export", stripes.path, "--format", "onnx", "--quantize", "none", "--data")
    for arguments in ((*export, "pictures"), ("eval", stripes.path, "--data", "pictures")):
        assert "may have been trained on" in command(*arguments).output
        assert json_of(*arguments)["held_out"] is False
    assert json_of(*export, stripes.data)["held_out"] is True
