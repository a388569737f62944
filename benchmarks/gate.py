"""How often the gate passes faithful and harmful files and new versions, by simulation on real models' outputs.

python benchmarks/gate.py WORK_FOLDER --model KERAS_FILE DATA [--model ...] [--overfit DATA] [--retrain DATA]

The faithful file is the model's int8-weights export. A model's outputs are kept in WORK_FOLDER, and reused.
Models with the same DATA are also judged as each other's new version.
"""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, product
from pathlib import Path

import numpy as np
from gate_simulation import BUDGET, HEADS, Pool, least_that_loses, planted_faults, verdicts, verdicts_on_new_version

import edgecnn
from edgecnn.data import open_data
from edgecnn.listener import SILENT
from edgecnn.models.opening import open_original
from edgecnn.models.request import ModelRequest
from edgecnn_converters.loading import load_model

SIZES = (100, 300, 2_000)
NEW_VERSION_IMAGES, NEW_VERSION_BUDGET = 500, 0.05


def small_net(data: str, path: Path, pictures: int, epochs: int, seed: int = 0) -> str:
    if not path.exists():
        import keras

        keras.utils.set_random_seed(seed)
        layers, dataset = keras.layers, open_data(data)
        train, shape = dataset.train.balanced_sample(pictures), dataset.input_shape()
        body = [layers.Conv2D(16, 3, 2, activation="relu"), layers.Flatten(), layers.Dense(64, "relu")]
        model = keras.Sequential([keras.Input(shape), *body, layers.Dense(len(dataset.classes), "softmax")])
        model.compile(keras.optimizers.Adam(0.003), "sparse_categorical_crossentropy")
        model.fit(train.pixels(shape) / 255, train.labels, epochs=epochs, batch_size=50, verbose=0)
        path.parent.mkdir(parents=True, exist_ok=True)
        model.save(path)
    return str(path)


def record(model: str, data: str, folder: Path) -> Path:
    """The outputs of the original, of its export, and of the most precise rounding that loses the budget."""
    if (path := folder / "outputs.npz").exists():
        return path
    (check,) = edgecnn.export(model, "tflite", quantize="int8-weights", input="tensor", data=data, out=folder).exports
    import keras

    request = ModelRequest.find(model, data, SILENT)
    export, net = check.predictions, keras.saving.load_model(request.model, compile=False)
    original = open_original(request, None, SILENT, load_model(net))
    exact = replace(export, probabilities=original.predict(export.images))
    kernels = [(weight, weight.numpy()) for weight in net.weights if weight.ndim > 1]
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


def pool_of(path: Path, file: str) -> Pool:
    with np.load(path) as stored:
        return Pool(stored["truth"], *(np.log(stored[name].clip(1e-37), dtype=float) for name in ("original", file)))


def files_of(path: Path, head: str) -> list[tuple[str, Pool]]:
    """Where the head's own rounding loses the budget, there is no faithful file."""
    faithful, rounded = (HEADS[head](pool_of(path, file)) for file in ("faithful", "rounded"))
    harmful = [(kind, pool) for kind, pool in [("rounded", rounded), *planted_faults(faithful)] if pool.drop >= BUDGET]
    return [("faithful" if faithful.drop < BUDGET else "ties", faithful), *harmful]


def judge_exports(outputs: list[Path], draws: int) -> None:
    rates = defaultdict(list)
    for path, head in product(outputs, HEADS):
        pictures, classes = pool_of(path, "faithful").original.shape
        for kind, pool in files_of(path, head) if classes == 10 or "100 classes" not in head else ():
            sizes = [size for size in SIZES if size < pictures / 2]
            passes = [verdicts(pool, images, draws)["pass"] / draws for images in sizes]
            print(f"{path.parent.name}, {head}, {kind}, drop {pool.drop:.2%}: {passes}", flush=True)
            for images, rate in zip(sizes, passes, strict=True):
                rates[head, kind == "faithful", images].append(rate)
    for faithful, worst in ((True, min), (False, max)):
        print(f"\n| {'Faithful' if faithful else 'Harmful'} | {' | '.join(f'{size:,} images' for size in SIZES)} |")
        for head in HEADS:
            found = (rates[head, faithful, size] for size in SIZES)
            print(f"| {head} | {' | '.join(f'{np.mean(r):.1%} ({worst(r):.1%})' if r else '' for r in found)} |")


def judge_new_version(paths: Sequence[Path], draws: int) -> None:
    """The better model is the new one. Noise in its logits makes it just as good as the other, or 5 points worse."""
    old, new = (pool_of(path, "original") for path in paths)
    assert np.array_equal(old.truth, new.truth)
    pool = replace(old, export=new.original)
    pool = pool if pool.drop < 0 else replace(pool, original=pool.export, export=pool.original)
    noise = np.random.default_rng(0).normal(size=pool.export.shape)
    for drop in (0, NEW_VERSION_BUDGET):
        worse = least_that_loses(drop, lambda size: replace(pool, export=pool.export + size * noise))
        changed = np.mean((worse.original.argmax(axis=1) == old.truth) != (worse.export.argmax(axis=1) == old.truth))
        found = verdicts_on_new_version(worse, NEW_VERSION_IMAGES, draws, NEW_VERSION_BUDGET)
        names = " and ".join(path.parent.name for path in paths)
        print(f"{names}: drop {worse.drop:.2%}, {changed:.1%} lost or gained: {dict(found)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--model", nargs=2, action="append", default=[])
    parser.add_argument("--overfit", metavar="DATA", help="add a net that has learned 1,000 of these by heart")
    parser.add_argument("--retrain", metavar="DATA", help="train a net twice, and judge one as the new version")
    parser.add_argument("--draws", type=int, default=200)
    arguments = parser.parse_args()
    models, work = dict(arguments.model), arguments.work
    if data := arguments.retrain:
        nets = (small_net(data, work / f"seed-{seed}.keras", 60_000, epochs=3, seed=seed) for seed in (1, 2))
        judge_new_version([record(net, data, work / Path(net).stem) for net in nets], 5 * arguments.draws)
    if data := arguments.overfit:
        models[small_net(data, work / "overfit.keras", pictures=1_000, epochs=100)] = data
    outputs = {record(model, data, work / Path(model).stem): data for model, data in models.items()}
    for pair in combinations(outputs, 2):
        if outputs[pair[0]] == outputs[pair[1]]:
            judge_new_version(pair, 5 * arguments.draws)
    judge_exports(list(outputs), arguments.draws)


if __name__ == "__main__":
    main()
