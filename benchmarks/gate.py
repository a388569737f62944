"""How often the gate passes faithful and harmful files, by simulation on real models' outputs.

python benchmarks/gate.py WORK_FOLDER --model KERAS_FILE DATA [--model ...] [--draws N]

The faithful file is the model's int8-weights export. A model's outputs are kept in WORK_FOLDER, and reused.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from gate_simulation import BUDGET, CONFIDENCES, Pool, planted_faults, verdicts

import edgecnn
from edgecnn.listener import SILENT
from edgecnn.models.opening import open_original
from edgecnn.models.request import ModelRequest

SIZES = (100, 300, 2_000)
ROWS = {
    "faithful": "8-bit weights, as export makes them",
    "rounded": "Weights rounded to fewer bits",
    "noise": "Noise in the logits",
    "bias": "A bias towards one class",
    "rare": "A fault that strikes one picture in 100",
}


def record(model: str, data: str, folder: Path) -> Path:
    """The outputs of the original, of its export, and of the most precise rounding that loses the budget."""
    if (path := folder / "outputs.npz").exists():
        return path
    (check,) = edgecnn.export(model, "tflite", quantize="int8-weights", input="tensor", data=data, out=folder).exports
    export, request = check.predictions, ModelRequest.find(model, data, SILENT)
    original = open_original(request, None, SILENT)
    exact = replace(export, probabilities=original.predict(export.images))
    kernels = [(weight, weight.numpy()) for weight in original.loaded.keras_model.weights if weight.ndim > 1]
    for bits in range(7, 1, -1):
        for weight, values in kernels:
            step = np.abs(values).max(axis=tuple(range(values.ndim - 1))) / (2 ** (bits - 1) - 1) + 1e-30
            weight.assign(np.rint(values / step) * step)
        rounded = replace(export, probabilities=original.predict(export.images))
        if exact.accuracy - rounded.accuracy >= BUDGET:
            break
    outputs = {"original": exact, "faithful": export, "rounded": rounded}
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(path, truth=export.truth, **{name: side.probabilities for name, side in outputs.items()})
    return path


def files_of(path: Path) -> list[tuple[str, Pool]]:
    with np.load(path) as stored:
        logits = {name: np.log(stored[name].clip(1e-37), dtype=float) for name in ("original", "faithful", "rounded")}
        faithful, rounded = (
            Pool(stored["truth"], logits["original"], logits[name]) for name in ("faithful", "rounded")
        )
    harmful = [("rounded", rounded), *planted_faults(faithful)]
    return [("faithful", faithful), *((kind, pool) for kind, pool in harmful if pool.drop >= BUDGET)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--model", nargs=2, action="append", required=True)
    parser.add_argument("--draws", type=int, default=200)
    arguments = parser.parse_args()
    rates = defaultdict(list)
    for model, data in arguments.model:
        for kind, pool in files_of(record(model, data, arguments.work / Path(model).stem)):
            for images in (size for size in SIZES if size < len(pool.truth) / 2):
                passes = [
                    verdicts(pool.sharpened(factor), images, arguments.draws)["pass"] / arguments.draws
                    for factor in CONFIDENCES.values()
                ]
                rates[kind, images] += passes
                print(f"{Path(model).stem} {kind}, drop {pool.drop:.2%}, {images} images: {passes}", flush=True)

    print(f"\n| File | {' | '.join(f'{size:,} images' for size in SIZES)} |\n|{'---|' * (len(SIZES) + 1)}")
    for kind, title in ROWS.items():
        worst = min if kind == "faithful" else max
        found = (rates[kind, size] for size in SIZES)
        print(f"| {title} | {' | '.join(f'{np.mean(r):.1%} ({worst(r):.1%})' if r else '' for r in found)} |")


if __name__ == "__main__":
    main()
