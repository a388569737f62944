"""How far the notes' wiring checks lie from failing on each runtime, and from passing with each mistake.

python benchmarks/wiring.py FILE...
"""

import sys
import time
from pathlib import Path

import numpy as np
from other_runtimes import RUNTIMES

from edgecnn.exporting.wiring import find_wiring_check
from edgecnn_runtime import Classifier


def main() -> None:
    for file in map(Path, sys.argv[1:]):
        classifier, start = Classifier(file), time.perf_counter()
        check, precision = find_wiring_check(classifier), classifier.card.precision
        tolerance = check.tolerance(precision.wiring_tolerance)
        print(f"{file}: {precision.title}, tolerance {tolerance}, found in {time.perf_counter() - start:.1f} s")
        print("  mistakes, in tolerances:", {name: round(move / tolerance, 1) for name, move in check.moves.items()})
        errors: dict[str, float | str] = {}
        for name, runtime in RUNTIMES.items():
            if runtime.is_installed and file.name in runtime.files and (name != "micro" or precision.runs_on_micro):
                try:
                    error = np.abs(runtime.run(file, check.picture[np.newaxis]) - check.expected).max()
                    errors[name] = round(float(error) / tolerance, 2)
                except Exception as failure:
                    errors[name] = f"does not run ({type(failure).__name__})"
        print("  runtimes, in tolerances:", errors, flush=True)


if __name__ == "__main__":
    main()
