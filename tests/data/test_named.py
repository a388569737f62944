"""Data sets by name, and sources that are none."""

import subprocess
import sys
import urllib.request
from urllib.error import URLError

import numpy as np
import pytest

from data.data_specimens import IMAGES, LABELS, assert_is_specimen, error_of, write_npz
from edgecnn.data import SAMPLE, open_data


def test_sample_is_balanced_and_says_that_it_is_a_sample():
    dataset = open_data(SAMPLE)
    assert (dataset.source, dataset.classes) == (SAMPLE, tuple("0123456789"))
    assert np.bincount(dataset.train.labels).tolist() == [300] * 10
    assert np.bincount(dataset.test.labels).tolist() == [200] * 10
    assert not dataset.test.among(dataset.train.digests)
    assert "--data mnist" in dataset.notes[0]


def test_reading_data_needs_no_tensorflow():
    program = "import sys, edgecnn.data as d; d.open_data(d.SAMPLE); print({'keras', 'tensorflow'} & {*sys.modules})"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(
    ("name", "module", "first", "last"),
    [("fashion-mnist", "fashion_mnist", "T-shirt/top", "Ankle boot"), ("cifar10", "cifar10", "airplane", "truck")],
)
def test_downloaded_classes_are_named(monkeypatch, name, module, first, last):
    part = IMAGES[:2], np.array([[0], [9]], np.uint8)
    monkeypatch.setattr(f"keras.datasets.{module}.load_data", lambda: (part, part))
    dataset = open_data(name)
    assert [dataset.classes[label] for label in dataset.test.labels] == [first, last]


def test_failed_download_names_the_offline_ways(tmp_path, monkeypatch, capsys):
    def offline(*args, **kwargs):
        raise URLError("the network is off")

    monkeypatch.setattr(urllib.request.OpenerDirector, "open", offline)
    monkeypatch.setattr("keras.src.backend.config.keras_home", lambda: str(tmp_path))
    message = error_of("mnist")
    assert all(words in message for words in ("could not be downloaded", "the network is off", SAMPLE, "IDX"))
    assert capsys.readouterr().out == ""


def test_local_data_comes_before_a_download_of_the_same_name(tmp_path, monkeypatch):
    (tmp_path / "mnist").mkdir()
    write_npz(tmp_path / "mnist", x=IMAGES, y=LABELS)
    monkeypatch.setattr("keras.datasets.mnist.load_data", None)
    monkeypatch.chdir(tmp_path)
    assert_is_specimen(open_data("mnist"))
    assert open_data("mnist").source == str(tmp_path.resolve() / "mnist")


def test_source_that_is_no_data_says_what_would_be(tmp_path):
    assert "one of: mnist-sample, mnist" in error_of(tmp_path / "absent")
    assert "There is no data at ''" in error_of("")
    assert "no data in a known layout" in error_of(tmp_path)
    (tmp_path / "pets.zip").touch()
    assert "Unpack it" in error_of(tmp_path / "pets.zip")
