import json
import os
import subprocess
from pathlib import Path

import pytest
from other_runtimes import HOME

from runtime.shape_models import SHAPES, draw, onnx_file

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "ray_data" / "score_folder.py"


@pytest.mark.skipif(not (HOME / "ray").exists(), reason="Ray is not installed: see .ci/install-runtimes")
def test_the_example_scores_a_folder_on_a_local_ray_instance(tmp_path):
    model, pictures, scores = tmp_path / "model.onnx", tmp_path / "pictures", tmp_path / "scores"
    model.write_bytes(onnx_file())
    pictures.mkdir()
    expected = {f"{number}.png": SHAPES[number % 3] for number in range(12)}
    for name, shape in expected.items():
        draw(shape).save(pictures / name)
    (pictures / "damaged.png").write_bytes(b"nonsense")
    # Without this file, Ray asks the clouds' metadata services where it is, even with usage statistics off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    on_loopback_only = {"RAY_ADDRESS": "local", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "HOME": str(tmp_path)}

    result = subprocess.run(
        [HOME / "ray/bin/python", EXAMPLE, model, pictures, scores],
        env={**os.environ, **on_loopback_only, "RAY_USAGE_STATS_ENABLED": "0", "PYTHONPATH": str(ROOT / "runtime")},
        capture_output=True,
        text=True,
        timeout=300,
    )

    assert result.returncode == 0, result.stderr
    rows = [json.loads(line) for part in scores.iterdir() for line in part.read_text().splitlines()]
    assert {Path(row["input"]).name: row["label"] for row in rows if not row["error"]} == expected
    assert [Path(row["input"]).name for row in rows if row["error"]] == ["damaged.png"]
