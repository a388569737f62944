"""`edgecnn build --recipe micro`, against the usual route to a microcontroller.

python benchmarks/micro.py WORK_FOLDER PHOTOS [--seeds N ...] [--sets NAME ...] [--only edgecnn|usual]

PHOTOS holds flowers, trash and grocery, and has backbones/flowers_mobilenet_v2.keras beside it. The usual route
fine-tunes that MobileNetV2 0.35 under a new head, and gives it to the stock converter. Finished builds are reused.
"""

import argparse
import json
import time
from functools import partial
from pathlib import Path

import numpy as np
from mobile import build
from other_runtimes import run_vela

from edgecnn.data import open_data
from edgecnn.data.split_policy import TRAINING, split_data
from edgecnn_converters.tflite.footprint import footprint

SETS = ("flowers", "trash", "grocery")
MICRO, BUDGETS = ("--recipe", "micro"), ("--max-ram", "130000", "--max-size", "300000")
SIDES, STORED_SIDE, BATCH = (96, 128), 160, 32
# Whether the backbone is tuned, the highest learning rate, and the epochs.
PHASES = ((False, 5e-3, 2), (True, 3e-4, 12))


def split_at_random(unsplit: Path, folder: Path, seed: int) -> Path:
    """A fifth of each class to test on, whatever is a near-duplicate, as published figures have it."""
    if not folder.exists():
        random = np.random.default_rng(seed)
        for kind in sorted(path for path in unsplit.iterdir() if path.is_dir()):
            for number, photo in enumerate(random.permutation(sorted(kind.iterdir()))):
                link = folder / ("train" if number % 5 else "test") / kind.name / photo.name
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(photo)
    return folder


def by_edgecnn(options: tuple[str, ...], data: Path, folder: Path, seed: int) -> dict:
    result = build(data, folder, None, seed, *options, "--c-array")
    check = next(check for check in result["exports"] if check["format"] == "tflite")
    return {"accuracy": check["accuracy"], "seconds": result["seconds"]}


def by_the_usual_route(backbone: Path, side: int, data: Path, folder: Path, seed: int) -> dict:
    if not (record := folder / "benchmark.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        start = time.perf_counter()
        accuracies = fine_tune_and_convert(backbone, side, data, folder / "model.tflite", seed)
        record.write_text(json.dumps(accuracies | {"seconds": time.perf_counter() - start}))
    return json.loads(record.read_text())


def fine_tune_and_convert(backbone: Path, side: int, data: Path, file: Path, seed: int) -> dict:
    """Random crops and mirroring; the head first, then all but BatchNorm on a cosine; the best epoch by validation."""
    import stock
    from stock import keras, tf

    dataset = open_data(data)
    splits = split_data(dataset, TRAINING)
    validation, test, calibration = (
        split.pixels((side, side, 3), "crop") / np.float32(127.5) - 1
        for split in (splits.validation, splits.test, splits.train.balanced_sample(300))
    )

    def changed(images, labels):
        count = tf.shape(images)[0]
        sizes = tf.random.uniform((count, 2), 0.7, 1)
        corners = tf.random.uniform((count, 2)) * (1 - sizes)
        boxes = tf.concat([corners, corners + sizes], 1)
        crops = tf.image.crop_and_resize(images, boxes, tf.range(count), (side, side))
        return tf.image.random_flip_left_right(crops) / 127.5 - 1, labels

    keras.utils.set_random_seed(seed)
    stored = splits.train.pixels((STORED_SIDE, STORED_SIDE, 3), "crop"), splits.train.labels
    batches = tf.data.Dataset.from_tensor_slices(stored).shuffle(len(splits.train)).batch(BATCH).map(changed)
    base = keras.applications.MobileNetV2((side, side, 3), alpha=0.35, include_top=False, weights=None, pooling="avg")
    base.set_weights(keras.saving.load_model(backbone, compile=False).layers[1].get_weights())
    model = keras.Sequential([base, keras.layers.Dropout(0.2), keras.layers.Dense(len(dataset.classes), "softmax")])
    for tuned, rate, epochs in PHASES:
        for layer in base.layers:
            layer.trainable = tuned and not isinstance(layer, keras.layers.BatchNormalization)
        steps = epochs * len(batches)
        schedule = keras.optimizers.schedules.CosineDecay(0.0, steps - steps // 10, 0.0, "rate", rate, steps // 10)
        model.compile(keras.optimizers.Adam(schedule), "sparse_categorical_crossentropy", metrics=["accuracy"])
        best = keras.callbacks.EarlyStopping("val_accuracy", patience=epochs, restore_best_weights=True)
        held_out = validation, splits.validation.labels
        model.fit(batches, epochs=epochs, validation_data=held_out, callbacks=[best], shuffle=False, verbose=0)
    answers = {
        "accuracy": stock.answers_of(stock.to_int8_tflite(model, calibration, file), test),
        "float accuracy": model.predict(test, verbose=0).argmax(axis=1),
    }
    return {name: float(np.mean(given == splits.test.labels)) for name, given in answers.items()}


def row(title: str, results: list[dict], files: list[Path]) -> str:
    """Sizes and counts are the largest of the seeds'."""
    accuracies = [100 * result["accuracy"] for result in results]
    cells = [title, f"{np.mean(accuracies):.1f}% ({', '.join(f'{accuracy:.1f}' for accuracy in accuracies)})"]
    if missing := [file for file in files if not file.exists()]:
        return f"| {' | '.join(cells)} | {len(missing)} of {len(files)} files did not pass parity |"
    costs = [footprint(file.read_bytes()) for file in files]
    for name in ("flash", "arena", "esp32_s3_arena"):
        cells.append(f"{max(getattr(cost, name) for cost in costs) / 1e3:.0f} kB")
    cells.append(f"{max(cost.multiply_adds for cost in costs) / 1e6:.1f} M")
    cells.append(f"{max(run_vela(file).cycles for file in files) / 1e6:.2f} M")
    cells.append(f"{np.mean([result['seconds'] for result in results]):.0f} s")
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--sets", choices=SETS, nargs="+", default=SETS)
    parser.add_argument("--only", choices=["edgecnn", "usual"])
    arguments = parser.parse_args()
    photos, work = arguments.photos.resolve(), arguments.work
    backbone = photos.parent / "backbones/flowers_mobilenet_v2.keras"

    print("| | Accuracy as int8 (each seed) | File | Arena | On an ESP32-S3 | Multiply-adds | Vela's cycles | Build |")
    print("|---" * 8 + "|")
    for name in arguments.sets:
        routes = {}
        if arguments.only != "usual":
            routes["micro"] = partial(by_edgecnn, MICRO)
            routes |= {"budgets": partial(by_edgecnn, BUDGETS)} if name == "flowers" else {}
        if arguments.only != "edgecnn":
            routes |= {f"usual-{side}": partial(by_the_usual_route, backbone, side) for side in SIDES}
        for route, make in routes.items():
            results, files = [], []
            for seed in arguments.seeds:
                data, folder = photos / name, work / f"{name}-{route}-{seed}"
                data = split_at_random(data, work / f"trash-photos-{seed}", seed) if name == "trash" else data
                results.append(make(data, folder, seed))
                files.append(folder / "model.tflite")
            print(row(f"{name}, {route}", results, files), flush=True)


if __name__ == "__main__":
    main()
