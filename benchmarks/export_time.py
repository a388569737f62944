"""The time of our export with its proof, against the stock conversions with their accuracy checks.

taskset -c 0 python benchmarks/export_time.py KERAS_FILE DATA SCALE

Each route reads the data, makes both int8 files, and runs the model and the files on the test images. The routes take
turns, and each figure is the least CPU time of its rounds.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import stock

import edgecnn

CALIBRATION_IMAGES = 500


def cpu_seconds(route: Callable[[str], object]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        before = sum(os.times()[:4])
        route(folder)
        return sum(os.times()[:4]) - before


def race(title: str, rounds: int, *routes: Callable[[str], object]) -> None:
    ours, theirs = map(min, zip(*([cpu_seconds(route) for route in routes] for _ in range(rounds)), strict=True))
    print(f"{title}: ours {ours:.1f} s, stock {theirs:.1f} s, {ours / theirs:.2f}x the time", flush=True)


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


def main(model: str, data: str, scale: str) -> None:
    export = Path(sys.executable).with_name("edgecnn"), "export", model, "--input", "tensor", "--data", data
    race(
        "In a running process",
        3,
        lambda out: edgecnn.export(model, input="tensor", data=data, scale=scale, out=out),
        lambda out: stock.whole_route(Path(model), data, scale, Path(out), CALIBRATION_IMAGES),
    )
    race(
        "As commands, start-up included",
        2,
        lambda out: run(*export, "--scale", scale, "--out", out),
        lambda out: run(sys.executable, stock.__file__, model, data, scale, out, CALIBRATION_IMAGES),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
