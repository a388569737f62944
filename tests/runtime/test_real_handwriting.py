"""Other people's pictures, read by other people's network, so that only the ink front end is ours."""

import os
from pathlib import Path

import numpy as np
import pytest

from edgecnn_runtime.backends import open_backend
from edgecnn_runtime.pictures import find_pictures
from edgecnn_runtime.preprocessing import prepare

pytestmark = pytest.mark.skipif("EDGECNN_TEST_DATA" not in os.environ, reason="EDGECNN_TEST_DATA is not set")


# The floors leave room for this small network's own errors: it has seen no European ones and sevens.
@pytest.mark.parametrize(("folder", "floor"), [("phone-photos", 0.9), ("scans", 0.85), ("drawn", 0.98)])
def test_a_plain_mnist_network_reads_real_pictures_through_ink(folder, floor):
    data = Path(os.environ["EDGECNN_TEST_DATA"])
    network = open_backend((data / "models/foreign_mnist_tflite/mnist.tflite").read_bytes())
    paths = list(find_pictures(data / "digits" / folder))
    answers = network.run(np.stack([prepare(path, (28, 28, 1), "ink") for path in paths])).argmax(axis=1)
    assert np.mean(answers == [int(path.parent.name) for path in paths]) >= floor


def test_a_seven_along_the_top_edge_is_a_seven(outside):
    network = open_backend((outside / "models/foreign_mnist_tflite/mnist.tflite").read_bytes())
    assert network.run(prepare(outside.parent / "cases/seven_at_the_edge.png", (28, 28, 1), "ink")[None]).argmax() == 7
