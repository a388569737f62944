"""Data sets known by name: the sample that ships in the package, and those that Keras downloads."""

import socket
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np

from edgecnn.data.npz import read_npz
from edgecnn.data.parts import Parts, array_part
from edgecnn.errors import DataError
from edgecnn_runtime.errors import first_line, require_extra

SAMPLE = "mnist-sample"
SAMPLE_PATH = Path(__file__).with_name("mnist_sample.npz")

_SILENT_SECONDS = 10
_DIGITS = tuple("0123456789")
_FASHION = ("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot")
_CIFAR10 = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")


def _read_sample() -> Parts:
    note = (
        f"{SAMPLE} is a sample of MNIST: 3,000 training and 2,000 test digits of its 70,000. "
        "To train on the whole, pass --data mnist (a download) or a folder of its IDX files."
    )
    return Parts(read_npz(SAMPLE_PATH).parts, [note])


def _download(name: str, classes: tuple[str, ...]) -> Parts:
    require_extra("train", "keras", f"Downloading {name}")
    import keras

    # Keras sets no timeout, so a firewall that drops packets would keep the user waiting for minutes.
    usual_timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(_SILENT_SECONDS)
    try:
        # Keras draws its progress bar on standard output, which belongs to --json.
        with redirect_stdout(sys.stderr):
            train, test = getattr(keras.datasets, name.replace("-", "_")).load_data()
    except Exception as error:  # Keras raises plain Exception for a failed download.
        raise DataError(
            f"{name} could not be downloaded ({first_line(error)}). Without a network, pass --data {SAMPLE}, "
            "or the path of a copy: a folder of IDX files, an .npz, a CSV or class folders."
        ) from error
    finally:
        socket.setdefaulttimeout(usual_timeout)
    names = np.array(classes)
    return Parts(
        {
            "train": array_part(train[0], names[train[1]], name, "train image"),
            "test": array_part(test[0], names[test[1]], name, "test image"),
        }
    )


NAMED: dict[str, Callable[[], Parts]] = {
    SAMPLE: _read_sample,
    "mnist": partial(_download, "mnist", _DIGITS),
    "fashion-mnist": partial(_download, "fashion-mnist", _FASHION),
    "cifar10": partial(_download, "cifar10", _CIFAR10),
}
