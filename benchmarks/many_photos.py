"""Time and peak memory of all that `train` does besides its steps, as a folder of photos grows.

python benchmarks/many_photos.py WORK_FOLDER PHOTOS [--sizes N ...]

Each photo is a random crop of one from PHOTOS, and a class has 50.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

from edgecnn_runtime.pictures import find_pictures

PHOTOS_A_CLASS, SOURCES_A_CLASS = 50, 7


def write_photos(folder: Path, sources: list[Path], count: int) -> None:
    random = np.random.default_rng(0)
    for kind in range(count // PHOTOS_A_CLASS):
        (folder / str(kind)).mkdir(parents=True, exist_ok=True)
        originals = [Image.open(path).convert("RGB") for path in sources[kind * SOURCES_A_CLASS :][:SOURCES_A_CLASS]]
        for number in range(PHOTOS_A_CLASS):
            photo, (left, top) = originals[number % SOURCES_A_CLASS], random.integers(0, 60, 2)
            photo.crop((left, top, left + 160, top + 160)).save(folder / str(kind) / f"{number}.jpg")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[5_000, 25_000])
    arguments = parser.parse_args()
    for size in arguments.sizes:
        write_photos(folder := arguments.work / str(size), list(find_pictures(arguments.photos)), size)
        command = [Path(sys.executable).with_name("edgecnn"), "train", "--data", folder, "--steps", "5", "--force"]
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen([*command, "--out", f"{folder}-run"]).pid, 0)
        figures = f"{time.perf_counter() - start:.0f} s, {usage.ru_maxrss / 1e6:.1f} GB" if not status else "failed"
        print(f"| {size:,} photos of {size // PHOTOS_A_CLASS} classes | {figures} |", flush=True)


if __name__ == "__main__":
    main()
