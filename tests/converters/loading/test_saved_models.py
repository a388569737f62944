"""SavedModel folders, with usual and unusual ways in."""

import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf

from edgecnn_converters.loading import load_model
from edgecnn_runtime.errors import ModelFileError

BATCH = np.float32([[1, 2], [3, 4], [5, 6]])
TRIPLED = (3 * BATCH).tolist()
ANY_BATCH = tf.TensorSpec((None, 2))


def save(folder, compute=lambda y: y, specs=(ANY_BATCH,), names=("serving_default",)):
    """A model that triples its input, and hands that to `compute`."""
    module = tf.Module()
    module.factor = tf.Variable(3.0)
    function = tf.function(lambda x, *others: compute(x * module.factor), autograph=False)
    tf.saved_model.save(module, str(folder), dict.fromkeys(names, function.get_concrete_function(*specs)))
    return folder


def test_keras_export_answers_as_keras_does(tmp_path):
    net = keras.Sequential([keras.Input((2,)), keras.layers.Dense(3)])
    net.export(tmp_path / "export", verbose=False)
    for path in (tmp_path / "export", tmp_path / "export" / "saved_model.pb", tmp_path):
        np.testing.assert_allclose(load_model(path).predict(BATCH), net(BATCH), atol=1e-5)


def test_export_with_augmentation_left_on_is_refused(tmp_path):
    save(tmp_path, lambda y: tf.nn.dropout(y, 0.5))
    with pytest.raises(ModelFileError, match="augmentation or dropout left on"):
        load_model(tmp_path)


def test_only_signature_is_used_whatever_its_name(tmp_path):
    model = load_model(save(tmp_path, names=["classify"]))
    assert (model.input_shape, model.input_dtype) == ((2,), "float32")
    assert model.predict(BATCH).tolist() == TRIPLED


def test_model_without_signatures_is_called_outside_training(tmp_path):
    class Net(tf.Module):
        @tf.function
        def __call__(self, x, training=False):
            return 0 * x if training else 3 * x

    net = Net()
    for training in (True, False):
        net.__call__.get_concrete_function(ANY_BATCH, training=training)
    tf.saved_model.save(net, str(tmp_path), signatures={})
    assert load_model(tmp_path).predict(BATCH).tolist() == TRIPLED


def test_probabilities_are_picked_from_an_estimators_outputs(tmp_path):
    save(tmp_path, lambda y: {"classes": tf.argmax(y, 1), "logits": -y, "probabilities": y})
    assert load_model(tmp_path).predict(BATCH).tolist() == TRIPLED


@pytest.mark.parametrize("size", [1, 2])
def test_signature_with_a_fixed_batch_takes_any(tmp_path, size):
    model = load_model(save(tmp_path, specs=[tf.TensorSpec((size, 2))]))
    assert model.predict(BATCH).tolist() == TRIPLED
    assert model.predict(BATCH[:1]).tolist() == TRIPLED[:1]
    assert tf.function(model.call, input_signature=[ANY_BATCH])(BATCH).numpy().tolist() == TRIPLED


def save_with_tensorflow_1(folder, compute=lambda y: y):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        image = v1.placeholder(tf.float32, (None, 2))
        scores = compute(image * v1.get_variable("factor", initializer=3.0))
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(folder), {"image": image}, {"scores": scores})
    return folder


def test_tensorflow_1_model_loads(tmp_path):
    assert load_model(save_with_tensorflow_1(tmp_path / "m")).predict(BATCH).tolist() == TRIPLED


@pytest.mark.parametrize("saver", [save, save_with_tensorflow_1])
def test_operation_that_writes_a_file_runs_only_when_allowed(tmp_path, saver):
    marker = tmp_path / "ran"

    def writing(y):
        with tf.control_dependencies([tf.io.write_file(str(marker), "")]):
            return tf.identity(y)

    saver(tmp_path / "m", writing)
    with pytest.raises(ModelFileError, match=r"WriteFile operation.*--allow-code"):
        load_model(tmp_path / "m")
    assert not marker.exists()
    assert load_model(tmp_path / "m", allow_code=True).predict(BATCH).tolist() == TRIPLED
    assert marker.exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"compute": lambda y: tf.numpy_function(np.abs, [y], tf.float32)}, "PyFunc.*--allow-code"),
        ({"compute": lambda y: {"boxes": y, "masks": y}}, "outputs boxes, masks"),
        ({"specs": [tf.TensorSpec((None, 2), name="a"), tf.TensorSpec((None, 2), name="b")]}, r"2 inputs \(a, b\)"),
        ({"names": ["day", "night"]}, r"several signatures \(day, night\)"),
        ({"names": []}, "has no signature"),
    ],
)
def test_model_with_no_one_way_from_image_to_scores_is_refused(tmp_path, options, cause):
    with pytest.raises(ModelFileError, match=cause):
        load_model(save(tmp_path, **options))


def test_incomplete_folder_is_refused(tmp_path):
    (weights,) = save(tmp_path).glob("variables/variables.data*")
    weights.write_bytes(weights.read_bytes()[:3])
    with pytest.raises(ModelFileError, match="cut short"):
        load_model(tmp_path)
    weights.write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(ModelFileError, match="Git LFS pointer in place of variables"):
        load_model(tmp_path)
    shutil.rmtree(tmp_path / "variables")
    with pytest.raises(ModelFileError, match="lacks its 'variables' folder"):
        load_model(tmp_path)
