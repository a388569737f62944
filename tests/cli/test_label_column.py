import json
from pathlib import Path

from specimens import STRIPE_CLASSES, command, striped_pictures, write_folders


def test_a_run_and_its_reference_reopen_their_data_by_the_same_column(workspace):
    pictures, truth = striped_pictures(200, seed=1)
    write_folders("data", pictures, ["images"] * len(truth))
    rows = (f"{number}.png,{number % 2},{STRIPE_CLASSES[label]}\n" for number, label in enumerate(truth))
    # Without the option, two columns are named as the label, and the table is refused.
    Path("data/labels.csv").write_text("file,label,class\n" + "".join(rows))
    assert "--label-column" in command("train", "--data", "data").stderr

    trained = command("train", "--data", "data", "--label-column", "class", "--steps", "60", "--out", "run")
    assert trained.exit_code == 0, trained.output
    score = json.loads(command("eval", "run", "--json").stdout)
    assert {entry["label"] for entry in score["classes"]} == set(STRIPE_CLASSES)
    assert command("export", "run", "--format", "onnx", "--quantize", "none").exit_code == 0
    Path("moved").mkdir()
    for name in ("data", "run"):
        Path(name).rename(f"moved/{name}")
    checked = command("parity", "moved/run/model.onnx", "--reference", "moved/run/parity/reference.npz")
    assert checked.exit_code == 0, checked.output
