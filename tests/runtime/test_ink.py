import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from edgecnn_runtime.backends import open_backend
from edgecnn_runtime.ink import isolate_ink
from edgecnn_runtime.preprocessing import prepare
from runtime.shape_models import SHAPES, draw, template

ROWS, COLUMNS = np.mgrid[:300, :300]


def paper(levels):
    grain = np.random.default_rng(0).normal(0, 3, (300, 300))
    return Image.fromarray(np.clip(levels + grain, 0, 255).astype(np.uint8)).convert("RGB")


GROUNDS = {
    "plain": paper(220),
    "vignette": paper(230 - np.hypot(ROWS - 150, COLUMNS - 150) ** 2 / 400),
    "shadow": paper(175 + 50 * np.tanh((ROWS + COLUMNS - 320) / 30)),
    "ruled": paper(220 - 40 * ((ROWS + COLUMNS // 30) % 40 < 2)),
    "squared": paper(220 - 35 * ((ROWS % 30 < 2) | (COLUMNS % 30 < 2))),
    "table edge": paper(np.where(COLUMNS > 280 - ROWS / 20, 40, 220)),
    "sliver of a table": paper(np.where(ROWS < 4 - COLUMNS / 60, 70 - COLUMNS / 4, 220)),
}


def with_specks(image):
    for corner in [(15, 280), (285, 20)]:
        ImageDraw.Draw(image).circle(corner, 3, "black")
    return image


def bordered(width):
    """A ground without grain, as a scanner or an overexposed photo gives."""
    return Image.fromarray(np.where(width > COLUMNS, 30, 255).astype(np.uint8)).convert("RGB")


SCENES = {
    **{name: lambda shape, ground=ground: draw(shape, width=4, ground=ground) for name, ground in GROUNDS.items()},
    "chalk": lambda shape: draw(shape, pen="white", ground="darkgreen"),
    "yellow pen": lambda shape: draw(shape, pen="yellow"),
    "blue on black": lambda shape: draw(shape, pen="blue", ground="black"),
    "faint pencil": lambda shape: draw(shape, width=3, pen="#b4b4b4", ground=GROUNDS["plain"]),
    "hairline": lambda shape: draw(shape, width=1),
    "brush": lambda shape: draw(shape, box=(50, 50, 250, 250), width=36),
    "small, in a corner": lambda shape: draw(shape, (1600, 1200), (1400, 100, 1480, 180), 5),
    "tall picture": lambda shape: draw(shape, (300, 700), (75, 400, 225, 550)),
    "tight crop": lambda shape: draw(shape, (100, 100), (3, 3, 96, 96)),
    "large, on ruled paper": lambda shape: draw(shape, box=(25, 25, 275, 275), ground=GROUNDS["ruled"]),
    "black bars": lambda shape: ImageOps.pad(draw(shape, ground=GROUNDS["plain"]), (400, 300)),
    "along the top": lambda shape: draw(shape, box=(80, 4, 230, 154), width=12),
    "along the bottom": lambda shape: draw(shape, box=(80, 147, 230, 297), width=12),
    "cut by the side": lambda shape: draw(shape, box=(-2, 80, 148, 230), width=12),
    "drawn into a top corner": lambda shape: draw(shape, box=(2, 4, 150, 150), width=12),
    "drawn into a bottom corner": lambda shape: draw(shape, box=(150, 150, 299, 297), pen="white", ground="navy"),
    "filling the pad": lambda shape: draw(shape, box=(3, 3, 296, 296), width=13, pen="blue"),
    "faint, beside a scanner's border": lambda shape: draw(shape, pen="silver", ground=bordered(10)),
    "beside a scanner's border": lambda shape: draw(shape, ground=bordered(10)),
    "sliver of a table": lambda shape: draw(shape, width=3, ground=GROUNDS["sliver of a table"]),
    "specks": lambda shape: with_specks(draw(shape, box=(110, 110, 190, 190), width=5)),
}


def likeness(*pictures):
    """Correlation, forgiving strokes that lie a pixel apart. Two different shapes stay under 0.6."""
    blurred = [np.ravel(Image.fromarray(picture).filter(ImageFilter.GaussianBlur(1))) for picture in pictures]
    return np.corrcoef(blurred)[0, 1]


@pytest.mark.parametrize("scene", SCENES)
def test_a_stroke_comes_out_as_mnist_would_hold_it(scene):
    for shape in SHAPES:
        pixels = prepare(SCENES[scene](shape), (28, 28, 1), "ink")
        assert likeness(pixels[..., 0], template(shape)) > 0.75, shape
        assert pixels.max() > 200


def through_the_photo_file(picture):
    return isolate_ink(prepare(picture, (128, 128, 3), "pad")[None].astype(np.float32), (28, 28))[0, ..., 0].astype(
        "u1"
    )


@pytest.mark.parametrize("canvas", [(660, 300), (300, 660), (400, 300), (301, 300)])
@pytest.mark.parametrize("ground", ["plain", "squared", "table edge"])
def test_a_padded_picture_keeps_its_proportions_and_its_ground(canvas, ground):
    for shape in SHAPES:
        picture = draw(shape, box=(60, 90, 220, 250), ground=GROUNDS[ground].resize(canvas))
        assert likeness(through_the_photo_file(picture), template(shape)) > 0.75, shape
    assert not through_the_photo_file(GROUNDS[ground].resize(canvas)).any()


def test_a_stroke_across_a_black_canvas_is_no_padded_picture():
    picture = Image.new("L", (128, 128))
    ImageDraw.Draw(picture).line([64, 0, 64, 128], "white", 10)
    assert through_the_photo_file(picture)[6:22, 14].min() > 200


def test_a_ring_of_five_pixels_keeps_its_hole():
    pixels = through_the_photo_file(draw("ring", (1280, 1280), (620, 620, 670, 670), 14))
    assert pixels[14, 14] < 40 and pixels.max() > 200


@pytest.mark.parametrize(("top", "bottom"), [(60, 240), (100, 300), (0, 300)])
def test_a_straight_stroke_at_the_side_is_not_blank(top, bottom):
    picture = Image.new("L", (300, 300), "white")
    ImageDraw.Draw(picture).line([5, top, 5, bottom], "black", 12)
    assert prepare(picture, (28, 28, 1), "ink")[6:22, 14].min() > 200
    assert through_the_photo_file(picture)[6:22, 14].min() > 200


def test_a_wide_band_is_a_table_even_on_a_flat_ground():
    assert not prepare(bordered(40), (28, 28, 1), "ink").any()


@pytest.mark.parametrize("picture", [*GROUNDS.values(), Image.new("L", (1, 1)), Image.new("RGBA", (50, 50))])
def test_a_ground_without_strokes_gives_zeros(picture):
    assert not prepare(picture, (28, 28, 1), "ink").any()


@pytest.mark.parametrize("size", [(14, 14), (64, 64), (32, 48), (160, 100)])
def test_the_character_is_centred_and_scaled_for_any_model_size(size):
    pixels = prepare(draw("ring", box=(20, 120, 140, 240)), (*size, 1), "ink")[..., 0]
    for profile, length in zip((pixels.max(axis=1), pixels.max(axis=0)), size, strict=True):
        assert (profile > 127).sum() == pytest.approx(min(size) * 20 / 28, abs=2)
        assert np.average(np.arange(length), weights=profile) == pytest.approx(length / 2, abs=0.5)


def test_pictures_of_any_content_and_proportions_give_pixels():
    random = np.random.default_rng(0)
    for height, width in [(1, 500), (500, 1), (2, 2), (3, 700), (9, 9), (28, 28), (200, 130)] * 3:
        picture = (random.random((height, width)) < random.random()).astype(np.uint8) * 255
        with np.errstate(invalid="raise", divide="raise"):
            assert prepare(picture, (28, 28, 1), "ink").shape == (28, 28, 1)


def test_a_very_long_strip_is_not_padded_out_to_a_huge_square():
    strip = draw("zed", (100, 100), (3, 3, 96, 96), mode="L").resize((2_000_000, 8), Image.Resampling.NEAREST)
    assert prepare(strip, (28, 28, 1), "ink").shape == (28, 28, 1)


@pytest.mark.parametrize("format", ["tflite", "onnx"])
def test_the_traced_front_end_agrees_with_numpy(format):
    import keras
    import tensorflow as tf
    import tf2onnx

    size = (28, 32)
    signature = [tf.TensorSpec((1 if format == "tflite" else None, 128, 128, 3), tf.uint8)]
    function = tf.function(lambda x: isolate_ink(tf.cast(x, tf.float32), size, keras.ops), signature, autograph=False)
    if format == "tflite":  # The converter permits builtin operators only, unless told otherwise.
        content = tf.lite.TFLiteConverter.from_concrete_functions([function.get_concrete_function()]).convert()
    else:
        content = tf2onnx.convert.from_function(function, signature, opset=17)[0].SerializeToString()
    pictures = [scene("zed") for scene in SCENES.values()] + list(GROUNDS.values())
    batch = np.stack([picture.resize((128, 128)) for picture in pictures])
    expected = isolate_ink(batch.astype(np.float32), size)
    assert expected.any(axis=(1, 2, 3)).tolist() == [True] * len(SCENES) + [False] * len(GROUNDS)
    np.testing.assert_allclose(open_backend(content).run(batch), expected, atol=0.1)
