"""The README's commands, the manual's Python and the examples, run as they are written."""

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from other_runtimes import HOME

from edgecnn.training.recipes import RECIPES
from specimens import EDGECNN, ROOT, STRIPE_CLASSES, command, striped_pictures, write_folders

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


@pytest.mark.usefixtures("users_files")
def test_the_readmes_commands_and_code_work(monkeypatch):
    monkeypatch.setitem(RECIPES, "edge", replace(RECIPES["edge"], epochs=6, least_steps=0))
    lines = [line for block in blocks("README.md", "sh") for line in block.splitlines() if line.startswith("edgecnn ")]
    assert len(lines) >= 5
    # Thumbnails stand in for the photos, so that no weights are downloaded. The server has tests of its own.
    shutil.copytree("pictures", "flowers")
    for line in (line for line in lines if not line.startswith("edgecnn serve")):
        result = command(*shlex.split(line, comments=True)[1:])
        assert result.exit_code == 0, (line, result.output)
        if "seven.jpg" in line:
            assert result.stdout.startswith("7 ")
    for block in blocks("README.md", "python"):
        exec(block, {})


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
                assert heading in (text.lower().replace(" ", "-") for text in headings), (page, heading)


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
