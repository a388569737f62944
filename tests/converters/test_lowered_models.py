"""Models with ops that a format lacks come out in both, with the answers of the original."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from keras import layers
from keras.src.applications.convnext import LayerScale, StochasticDepth

import edgecnn
from edgecnn_converters.converter import Plan
from edgecnn_converters.errors import ConversionError
from edgecnn_converters.formats import CONVERTERS
from edgecnn_converters.io_spec import synthetic_pictures
from edgecnn_converters.loading import load_model
from edgecnn_runtime import Classifier
from edgecnn_runtime.precision import FLOAT, INT8
from specimens import file_of, source_of, with_random_weights

PICTURES = synthetic_pictures((6, 6, 3), 5)
BATCH = np.float32(PICTURES / 255)


def net_of(*body):
    keras.utils.set_random_seed(0)
    stem = [keras.Input((6, 6, 3)), layers.Conv2D(4, 2, 2)]
    return with_random_weights(keras.Sequential([*stem, *body, layers.Flatten(), layers.Dense(3, "softmax")]))


def assert_exports(model, expected):
    """Returns the ops of the graph that the formats were given."""
    source = source_of(model)
    np.testing.assert_allclose(source.predict(PICTURES), expected, atol=1e-5)
    for converter in CONVERTERS.values():
        content = converter(source).convert(Plan(FLOAT), source.card)
        np.testing.assert_allclose(Classifier(content).run(PICTURES), expected, atol=1e-5)
    return [node.op for node in source.graph.nodes()]


def save_function(folder, compute, batch=None):
    module = tf.Module()
    module.kernel = tf.Variable(tf.random.stateless_normal((108, 3), (0, 0)))
    module.mask = tf.Variable(tf.cast(module.kernel > 0, tf.float32))
    kernel = module.kernel.numpy()
    spec = tf.TensorSpec((batch, 6, 6, 3))
    function = tf.function(lambda x: compute(tf.reshape(x, (batch or -1, 108)), module), autograph=False)
    tf.saved_model.save(module, str(folder), function.get_concrete_function(spec))
    return BATCH.reshape(-1, 108), kernel


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_convnext_block_exports_as_convolutions(tmp_path, suffix):
    block = [layers.Conv2D(4, 3, padding="same", groups=4), layers.LayerNormalization(), layers.Dense(8, "gelu")]
    net = net_of(*block, layers.Dense(4), LayerScale(0.5, 4), StochasticDepth(0.5))
    net.save(tmp_path / f"net{suffix}")
    ops = assert_exports(tmp_path / f"net{suffix}", net(BATCH))
    assert (ops.count("Conv2D"), ops.count("MatMul"), ops.count("Shape")) == (4, 1, 0)


def test_gelu_that_is_written_out_exports():
    net = net_of(layers.Lambda(lambda x: x * (0.5 * (1 + tf.math.erf(x / 2**0.5)))))
    assert_exports(net, net(BATCH))


@pytest.mark.parametrize(
    "body",
    [
        lambda: [layers.Reshape((3, 12)), layers.LSTM(5)],
        lambda: [layers.TimeDistributed(layers.Flatten()), layers.Bidirectional(layers.GRU(5, return_sequences=True))],
    ],
    ids=["LSTM", "GRU"],
)
@pytest.mark.parametrize("saved", [False, True], ids=["Keras", "SavedModel"])
def test_recurrent_layer_is_unrolled(tmp_path, body, saved):
    net = net_of(*body())
    if saved:
        net.export(tmp_path, verbose=False)
    ops = assert_exports(tmp_path if saved else net, net(BATCH))
    assert {"While", "StatelessWhile", "Split"}.isdisjoint(ops)
    # Each direction has one convolution for the inputs of its three steps, and a product with the state for each.
    assert ops.count("MatMul") == 3 * (ops.count("Conv2D") - 1) + 1


def test_splits_become_slices(tmp_path):
    def splitting(rows, module):
        first, rest = tf.split(rows @ module.kernel, [1, -1], axis=-1)
        return tf.stack([*reversed(tf.unstack(rest, axis=1)), first[:, 0]], axis=1)

    rows, kernel = save_function(tmp_path, splitting)
    assert "Output" not in assert_exports(tmp_path, tf.nn.softmax((rows @ kernel)[:, ::-1]))


def test_pruned_saved_model_exports_with_its_mask_applied(tmp_path):
    def pruned(rows, module):
        module.kernel.assign(module.kernel * module.mask)
        return rows @ module.kernel

    rows, kernel = save_function(tmp_path, pruned)
    assert_exports(tmp_path, tf.nn.softmax(rows @ kernel.clip(0)))


@pytest.mark.parametrize(("input_range", "roundings"), [(1.0, 1), (1.9, 2)], ids=["as the pixels", "coarser"])
def test_quantization_aware_saved_model_exports_as_int8_with_its_learnt_ranges(tmp_path, input_range, roundings):
    rounded = tf.quantization.fake_quant_with_min_max_vars

    def trained(rows, kernel):
        weights = rounded(tf.clip_by_value(kernel, -2, 2) / 8, -0.25, 0.25, narrow_range=True)
        return rounded(rounded(rows, 0.0, input_range) @ weights, -1.0, 1.55)

    rows, kernel = save_function(tmp_path, lambda rows, module: trained(rows, module.kernel))
    source = source_of(tmp_path)
    assert [node.op for node in source.graph.nodes()].count("FakeQuantWithMinMaxVars") == roundings
    content = file_of("tflite", source, Plan(INT8), PICTURES)
    grids = [tensor["quantization"] for tensor in Interpreter(model_content=content).get_tensor_details()]
    assert (pytest.approx(0.01), 100 - 128) in grids
    np.testing.assert_allclose(Classifier(content).run(PICTURES), tf.nn.softmax(trained(rows, kernel)), atol=3e-3)


@pytest.mark.parametrize("half", [tf.float16, tf.bfloat16])
def test_mixed_precision_saved_model_exports_in_float32(tmp_path, half):
    rows, kernel = save_function(tmp_path, lambda rows, net: tf.cast(rows, half) @ tf.cast(net.kernel, half) * 0.5)
    assert_exports(tmp_path, tf.nn.softmax(rows @ kernel * 0.5))


@pytest.mark.parametrize("batch", [1, 2])
def test_saved_model_of_one_batch_size_exports_for_any(tmp_path, batch):
    rows, kernel = save_function(tmp_path, lambda rows, module: rows @ module.kernel, batch)
    assert_exports(tmp_path, tf.nn.softmax(rows @ kernel))


def test_branch_that_depends_on_the_picture_is_kept(tmp_path):
    def branching(rows, module):
        return tf.cond(tf.reduce_max(rows) > 2, lambda: rows / 255, lambda: rows) @ module.kernel

    rows, kernel = save_function(tmp_path, branching)
    traced = tf.function(load_model(tmp_path).call, input_signature=[tf.TensorSpec((None, 6, 6, 3))])
    for batch in (BATCH, BATCH * 255):
        np.testing.assert_allclose(traced(batch), rows @ kernel, atol=1e-4)


def test_loop_past_the_limit_is_refused():
    net = keras.Sequential([keras.Input((40, 40, 1)), layers.Reshape((1600, 1)), layers.SimpleRNN(2)])
    with pytest.raises(ConversionError, match="more than 1,024 steps"):
        _ = source_of(net).graph


@pytest.mark.parametrize(
    ("name", "listed"),
    [("gelu.keras", 42.2), ("recurrent.keras", 41.2), ("quantization_aware", 45.7), ("pruned", 42.2)],
)
def test_outside_model_keeps_its_listed_accuracy_in_both_formats(outside, outside_data, tmp_path, name, listed):
    result = edgecnn.export(outside.parent / "cases" / name, data=outside_data("cifar10"), out=tmp_path)
    assert result.verdict == "pass"
    assert [100 * check.accuracy for check in result.exports] == pytest.approx([listed] * 2, abs=0.5)
