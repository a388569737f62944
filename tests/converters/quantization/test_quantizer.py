"""Each step of the pass, on a net that needs it."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

from edgecnn_converters.converter import Plan
from edgecnn_converters.formats import CONVERTERS
from edgecnn_converters.fused.execution import predict
from edgecnn_converters.fused.ops import Grid
from edgecnn_converters.io_spec import synthetic_pictures
from edgecnn_converters.quantization.gptq import round_with_gptq
from edgecnn_converters.quantization.quantizer import SEVEN_BITS, Quantizer
from edgecnn_converters.quantization.simulation import simulate_int8
from edgecnn_runtime import Classifier
from edgecnn_runtime.precision import INT8, INT8_WEIGHTS
from specimens import file_of, source_of, with_random_weights

CALIBRATION, UNSEEN = np.split(synthetic_pictures((12, 12, 3), 300), [200])


def source_from(*body):
    keras.utils.set_random_seed(0)
    head = [layers.Flatten(), layers.Dense(4, "softmax")]
    return with_random_weights(keras.Sequential([keras.Input((12, 12, 3)), *body, *head]))


def uneven(activation):
    """The first layer's channels differ three-hundredfold, and the next layer makes each count alike."""
    first, second = layers.Conv2D(8, 3, activation=activation, name="uneven"), layers.DepthwiseConv2D(3)
    model, factors = source_from(first, second, layers.Conv2D(8, 1, activation="relu")), np.geomspace(0.2, 60, 8)
    first.set_weights([weights * factors for weights in first.get_weights()])
    second.kernel.assign(second.kernel / factors[:, None])
    return source_of(model, "-1..1")


def error(answers, source):
    gaps = np.log(answers) - np.log(source.predict(UNSEEN))
    return np.std(gaps - gaps.mean(axis=1, keepdims=True))


@pytest.mark.parametrize("activation", ["relu", "hard_swish", "swish"])
def test_channels_of_very_different_size_survive_int8(activation):
    source = uneven(activation)
    plain = error(simulate_int8(source.fused, UNSEEN)[1], source)
    quantizer = Quantizer(source.fused, CALIBRATION)
    for converter in CONVERTERS.values():
        assert (
            error(Classifier(converter(source, quantizer).convert(Plan(INT8), source.card)).run(UNSEEN), source)
            < plain / 4
        )


def test_inputs_far_below_a_hard_swishs_floor_do_not_bend_its_gate():
    keras.utils.set_random_seed(0)
    body = [first := layers.Conv2D(16, 3, activation="hard_swish"), layers.GlobalAveragePooling2D()]
    model = keras.Sequential([keras.Input((12, 12, 3)), *body, layers.Dense(4)])
    first.set_weights([first.kernel * np.geomspace(8, 200, 16), np.geomspace(-4, -100, 16)])
    model.layers[-1].kernel.assign(model.layers[-1].kernel / np.geomspace(1, 25, 16)[:, None])
    source = source_of(model, "-1..1")
    graph = Quantizer(source.fused, CALIBRATION).int8(SEVEN_BITS)
    assert "mul" in [op.kind for op in graph.ops()]
    assert error(predict(graph, UNSEEN), source) < 0.003


def test_the_noise_estimate_finds_the_layer_to_blame_and_its_size():
    """No scale passes through a tanh, so nothing can be done for the small channels."""
    source = uneven("tanh")
    quantizer = Quantizer(source.fused, CALIBRATION)
    noise = quantizer.noise()
    assert max(noise, key=noise.get).name == "uneven"
    measured = error(predict(quantizer.int8(SEVEN_BITS), UNSEEN), source)
    assert 0.5 < np.sqrt(sum(noise.values())) / measured < 2
    spared = quantizer.int8(SEVEN_BITS, quantizer.layers_around(max(noise, key=noise.get)))
    assert error(predict(spared, UNSEEN), source) < measured / 2


def test_gptq_beats_rounding_to_the_nearest_where_inputs_move_together():
    inputs = synthetic_pictures((14, 14, 1), 300).reshape(300, -1).astype(np.float32)
    weights = np.random.default_rng(0).uniform(-63, 63, (196, 10)).astype(np.float32)
    (rounded,) = round_with_gptq(weights[None], np.cov(inputs.T)[None].astype(np.float32), np.full(10, 63))
    assert np.array_equal(rounded, np.rint(rounded).clip(-63, 63))
    nearest, gptq = (np.std(inputs @ (kernel - weights), axis=0).mean() for kernel in (np.rint(weights), rounded))
    assert gptq < 0.5 * nearest


def test_images_make_int8_weights_closer_and_are_not_needed():
    source = source_of(source_from(layers.Conv2D(8, 3, activation="relu")))
    blind, fitted = (
        error(Classifier(file_of("onnx", source, Plan(INT8_WEIGHTS), images)).run(UNSEEN), source)
        for images in (None, CALIBRATION)
    )
    assert fitted < 0.7 * blind < 0.01


@pytest.mark.parametrize("format", CONVERTERS)
def test_a_dead_layer_still_converts(format):
    dead = layers.Conv2D(4, 3, activation="relu")
    model = source_from(dead, layers.Conv2D(4, 3))
    dead.bias.assign(np.full(4, -100.0))
    source = source_of(model)
    answers = Classifier(file_of(format, source, Plan(INT8), CALIBRATION)).run(UNSEEN)
    np.testing.assert_allclose(answers, source.predict(UNSEEN), atol=0.01)


@pytest.mark.parametrize("format", CONVERTERS)
def test_weights_that_several_layers_share_are_stored_once(format):
    shared = layers.Conv2D(64, 3, padding="same", activation="relu")
    image = keras.Input((12, 12, 3))
    features = shared(shared(shared(layers.Conv2D(64, 1)(image))))
    source = source_of(keras.Model(image, layers.Dense(4)(layers.GlobalAveragePooling2D()(features))))
    for precision in (INT8, INT8_WEIGHTS):
        assert len(file_of(format, source, Plan(precision), CALIBRATION[:20])) < 1.3 * 64 * 64 * 9


def test_a_learnt_range_becomes_its_layers_grid():
    learnt = layers.Lambda(lambda x: tf.quantization.fake_quant_with_min_max_vars(x, 0.0, 0.51))
    source = source_of(source_from(layers.Conv2D(8, 3, activation="relu"), learnt))
    graph = Quantizer(source.fused, CALIBRATION).int8(SEVEN_BITS)
    assert graph.layers()[0].grid == Grid(pytest.approx(0.002), 0)
    assert "quantize" not in [op.kind for op in graph.ops()]
    assert error(predict(graph, UNSEEN), source) < 0.02


def test_dead_units_do_not_coarsen_a_dense_layers_shared_step():
    keras.utils.set_random_seed(0)
    hidden = layers.Dense(40, "relu")
    model = keras.Sequential([keras.Input(UNSEEN.shape[1:]), layers.Flatten(), hidden, layers.Dense(4)])
    hidden.kernel.assign(hidden.kernel * np.geomspace(0.05, 1, 40))
    hidden.bias.assign(np.where(np.arange(40) % 4, -50, 0))
    source = source_of(model)
    content = file_of("tflite", source, Plan(INT8), CALIBRATION)
    assert error(Classifier(content).run(UNSEEN), source) < 2 * error(simulate_int8(source.fused, UNSEEN)[1], source)


@pytest.mark.parametrize("format", CONVERTERS)
def test_a_gate_that_was_open_for_every_calibration_picture_can_still_shut(format):
    image, scores, gate = keras.Input((1, 1, 1)), layers.Dense(2), layers.Dense(1, "sigmoid")
    pixel = layers.Flatten()(image)
    model = keras.Model(image, layers.Softmax()(layers.Multiply()([scores(pixel), gate(pixel)])))
    scores.set_weights([np.array([[1.0, -1.0]]), np.array([1.0, -1.0])])
    gate.set_weights([np.array([[12.0]]), np.array([-6.0])])
    pixels, source = np.arange(256, dtype=np.uint8).reshape(-1, 1, 1, 1), source_of(model)
    content = file_of(format, source, Plan(INT8), pixels[230:])
    np.testing.assert_allclose(Classifier(content).run(pixels), source.predict(pixels), atol=0.02)
