"""Photo backbones through our export and through other quantizers: size, accuracy, the export's time, and latency.

python benchmarks/backbones.py DATA WORK_FOLDER --model KERAS_FILE SCALE [--model ...]

The other quantizers come from `source .ci/install-runtimes peers`. All calibrate on as many training pictures as ours
does. Our default export and the stock route are each timed as a process, with nothing else running. Latencies are on
one thread, in interleaved rounds, and the stock side is not charged for scaling pixels.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import keras
import numpy as np
import stock
from other_runtimes import DRIVERS, HOME, RUNTIMES
from speed import Net, interleave

import edgecnn
from edgecnn.data import open_data
from edgecnn.data.split import first_copies
from edgecnn_converters.conventions import InputConvention

CALIBRATION_IMAGES = 128
FORMATS = ("tflite", "onnx")
Row = dict[str, str]


def timed(command: Sequence[str | Path], output: Path) -> tuple[float, float]:
    """Seconds, and the peak of memory in GB."""
    start = time.perf_counter()
    with output.open("w") as printed, output.with_suffix(".log").open("w") as logged:
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=printed, stderr=logged).pid, 0)
    if status:
        sys.exit(f"{command[1]} failed: see {output.with_suffix('.log')}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def time_both_routes(net: Net, folder: Path) -> Row:
    program = "from edgecnn.cli import main; main()"
    options = "--data", net.data, f"--scale={net.scale}", "--out", folder / "default", "--force", "--json"
    ours = timed([sys.executable, "-c", program, "export", net.model, *options], folder / "default.json")
    command = [sys.executable, stock.__file__, net.model, net.data, net.scale, folder, str(CALIBRATION_IMAGES)]
    theirs = timed(command, folder / "stock.txt")
    return {
        "Our default export": "{:.0f} s, {:.2f} GB".format(*ours),
        "The stock route": "{:.0f} s, {:.2f} GB".format(*theirs),
        "Time, ours over stock": f"{ours[0] / theirs[0]:.2f}",
    }


def compare_int8(net: Net, folder: Path) -> Row:
    """Accuracy and changed answers. The other quantizers work while ours does."""
    model = keras.saving.load_model(net.model, compile=False)
    data, convention = open_data(net.data), InputConvention.parse(net.scale)
    splits = data.train.balanced_sample(CALIBRATION_IMAGES), data.test
    calibration, test = (convention.apply(split.pixels(model.input_shape[1:])) for split in splits)
    np.save(folder / "calibration.npy", calibration)
    stock.to_float_tflite(model, folder / "float.tflite")
    with (folder / "peers.log").open("w") as log:
        command = [HOME / "peers/bin/python", DRIVERS / "peer_quantizers.py", folder]
        peers = subprocess.Popen(command, stdout=log, stderr=log)
        ours = edgecnn.export(net.model, quantize="int8", data=data, scale=net.scale, out=folder / "int8", force=True)
        if peers.wait():
            sys.exit(f"Another quantizer failed: see {log.name}")

    from_stock = np.load(folder / "stock.npz")
    answers = {
        "Stock TFLite": from_stock["TFLite"],
        "Stock ONNX": from_stock["ONNX"],
        "ai-edge-quantizer": stock.answers_of(folder / "ai-edge-quantizer.tflite", test),
        "NNCF in onnxruntime": stock.answers_of(folder / "nncf.onnx", test),
        "NNCF in OpenVINO": RUNTIMES["openvino"].run(folder / "nncf.onnx", test).argmax(axis=1),
    }
    # The gate counts the copies of a picture once.
    judged = np.isin(data.test.digests, ours.exports[0].predictions.pictures.digests)
    judged = np.intersect1d(np.flatnonzero(judged), first_copies(data.test.digests))
    answers = {name: given[judged] for name, given in answers.items()}
    original, truth = from_stock["Keras"][judged], data.test.labels[judged]
    row = {"Float": f"{np.mean(original == truth):.1%}"}
    for check in ours.exports:
        assert check.images == len(truth), "The gate left out copies, so its counts are of other pictures."
        row[f"Our {check.format}"] = f"{check.accuracy:.1%}, {check.disagreements}, {check.verdict}"
    return row | {
        name: f"{np.mean(given == truth):.1%}, {np.sum(given != original)}" for name, given in answers.items()
    }


def describe_default(folder: Path) -> Row:
    row = {}
    for check in json.loads((folder / "default.json").read_text())["exports"]:
        share = check["bytes"] / (folder / f"float.{check['format']}").stat().st_size
        figures = f"{share:.1%} of float, {check['accuracy']:.1%}, {check['disagreements']} changed"
        row[check["format"]] = f"{check['quantization']}, {check['verdict']}, {figures}"
    return row


def compare_latencies(net: Net, folder: Path) -> list[Row]:
    scaled = np.load(folder / "calibration.npy")[:1]
    pixels = open_data(net.data).train.balanced_sample(CALIBRATION_IMAGES).pixels(scaled.shape[1:])[:1]
    rows = []
    for format, runner in zip(FORMATS, (stock.plain_litert, stock.plain_onnxruntime), strict=True):
        int8 = folder / f"stock.{format}"
        files = {
            "Our default": (folder / f"default/model.{format}", pixels),
            "Our int8": (folder / f"int8/model.{format}", pixels),
            "Stock int8": (int8, stock.quantized_for(int8, scaled) if format == "tflite" else scaled),
            "Stock float": (folder / f"float.{format}", scaled),
        }
        calls = {name: partial(runner(file), given) for name, (file, given) in files.items() if file.exists()}
        seconds = interleave(calls)
        row = {name: f"{np.median(seconds[name]) * 1e3:.2f} ms" if name in seconds else "-" for name in files}
        for ours in ("Our default", "Our int8"):
            if ours in seconds:
                gains = (np.median(seconds[rival] / seconds[ours]) for rival in ("Stock int8", "Stock float"))
                row[ours] += ": {:.2f}x, {:.2f}x".format(*gains)
        rows.append(row)
    return rows


def print_table(title: str, rows: dict[str, Row]) -> None:
    columns = list(next(iter(rows.values())))
    print(f"\n{title}\n\n| | {' | '.join(rows)} |\n|{'---|' * (len(rows) + 1)}")
    for column in columns:
        print(f"| {column} | {' | '.join(row[column] for row in rows.values())} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("work", type=Path)
    parser.add_argument("--model", nargs=2, action="append", required=True, help="for -1..1, write ' -1..1'")
    arguments = parser.parse_args()
    nets = [Net(Path(file).stem, Path(file), arguments.data, scale.strip()) for file, scale in arguments.model]
    titles = (
        "The default export",
        "int8 throughout: accuracy, and changed answers",
        "Exporting both formats, with their checks",
        *(f"Latency in {format}; ours with its gain over stock int8, and over stock float" for format in FORMATS),
    )
    tables: dict[str, dict[str, Row]] = {title: {} for title in titles}
    times = {}
    # First, since a process that is started later would count this one's memory as its own.
    for net in nets:
        (arguments.work / net.name).mkdir(parents=True, exist_ok=True)
        times[net.name] = time_both_routes(net, arguments.work / net.name)
        print(net.name, times[net.name], file=sys.stderr, flush=True)
    for net in nets:
        folder = arguments.work / net.name
        int8 = compare_int8(net, folder)
        rows = describe_default(folder), int8, times[net.name], *compare_latencies(net, folder)
        print(net.name, rows, file=sys.stderr, flush=True)
        for table, row in zip(tables.values(), rows, strict=True):
            table[net.name] = row
    for title, rows in tables.items():
        print_table(title, rows)


if __name__ == "__main__":
    main()
