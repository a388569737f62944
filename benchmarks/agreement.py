"""How often other runtimes give the host's answer, on the test images of an export's reference file.

python benchmarks/agreement.py EXPORT_FOLDER [--images N]
"""

import argparse
from pathlib import Path

import numpy as np
from other_runtimes import FILES, RUNTIMES, VELA, Runtime, run_vela

from edgecnn.parity.reference_file import REFERENCE_PATH, ReferenceFile
from edgecnn_runtime import Classifier


def agreement(runtime: Runtime, file: Path, count: int) -> tuple[int, int]:
    """The images with the same best label, and the images tried."""
    reference, host = ReferenceFile.read(file.parent / REFERENCE_PATH).load(), Classifier(file)
    images = (reference.photo if host.card.front_end else reference.tensor).images
    images = images[np.random.default_rng(0).permutation(len(images))[:count]]
    return int(np.sum(runtime.run(file, images).argmax(axis=1) == host.run(images).argmax(axis=1))), len(images)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int, default=2_000)
    arguments = parser.parse_args()
    names = [name for name in FILES if (arguments.folder / name).exists()]
    print(f"| Runtime | {' | '.join(names)} |\n|{'---|' * (len(names) + 1)}")
    for runtime in RUNTIMES.values():
        cells = []
        for name in names:
            if runtime.is_installed and name in runtime.files:
                same, tried = agreement(runtime, arguments.folder / name, arguments.images)
                cells.append(f"{same / tried:.2%} of {tried:,}")
            else:
                cells.append("" if runtime.is_installed else "not installed")
        print(f"| {runtime.name} | {' | '.join(cells)} |", flush=True)
    if VELA.exists() and "model.tflite" in names:
        print(f"\nThe ops of model.tflite after Vela: {run_vela(arguments.folder / 'model.tflite').ops}")


if __name__ == "__main__":
    main()
