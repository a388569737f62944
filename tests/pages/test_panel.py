"""What the serve page and the browser example share, on each of them."""

import shutil
from contextlib import contextmanager

import pytest
from PIL import Image

from pages.sites import (
    COLOURS,
    DIGITS,
    INTO_CORNERS,
    SEVEN_PHOTO,
    SMALL_PHONE,
    choose,
    colour_file,
    draw,
    drop,
    example_page,
    pad_colour,
    ready,
    shown,
    touch,
)
from runtime.shape_models import encode

BLACK, WHITE, RED = (0, 0, 0), (255, 255, 255), (255, 0, 0)


def plain(colour):
    return encode(Image.new("RGB", (300, 200), colour))


@pytest.fixture(scope="module", params=["serve", "example"])
def site(request, serving, tmp_path_factory):
    """Puts up the page for a model's bytes, and gives its address."""

    @contextmanager
    def serve_page(model):
        with serving(model) as server:
            yield server.url

    return (
        serve_page if request.param == "serve" else lambda model: example_page(model, tmp_path_factory.mktemp("site"))
    )


@pytest.fixture(scope="module")
def digits(site):
    with site(DIGITS.read_bytes()) as url:
        yield url


@pytest.fixture(scope="module")
def colours(site):
    with site(colour_file(unsure_below=0.5)) as url:
        yield url


@pytest.fixture
def desktop(browser):
    with browser.new_page() as page:
        yield page


@pytest.fixture
def phone(browser):
    with browser.new_page(**SMALL_PHONE) as page:
        yield page


def test_a_drawing_is_answered_and_clear_forgets_it(desktop, digits):
    draw(ready(desktop, digits))
    assert shown(desktop, "sure")[0] == "7"
    assert desktop.locator("#ranking tr").count() == 10
    assert desktop.locator("#seen img").evaluate("image => image.decode().then(() => image.naturalWidth)") == 128
    desktop.click("#clear")
    assert (desktop.inner_text("#label"), desktop.is_visible("#seen")) == ("", False)
    assert pad_colour(desktop, 0.5, 0.25) == WHITE


@pytest.mark.parametrize("drawing", INTO_CORNERS)
def test_a_stroke_into_a_corner_is_ink(desktop, digits, drawing):
    draw(ready(desktop, digits), INTO_CORNERS[drawing])
    assert shown(desktop, "sure")[0] == drawing[0]


def test_a_selection_across_the_pad_does_not_stop_drawing(desktop, digits):
    ready(desktop, digits).keyboard.press("Control+a")
    draw(desktop)
    assert pad_colour(desktop, 0.45, 0.8) == BLACK
    assert shown(desktop, "sure")[0] == "7"


def test_a_second_finger_draws_nothing(phone, digits):
    touch(
        ready(phone, digits),
        ("Start", (0.2, 0.2)),
        ("Start", (0.2, 0.2), (0.8, 0.2)),
        ("Move", (0.2, 0.5), (0.8, 0.5)),
        ("Move", (0.2, 0.8), (0.8, 0.8)),
        ("End",),
    )
    phone.locator("#seen").wait_for()
    assert [pad_colour(phone, x, y) for x in (0.2, 0.5, 0.8) for y in (0.2, 0.5, 0.8)] == [BLACK] * 3 + [WHITE] * 6


def test_a_tap_draws_a_dot(phone, digits):
    touch(ready(phone, digits), ("Start", (0.5, 0.5)), ("End",))
    phone.locator("#seen").wait_for()
    assert (pad_colour(phone, 0.5, 0.5), pad_colour(phone, 0.55, 0.5)) == (BLACK, WHITE)


def test_after_a_quick_stroke_the_next_tap_on_clear_works(phone, digits):
    touch(ready(phone, digits), ("Start", (0.5, 0.1)), *(("Move", (0.5, y / 10)) for y in range(2, 10)), ("End",))
    assert pad_colour(phone, 0.5, 0.5) == BLACK
    phone.tap("#clear")
    phone.locator("#pad[data-holds=paper]").wait_for()


def test_a_swipe_on_a_photo_scrolls_and_keeps_it(phone, digits):
    choose(ready(phone, digits), SEVEN_PHOTO.read_bytes())
    before = shown(phone, "sure"), pad_colour(phone, 0.5, 0.5)
    touch(phone, ("Start", (0.5, 0.9)), *(("Move", (0.5, y)) for y in (0.7, 0.5, 0.3)), ("End",))
    phone.wait_for_function("() => scrollY > 0")
    assert (shown(phone, "sure"), pad_colour(phone, 0.5, 0.5)) == before


@pytest.mark.parametrize("screen", [(375, 553), (667, 331)], ids=["upright", "on its side"])
def test_on_a_small_phone_the_pad_and_the_answer_are_on_the_first_screen(phone, digits, screen):
    phone.set_viewport_size({"width": screen[0], "height": screen[1]})
    choose(ready(phone, digits), SEVEN_PHOTO.read_bytes())
    assert shown(phone, "sure")[0] == "7"
    for part in ("#pad", "#clear", "#label", "#note", "#seen"):
        box = phone.locator(part).bounding_box()
        assert box["x"] + box["width"] <= screen[0] and box["y"] + box["height"] <= screen[1], part
    assert phone.locator("#pad").bounding_box()["width"] >= 200
    assert phone.evaluate("document.documentElement.scrollWidth") <= screen[0]


def test_a_blank_picture_gets_no_label(desktop, site, digit_exports):
    with site((digit_exports / "model.photo.tflite").read_bytes()) as url:
        choose(ready(desktop, url), plain("white"))
        desktop.locator("#seen").wait_for()
    assert shown(desktop, "note") == ("", "The picture is blank.")


def test_a_colour_model_takes_a_dropped_photo_and_no_drawing_and_labels_stay_text(desktop, colours, tmp_path):
    draw(ready(desktop, colours))
    assert desktop.inner_text("#hint") == "Choose, drop or paste a photo"
    assert desktop.is_visible("#hint")
    (tmp_path / "red.png").write_bytes(plain("red"))
    drop(desktop, tmp_path / "red.png")
    assert shown(desktop, "sure") == (COLOURS[0], "96.4% sure")  # The softmax of 255 / 64, 0 and 0.
    assert desktop.locator("#ranking th").all_inner_texts() == list(COLOURS)
    assert desktop.locator("b").count() == 0
    assert pad_colour(desktop, 0.5, 0.5) == RED


def test_under_the_cards_threshold_the_best_guess_is_shown_as_unsure(phone, colours):
    choose(ready(phone, colours), plain((32, 0, 0)))
    note = f"It may be none of the classes. The best guess is {COLOURS[0]}, at 45.2%."  # The softmax of 0.5, 0 and 0.
    assert shown(phone, "unsure") == ("Unsure", note)


def test_a_weak_guess_is_no_answer_though_the_card_allows_it(phone, colours):
    choose(ready(phone, colours), plain((64, 0, 0)))
    assert shown(phone, "unsure") == ("Unsure", f"The best guess is {COLOURS[0]}, at 57.6%.")  # Of 1, 0 and 0.


def test_a_pasted_photo_is_answered(desktop, colours):
    paste = """bytes => {
        const clipboardData = new DataTransfer();
        clipboardData.items.add(new File([new Uint8Array(bytes)], "image.png"));
        document.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
    }"""
    ready(desktop, colours).evaluate(paste, list(plain("lime")))
    assert shown(desktop, "sure")[0] == COLOURS[1]


def test_what_is_no_picture_is_named_for_what_it_is(desktop, colours, tmp_path):
    drop(ready(desktop, colours), tmp_path)
    assert shown(desktop, "error")[1].startswith(f"{tmp_path.name} is a folder")
    choose(desktop, b"nonsense")
    assert "not a picture" in shown(desktop, "error")[1]


@pytest.fixture(scope="module")
def browser_with_camera(browser, tmp_path_factory):
    """Its camera sees blue."""
    film = tmp_path_factory.mktemp("camera") / "blue.mjpeg"
    film.write_bytes(encode(Image.new("RGB", (320, 240), "blue"), "JPEG"))
    flags = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={film}"]
    with browser.browser_type.launch(executable_path=shutil.which("chromium"), args=flags) as launched:
        yield launched


def test_the_camera_is_answered_live_and_leaves_its_last_frame(browser_with_camera, colours):
    with browser_with_camera.new_page(permissions=["camera"]) as page:
        ready(page, colours).click("#camera")
        assert shown(page, "sure")[0] == COLOURS[2]
        page.click("#camera")
        assert shown(page, "sure")[0] == COLOURS[2]
        assert pad_colour(page, 0.5, 0.5) == pytest.approx((0, 0, 255), abs=30)
        assert not page.locator("video").evaluate("video => video.srcObject.active || !video.hidden")


def test_on_a_slow_link_the_cameras_answer_stays_until_the_next(browser_with_camera, serving):
    with serving(colour_file()) as server, browser_with_camera.new_page(permissions=["camera"]) as page:
        page.clock.install()
        ready(page, server.url).click("#camera")
        answer = shown(page, "sure")
        held = []
        page.route("**/predict*", lambda route: held.append(route))
        while not held:
            page.clock.run_for(100)
        page.clock.run_for(2_000)
        assert (page.inner_text("#label"), page.inner_text("#note")) == answer


def test_a_camera_that_does_not_open_gives_its_reason(desktop, colours):
    ready(desktop, colours).click("#camera")
    assert shown(desktop, "error")[1].startswith("The camera did not open: ")
