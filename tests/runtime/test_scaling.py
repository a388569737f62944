import numpy as np
import pytest
from PIL import Image, ImageFilter, ImageOps

from edgecnn_runtime import Classifier
from edgecnn_runtime.preprocessing import prepare
from runtime.shape_models import draw, encode, onnx_file

SIDE = 48
SHAPE = (SIDE, SIDE, 3)


def noise(width, height):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)


def texture(width, height):
    """Detail at the scale of the result, about as strong as a busy photo's."""
    coarse = Image.fromarray(noise(2 * SIDE, 2 * SIDE)).filter(ImageFilter.GaussianBlur(1))
    return np.asarray(coarse.resize((width, height), Image.Resampling.BICUBIC))


def by_pillow(pixels, preprocessing):
    fit = {"resize": Image.Image.resize, "crop": ImageOps.fit}[preprocessing]
    return np.asarray(fit(Image.fromarray(pixels), (SIDE, SIDE), Image.Resampling.BILINEAR), int)


@pytest.mark.parametrize("preprocessing", ["resize", "crop"])
@pytest.mark.parametrize("height", [20, 48, 59])
def test_a_picture_that_hardly_shrinks_gets_exactly_pillows_pixels(height, preprocessing):
    pixels = noise(85, height)
    np.testing.assert_array_equal(prepare(pixels, SHAPE, preprocessing), by_pillow(pixels, preprocessing))


@pytest.mark.parametrize("preprocessing", ["resize", "crop"])
def test_scaling_by_any_factor_stays_within_a_grey_level_of_pillow(preprocessing):
    for height in [*range(60, 160), *range(160, 1200, 97)]:
        pixels = texture(height + 2 * (height // 6), height)
        assert np.abs(prepare(pixels, SHAPE, preprocessing) - by_pillow(pixels, preprocessing)).mean() < 1, height


@pytest.mark.parametrize("side", [192, 288, 576, 1152])
@pytest.mark.parametrize("axis", [0, 1])
def test_fine_lines_are_averaged_and_not_sampled(side, axis):
    for offset in range(4):
        lines = np.zeros((side, side), np.uint8)
        lines[offset::4] = 200
        # Their mean is 50. A filter that skips pixels gives 0, 100 or 200.
        assert np.abs(prepare(lines.swapaxes(0, axis), (24, 24, 1), "resize")[1:-1, 1:-1] - 50.0).max() < 10


@pytest.mark.parametrize("size", [(1, 1), (61, 60), (5000, 70), (70, 5000), (7000, 61), (3001, 2003)])
@pytest.mark.parametrize("level", [1, 255])
def test_a_flat_picture_keeps_its_level(size, level):
    assert (prepare(np.full(size, level, np.uint8), SHAPE, "resize") == level).all()


VIEWS = {
    "channels reversed": lambda pixels: pixels[..., ::-1],
    "mirrored": lambda pixels: pixels[:, ::-1],
    "upside down": lambda pixels: pixels[::-1],
    "turned": np.rot90,
    "a region": lambda pixels: pixels[3:-4, 5:-2],
    "every other pixel": lambda pixels: pixels[::2, ::2],
    "one channel": lambda pixels: pixels[..., 1],
    "planes": lambda pixels: pixels.transpose(2, 0, 1).copy().transpose(1, 2, 0),
    "without alpha": lambda pixels: np.dstack([pixels, pixels[..., 0]])[..., 2::-1],
    "broadcast": lambda pixels: np.broadcast_to(pixels[..., :1], pixels.shape),
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("size", [(50, 40), (201, 150), (1001, 701)])
def test_a_view_gives_the_input_that_its_pixels_give_as_an_image(view, size):
    pixels = VIEWS[view](noise(*size))
    image = Image.fromarray(pixels.copy())
    for shape, preprocessing in [(SHAPE, "crop"), ((30, 40, 1), "resize"), (SHAPE, "pad"), ((28, 28, 1), "ink")]:
        np.testing.assert_array_equal(prepare(pixels, shape, preprocessing), prepare(image, shape, preprocessing))


@pytest.mark.parametrize("ground", ["white", "#0000ff80"])
@pytest.mark.parametrize(("mode", "order"), [("RGB", [2, 1, 0]), ("RGBA", [2, 1, 0, 3]), ("L", [0])])
def test_a_frame_in_opencvs_order_gives_the_pictures_own_input(mode, order, ground):
    classifier = Classifier(onnx_file(preprocessing="resize"))
    picture = draw("ring", pen="red", ground=ground, mode="RGBA").convert(mode)
    frame, expected = np.atleast_3d(picture)[..., order].copy(), classifier.predict(picture).model_input
    for answer in (classifier.predict(frame, bgr=True), *classifier.predict_many([frame, encode(picture)], bgr=True)):
        np.testing.assert_array_equal(answer.model_input, expected)
    assert (mode == "L") == np.array_equal(classifier.predict(frame).model_input, expected)
