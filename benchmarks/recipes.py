"""Trains recipes on all of MNIST at their full lengths, and prints their test accuracy beside the published figures.

python benchmarks/recipes.py MNIST_FOLDER WORK_FOLDER [PART ...]

The parts are reference, curve, ours and race; by default all, which takes about three hours on two cores.
Finished runs in WORK_FOLDER are reused, and interrupted ones resumed.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import edgecnn
from edgecnn.data import Dataset, open_data
from edgecnn.models.runs import UNFINISHED_RECORD, Run, is_run

PUBLISHED = {
    "two-conv": "see the curve",
    "three-conv": "99.6%",
    "one-conv": "none",
    "lenet": "over 98%",
    "softmax": "91%",
    "mlp": "95%",
}
PUBLISHED_CURVE = (87.50, 92.43, 94.27, 95.02, 95.73, 95.95, 96.23, 96.30, 96.87)
SEEDS = {"edge": 3, "quick": 3, "tiny": 3, "best": 1}
SHAPE = (28, 28, 1)


def trained(data: Dataset, folder: Path, recipe: str, seed: int = 0, **options: int) -> Run:
    if is_run(folder):
        return Run.open(folder)
    return edgecnn.train(data, recipe, folder, seed=seed, resume=(folder / UNFINISHED_RECORD).exists(), **options)


def reference(data: Dataset, work: Path) -> None:
    print("| Recipe | Parameters | Published | Measured |\n|---|---|---|---|")
    for recipe, published in PUBLISHED.items():
        run = trained(data, work / f"{recipe}-0", recipe)
        print(f"| `{recipe}` | {run.parameters:,} | {published} | {edgecnn.evaluate(run.folder, data).accuracy:.2%} |")
    print(f"| 3 nearest neighbours | | none | {nearest_neighbours(data):.2%} |")


def nearest_neighbours(data: Dataset) -> float:
    """By Euclidean distance on raw pixels. Where all three differ, the nearest decides."""
    train = data.with_splits().train
    known, asked = (split.pixels(SHAPE).reshape(len(split), -1) / np.float32(255) for split in (train, data.test))
    halved_lengths, answers = np.square(known).sum(axis=1) / 2, []
    for block in np.array_split(asked, 20):
        distances = halved_lengths - block @ known.T
        first, second, third = train.labels[np.argpartition(distances, range(3), axis=1)[:, :3]].T
        answers.append(np.where(second == third, second, first))
    return float(np.mean(np.concatenate(answers) == data.test.labels))


def curve(data: Dataset, work: Path) -> None:
    """The tutorial watched its test set, so here alone that stands in for the validation split."""
    splits = data.with_splits()
    watching = replace(splits, validation=splits.test)
    run = trained(watching, work / "two-conv-curve", "two-conv", steps=1_000, batch_size=100, eval_every=100)
    print(f"| Step | {' | '.join(str(point.step) for point in run.history)} |\n|{'---|' * (len(run.history) + 1)}")
    print(f"| Published | {' | '.join(f'{figure:.2f}' for figure in PUBLISHED_CURVE)} | |")
    print(f"| Measured | {' | '.join(f'{100 * point.validation_accuracy:.2f}' for point in run.history)} |")


def ours(data: Dataset, work: Path) -> None:
    print("| Recipe | Parameters | Format | Size | int8 accuracy, mean | Each seed |\n|---|---|---|---|---|---|")
    for recipe, seeds in SEEDS.items():
        runs = [trained(data, work / f"{recipe}-{seed}", recipe, seed) for seed in range(seeds)]
        results = [edgecnn.export(run.folder, quantize="int8", input="tensor", data=data).exports for run in runs]
        for checks in zip(*results, strict=True):
            each = ", ".join(f"{100 * check.accuracy:.2f} ({check.verdict})" for check in checks)
            size, mean = max(check.bytes for check in checks), np.mean([check.accuracy for check in checks])
            print(f"| `{recipe}` | {runs[0].parameters:,} | {checks[0].format} | {size:,} B | {mean:.2%} | {each} |")


def race(data: Dataset, work: Path) -> None:
    """Seconds of training against the Keras example, which is trained as its page does but never stops to validate."""
    from stock import keras, keras_example

    keras.utils.set_random_seed(0)
    model, seconds, reached = keras_example(), 0.0, None
    images, test = (split.pixels(SHAPE) / np.float32(255) for split in (data.train, data.test))
    for epoch in range(1, 16):
        start = time.perf_counter()
        model.fit(images[:54_000], data.train.labels[:54_000], batch_size=128, verbose=0)
        seconds += time.perf_counter() - start
        accuracy = np.mean(model.predict(test, 500, verbose=0).argmax(axis=1) == data.test.labels)
        reached = reached or (accuracy >= 0.99 and (epoch, seconds))
    model.save(work / "keras-example.keras")
    print(f"The Keras example: {accuracy:.2%} in {seconds:.0f} s. (Epoch, seconds) at 99%: {reached}")
    for recipe, rival in (("quick", reached[1] if reached else seconds), ("edge", seconds)):
        run = edgecnn.train(data, recipe, work / f"{recipe}-1", seed=1, force=True)
        accuracy = edgecnn.evaluate(run.folder, data).accuracy
        print(f"{recipe}: {accuracy:.2%} in {run.seconds:.1f} s, {rival / run.seconds:.2f}x sooner")


PARTS = {part.__name__: part for part in (reference, curve, race, ours)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    for part in arguments.parts:
        PARTS[part](open_data(arguments.data), arguments.work)
        print(flush=True)


if __name__ == "__main__":
    main()
