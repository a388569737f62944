"""The README's commands, the manual's Python and the examples, run as they are written."""

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from other_runtimes import HOME
from PIL import Image

from edgecnn.models.runs import Run
from edgecnn.training.recipes import RECIPES
from specimens import EDGECNN, ROOT, STRIPE_CLASSES, command, striped_pictures, write_folders
from training.conftest import weights_folder  # noqa: F401

WORKFLOW = ROOT / "examples/github_actions/parity.yml"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


@pytest.fixture
def users_files(workspace, stripes):
    shutil.copytree(ROOT / "examples/mnist", "examples/mnist")
    for name in ("model.onnx", "seven.jpg"):
        shutil.copy(f"examples/mnist/{name}", name)
    stripes.model.save("old.h5", include_optimizer=False)
    pictures, truth = striped_pictures(400, seed=5)
    write_folders("pictures", pictures, [STRIPE_CLASSES[label] for label in truth])


@pytest.fixture
def flowers(workspace, monkeypatch, request):
    """Pictures large enough to count as photos, with made-up weights in place of the download."""
    folder = request.getfixturevalue("weights_folder")
    monkeypatch.setattr(
        "edgecnn.training.pretrained.weights._fetch",
        lambda backbone, listener=None: folder / Path(backbone.repository).name / "model.safetensors",
    )
    monkeypatch.setattr("edgecnn.training.pretrained.choice._LARGER_SIDE", 64)
    for name in ("mobile", "micro"):
        monkeypatch.setitem(RECIPES, name, replace(RECIPES[name], image_size=64, epochs=3, least_steps=10))
    truth = np.arange(780) % 3
    photos = np.random.default_rng(0).normal(60, 15, (len(truth), 64, 64, 3)) + 100 * np.eye(3)[truth, None, None]
    photos, labels = photos.clip(0, 255).astype(np.uint8), np.array(["rose", "clover", "iris"])[truth]
    write_folders("flowers/train", photos[:60], labels[:60])
    # Enough to prove int8 by counting, however noisy the made-up weights are.
    write_folders("flowers/test", photos[60:], labels[60:])
    Image.fromarray(photos[0]).resize((320, 240)).save("photo.jpg")


@pytest.mark.usefixtures("users_files", "flowers")
def test_the_readmes_commands_and_code_work(monkeypatch, capsys):
    monkeypatch.setitem(RECIPES, "edge", replace(RECIPES["edge"], epochs=6, least_steps=0))
    lines = [line for block in blocks("README.md", "sh") for line in block.splitlines() if line.startswith("edgecnn ")]
    answers = []
    # The server has tests of its own.
    for line in (line for line in lines if not line.startswith("edgecnn serve")):
        result = command(*shlex.split(line, comments=True)[1:])
        assert result.exit_code == 0, f"{line}\n{result.output}"
        if line.startswith("edgecnn predict"):
            answers.append(result.stdout.split()[0])
    assert answers == ["rose", "7"]
    assert Run.open(Path("runs/flowers")).recipe.name == "mobile"
    (header,) = Path("runs").glob("*/model.h")
    assert Run.open(header.parent).recipe.name == "micro"
    for block in blocks("README.md", "python"):
        exec(block, {})
    assert capsys.readouterr().out.split()[-1] == "rose"


@pytest.mark.usefixtures("users_files")
def test_the_manuals_python_works():
    names = {}
    for page in ("python", "runtime", "serving", "unsure"):
        for block in blocks(f"docs/{page}.md", "python"):
            exec(block, names)
    names["test_the_export_is_as_accurate_as_the_original"]()
    assert names["prediction"].label == "7"


def test_every_link_between_pages_leads_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")):
        for path, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if heading:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                anchors = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
                assert heading in anchors, (page, heading)


def test_the_workflows_gate_runs(workspace, digit_exports):
    shutil.copytree(digit_exports, "models")
    line = " ".join(re.search(r"run: >-\n(.*?)\n +- uses", WORKFLOW.read_text(), re.S)[1].split())
    environment = {"PATH": str(EDGECNN.parent), "GITHUB_STEP_SUMMARY": "summary.md"}
    environment |= {name: value for name, value in os.environ.items() if name == "PYTHONPATH"}
    assert subprocess.run(line, shell=True, env=environment).returncode == 0
    assert "model.onnx" in Path("summary.md").read_text()
    assert Path("parity.xml").exists()


@pytest.mark.skipif(not (HOME / "actionlint").exists(), reason="actionlint is not installed: see .ci/install-runtimes")
def test_actionlint_accepts_the_workflow():
    assert subprocess.run([HOME / "actionlint/env/bin/actionlint", *WORKFLOW.parent.glob("*.yml")]).returncode == 0
