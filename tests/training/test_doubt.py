"""The layers that make a photo model unsure of strangers."""

import keras
import numpy as np
import pytest

import edgecnn
from edgecnn.training.pretrained.familiarity import Familiarity, least_threshold, with_doubt
from edgecnn.training.pretrained.scenes import made_up_scenes
from edgecnn_runtime import Classifier


def fit(*parts, logits=lambda features: np.tile(np.float32([3, 0]), (len(features), 1))):
    """To training pictures, validation pictures and scenes."""
    train, validation, scenes = ([part.astype(np.float32), logits(part.astype(np.float32))] for part in parts)
    return Familiarity.fit(train, np.arange(len(parts[0])), validation, scenes)


def gates(familiarity, features):
    logits = np.tile(np.float32([3, 0]), (len(features), 1))
    return keras.ops.convert_to_numpy(familiarity.gate([features.astype(np.float32)], logits))[:, 0]


def test_strange_pictures_get_flat_probabilities_inside_an_integer_file(workspace):
    """The features are the pixels of 4x4 pictures, and the known ones are mixtures of three patterns."""
    random, shape = np.random.default_rng(0), (4, 4, 3)
    patterns, truth = random.uniform(-0.5, 1, (3, 48)), np.arange(900) % 3
    mixtures = np.eye(3)[truth] + random.uniform(0, 0.3, (900, 3))
    known = (128 + 70 * mixtures @ patterns + random.normal(0, 4, (900, 48))).clip(0, 255).astype(np.uint8)
    image, head, kernel = keras.Input(shape), keras.layers.Dense(3), np.linalg.pinv(patterns) / 8
    centred = keras.layers.Reshape((1, 1, 48))(keras.layers.Rescaling(1, -128)(image))
    net = keras.Model(image, head(keras.layers.GlobalAveragePooling2D(name="features")(centred)))
    head.set_weights([kernel, np.zeros(3)])
    parts = known[:500], known[500:600], made_up_scenes(shape, 48).reshape(-1, 48)
    model = with_doubt(net, shape, ["features"], fit(*(part - 128.0 for part in parts), logits=lambda x: x @ kernel))
    known = known.reshape(-1, *shape)
    np.savez("data.npz", x_train=known[:600], y_train=truth[:600], x_test=known[600:], y_test=truth[600:])
    strange = np.concatenate([random.integers(0, 256, (20, *shape), np.uint8), np.zeros((1, *shape), np.uint8)])
    for check in edgecnn.export(model, quantize="int8", scale="0..255", channels="rgb", data="data.npz").exports:
        assert (check.accuracy, np.mean(check.predictions.confidence > 0.9) > 0.9) == (1, True)
        probabilities = Classifier(check.path).run(strange)
        assert probabilities.max() < least_threshold(3)
        np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-4)
        assert np.mean(probabilities.argmax(axis=1) == np.argmax(net(strange), axis=1)) > 0.75


@pytest.mark.parametrize("count", [40, 240])
def test_one_odd_validation_picture_does_not_make_strangers_familiar(count):
    random = np.random.default_rng(0)
    known, strange = (random.normal(mean, 0.5, (count + 200, 60)) for mean in random.normal(0, 1, (2, 60)))
    familiarity = fit(known[:count], np.concatenate([known[count : count + 9], strange[:1]]), strange[1:40])
    shut = [np.mean(gates(familiarity, part[-190:]) < 0.1) for part in (known, strange)]
    assert shut == [pytest.approx(0.01, abs=0.02), 1]


def test_a_varied_class_among_uniform_ones_stays_familiar():
    random = np.random.default_rng(0)
    noise = np.where(np.arange(1_000) % 7 == 0, 1.0, 0.1)[:, None] * random.normal(0, 1, (1_000, 60))
    known = random.normal(0, 1, 60) + noise
    assert np.mean(gates(fit(known[:500], known[500:600], random.normal(0, 1, (40, 60))), known[600:]) < 0.1) < 0.04


def test_the_gate_shuts_gradually_on_the_way_to_a_stranger():
    random = np.random.default_rng(0)
    known, strange = (random.normal(mean, 0.5, (400, 60)) for mean in random.normal(0, 1, (2, 60)))
    way = known[0] + np.linspace(0, 1, 256)[:, None] * (strange[0] - known[0])
    values = gates(fit(known[:300], known[300:], strange[1:60]), way)
    assert (values[0] > 0.95, values[-1] < 0.1, np.abs(np.diff(values)).max() < 0.15) == (True, True, True)
