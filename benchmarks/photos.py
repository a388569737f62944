"""The runtime against plain onnxruntime and Pillow: call overhead, start-up, and a folder of 12-megapixel JPEGs.

python benchmarks/photos.py MODEL.onnx [--photos N] [--rounds N] [--keras MODEL.keras]

The two sides alternate within each round. A figure is the median over rounds, with the least and the greatest.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from edgecnn_runtime import Classifier
from edgecnn_runtime.backends.onnx import import_onnxruntime

Command = Sequence[str | Path]

PLAIN_SCRIPT = """
import sys
import numpy as np, onnxruntime
from PIL import Image
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
_, height, width, channels = session.get_inputs()[0].shape
for path in sys.argv[2:]:
    image = Image.open(path).convert("L" if channels == 1 else "RGB").resize((width, height))
    print(path, session.run(None, {"image": np.asarray(image).reshape(1, height, width, channels)})[0].argmax())
"""

KERAS_SCRIPT = """
import sys
import keras, numpy as np
from PIL import Image
model = keras.saving.load_model(sys.argv[1], compile=False)
_, height, width, channels = model.input_shape
image = Image.open(sys.argv[2]).convert("L" if channels == 1 else "RGB").resize((width, height))
print(np.argmax(model(np.asarray(image, "float32").reshape(1, height, width, channels))))
"""


def make_photo() -> Image.Image:
    """A seven on shaded paper, with the grain that brings a JPEG to a phone's size of about 3 MB."""
    light = np.linspace(150, 215, 4032, dtype=np.float32)[:, None] * np.array([1.0, 0.98, 0.92], np.float32)
    grain = np.random.default_rng(0).standard_normal((3024, 4032, 1), np.float32) * 4
    photo = Image.fromarray((light + grain).astype(np.uint8))
    ImageDraw.Draw(photo).line([1500, 900, 2500, 850, 1900, 2300], "navy", 40)
    return photo


def summary(values: list[float], unit: str) -> str:
    return f"{statistics.median(values):.2f}{unit} ({min(values):.2f} to {max(values):.2f})"


def seconds(command: Command) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def time_ratio(first: Command, second: Command, rounds: int) -> str:
    seconds(first), seconds(second)  # Fills the caches.
    return summary([seconds(first) / seconds(second) for _ in range(rounds)], "x")


def run_overhead(model: Path, rounds: int) -> str:
    onnxruntime, classifier = import_onnxruntime(), Classifier(model)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    batch = np.zeros((1, *classifier.card.input_shape), np.uint8)
    calls = (lambda: classifier.run(batch), lambda: session.run(None, {"image": batch}))

    def extra_microseconds() -> float:
        ours, bare = np.min([[timeit.timeit(call, number=20) / 20 for call in calls] for _ in range(100)], axis=0)
        return float(ours - bare) * 1e6

    return summary([extra_microseconds() for _ in range(rounds)], " us")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("--photos", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--keras", type=Path, help="the model's source, to compare start-up with")
    arguments = parser.parse_args()
    model, rounds = arguments.model, arguments.rounds
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    ours: Command = [Path(sys.executable).with_name("edgecnn"), "predict", model]
    plain: Command = [sys.executable, "-c", PLAIN_SCRIPT, model]

    print("Classifier.run over the bare call:", run_overhead(model, rounds), "target: at most 2 us")
    with tempfile.TemporaryDirectory() as scratch:
        # Both sides start from cached bytecode, as an installed program does.
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=str(Path(scratch, "bytecode")))
        small, folder, photo = Path(scratch, "small.png"), Path(scratch, "photos"), make_photo()
        photo.resize((200, 150)).save(small)
        ratio = time_ratio([*ours, small], [*plain, small], 4 * rounds)
        print("Start to first answer, over a bare script:", ratio, "target: at most 1.5x")
        if arguments.keras:
            ratio = time_ratio([sys.executable, "-c", KERAS_SCRIPT, arguments.keras, small], [*ours, small], rounds)
            print("Start to first answer, faster than Keras:", ratio, "target: 20x")

        folder.mkdir()
        first, *copies = paths = [folder / f"{number}.jpg" for number in range(arguments.photos)]
        photo.save(first, quality=90)
        for copy in copies:
            copy.hardlink_to(first)
        ratio = time_ratio([*plain, *paths], [*ours, folder], rounds)
        size = first.stat().st_size / 1e6
        print(f"{len(paths)} JPEGs of {size:.1f} MB, faster than a plain loop:", ratio, "target: 4x")


if __name__ == "__main__":
    main()
