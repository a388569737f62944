"""Frozen graphs and checkpoints as TensorFlow 1's tutorials save them, against the answers of their own sessions."""

from dataclasses import dataclass

import numpy as np
import pytest
import tensorflow as tf

from edgecnn_converters.io_spec import synthetic_pictures
from edgecnn_converters.loading import load_model
from edgecnn_runtime.errors import ModelFileError
from specimens import source_of

v1 = tf.compat.v1
PICTURES = synthetic_pictures((8, 8, 1), 4)


@dataclass
class Tutorial:
    image: object
    scores: object
    """What its author would fetch to test it."""
    feeds: dict


def weights(*shape, resource=False):
    count = len(v1.global_variables())
    return v1.Variable(tf.random.stateless_normal(shape, (count, 0), stddev=0.3), use_resource=resource)


def features(image, resource=False):
    convolved = tf.nn.conv2d(image, weights(3, 3, 1, 4, resource=resource), 1, "SAME") + weights(4, resource=resource)
    return tf.nn.max_pool2d(tf.nn.relu(convolved), 2, 2, "SAME")


def train(loss, scores, labels):
    tf.reduce_mean(tf.cast(tf.equal(tf.argmax(scores, 1), tf.argmax(labels, 1)), tf.float32))
    v1.summary.scalar("loss", loss)
    v1.train.AdamOptimizer().minimize(loss)


def early_dropout(x, keep):
    """As TensorFlow wrote it until 1.12."""
    return v1.div(x, keep) * tf.floor(keep + (tf.random.uniform(tf.shape(x)) * 1.0 + 0.0))


def later_dropout(x, keep):
    return x * (1 / keep) * tf.cast(tf.random.uniform(tf.shape(x)) >= 1 - keep, tf.float32)


def two_conv():
    """Flat input, a keep_prob of no shape, and the logarithm of a softmax."""
    labels, keep, x = v1.placeholder("float", (None, 3)), v1.placeholder("float"), v1.placeholder("float", (None, 64))
    image = tf.reshape(x, (-1, 8, 8, 1))
    v1.summary.image("input", image)
    scores = tf.nn.softmax(early_dropout(tf.reshape(features(image), (-1, 64)), keep) @ weights(64, 3) + weights(3))
    train(-tf.reduce_sum(labels * tf.math.log(scores)), scores, labels)
    return Tutorial(x, scores, {keep: 1})


def three_conv():
    """Two dropouts, one of them fed a rate, and logits that only an argmax reads."""
    x, labels = v1.placeholder("float", (None, 8, 8, 1)), v1.placeholder("float", (None, 3))
    keep, rate = v1.placeholder("float"), v1.placeholder("float", ())
    logits = tf.nn.dropout(tf.reshape(later_dropout(features(x), keep), (-1, 64)), rate) @ weights(64, 3)
    train(tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(labels, logits)), logits, labels)
    return Tutorial(x, logits, {keep: 1, rate: 0})


def lenet():
    """A fixed batch on a GPU, dropout left on, averaged weights that are never used, and a softmax taken twice."""
    x, labels = v1.placeholder("float", (4, 8, 8, 1)), v1.placeholder("float", (4, 3))
    with tf.device("/gpu:0"):
        flat, last = tf.reshape(features(x), (4, 64)), weights(64, 3, resource=True)
    keep = v1.placeholder_with_default(0.5, ())
    scores = tf.nn.softmax(early_dropout(flat, keep) @ last)
    tf.train.ExponentialMovingAverage(0.9).apply([last])
    train(tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(labels, scores)), tf.nn.softmax(scores), labels)
    return Tutorial(x, scores, {keep: 1})


def normalized(testing, control_flow_v2=False):
    """BatchNorm under a switch that is true in training, or in testing."""
    x, labels, switch = v1.placeholder("float", (None, 8, 8, 1)), v1.placeholder("float"), v1.placeholder("bool")
    hidden, scale, mean = features(x, control_flow_v2), weights(4), weights(4, resource=control_flow_v2)

    def training():
        result, batch_mean, _ = v1.nn.fused_batch_norm(hidden, scale, scale)
        with tf.control_dependencies([v1.assign_sub(mean, batch_mean)]):
            return tf.identity(result)

    branches = [
        training,
        lambda: v1.nn.fused_batch_norm(hidden, scale, scale, mean, tf.exp(mean), is_training=False)[0],
    ]
    if not control_flow_v2:
        v1.disable_control_flow_v2()
    try:
        hidden = tf.cond(switch, *(reversed(branches) if testing else branches))
    finally:
        v1.enable_control_flow_v2()
    logits = tf.reshape(hidden, (tf.shape(hidden)[0], -1)) @ weights(64, 3) + weights(3)
    v1.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(tf.square(logits - labels)))
    return Tutorial(x, logits, {switch: testing})


def two_towers():
    """The net once for training and once for testing, beside an auxiliary head. The input has no shape."""
    x, labels = v1.placeholder("float"), v1.placeholder("int64")
    flat, last = tf.reshape(features(tf.reshape(x, (-1, 8, 8, 1))), (-1, 64)), weights(64, 3)
    tf.nn.softmax(tf.nn.dropout(flat, 0.5) @ last)
    with tf.name_scope("AuxLogits"):
        tf.nn.softmax(flat @ weights(64, 3))
    tf.nn.sparse_softmax_cross_entropy_with_logits(labels, flat @ weights(64, 3))
    return Tutorial(x, tf.nn.softmax(flat @ last), {})


TUTORIALS = {
    "two-conv": two_conv,
    "three-conv": three_conv,
    "lenet": lenet,
    "is_training": lambda: normalized(testing=False),
    "is_test": lambda: normalized(testing=True),
    "resource variables": lambda: normalized(testing=False, control_flow_v2=True),
    "two towers": two_towers,
}


def save(build, folder, kind="checkpoint"):
    """The path to give, and the author's own probabilities for PICTURES."""
    with tf.Graph().as_default(), v1.Session(config=v1.ConfigProto(allow_soft_placement=True)) as session:
        net = build()
        session.run(v1.global_variables_initializer())
        batch = (PICTURES / 255).reshape(-1, *(net.image.shape[1:] if net.image.shape.rank else (64,)))
        scores = session.run(net.scores, {net.image: batch, **net.feeds})
        if kind == "checkpoint":
            path = v1.train.Saver().save(session, str(folder / "model.ckpt"), 100) + ".meta"
        elif kind == "frozen":
            frozen = v1.graph_util.convert_variables_to_constants(session, session.graph_def, [net.scores.op.name])
            path = tf.io.write_graph(frozen, str(folder), "frozen.pb", as_text=False)
        else:
            inputs = {"image": net.image, **{f"setting{n}": tensor for n, tensor in enumerate(net.feeds)}}
            v1.saved_model.simple_save(session, path := str(folder / "saved"), inputs, {"scores": net.scores})
    return path, scores if net.scores.op.type == "Softmax" else tf.nn.softmax(scores).numpy()


def assert_answers(path, expected):
    source = source_of(path)
    np.testing.assert_allclose(source.predict(PICTURES[:3]), expected[:3], atol=1e-5)
    np.testing.assert_allclose(source.graph.function()(np.float32(PICTURES[:3])), expected[:3], atol=1e-5)
    assert {node.op for node in source.graph.nodes()}.isdisjoint({"While", "Switch", "If", "RandomUniform", "Shape"})


@pytest.mark.parametrize("tutorial", TUTORIALS)
def test_checkpoint_answers_as_its_author_tested_it(tmp_path, tutorial):
    assert_answers(*save(TUTORIALS[tutorial], tmp_path))


@pytest.mark.parametrize("kind", ["frozen", "SavedModel"])
@pytest.mark.parametrize("tutorial", ["two-conv", "three-conv", "is_training"])
def test_frozen_graph_and_saved_model_answer_as_their_author_tested_them(tmp_path, tutorial, kind):
    assert_answers(*save(TUTORIALS[tutorial], tmp_path, kind))


def test_checkpoint_is_found_by_any_of_its_names_and_a_folder_stands_for_its_latest(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        factor = v1.Variable([[0.0, 0.0]])
        v1.placeholder("float", (None, 1)) @ factor
        for step in (9, 10):
            session.run(factor.assign([[step, 0]]))
            v1.train.Saver().save(session, str(tmp_path / "net"), step, write_meta_graph=step == 9)
    names = {"": 10, "checkpoint": 10, "net-10": 10, "net-10.data-00000-of-00001": 10, "net-9.index": 9}
    assert {name: load_model(tmp_path / name).predict(np.ones((1, 1)))[0, 0] for name in names} == names
    assert load_model(tmp_path / "net-9").fingerprint != load_model(tmp_path / "net-10").fingerprint


def simple(compute=lambda scores, x: scores):
    x = v1.placeholder("float", (None, 64), "x")
    return Tutorial(x, compute(x @ weights(64, 3), x), {})


@pytest.mark.parametrize("kind", ["checkpoint", "frozen"])
def test_operation_that_writes_a_file_runs_only_when_allowed(tmp_path, kind):
    marker = tmp_path / "ran"

    def writing(scores, _):
        with tf.control_dependencies([tf.io.write_file(str(marker), "")]):
            return tf.nn.softmax(scores)

    path, expected = save(lambda: simple(writing), tmp_path, kind)
    marker.unlink()
    with pytest.raises(ModelFileError, match=r"WriteFile operation.*--allow-code"):
        load_model(path)
    assert not marker.exists()
    scores = load_model(path, allow_code=True).predict(PICTURES.reshape(4, 64) / 255)
    np.testing.assert_allclose(scores, expected, atol=1e-5)


def test_initializer_in_a_checkpoints_graph_is_never_run(tmp_path):
    marker = tmp_path / "ran"

    def build():
        with tf.control_dependencies([tf.io.write_file(str(marker), "")]):
            value = tf.identity(np.eye(64, 3, dtype=np.float32))
        x = v1.placeholder("float", (None, 64))
        return Tutorial(x, x @ v1.Variable(value), {})

    path, expected = save(build, tmp_path)
    marker.unlink()
    assert_answers(path, expected)
    assert not marker.exists()


def test_advice_on_several_outputs_can_be_followed(tmp_path):
    def build():
        return simple(lambda scores, x: [tf.nn.softmax(scores, name="kind"), tf.nn.softmax(x @ weights(64, 2))][0])

    with pytest.raises(ModelFileError, match="outputs kind, Softmax") as refusal:
        load_model(save(build, tmp_path)[0])
    assert "convert_variables_to_constants(session, graph_def, ['kind'])" in str(refusal.value)
    assert_answers(*save(build, tmp_path, "frozen"))


@pytest.mark.parametrize(
    ("compute", "cause"),
    [
        (lambda scores, _: scores - tf.reduce_mean(scores, 0), "by each batch's own statistics"),
        (lambda scores, _: scores + tf.random.normal(tf.shape(scores)), "augmentation left on"),
    ],
)
def test_graph_that_cannot_answer_one_picture_is_refused(tmp_path, compute, cause):
    with pytest.raises(ModelFileError, match=cause):
        load_model(save(lambda: simple(compute), tmp_path)[0])


def test_incomplete_files_are_refused_with_what_they_lack(tmp_path):
    def refusal_of(path):
        with pytest.raises(ModelFileError) as raised:
            load_model(path)
        return str(raised.value)

    frozen = tmp_path / "frozen.pb"
    save(simple, tmp_path, "frozen")
    frozen.write_bytes(frozen.read_bytes()[:-200])
    assert "cut short" in refusal_of(frozen)
    with tf.Graph().as_default() as graph:
        simple()
    (tmp_path / "graph.pbtxt").write_text(str(graph.as_graph_def()))
    assert "not frozen" in refusal_of(tmp_path / "graph.pbtxt")
    with tf.Graph().as_default():
        tf.ones((1, 64)) @ weights(64, 3)
        v1.train.export_meta_graph(str(tmp_path / "model.ckpt-100.meta"))
    assert "lacks its weights" in refusal_of(tmp_path)
    meta, _ = save(simple, tmp_path)
    (tmp_path / "model.ckpt-100.meta").unlink()
    assert "without model.ckpt-100.meta" in refusal_of(meta.removesuffix(".meta"))
