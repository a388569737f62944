"""Which data counts as digits, and so gets a European 1's flag and 7's bar."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from edgecnn.data.arrays import split_of
from edgecnn.data.examples import Examples
from edgecnn.data.named import SAMPLE_PATH
from edgecnn.training.task import Task

with np.load(SAMPLE_PATH) as sample:
    IMAGES, VALUES = sample["x_test"][:400], sample["y_test"][:400].astype(np.int64)


def filling_the_frame(image):
    """As USPS's digits do."""
    picture = Image.fromarray(image)
    left, top, right, bottom = picture.getbbox()
    margin = max(0, bottom - top - right + left) // 3
    return picture.crop((left - margin, top, right + margin, bottom)).resize((16, 16))


def polygon(value):
    picture = Image.new("L", (28, 28))
    ImageDraw.Draw(picture).regular_polygon((14, 14, 10), 3 + int(value) % 4, 17 * int(value), outline=255, width=2)
    return picture


@pytest.mark.parametrize(
    ("images", "values", "expected"),
    [
        (IMAGES, VALUES, True),
        ([filling_the_frame(image) for image in IMAGES], VALUES, True),
        ([polygon(value) for value in VALUES], VALUES, False),
        (IMAGES.swapaxes(1, 2), VALUES, False),
        (IMAGES, (VALUES + 1) % 10, False),
        (255 - IMAGES, VALUES, False),
        (IMAGES * 0, VALUES, False),
    ],
    ids=["MNIST", "like USPS", "drawings", "transposed", "other values", "dark on light", "blank"],
)
def test_only_upright_light_digits_labelled_with_their_values_are_digits(images, values, expected):
    pixels = np.stack(images)[..., None]
    assert Task.of(Examples(tuple("0123456789"), split_of(pixels, values), pixels)).digits is expected
