"""Our default exports against the stock route on the same weights: the time to export, and latency on one thread.

python benchmarks/speed.py MNIST_FOLDER WORK_FOLDER [--model KERAS_FILE DATA SCALE] [--only NAME ...]

WORK_FOLDER is the one that recipes.py filled. Contenders take turns in every round; a ratio is the median over rounds,
with its quartiles. Each gets its input ready-made, so the stock side is not charged for scaling pixels.
"""

import argparse
import statistics
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import stock

import edgecnn
import edgecnn.exporting.job  # Imported ahead, as the stock side's libraries are.
from edgecnn.data import open_data
from edgecnn_converters.conventions import InputConvention

RECIPES = ("edge", "two-conv", "three-conv", "one-conv", "lenet")
ROUNDS, SECONDS_A_TURN = 25, 0.01
Calls = dict[str, Callable[[], object]]
Seconds = dict[str, np.ndarray]


@dataclass
class Net:
    name: str
    model: Path
    data: str
    scale: str


def export_both_ways(net: Net, folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """Prints how long each route took. Returns 64 test pictures, as pixels and as the model takes them."""
    start = time.perf_counter()
    result = edgecnn.export(net.model, input="tensor", data=net.data, scale=net.scale, out=folder, force=True)
    middle = time.perf_counter()

    answers = stock.whole_route(net.model, net.data, net.scale, folder, calibration_images=500)
    end = time.perf_counter()

    test = open_data(net.data).test
    theirs = (f"{name} {np.mean(given == test.labels):.2%}" for name, given in answers.items())
    ours = (f"{check.format} {check.quantization} {check.accuracy:.2%} {check.bytes:,} B" for check in result.exports)
    print(f"{net.name}: ours in {middle - start:.1f} s ({', '.join(ours)})")
    sizes = " and ".join(f"{(folder / name).stat().st_size:,} B" for name in ("stock.tflite", "stock.onnx"))
    print(f"  stock in {end - middle:.1f} s ({', '.join(theirs)}; {sizes})", flush=True)
    pixels = result.exports[0].predictions.images[:64]
    return pixels, InputConvention.parse(net.scale).apply(pixels)


def contenders(folder: Path, pixels: np.ndarray, scaled: np.ndarray) -> Calls:
    calls: Calls = {
        "ours tflite": partial(stock.plain_litert(folder / "model.tflite"), pixels[:1]),
        "stock tflite": partial(
            stock.plain_litert(folder / "stock.tflite"), stock.quantized_for(folder / "stock.tflite", scaled[:1])
        ),
    }
    for batch in (1, 64):
        for name, file, images in (("ours", "model", pixels), ("stock", "stock", scaled), ("float", "float", scaled)):
            calls[f"{name} onnx {batch}"] = partial(stock.plain_onnxruntime(folder / f"{file}.onnx"), images[:batch])
        if find_spec("openvino"):
            run = stock.plain_openvino(folder / "stock.onnx", scaled[:batch].shape)
            calls[f"openvino {batch}"] = partial(run, scaled[:batch])
    return calls


def interleave(calls: Calls) -> Seconds:
    """Seconds a call, in each round."""
    repeats = {name: int(SECONDS_A_TURN / min(timeit.repeat(call, number=1))) + 1 for name, call in calls.items()}
    rounds = [
        [timeit.timeit(call, call, number=repeats[name]) / repeats[name] for name, call in calls.items()]
        for _ in range(ROUNDS)
    ]
    return dict(zip(calls, np.transpose(rounds), strict=True))


def ratio(slower: np.ndarray, faster: np.ndarray) -> str:
    return "{1:.2f}x ({0:.2f} to {2:.2f})".format(*np.percentile(slower / faster, (25, 50, 75)))


def print_ratios(seconds: Seconds, nets: list[str]) -> None:
    for ours, rivals in (
        ("ours tflite", ("stock tflite",)),
        *((f"ours onnx {n}", (f"stock onnx {n}", f"float onnx {n}", f"openvino {n}")) for n in (1, 64)),
    ):
        rivals = [rival for rival in rivals if f"{nets[0]} {rival}" in seconds]
        print(f"\n| Net | {ours}, us | {' | '.join(rivals)} |\n|{'---|' * (len(rivals) + 2)}")
        for net in nets:
            cells = (ratio(seconds[f"{net} {rival}"], seconds[f"{net} {ours}"]) for rival in rivals)
            print(f"| {net} | {np.median(seconds[f'{net} {ours}']) * 1e6:,.0f} | {' | '.join(cells)} |")
        means = (
            statistics.geometric_mean(np.median(seconds[f"{net} {rival}"] / seconds[f"{net} {ours}"]) for net in nets)
            for rival in rivals
        )
        print(f"| Geometric mean | | {' | '.join(f'{mean:.2f}x' for mean in means)} |")

    print()
    if {"edge", "two-conv", "keras-example"} <= set(nets):
        for ours, rivals in (("tflite", ["stock tflite"]), ("onnx 1", ["stock onnx 1", "float onnx 1"])):
            edge = seconds[f"edge ours {ours}"]
            fastest = min((seconds[f"keras-example {rival}"] for rival in rivals), key=np.median)
            print(f"edge {ours}: {ratio(seconds[f'two-conv {rivals[0]}'], edge)} stock two-conv,", end=" ")
            print(f"{ratio(fastest, edge)} the Keras example")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("work", type=Path)
    parser.add_argument("--model", nargs=3, action="append", default=[], help="one more net, with a batch-free input")
    parser.add_argument("--only", nargs="+")
    arguments = parser.parse_args()
    work, mnist = arguments.work, arguments.data
    nets = [Net(recipe, work / f"{recipe}-0/model.keras", mnist, "0..255") for recipe in RECIPES]
    nets.append(Net("keras-example", work / "keras-example.keras", mnist, "0..1"))
    nets += [Net(Path(file).stem, Path(file), data, scale) for file, data, scale in arguments.model]
    nets = [net for net in nets if net.name in (arguments.only or [net.name])]

    calls: Calls = {}
    for net in nets:
        folder = work / "speed" / net.name
        pictures = export_both_ways(net, folder)
        calls |= {f"{net.name} {name}": call for name, call in contenders(folder, *pictures).items()}
    print_ratios(interleave(calls), [net.name for net in nets])


if __name__ == "__main__":
    main()
