import keras
import numpy as np
import pytest
from keras import layers

from edgecnn_converters.fused.execution import predict
from edgecnn_converters.fused.thin_convolutions import thicken_thin_convolutions
from edgecnn_converters.io_spec import synthetic_pictures
from edgecnn_converters.quantization.quantizer import SEVEN_BITS, Quantizer
from specimens import source_of, with_random_weights


@pytest.mark.parametrize(("padding", "pixels"), [("same", 4), ("valid", 4), ("same", 2)])
@pytest.mark.parametrize(("channels", "kernel", "stride"), [(1, 3, 1), (1, 5, 2), (1, 6, 2), (3, 3, 1), (3, 4, 2)])
def test_a_thickened_convolution_answers_as_the_thin_one(channels, kernel, stride, padding, pixels):
    keras.utils.set_random_seed(0)
    body = [layers.Conv2D(2, kernel, stride, padding, activation="relu"), layers.Flatten(), layers.Dense(300)]
    source = source_of(with_random_weights(keras.Sequential([keras.Input((11, 12, channels)), *body])))
    pictures = synthetic_pictures((11, 12, channels), 5)
    thin = Quantizer(source.fused, pictures).int8(SEVEN_BITS)
    thick = thin.copy()
    thicken_thin_convolutions(thick, {channels: pixels})
    assert thick.layers()[0].kernel.shape[2] == pixels * channels
    np.testing.assert_allclose(predict(thick, pictures), predict(thin, pictures), rtol=1e-4)
