"""The runtimes that exports are tested on. `.ci/install-runtimes` installs them under $EDGECNN_RUNTIMES."""

import contextlib
import csv
import http.server
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgecnn_converters.file_summary import summarize
from edgecnn_converters.tflite.micro import has_micro, run_on_micro

HOME = Path(os.environ.get("EDGECNN_RUNTIMES", "~/.cache/edgecnn/runtimes")).expanduser()
DRIVERS = Path(__file__).parent / "runtime_drivers"
NODE_MODULES = HOME / "web" / "node_modules"
VELA = HOME / "vela/bin/vela"
FILES = ("model.onnx", "model.tflite", "model.photo.onnx", "model.photo.tflite")


@dataclass(frozen=True)
class Runtime:
    name: str
    run: Callable[[Path, np.ndarray], np.ndarray]
    is_installed: bool
    files: tuple[str, ...] = FILES


def run_in_python(driver: Sequence[str | Path], file: Path, images: np.ndarray) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        given, answered = Path(folder, "images.npy"), Path(folder, "outputs.npy")
        np.save(given, images)
        done = subprocess.run([*driver, file, given, answered], capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return np.load(answered)


class _QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *arguments: object) -> None:
        pass


@contextlib.contextmanager
def served(folder: Path) -> Iterator[str]:
    """The folder's URL on loopback."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), partial(_QuietHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def run_in_chromium(file: Path, images: np.ndarray) -> np.ndarray:
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as folder, served(Path(folder)) as url, sync_playwright() as driver:
        for path in (file.resolve(), NODE_MODULES, DRIVERS / "web.html"):
            Path(folder, path.name).symlink_to(path)
        images.tofile(Path(folder, "images.bin"))
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(url + "web.html")
        return np.array(page.evaluate("given => runAll(given)", [file.name, list(images.shape)]))


class Compiled(NamedTuple):
    ops: dict[str, int]
    """Each CUSTOM op is a partition on the NPU; the others run on the CPU."""
    cycles: float
    """Of the NPU, as Vela estimates them."""


def run_vela(file: Path) -> Compiled:
    """Compiles the file for an Ethos-U55-128."""
    with tempfile.TemporaryDirectory() as folder:
        command = VELA, file, "--accelerator-config", "ethos-u55-128", "--output-dir", folder
        subprocess.run(command, check=True, capture_output=True)
        (compiled,), (table,) = Path(folder).glob("*.tflite"), Path(folder).glob("*summary*.csv")
        (figures,) = csv.DictReader(table.read_text().splitlines())
        ops = {use.name: use.count for use in summarize(compiled.read_bytes()).ops}
        return Compiled(ops, float(figures["cycles_total"]))


def _python(name: str, *command: str | Path) -> Runtime:
    is_installed = bool(shutil.which(command[0])) and Path(command[-1]).exists()
    return Runtime(name, partial(run_in_python, (*command, DRIVERS / "plain.py")), is_installed)


def _consumer(name: str, environment: str, files: tuple[str, ...], script: str, *arguments: str) -> Runtime:
    python = HOME / environment / "bin/python"
    return Runtime(name, partial(run_in_python, (python, DRIVERS / script, *arguments)), python.exists(), files)


def _opencv(name: str, environment: str) -> Runtime:
    """Its TFLite reader lacks common ops."""
    return _consumer(name, environment, ("model.onnx", "model.photo.onnx"), "other_consumers.py", "opencv")


_ARM, _VULKAN = HOME / "arm64", HOME / "vulkan/env"
_SOFTWARE_GPU = ("env", f"LD_LIBRARY_PATH={_VULKAN}/lib", f"VK_DRIVER_FILES={_VULKAN}/share/vulkan/icd.d")
RUNTIMES = {
    "current": _python("onnxruntime and LiteRT, current", sys.executable),
    "old": _python("onnxruntime 1.15 and tflite-runtime 2.14", HOME / "old/bin/python"),
    "no-vnni": _python("x86 without VNNI (emulated Haswell)", "qemu-x86_64", "-cpu", "Haswell", sys.executable),
    "arm64": _python(
        "ARM64 (emulated Cortex-A72)",
        "qemu-aarch64",
        "-cpu",
        "cortex-a72",
        "-L",
        _ARM / "root",
        _ARM / "python/bin/python",
    ),
    "web": Runtime(
        "onnxruntime-web and LiteRT.js in Chromium",
        run_in_chromium,
        NODE_MODULES.exists() and bool(shutil.which("chromium")),
    ),
    "openvino": _consumer("OpenVINO", "consumers", FILES, "other_consumers.py", "openvino"),
    "opencv": _opencv("OpenCV, current", "consumers"),
    "opencv-4.14": _opencv("OpenCV 4.14", "opencv-4.14"),
    "opencv-4.10": _opencv("OpenCV 4.10", "opencv-4.10"),
    # The simulator takes a second a picture for a photo file's front end.
    "qualcomm": _consumer("Qualcomm's NPU provider, simulated", "qualcomm", ("model.onnx",), "qualcomm.py"),
    "litert-gpu": Runtime(
        "LiteRT's GPU accelerator in fp16, on software Vulkan",
        partial(run_in_python, (*_SOFTWARE_GPU, sys.executable, DRIVERS / "litert_gpu.py")),
        _VULKAN.exists(),
        ("model.tflite", "model.photo.tflite"),
    ),
    "micro": Runtime(
        "TFLite Micro, on the host",
        lambda file, images: run_on_micro(file.read_bytes(), images).probabilities,
        has_micro(),
        ("model.tflite",),
    ),
}
