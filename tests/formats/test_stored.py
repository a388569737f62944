"""What users stored with a release opens in every later one. The folders here are never regenerated.

v1 came from: edgecnn train --recipe tiny, then edgecnn export --quantize int8 --input tensor on 200 test images.
"""

import json
import shutil
from pathlib import Path

import pytest

import edgecnn
from edgecnn.models.runs import RUN_VERSION, Run
from edgecnn_runtime import Classifier, EdgecnnError

V1 = Path(__file__).parent / "v1"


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


def test_a_run_from_a_later_release_asks_for_an_upgrade(tmp_path):
    shutil.copy(V1 / "model.keras", tmp_path)
    (tmp_path / "run.json").write_text(json.dumps({"run_version": RUN_VERSION + 1}))
    with pytest.raises(EdgecnnError, match="Upgrade"):
        edgecnn.evaluate(tmp_path)
