"""`edgecnn build` on folders of photos, and against Keras's transfer-learning guide.

python benchmarks/mobile.py WORK_FOLDER DATA [DATA ...] [--seeds N] [--recipe NAME] [--guide]

With --guide, the first data set is also learned as the guide does it, and by `mobile` at shorter lengths.
"""

import argparse
import json
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

import edgecnn
from edgecnn.data import open_data
from edgecnn.data.split_policy import TRAINING, split_data
from edgecnn_runtime import Classifier

GUIDE_WEIGHTS, GUIDE_SHAPE = "timm/mobilenetv2_100.ra_in1k", (224, 224, 3)


def build(data: Path, folder: Path, recipe: str | None, seed: int, *more: str) -> dict:
    """Through the command line, start-up included. A finished build is reused."""
    if not (record := folder / "benchmark.json").exists():
        options = ["--data", data, "--out", folder, "--seed", str(seed), "--force", "--json", *more]
        options += ["--recipe", recipe] if recipe else []
        start = time.perf_counter()
        done = subprocess.run([Path(sys.executable).with_name("edgecnn"), "build", *options], stdout=subprocess.PIPE)
        record.write_text(json.dumps(json.loads(done.stdout) | {"seconds": time.perf_counter() - start}))
    return json.loads(record.read_text())


def guide_backbone():
    """Keras's MobileNetV2 with timm's weights, whose convolutions and BatchNorms come in the same order."""
    import keras
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    weights = load_file(hf_hub_download(GUIDE_WEIGHTS, "model.safetensors"))
    blocks = sorted({name.rsplit(".", 2)[0] for name in weights if name.startswith("blocks.")})
    convolutions = ["conv_stem", "blocks.0.0.conv_dw", "blocks.0.0.conv_pw"]
    convolutions += [f"{block}.{name}" for block in blocks[1:] for name in ("conv_pw", "conv_dw", "conv_pwl")]
    norms = ["bn1", *(f"{block}.bn{n}" for block in blocks for n in (1, 2, 3) if f"{block}.bn{n}.bias" in weights)]
    convolutions, norms = iter([*convolutions, "conv_head"]), iter([*norms, "bn2"])
    base = keras.applications.MobileNetV2(GUIDE_SHAPE, include_top=False, weights=None)
    for layer in (layer for layer in base.layers if layer.weights):
        if isinstance(layer, keras.layers.BatchNormalization):
            name, layer.epsilon = next(norms), 1e-5
            layer.set_weights([weights[f"{name}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")])
        else:
            axes = (2, 3, 0, 1) if isinstance(layer, keras.layers.DepthwiseConv2D) else (2, 3, 1, 0)
            layer.set_weights([weights[f"{next(convolutions)}.weight"].transpose(axes)])
    return base


def as_the_guide_does(data: Path, work: Path) -> tuple[float, float, Path]:
    """Two epochs with the base frozen, and one of everything at 1e-5. Returns seconds, accuracy and the int8 file."""
    import stock
    from stock import keras

    dataset, start = open_data(data), time.perf_counter()
    splits = split_data(dataset, TRAINING)
    keras.utils.set_random_seed(0)
    base, image = guide_backbone(), keras.Input(GUIDE_SHAPE)
    changed = keras.layers.RandomRotation(0.1)(keras.layers.RandomFlip("horizontal")(image))
    scaled = keras.layers.Normalization(mean=[123.7, 116.3, 103.5], variance=np.square([58.4, 57.1, 57.4]))(changed)
    features = keras.layers.Dropout(0.2)(keras.layers.GlobalAveragePooling2D()(base(scaled, training=False)))
    model = keras.Model(image, keras.layers.Dense(len(dataset.classes), "softmax")(features))
    images = splits.train.pixels(GUIDE_SHAPE)
    for tuned, rate, epochs in ((False, 1e-3, 2), (True, 1e-5, 1)):
        for layer in base.layers:
            layer.trainable = tuned and not isinstance(layer, keras.layers.BatchNormalization)
        model.compile(keras.optimizers.Adam(rate), "sparse_categorical_crossentropy")
        model.fit(images, splits.train.labels, batch_size=32, epochs=epochs, verbose=0)
    seconds = time.perf_counter() - start
    accuracy = np.mean(model.predict(splits.test.pixels(GUIDE_SHAPE), verbose=0).argmax(axis=1) == splits.test.labels)
    calibration = splits.train.balanced_sample(100).pixels(GUIDE_SHAPE).astype(np.float32)
    return seconds, float(accuracy), stock.to_int8_tflite(model, calibration, work / "guide.tflite")


def race(data: Path, work: Path, ours: Path) -> None:
    import stock
    from speed import interleave, ratio

    seconds, accuracy, file = as_the_guide_does(data, work)
    print(f"\nThe guide: {accuracy:.1%} in float after {seconds:.0f} s; {file.stat().st_size:,} bytes as int8.")
    for epochs in (1, 2, 3, None):
        start = time.perf_counter()
        run = edgecnn.train(data, "mobile", work / "race", epochs=epochs, force=True)
        taken, reached = time.perf_counter() - start, edgecnn.evaluate(run.folder).accuracy
        print(f"mobile, {run.recipe.epochs} epochs: {reached:.1%} after {taken:.0f} s, {seconds / taken:.1f}x sooner.")
        if reached >= accuracy:
            break
    inputs = {
        file: np.zeros((1, *GUIDE_SHAPE), np.int8),
        ours: np.zeros((1, *Classifier(ours).card.input_shape), np.uint8),
    }
    times = interleave({path: partial(stock.plain_litert(path), image) for path, image in inputs.items()})
    print(f"Our file takes {np.median(times[ours]) * 1e3:.1f} ms, and is {ratio(times[file], times[ours])} faster.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--recipe", default="mobile")
    parser.add_argument("--guide", action="store_true")
    arguments = parser.parse_args()

    def folder(data: Path, seed: int) -> Path:
        return arguments.work / f"{arguments.recipe}-{data.name}-{seed}"

    print("| Data | Format | Precision | Size | Accuracy | Each seed | The whole build |\n|" + "---|" * 7)
    for data in arguments.data:
        builds = [build(data, folder(data, seed), arguments.recipe, seed) for seed in range(arguments.seeds)]
        seconds = np.mean([result["seconds"] for result in builds])
        for checks in zip(*(result["exports"] for result in builds), strict=True):
            precisions, size = {check["quantization"] for check in checks}, max(check["bytes"] for check in checks)
            accuracies = [100 * check["accuracy"] for check in checks]
            cells = [data.name, checks[0]["format"], ", ".join(sorted(precisions)), f"{size / 1e6:.2f} MB"]
            cells += [f"{np.mean(accuracies):.1f}%", ", ".join(f"{a:.1f}" for a in accuracies), f"{seconds:.0f} s"]
            print(f"| {' | '.join(cells)} |", flush=True)
    if arguments.guide:
        race(arguments.data[0], arguments.work, folder(arguments.data[0], 0) / "model.tflite")


if __name__ == "__main__":
    main()
