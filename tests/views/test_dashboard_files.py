"""The dashboard in headless Chromium, on awkward data and with data sets that are slow to come."""

import itertools
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
from browser import open_page
from playwright.sync_api import expect
from served import at_step, choose, notices, play, press, reading, second_tab, served, step_to

LONG = "average_monthly_income_from_all_sources_over_the_last_twelve_months"
JOBS = [f"Permanent employment in the {x} sector" for x in ("public", "private", "voluntary")]
REGIONS = [f"Region number {number:02}" for number in range(30)]
SCENARIO = """
steps = 8
classifier = "logistic"
behaviour = { request = 1, uptake = 0.9 }
institution = { accept_rate = 0.5 }
changes = [{ step = 6, "behaviour.uptake" = 0 }]

[data]
path = "loans.csv"
target = "good"
favourable = 1
immutable = ["job", "region", "year"]
"""
# `adult` comes from the test's own server.
SLOW_SET = """
from dataclasses import replace
from abm_recourse.data.sets.public import SETS
SETS["adult"] = replace(SETS["adult"], files=("absent.data",), url="http://127.0.0.1:{port}/")
"""

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def host():
    """It has no file, and says so only once `answers` is set."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.asked.set()
            self.server.answers.wait()
            self.send_error(404)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.answers = threading.Event(), threading.Event()
        server.answers.set()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def address(tmp_path_factory, host):
    folder, random = tmp_path_factory.mktemp("dashboard"), np.random.default_rng(0)
    means = random.normal(size=400)
    columns = {
        LONG: np.rint(1_500_000 + 300_000 * means),
        "job": random.choice(JOBS, 400),
        "region": random.choice(REGIONS, 400),
        "year": random.integers(2015, 2025, 400),
        "good": (means + 0.5 * random.normal(size=400) > 0).astype(int),
    }
    pd.DataFrame(columns).to_csv(folder / "loans.csv", index=False)
    quiet = "import pooch; pooch.get_logger().setLevel('ERROR')"
    with served(folder, SCENARIO, quiet + SLOW_SET.format(port=host.server_port)) as found:
        yield found


@pytest.fixture(scope="module")
def window():
    with open_page(1366, 768) as page:
        yield page


@pytest.fixture
def page(window, address):
    window.goto(address)
    at_step(window, 0)
    yield window
    assert (window.errors, window.outside) == ([], [])


def boxes(parts):
    return parts.evaluate_all("parts => parts.map(part => part.getBoundingClientRect().toJSON())")


def test_a_slider_follows_the_files_changes(page):
    step_to(page, 1, 2, 3, 4, 5)
    expect(reading(page, "Uptake")).to_have_text("90%")
    step_to(page, 6)
    expect(reading(page, "Uptake")).to_have_text("0%")
    expect(page.get_by_role("slider", name="Uptake")).to_have_attribute("aria-valuenow", "0")
    expect(page.get_by_role("alert")).to_have_count(0)
    press(page, "Reset")
    expect(reading(page, "Uptake")).to_have_text("90%")


def test_a_story_with_a_long_name_has_whole_numbers_and_its_outcome_in_view(page):
    step_to(page, 1, 2)
    story = page.locator(".episodes article").first
    expect(story).to_contain_text(LONG)
    numbers = story.locator("td.number")
    assert all(re.fullmatch(r"[\d,]{7,}", text) for text in numbers.all_inner_texts())
    (panel,), (ending,) = boxes(page.locator(".life")), boxes(story.locator(".ending"))
    assert len(boxes(numbers)) == 3
    assert all(box["height"] < 20 and box["right"] <= panel["right"] for box in boxes(numbers))
    assert panel["top"] <= ending["top"] and ending["bottom"] <= panel["bottom"]


@pytest.mark.parametrize(("axis", "side"), [("Across", "x"), ("Up", "y")])
def test_every_band_of_an_axis_has_a_label_of_its_own(page, axis, side):
    ticks = page.locator(f".map .{side}-ticks span")
    for name, levels in (("job", JOBS), ("region", REGIONS), ("year", None)):
        choose(page, axis, name)
        expect(page.locator(f".map .{side}-label")).to_have_text(name)
        texts = ticks.all_inner_texts()
        if levels is None:
            assert texts and all(re.fullmatch(r"20\d\d", text) for text in texts)
            continue
        assert len(set(texts)) == len(levels)
        assert all(any(x.split()[-2 if levels is JOBS else -1] in t for t in texts) for x in levels)
        start, end = ("left", "right") if side == "x" else ("top", "bottom")
        placed = sorted(boxes(ticks), key=lambda box: box[start])
        assert all(a[end] <= b[start] + 0.5 for a, b in itertools.pairwise(placed))


def test_the_map_grows_for_many_levels_and_a_long_name_is_whole(page):
    choose(page, "Across", "year")
    expect(page.locator(".map .y-label")).to_have_text(LONG)
    fits = "x => x.scrollHeight <= x.clientHeight + 1 && x.scrollWidth <= x.clientWidth + 1"
    assert page.locator(".map .y-label").evaluate(fits)
    choose(page, "Up", "region")
    expect(page.locator(".map .y-label")).to_have_text("region")
    assert page.locator(".map").evaluate(fits) and page.locator(".people").evaluate(fits)


def test_on_the_default_map_broken_promises_lie_on_the_rejected_side(page):
    play(page)
    at_step(page, 8)
    expect(page.locator(".map .x-label")).to_have_text("Current score")
    (bar,) = boxes(page.locator(".map .area path.current"))
    for state, side in (("broken", -1), ("rejected", -1), ("accepted", 1)):
        dots = boxes(page.locator(f".map .area circle.{state}"))
        assert len(dots) > 10
        centres = np.array([dot["x"] + dot["width"] / 2 for dot in dots])
        assert (side * (centres - bar["x"] - bar["width"] / 2) > -0.5).all()


def test_a_set_that_cannot_load_stays_refused_until_another_is_chosen(page):
    choose(page, "Data set", "adult")
    press(page, "Reset")
    notices(page, "error")
    # The real share has no value now, so it stands just below 0.
    for label, key in (("Uptake", "Home"), ("Real share", "ArrowRight")):
        page.get_by_role("slider", name=label).press(key)
        expect(reading(page, label)).to_have_text("0%")
        notices(page, "error")
    choose(page, "Data set", "lending")
    notices(page, "info")


def test_a_slow_download_does_not_freeze_another_tab(page, host):
    other = second_tab(page)
    host.asked.clear()
    host.answers.clear()
    try:
        choose(page, "Data set", "adult")
        press(page, "Reset")
        assert host.asked.wait(60)
        expect(page.locator(".working")).to_be_visible()
        step_to(other, 1, 2)
        press(other, "Reset")
        at_step(other, 0)
    finally:
        host.answers.set()
        other.close()
    expect(page.get_by_role("alert")).to_contain_text("404")  # and not that it waited too long
    expect(page.locator(".working")).to_be_hidden()


def test_german_shows_words_for_its_codes(page, public_data):
    choose(page, "Data set", "german")
    press(page, "Reset")
    expect(page.get_by_role("alert")).to_have_count(0)
    choose(page, "Up", "account_status")
    titles = ["overdrawn", "under 200 DM", "200 DM or more", "no account"]
    expect(page.locator(".map .y-ticks span")).to_have_text(titles)
    step_to(page, 1)
    assert page.locator(".episodes td.level").count()
    assert not re.search(r"\bA\d\d", page.locator(".board").inner_text())
