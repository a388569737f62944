"""Other people's models and files, with no option but their data."""

import pytest

import edgecnn
from edgecnn_converters.file_summary import summarize


@pytest.mark.parametrize(
    ("folder", "listed"),
    [
        ("mnist_h5_tf20", 98.6),
        ("mnist_h5_flat784", 91.4),
        ("mnist_h5_chfirst", 99.4),
        ("mnist_h5_theano_chfirst", 99.1),
        ("mnist_keras_batchnorm", 98.9),
        ("mnist_savedmodel_logits", 97.9),
        ("fashion_h5_keras3", 88.2),
        ("fashion_savedmodel", 87.4),
    ],
)
def test_an_honest_export_passes_at_the_first_try(outside, outside_data, tmp_path, folder, listed):
    model, name = outside / "models" / folder, folder.partition("_")[0]
    for check in edgecnn.export(model, input="tensor", quantize="int8", data=outside_data(name), out=tmp_path).exports:
        assert (check.verdict, check.quantization) == ("pass", "int8"), check.reason
        assert 100 * check.source_accuracy == pytest.approx(listed, abs=2.5)


def test_the_model_that_stock_int8_hurts_ships_as_int8_at_a_third_of_its_size(outside, outside_data, tmp_path):
    model = outside / "models/cifar10_keras_aug_rescaling"
    float_bytes = edgecnn.inspect(model).contents.constant_bytes
    for check in edgecnn.export(model, data=outside_data("cifar10"), out=tmp_path).exports:
        assert (check.verdict, check.quantization) == ("pass", "int8")
        assert check.bytes <= 0.35 * float_bytes


def test_teachable_machines_model_exports_with_its_labels(outside, tmp_path):
    folder = outside / "models/teachable_machine"
    result = edgecnn.export(folder / "keras_model.h5", scale="-1..1", labels=folder / "labels.txt", out=tmp_path)
    assert result.verdict == "pass"
    names = tuple(line.split(maxsplit=1)[1] for line in (folder / "labels.txt").read_text().splitlines())
    assert summarize((tmp_path / "model.tflite").read_bytes()).labels == names


@pytest.mark.parametrize(
    ("file", "least"), [("foreign_mnist_tflite/mnist.tflite", 0.97), ("foreign_onnx_zoo_mnist8/model.onnx", 0.98)]
)
def test_other_tools_files_are_scored(outside, outside_data, file, least):
    assert edgecnn.evaluate(outside / "models" / file, outside_data("mnist")).accuracy > least


def test_mlperfs_int8_file_gets_a_verdict_against_its_source(outside, outside_data):
    file = outside / "models/foreign_mlperf_resnet8_tflite/pretrainedResnet_quant.tflite"
    (check,) = edgecnn.check_parity(
        file, outside / "models/mlperf_resnet8", outside_data("cifar10"), max_drop="2%"
    ).exports
    assert (check.verdict, check.quantization) == ("pass", "int8")
    assert check.disagreements > 0.03 * check.images
