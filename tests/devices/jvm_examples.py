"""Building the Android and Java examples, and giving them jobs: a model with its pictures, in a folder."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from other_runtimes import HOME
from PIL import Image

from edgecnn_runtime import Classifier, Prediction
from specimens import ROOT

REPOSITORY = HOME / "maven"
MAVEN = ["mvn", "--batch-mode", "--quiet", "--offline", f"-Dmaven.repo.local={REPOSITORY}"]
# Runs this short are over before the optimizing compiler pays off.
ENVIRONMENT = {"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC", **os.environ}
FORMATS = {"android": "tflite", "java": "onnx"}
_GOALS = {
    "android": ["test", f"-Dpython={sys.executable}"],
    "java": ["compile", "exec:java", "-Dexec.mainClass=ClassifyJobs"],
}


@dataclass(frozen=True)
class Answer:
    """An example's, beside the runtime's."""

    label: str | None
    confidence: float
    unsure: bool
    pixels: np.ndarray
    expected: Prediction

    @property
    def agrees(self):
        return (self.label, self.unsure) == (self.expected.label, self.expected.unsure)

    @property
    def pixel_errors(self):
        return np.abs(self.pixels.astype(int) - self.expected.model_input.ravel())


def scene(size):
    """Its ramps show a wrong region, turn or channel, and its grain a filter that skips pixels."""
    ramp = Image.linear_gradient("L")
    ramps = Image.merge("RGB", (ramp, ramp.rotate(90), Image.radial_gradient("L"))).resize(size)
    grain = np.random.default_rng(0).integers(0, 256, (size[1], size[0]), np.uint8)
    return Image.blend(ramps, Image.fromarray(grain).convert("RGB"), 0.3)


def copy_of(example, folder):
    if not shutil.which("mvn"):
        pytest.skip("Maven is not installed")
    if not (REPOSITORY / ".installed").exists():
        pytest.skip("The examples' Maven packages are not installed: see .ci/install-runtimes")
    return shutil.copytree(ROOT / "examples" / example, folder / example, ignore=shutil.ignore_patterns("target"))


def run_jobs(project, jobs):
    """`jobs` has a model's bytes and its pictures' by name. A `frame-` is compared with the picture `upright.png`."""
    folder, file = project.parent / "jobs", f"model.{FORMATS[project.name]}"
    for job, (model, pictures) in jobs.items():
        (folder / job / "pictures").mkdir(parents=True)
        (folder / job / file).write_bytes(model)
        for name, content in pictures.items():
            (folder / job / "pictures" / name).write_bytes(content)
    if project.name == "java":
        shutil.copy(Path(__file__).with_name("ClassifyJobs.java"), project / "src/main/java")
    command = [*MAVEN, *_GOALS[project.name], f"-Djobs={folder}"]
    done = subprocess.run(command, cwd=project, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return {
        job: dict(_answers(folder / job / "answers", Classifier(model), pictures))
        for job, (model, pictures) in jobs.items()
    }


def _answers(folder, classifier, pictures):
    for name in pictures:
        expected = classifier.predict(pictures["upright.png" if name.startswith("frame-") else name])
        pixels = np.fromfile(folder / f"{name}.pixels", np.uint8)
        yield name, Answer(**json.loads((folder / f"{name}.json").read_bytes()), pixels=pixels, expected=expected)
