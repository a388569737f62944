"""A new version is judged on pictures that it has not learned, and on the classes that production has."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import edgecnn
from edgecnn.data import open_data
from edgecnn.data.groups import Groups
from edgecnn.data.split_policy import SeenPictures
from specimens import ROOT, STRIPE_CLASSES, command, json_of, striped_pictures, write_folders

REFERENCE = ("--reference", "old/parity/reference.npz")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """`old` has three classes and 150 test pictures. `runs/new` adds a class, and has learned 60 of those pictures."""
    folder, (pictures, truth) = tmp_path_factory.mktemp("project"), striped_pictures(800, seed=7)
    names, numbers = np.array(STRIPE_CLASSES)[truth], np.arange(800)
    for data, known, test in (("before", truth < 3, numbers >= 600), ("after", truth < 4, numbers >= 680)):
        for split, chosen in (("train", known & ~test), ("test", known & test)):
            write_folders(folder / data / split, pictures[chosen], names[chosen])
    for data, run in (("before", "old"), ("after", "runs/new")):
        edgecnn.train(folder / data, "mlp", steps=100, out=folder / run)
        edgecnn.export(folder / run, "onnx", quantize="int8-weights")
    return folder


@pytest.fixture(autouse=True)
def in_project(project, monkeypatch):
    monkeypatch.chdir(project)


def judged(file, *production):
    return json_of("parity", file, "--retrained", "--max-drop", "40%", *production)["exports"][0]


def test_what_the_new_model_has_learned_is_left_out_wherever_its_run_is_found(tmp_path):
    (tmp_path / "copy").mkdir()
    file = shutil.copy("runs/new/model.onnx", tmp_path / "copy")
    edgecnn.export("old", "onnx", quantize="none", out=tmp_path / "embedded", embed_pictures=True)
    for check in (
        judged("runs/new/model.onnx", *REFERENCE),
        judged(file, *REFERENCE),
        judged(file, "--reference", tmp_path / "embedded/parity/reference.npz"),
        judged(file, "--source", "old/model.onnx", "--data", "before"),
    ):
        assert (check["images"], check["notes"][0][:44]) == (90, "60 of the 150 test pictures are left out: it")


def test_without_its_run_the_assumption_is_named_and_the_list_of_pictures_is_enough(project, workspace):
    shutil.copy(project / "runs/new/model.onnx", workspace)
    reference = "--reference", project / REFERENCE[1]
    check = judged("model.onnx", *reference)
    assert (check["images"], "run folder was not found" in check["notes"][0]) == (150, True)
    shutil.copy(project / "runs/new/pictures.npz", workspace)
    assert judged("model.onnx", *reference)["images"] == 90


def test_near_duplicates_of_what_it_has_learned_are_left_out_too(project, workspace):
    shutil.copy(project / "runs/new/model.onnx", workspace)
    seen = SeenPictures.read(project / "runs/new/pictures.npz")
    alike = open_data(project / "before").test.without(seen.all).digests[:25]
    burst = np.append(alike, seen.train[0])
    Path("pictures.npz").write_bytes(replace(seen, groups=Groups(burst, np.full(26, burst.min()))).to_bytes())
    assert judged("model.onnx", "--reference", project / REFERENCE[1])["images"] == 65


def test_with_nothing_left_it_does_not_pass(tmp_path):
    learned = open_data("before").test.among(open_data("after").train.digests)
    write_folders(tmp_path, learned.pixels((12, 12, 3)), np.array(STRIPE_CLASSES)[learned.labels])
    result = command("parity", "runs/new/model.onnx", "--retrained", "--source", "old", "--data", tmp_path)
    assert (result.exit_code, "was trained on all 60 test pictures" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    "production", [REFERENCE, ("--source", "old"), ("--source", "old/model.onnx", "--data", "before")]
)
def test_the_production_file_itself_passes(production):
    assert json_of("parity", "old/model.onnx", "--retrained", *production)["verdict"] == "pass"


@pytest.mark.parametrize("source", ["old", "old/model.onnx"])
def test_pictures_of_an_added_class_are_left_out(source):
    assert judged("runs/new/model.onnx", "--source", source, "--data", "after")["images"] == 90


def test_the_workflow_for_a_new_version_runs(project, workspace):
    for name, place in (("runs/new", "candidate"), ("old", "production"), ("before", "before")):
        shutil.copytree(project / name, place)
    workflow = (ROOT / "examples/github_actions/retrained.yml").read_text()
    result = command(*re.search(r"run: >-\n(.*)", workflow, re.S)[1].split()[1:-1], "summary.md")
    assert result.exit_code in (0, 1, 3)
    assert "60 of the 150 test pictures are left out" in Path("summary.md").read_text()
