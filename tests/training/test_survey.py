"""What is read off the pretrained features: groups, choices and the audit."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageEnhance

import edgecnn
from edgecnn.data import open_data, picture_files
from edgecnn.data.split_policy import TRAINING, split_data
from edgecnn.listener import SILENT, Listener
from edgecnn.models.runs import Run
from edgecnn.training import inference
from edgecnn.training.pretrained import likeness
from edgecnn.training.pretrained.camera import retake
from edgecnn.training.pretrained.choice import with_choices
from edgecnn.training.pretrained.survey import Survey
from edgecnn.training.recipes import RECIPES
from specimens import command, json_of, needs_weights, write_folders

pytestmark = pytest.mark.usefixtures("workspace")


def pairs_of(links):
    return {pair for left, right, *_ in links for pair in zip(left.tolist(), right.tolist(), strict=True)}


def test_many_pictures_are_searched_in_cells_and_their_twins_are_still_found(monkeypatch):
    monkeypatch.setattr(likeness, "_MOST_COMPARED_IN_FULL", 500)
    monkeypatch.setattr(likeness, "_PICTURES_PER_PIVOT", 100)
    random = np.random.default_rng(0)
    vectors = likeness.unit(random.normal(size=(1_500, 256)).repeat(2, axis=0) + random.normal(0, 0.6, (3_000, 256)))
    found = pairs_of(likeness.close_pairs(vectors, np.arange(3_000), 0.53))
    assert found <= {(first, first + 1) for first in range(0, 3_000, 2)}
    assert len(found) > 0.93 * 1_500
    assert max(map(len, likeness._cells(vectors, np.arange(3_000)))) < 750


def test_a_fixed_cameras_pictures_are_no_near_duplicates_for_sharing_their_ground():
    random = np.random.default_rng(0)
    features = (50 * random.normal(size=300) + random.normal(size=(400, 300))).astype(np.float32)
    assert len(pairs_of(likeness.near_duplicates(features, np.arange(400) % 2, np.zeros(400)))) < 40


def test_retaken_pictures_are_noisy_dim_or_mirrored_only_as_the_recipe_says():
    picture, random = np.tile(np.uint8([100, 200]).repeat(48)[:, None], (96, 1, 3)), np.random.default_rng(0)
    for mirror in (False, True):
        recipe = RECIPES["mobile"].with_options(mirror=mirror, training_scale=1.0)
        shots = np.array([retake(picture, recipe, random) for _ in range(200)], float)
        left, right = shots[:, :, :20, 0], shots[:, :, -20:, 0]
        assert np.mean(left.mean(axis=(1, 2)) > right.mean(axis=(1, 2))) == pytest.approx(mirror / 2, abs=0.1 * mirror)
        assert 0.15 < np.mean(left.std(axis=(1, 2)) > 4) < 0.45
        assert 0.03 < np.mean(shots.mean(axis=(1, 2, 3)) < 100) < 0.2
    np.testing.assert_array_equal(retake(picture, recipe.with_options(mirror=False, augmentation=0), random), picture)


def write_tints(count, seed):
    """Blotches of any colour, on a ground that is reddish or bluish."""
    random = np.random.default_rng(seed)
    blotches = [Image.fromarray(random.integers(0, 150, (3, 3, 3), np.uint8)).resize((80, 80)) for _ in range(count)]
    tints = np.tile([[100, 0, 0], [0, 0, 100]], (count // 2, 1))[:, None, None]
    write_folders("photos", np.array(blotches) + tints, ["red", "<b>blue"] * (count // 2), prefix=f"{seed}-")


def test_an_audit_finds_a_wrong_label_a_picture_under_two_and_a_small_class(weights):
    write_tints(80, seed=0)
    Path("photos/red/0-0.png").rename("photos/<b>blue/misplaced.png")
    Image.open("photos/red/0-2.png").resize((70, 70)).save("photos/<b>blue/copy.jpg", quality=90)
    write_folders("photos", np.full((4, 80, 80, 3), (0, 200, 0)) + np.arange(4)[:, None, None, None], ["green"] * 4)
    found = json_of("audit", "--data", "photos", "--weights", weights, "--report", "audit.html")
    assert sorted(found["suspects"][:2], key=str) == [
        {"input": f"<b>blue/{name}", "label": "<b>blue", "likely": "red"} for name in ("copy.jpg", "misplaced.png")
    ]
    assert found["conflicts"] == [{"inputs": ["<b>blue/copy.jpg", "red/0-2.png"], "labels": ["<b>blue", "red"]}]
    assert {"label": "green", "images": 4, "distinct": 1, "too_few": True} in found["classes"]
    assert {"label": "green", "inputs": [f"green/{number}.png" for number in range(4)]} in found["near_duplicates"]
    page = Path("audit.html").read_text().replace("<wbr>", "")
    assert ("<b>" in page, "&lt;b&gt;blue/misplaced.png" in page, "data:image/" in page) == (False, True, True)
    assert (
        "copy.jpg (<b>blue) and red/0-2.png (red)" in command("audit", "--data", "photos", "--weights", weights).stdout
    )
    options = ("--weights", weights, "--steps", 1, "--image-size", 32, "--recipe", "mobile")
    assert "`edgecnn audit` is worth running" in command("train", "--data", "photos", *options).stderr


def test_an_audit_refuses_unlabelled_data_and_a_report_that_would_replace_a_model(weights):
    write_tints(4, seed=0)
    for options, cause in ((("photos/red",), "labelled"), (("photos", "--report", "model.onnx"), "named like")):
        result = command("audit", "--weights", weights, "--data", *options)
        assert (result.exit_code, cause in result.stderr) == (2, True)


def some_of(source, count):
    pictures = open_data(source).train.balanced_sample(count)
    for name in map(pictures.name, range(len(pictures))):
        Path("some", *Path(name).parts[-2:-1]).mkdir(parents=True, exist_ok=True)
        shutil.copy(source / name, Path("some", *Path(name).parts[-2:]))
    return Path("some")


@needs_weights
def test_augmented_copies_of_real_photos_are_grouped_whatever_their_names(outside):
    for path in sorted(some_of(outside / "photos/flowers", 40).glob("*/*")):
        photo = Image.open(path)
        ImageEnhance.Brightness(photo).enhance(0.7).crop((10, 10, 220, 220)).save(path.with_stem(f"{path.stem} a"))
        photo.transpose(Image.Transpose.FLIP_LEFT_RIGHT).rotate(5).save(path.with_stem(f"{path.stem} b"))
    groups = [burst.inputs for burst in edgecnn.audit("some").near_duplicates]
    assert (
        sum(len(group) == 3 and len({name.split(".")[0].split()[0] for name in group}) == 1 for group in groups) >= 38
    )


@needs_weights
def test_one_burst_a_class_gives_a_model_and_no_accuracy(outside):
    random = np.random.default_rng(0)
    for path in sorted(some_of(outside / "photos/flowers", 2).glob("*/*")):
        frames = np.array(Image.open(path))[:200, :200] + random.normal(0, 3, (25, 200, 200, 3))
        write_folders("bursts", frames.clip(0, 255), [path.parent.name] * 25)
    edgecnn.train("bursts", out="run", backbone="mobilenet-v3-short", image_size=64, steps=2)
    assert "the accuracy on new pictures is unknown" in command("eval", "run").stderr
    assert json_of("eval", "run")["held_out"] is False


class Notes(Listener):
    def __init__(self):
        self.text = ""

    def note(self, text):
        self.text += text


def choices_for(data):
    survey, notes = Survey.of(open_data(data), None, SILENT), Notes()
    shape, labels = survey.images.shape[1:], survey.dataset.classes
    run = Run(Path(), RECIPES["mobile"], 0, "", "", labels, shape, None, {}, "")
    return with_choices(run, survey, split_data(survey.dataset, TRAINING).train, [], True, notes), notes.text


@needs_weights
@pytest.mark.parametrize(
    ("data", "mirrors", "keeps_edges", "backbone"),
    [("hands", False, None, None), ("tiles", True, True, "short"), ("ants-bees", True, False, "large")],
)
def test_mirroring_framing_and_the_backbone_follow_the_data(outside, data, mirrors, keeps_edges, backbone):
    run, notes = choices_for(outside / "photos" / data)
    assert (run.recipe.mirror, f"Mirroring: {'yes' if mirrors else 'no'}" in notes) == (mirrors, True)
    if backbone:
        assert (run.recipe.training_scale > 0.9, run.recipe.architecture) == (keeps_edges, f"mobilenet-v3-{backbone}")
    assert run.preprocessing == "resize" or data == "ants-bees"


@needs_weights
def test_the_centre_is_taken_where_the_sides_only_mislead(outside):
    pictures = open_data(outside / "photos/flowers").train.balanced_sample(150)
    centres, random = pictures.pixels((96, 96, 3), "crop"), np.random.default_rng(0)
    wide = np.concatenate([random.permutation(centres), centres, random.permutation(centres)], axis=2)
    write_folders("wide", wide, pictures.labels)
    run, notes = choices_for("wide")
    assert (run.preprocessing, "Preprocessing: crop" in notes) == ("crop", True)


def test_a_second_survey_decodes_and_looks_at_only_the_new_and_changed_pictures(weights, monkeypatch, tmp_path):
    def write(number, seed):
        blotches = np.random.default_rng(seed).integers(0, 255, (240, 320, 3), np.uint8)
        Path(f"photos/{number % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(blotches).resize((640, 480)).save(f"photos/{number % 2}/{number}.jpg", quality=98)

    def survey(cache):
        monkeypatch.setenv("EDGECNN_CACHE", str(cache))
        decoded.clear(), seen.clear()
        return edgecnn.audit("photos", weights=weights).survey

    decoded, seen, prepare, in_batches = [], [], picture_files.prepare, inference.in_batches
    monkeypatch.setattr(picture_files, "prepare", lambda path, *rest: decoded.append(path.name) or prepare(path, *rest))
    monkeypatch.setattr(inference, "in_batches", lambda run, x, pixels: seen.append(len(x)) or in_batches(run, x))
    for number in range(10):
        write(number, number)
    survey(cache := tmp_path / "cache/pictures")
    write(3, seed=20), write(10, seed=21), write(11, seed=22)
    again = survey(cache)
    assert (sorted(decoded), max(seen), cache.stat().st_mode & 0o077) == (["10.jpg", "11.jpg", "3.jpg"], 3, 0)
    # A cache that cannot be made changes nothing.
    afresh = survey(cache / "within-a-file")
    assert len(decoded) == 12
    np.testing.assert_array_equal(again.images, afresh.images)
    np.testing.assert_allclose(again.features, afresh.features, atol=1e-3)
