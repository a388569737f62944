"""A file's footprint, against TFLite Micro's interpreter and against the kernel libraries' own figures."""

import pytest

from converters.test_files import source_of_kind
from edgecnn_converters.converter import Plan
from edgecnn_converters.file_summary import summarize
from edgecnn_converters.formats import CONVERTERS
from edgecnn_converters.io_spec import synthetic_pictures
from edgecnn_converters.tflite import scratch
from edgecnn_converters.tflite.footprint import footprint
from edgecnn_converters.tflite.micro import has_micro, run_on_micro
from edgecnn_converters.tflite.scratch import Convolution
from edgecnn_runtime.precision import FLOAT, FP16, INT8

needs_micro = pytest.mark.skipif(not has_micro(), reason="tflite-micro is not installed")


def file_of(kind, precision):
    source = source_of_kind(kind, "-1..1")
    pictures = synthetic_pictures(source.card.input_shape, 8)
    return CONVERTERS["tflite"](source, pictures, for_micro=True).convert(Plan(precision), source.card), pictures


@needs_micro
@pytest.mark.parametrize("precision", [FLOAT, INT8], ids=["float", "int8"])
@pytest.mark.parametrize("kind", ["branches", "dense block", "gated", "flat, logits"])
def test_the_arena_is_enough_for_the_interpreter_and_wastes_little(kind, precision):
    content, pictures = file_of(kind, precision)
    arena = footprint(content).arena
    used = run_on_micro(content, pictures[:1], arena).arena_bytes
    # What it reports leaves out the room that it takes while it plans.
    assert used <= arena < used + 5_000


def test_the_digit_models_multiply_adds_are_its_layers(digit_exports):
    content = (digit_exports / "model.tflite").read_bytes()
    layers = 14 * 7 * 32 * 5 * 3 * 4, 12 * 12 * 32 * 9 * 16, 5 * 5 * 32 * 9 * 32, 3 * 3 * 64 * 9 * 32, 576 * 10
    assert (footprint(content).flash, footprint(content).multiply_adds) == (len(content), sum(layers))


def test_the_digit_models_arenas_cover_what_the_libraries_were_measured_to_need(digit_exports):
    found = summarize((digit_exports / "model.tflite").read_bytes()).footprint
    assert 10_896 <= found.cortex_m_arena < 1.25 * 10_896
    assert 41_136 <= found.esp32_s3_arena < 1.1 * 41_136


@pytest.mark.parametrize(
    ("library", "conv", "asked"),
    [
        (scratch.cmsis_nn, Convolution((8, 8, 240), (8, 8, 240), (5, 5), (1, 1), True), 4 * 124 * 25),
        (scratch.cmsis_nn, Convolution((8, 8, 288), (8, 8, 288), (5, 5), (1, 1), True), 2 * 288 * 25),
        (scratch.esp32_s3, Convolution((64, 64, 16), (32, 32, 16), (3, 3), (2, 2), True), (9 + 66 * 66) * 16 + 16),
        (scratch.esp32_s3, Convolution((32, 32, 72), (16, 16, 72), (3, 3), (2, 2), True), 2 * (9 + 1024) * 72 + 16),
        (scratch.esp32_s3, Convolution((8, 8, 40), (8, 8, 240), (1, 1), (1, 1), False), 40 * (240 + 16) + 32),
    ],
)
def test_scratch_memory_covers_the_published_rule(library, conv, asked):
    assert asked <= library(conv) < 1.25 * asked


def test_a_precision_that_micro_lacks_has_no_footprint():
    assert summarize(file_of("gated", FP16)[0]).footprint is None
