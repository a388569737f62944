"""What users stored with a release opens in every later one. The folders here are never regenerated.

v1 came from: edgecnn train --recipe tiny, then edgecnn export --quantize int8 --input tensor on 200 test images.
v2 came from: edgecnn train --recipe tiny --steps 400, then edgecnn export --quantize int8 --input tensor.
v3 came from the same two commands.
"""

import json
import shutil
from pathlib import Path

import pytest

import edgecnn
from edgecnn.data import open_data
from edgecnn.models.runs import RUN_VERSION, Run
from edgecnn_runtime import Classifier, EdgecnnError

V1, V2, V3 = (Path(__file__).parent / version for version in ("v1", "v2", "v3"))


def test_a_version_1_run_opens_and_exports(tmp_path):
    run = Run.open(V1)
    assert (run.recipe.name, run.labels, run.preprocessing) == ("tiny", tuple("0123456789"), "ink")
    (check,) = edgecnn.export(V1, "onnx", input="tensor", quantize="int8", out=tmp_path).exports
    assert (check.verdict, check.accuracy > 0.97) == ("pass", True)


@pytest.mark.parametrize("name", ["model.onnx", "model.tflite"])
def test_a_version_1_export_passes_against_its_version_1_reference(name):
    assert Classifier(V1 / name).card.labels == tuple("0123456789")
    (check,) = edgecnn.check_parity(V1 / name, reference=V1 / "parity/reference.npz", max_drop="3%").exports
    assert (check.verdict, check.images, check.notes) == ("pass", 200, ())


def test_a_version_1_file_is_never_unsure_and_its_run_gets_a_threshold_on_export(tmp_path):
    assert Classifier(V1 / "model.onnx").card.unsure_below == 0
    (check,) = edgecnn.export(V1, "onnx", input="tensor", quantize="none", out=tmp_path).exports
    assert 0.3 < Classifier(check.path).card.unsure_below <= 0.9


def test_a_version_2_run_opens_remembers_its_pictures_and_exports(tmp_path):
    run = Run.open(V2)
    assert (run.recipe.name, run.preprocessing, run.unsure_below) == ("tiny", "ink", 0.513)
    sample = open_data("mnist-sample")
    assert len(sample.train.among(run.seen_pictures(sample).all)) == 3_000
    (check,) = edgecnn.export(V2, "onnx", input="tensor", quantize="int8", out=tmp_path).exports
    assert (check.verdict, check.accuracy > 0.97) == ("pass", True)


@pytest.mark.parametrize("name", ["model.onnx", "model.tflite"])
def test_a_version_2_export_passes_against_its_version_2_reference(name):
    inspection = edgecnn.inspect(V2 / name)
    assert (inspection.card.unsure_below, inspection.plan["precision"]) == (0.513, "int8")
    (check,) = edgecnn.check_parity(V2 / name, reference=V2 / "parity/reference.npz").exports
    assert (check.verdict, check.images) == ("pass", 2_000)


def test_a_version_3_run_exports_and_its_files_pass_against_its_version_3_reference(tmp_path):
    sample = open_data("mnist-sample")
    assert len(sample.train.among(Run.open(V3).seen_pictures(sample).all)) == 3_000
    stored = edgecnn.check_parity([V3 / "model.onnx", V3 / "model.tflite"], reference=V3 / "parity/reference.npz")
    anew = edgecnn.export(V3, "onnx", input="tensor", quantize="int8", out=tmp_path)
    assert [(check.verdict, check.images) for check in (*stored.exports, *anew.exports)] == [("pass", 2_000)] * 3


def test_a_run_from_a_later_release_asks_for_an_upgrade(tmp_path):
    shutil.copy(V1 / "model.keras", tmp_path)
    (tmp_path / "run.json").write_text(json.dumps({"run_version": RUN_VERSION + 1}))
    with pytest.raises(EdgecnnError, match="Upgrade"):
        edgecnn.evaluate(tmp_path)
