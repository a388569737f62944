"""The serve page, when the server or a proxy does not answer as it should."""

import pytest

from pages.sites import DIGITS, draw, ready, shown


@pytest.fixture(scope="module")
def url(serving):
    with serving(DIGITS.read_bytes()) as server:
        yield server.url


@pytest.fixture
def page(browser, url):
    with browser.new_page() as page:
        page.clock.install()
        yield ready(page, url)


def test_a_slow_server_shows_work_and_then_an_error_instead_of_the_old_answer(page):
    draw(page)
    assert shown(page, "sure")[0] == "7"
    page.route("**/predict*", lambda _: None)
    with page.expect_request("**/predict*"):
        draw(page, [(0.4, 0.5), (0.7, 0.5)])
    assert shown(page, "note") == ("", "Working…")
    page.clock.fast_forward(40_000)
    assert shown(page, "error") == ("", "The server did not answer in 40 seconds. Check that it is still running.")


def test_an_answer_to_an_earlier_drawing_is_not_waited_for(page):
    page.route("**/predict*", lambda _: None, times=1)
    with page.expect_request("**/predict*"):
        draw(page, [(0.3, 0.25), (0.7, 0.25)])
    draw(page, [(0.7, 0.25), (0.45, 0.8)])
    answer = shown(page, "sure")
    page.clock.fast_forward(60_000)
    assert shown(page, "sure") == answer
    assert answer[0] == "7"


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (
            {"status": 413, "body": "<h1>Too large</h1>"},
            "The picture is too large for the server or its proxy (HTTP 413).",
        ),
        ({"status": 502, "json": {"message": "No upstream"}}, "The request failed (HTTP 502)."),
        ({"status": 422, "json": {"detail": [{"msg": "bad"}]}}, "The request failed (HTTP 422)."),
        ({"status": 503, "json": {"detail": "<b>Busy</b>"}}, "<b>Busy</b>"),
        (
            {"status": 200, "body": "<h1>Sign in</h1>"},
            "The reply did not come from edgecnn. A proxy may want you to sign in: reload the page.",
        ),
        (None, "The server did not answer. Check that it is still running."),
    ],
)
def test_a_refusal_gives_its_true_reason(page, reply, reason):
    page.route("**/predict*", lambda route: route.fulfill(**reply) if reply else route.abort())
    draw(page)
    assert shown(page, "error") == ("", reason)


def test_a_page_that_cannot_learn_the_model_says_so(page):
    page.route("**/health", lambda route: route.fulfill(status=502, body="Bad gateway"))
    page.reload()
    assert shown(page, "error")[1] == "The request failed (HTTP 502)."
