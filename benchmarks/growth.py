"""How each command's time and memory grow with its input, on synthetic pictures. For Linux.

python benchmarks/growth.py [--sizes 1000 100000]

A size is the number of test images. Training gets six times as many, as in MNIST.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

COMMANDS = {
    "train, one epoch": "train --data data.npz --recipe quick --epochs 1 --out run",
    "export": "export run --quantize int8",
    "eval of the Keras model": "eval run",
    "parity against the source": "parity run/model.onnx --source run --allow-unproven",
    "parity against the reference": "parity run/model.onnx --reference run/parity/reference.npz --allow-unproven",
    "eval with a report, npz": "eval run/model.onnx --data data.npz --report report.html",
    "eval, IDX": "eval run/model.onnx --data idx",
    "eval, CSV": "eval run/model.onnx --data table.csv",
    "eval, class folders": "eval run/model.onnx --data pictures",
    "predict": "predict run/model.onnx pictures --json",
}


def textures(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Ten fixed patterns under noise."""
    patterns = np.random.default_rng(0).integers(0, 56, (10, 7, 7), np.uint8).repeat(4, axis=1).repeat(4, axis=2)
    labels = (np.arange(count) % 10).astype(np.uint8)
    return patterns[labels] + np.random.default_rng(seed).integers(0, 200, (count, 28, 28), np.uint8), labels


def write_data(folder: Path, size: int) -> None:
    (x_train, y_train), (images, labels) = textures(6 * size, 1), textures(size, 2)
    np.savez(folder / "data.npz", x_train=x_train, y_train=y_train, x_test=images, y_test=labels)
    (folder / "idx").mkdir()
    for name, array in (("images-idx3", images), ("labels-idx1", labels)):
        header = np.array([0x800 + array.ndim, *array.shape], ">u4")
        (folder / f"idx/t10k-{name}-ubyte").write_bytes(header.tobytes() + array.tobytes())
    rows = np.column_stack([labels, images.reshape(size, -1)])
    np.savetxt(
        folder / "table.csv", rows, "%d", ",", header="label" + "".join(f",p{i}" for i in range(784)), comments=""
    )
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        (folder / f"pictures/{label}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"pictures/{label}/{number}.png", compress_level=1)


def measure(line: str, folder: Path) -> str:
    start, command = time.perf_counter(), [Path(sys.executable).with_name("edgecnn"), *line.split()]
    with tempfile.TemporaryFile() as log:
        _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder, stdout=log, stderr=log).pid, 0)
        if status:
            log.seek(0)
            sys.exit(log.read().decode()[-2_000:])
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1e3:,.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1_000, 100_000])
    sizes, columns = parser.parse_args().sizes, []
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            # In a process of its own, since a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_data, Path(folder), size).result()
            columns.append([measure(line, Path(folder)) for line in COMMANDS.values()])
    print(f"| Command | {' | '.join(f'{size:,}' for size in sizes)} |\n|{'---|' * (len(sizes) + 1)}")
    for name, *cells in zip(COMMANDS, *columns, strict=True):
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
