"""A file with pretrained weights says whose they are."""

import json
import shutil
import subprocess

import onnx
import pytest
from other_runtimes import HOME

import edgecnn
from edgecnn.models.backbones import BACKBONES
from edgecnn.models.credit import credit_for
from edgecnn.training.recipes import RECIPES
from edgecnn_converters.tflite.flatbuffer import unpack
from edgecnn_runtime import Classifier
from specimens import ROOT, command

READ_LICENCE = """
import sys
from mediapipe.tasks.metadata.metadata_schema_py_generated import ModelMetadata
print(ModelMetadata.GetRootAs(sys.stdin.buffer.read(), 0).License().decode())
"""


@pytest.fixture(scope="module")
def pretrained_export(tmp_path_factory):
    """Of a released run whose record is changed to say that it was fine-tuned."""
    run, out = tmp_path_factory.mktemp("run"), tmp_path_factory.mktemp("exports")
    shutil.copy(ROOT / "tests/formats/v2/model.keras", run)
    record = json.loads((ROOT / "tests/formats/v2/run.json").read_text())
    record["recipe"] |= {"architecture": "mobilenet-v3-short", "image_size": 192}
    (run / "run.json").write_text(json.dumps(record))
    edgecnn.export(run, out=out, quantize="none", input="tensor")
    return out


@pytest.mark.parametrize("name", ["model.onnx", "model.tflite"])
def test_the_card_the_note_and_inspect_give_the_source_and_the_licence(pretrained_export, name):
    credit = Classifier(pretrained_export / name).card.credit
    assert "timm/mobilenetv3_large_100.ra_in1k" in credit
    assert "Apache License 2.0" in credit
    note = (pretrained_export / f"{name}.md").read_text()
    assert all(part in note for part in (credit, "a copy of the licence", "non-commercial"))
    assert "Ross Wightman" in " ".join(command("inspect", pretrained_export / name).stdout.split())


def test_each_formats_own_licence_field_has_it(pretrained_export):
    credit = Classifier(pretrained_export / "model.onnx").card.credit
    properties = onnx.load(pretrained_export / "model.onnx").metadata_props
    assert [entry.value for entry in properties if entry.key == "model_license"] == [credit]
    if not (python := HOME / "mediapipe/bin/python").exists():
        pytest.skip("MediaPipe, for its schema, is not installed: see .ci/install-runtimes")
    model = unpack((pretrained_export / "model.tflite").read_bytes())
    (stored,) = (model.buffers[entry.buffer].data for entry in model.metadata if entry.name == b"TFLITE_METADATA")
    read = subprocess.run([python, "-c", READ_LICENCE], input=bytes(stored), capture_output=True, check=True)
    assert read.stdout.decode().strip() == credit


def test_every_backbone_is_credited_and_no_other_net():
    for name, backbone in BACKBONES.items():
        assert backbone.repository in credit_for(RECIPES["mobile"].with_options(architecture=name))
    assert not credit_for(RECIPES["edge"])
