"""The dashboard in headless Chromium, served by the real command."""

import re

import numpy as np
import pandas as pd
import pytest
from browser import open_page
from playwright.sync_api import expect
from served import (
    at_step,
    choose,
    download,
    notices,
    play,
    press,
    reading,
    second_tab,
    served,
    step_to,
)
from typer.testing import CliRunner

import abm_recourse as ar
from abm_recourse.cli import app
from abm_recourse.views import demo, words
from abm_recourse.views.dashboard.run import METRICS

SCENARIO = """
steps = 12
seeds = [5]
data = { name = "lending", size = 300 }
classifier = { kind = "mlp", hidden = [4] }
generator = "wachter"
behaviour = { request = 0.6, uptake = 0.333, pace = 3 }
money = { amount = 1000, gain = 0.1, loss = 0.2 }
metrics = { names = ["accuracy"] }
"""
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with served(tmp_path_factory.mktemp("dashboard"), SCENARIO) as found:
        yield found


@pytest.fixture(scope="module")
def window():
    with open_page(1366, 768) as page:
        yield page


@pytest.fixture
def size():
    return {"width": 1366, "height": 768}


@pytest.fixture
def page(window, address, size):
    window.goto("about:blank")  # a page that is resized as it closes may write to a closed socket
    window.set_viewport_size(size)
    window.goto(address)
    at_step(window, 0)
    yield window
    assert (window.errors, window.outside) == ([], [])


def pictures(page):
    """The pixels inside the axes of each plot."""
    return [area.screenshot() for area in page.locator(".plot .area").all()]


def painted(page, selector):
    """How many marks have both a size and a colour."""
    return page.locator(selector).evaluate_all(
        """marks => marks.filter(mark => {
            const style = getComputedStyle(mark);
            const paint = mark.tagName == "path" ? "stroke" : "fill";
            const box = mark.getBoundingClientRect();
            return box.width + box.height > 4 && !["none", "rgb(0, 0, 0)"].includes(style[paint]);
        }).length"""
    )


def test_a_run_is_drawn_and_its_download_gives_the_same_numbers(page, tmp_path):
    before = pictures(page)
    step_to(page, 1, 2, 3, 4)
    after = pictures(page)
    assert len(after) == 7 and all(old != new for old, new in zip(before, after, strict=True))
    assert painted(page, ".map circle[data-person]") == 300
    for mark in ("circle.moving", "path.recent", "path.first", "path.current"):
        assert painted(page, f".map .area {mark}")
    assert painted(page, ".chart .area path.recourse") == 6
    assert painted(page, ".chart .area path.control") == 5

    scenario, shown = (download(page, label, tmp_path) for label in ("Scenario", "Metrics"))
    assert ar.Study.from_file(scenario).scenario.behaviour.uptake == 0.333
    result = CliRunner().invoke(app, ["run", str(scenario), "--out", str(tmp_path / "out")])
    assert result.exit_code == 0, result.output
    shown = pd.read_csv(shown).set_index(["seed", "world", "step"])
    again = pd.read_csv(tmp_path / "out" / "metrics.csv").set_index(["seed", "world", "step"])
    assert len(shown) == 10
    np.testing.assert_allclose(shown[list(METRICS)], again.loc[shown.index, list(METRICS)], 1e-9)
    world, control = again.loc[5, "recourse", 4], again.loc[5, "control", 4]
    assert page.locator(".chart .legend b").all_inner_texts()[:6] == [
        *(f"{row.accept_rate:.1%}" for row in (world, control)),
        *(f"{row.bad_rate:.1%}" for row in (world, control)),
        *(words.number(row.profit - control.profit, signed=True) for row in (world, control)),
    ]
    expect(page.locator(".cycle")).to_contain_text(f"{world.reliability:.1%}")

    dot = page.locator("circle.moving[data-person]").last
    person = dot.get_attribute("data-person")
    dot.dispatch_event("mousedown")
    expect(page.locator(".who")).to_contain_text(person)
    expect(page.locator(".who circle.moving")).to_have_count(1)
    expect(page.locator(".episodes table").first).to_be_visible()
    choose(page, "Across", "debt")
    expect(page.locator(".map .x-label")).to_have_text("debt")

    cut_off = """parts => parts.filter(part => {
        const box = part.getBoundingClientRect();
        return box.right > innerWidth || box.bottom > innerHeight
            || part.scrollWidth > part.clientWidth + 1 || part.scrollHeight > part.clientHeight + 1;
    }).map(part => part.innerText)"""
    page.evaluate("document.querySelector('.cycle').scrollIntoView({block: 'end'})")
    first_screen = ".people, .story, .chart:nth-child(-n + 3)"
    inside = ":is(.map, .plot, .x-label, .y-label, .v-select__selection)"
    parts = f"{first_screen}, :is({first_screen}) {inside}, .cycle ol, .controls"
    assert page.locator(parts).evaluate_all(cut_off) == []


def test_uptake_moves_in_mid_run_and_tabs_are_independent(page):
    step_to(page, 1)
    acting = page.locator(".cycle li").nth(2).locator("b")
    assert int(acting.inner_text()) > 0
    page.get_by_role("slider", name="Uptake").press("Home")
    expect(reading(page, "Uptake")).to_have_text("0%")
    step_to(page, 2)
    expect(acting).to_have_text("0")

    other = second_tab(page)
    expect(reading(other, "Uptake")).to_have_text("33.3%")
    step_to(other, 1)
    step_to(page, 3)
    press(page, "Reset")
    at_step(page, 0)
    step_to(other, 2)
    other.close()


def test_an_impossible_setting_leaves_the_page_usable(page):
    step_to(page, 1)
    choose(page, "Generator", "trees")
    press(page, "Reset")
    expect(page.get_by_role("alert")).to_contain_text("trees")
    step_to(page, 2)
    choose(page, "Generator", "face")
    notices(page, "info")
    press(page, "Reset")
    at_step(page, 0)
    expect(page.get_by_role("alert")).to_have_count(0)
    play(page)
    expect(page.locator(".clock")).to_have_text(re.compile(r"Step ([2-9]|1\d) of"))
    press(page, "Reset")
    at_step(page, 0)


def test_margin_guarantee_and_the_real_share_are_controls(page, tmp_path):
    for label, key, shown in [
        ("Margin", "End", "40 points"),
        ("Guarantee", "End", "24 steps"),
        ("Real share", "Home", "0%"),
    ]:
        page.get_by_role("slider", name=label).press(key)
        expect(reading(page, label)).to_have_text(shown)
    press(page, "Reset")
    expect(page.get_by_role("alert")).to_have_count(0)
    scenario = ar.Study.from_file(download(page, "Scenario", tmp_path)).scenario
    assert (scenario.institution.margin, scenario.institution.guarantee) == (0.4, 24)
    assert scenario.truth.real == 0


def test_a_run_that_has_ended_says_so_and_cannot_go_on_after_a_refused_reset(page):
    play(page)
    notices(page, "success")
    at_step(page, 12)
    choose(page, "Generator", "trees")
    press(page, "Reset")
    notices(page, "success", "error")
    expect(page.get_by_role("button", name=re.compile("^Step$|Play|Pause"))).to_have_count(0)
    press(page, "Restore settings")
    press(page, "Reset")
    at_step(page, 0)
    step_to(page, 1)


def test_restoring_in_mid_run_takes_the_run_back_with_the_slider(page, tmp_path):
    step_to(page, 1)
    page.get_by_role("slider", name="Uptake").press("End")
    expect(reading(page, "Uptake")).to_have_text("100%")
    step_to(page, 2)
    press(page, "Restore settings")
    expect(reading(page, "Uptake")).to_have_text("33.3%")
    step_to(page, 3)
    world = pd.read_csv(download(page, "Metrics", tmp_path)).query("world == 'recourse'")
    assert world.applied[2] == world.advised[2] > 0
    assert world.applied[3] < 0.5 * world.advised[3]


def test_after_the_end_the_download_is_still_the_run_on_the_page(page, tmp_path):
    step_to(page, 1)
    page.get_by_role("slider", name="Uptake").press("End")
    expect(reading(page, "Uptake")).to_have_text("100%")
    play(page)
    notices(page, "success")
    page.get_by_role("slider", name="Effort").press("Home")
    expect(reading(page, "Effort")).to_have_text("0%")
    notices(page, "success", "info")
    scenario = ar.Study.from_file(download(page, "Scenario", tmp_path)).scenario
    assert (scenario.behaviour.uptake, scenario.behaviour.effort) == (0.333, 1)
    assert scenario.changes == ({"step": 2, "behaviour.uptake": 1},)


def test_a_seed_typed_during_play_arrives_whole(page, tmp_path):
    page.get_by_label("Steps", exact=True).fill("1000")
    notices(page, "info")
    press(page, "Reset")
    expect(page.locator(".clock")).to_have_text("Step 0 of 1000")
    page.get_by_role("slider").first.press("Home")  # Mesa's pause between steps
    play(page)
    seed = page.get_by_label("Seed")
    for pause in (0, 20, 45, 70, 110, 160, 250):  # so that keys fall in every part of a step
        seed.fill("")
        seed.press_sequentially("4711", delay=pause)
        clock = page.locator(".clock")
        for _ in range(2):
            expect(clock).not_to_have_text(clock.inner_text())
        assert seed.input_value() == "4711"
    press(page, "Reset")
    at_step(page, 0)
    assert ar.Study.from_file(download(page, "Scenario", tmp_path)).seeds == (4711,)


def test_the_default_is_the_lenders_world_and_the_closed_one_is_a_choice_away(tmp_path, window):
    with served(tmp_path, None) as address, window.context.browser.new_page() as page:
        page.set_viewport_size({"width": 1366, "height": 768})
        page.goto(address)
        at_step(page, 0)
        page.get_by_role("slider", name="Offer share").press("Home")
        expect(reading(page, "Offer share")).to_have_text("0%")
        step_to(page, 1)
        declined, offered, *_ = page.locator(".funnel b").all_inner_texts()
        assert declined != offered == "0"
        for part in page.locator(".funnel, .chart, .controls").all():
            expect(part).to_be_in_viewport(ratio=1)
        choose(page, "World", "Closed: a credit line")
        expect(page.locator(".funnel")).to_have_count(0)
        expect(page.get_by_role("slider", name="Offer share")).to_have_count(0)
        step_to(page, 1)
        page.get_by_label("Months", exact=True).fill("2")
        notices(page, "info")
        press(page, "Reset")
        at_step(page, 0)
        play(page)
        notices(page, "success")
        choose(page, "World", "The lender’s: loans")
        notices(page, "info")
        press(page, "Reset")
        expect(page.locator(".clock")).to_have_text(f"Month 0 of {demo.scenario().steps}")
        step_to(page, 1)


def test_the_server_stops_although_a_tab_is_playing(tmp_path, window):
    endless = re.sub(r"(?m)^steps = .*", "steps = 10000", SCENARIO)
    with served(tmp_path, endless) as address, window.context.browser.new_page() as page:
        page.goto(address)
        at_step(page, 0)
        play(page)
        expect(page.locator(".clock")).not_to_contain_text(" 0 of ")


@pytest.mark.parametrize("label", ["Seed", "Steps"])
def test_a_bad_number_is_refused_by_name(page, label):
    field = page.get_by_label(label, exact=True)
    field.fill("1.5x")
    expect(page.get_by_role("alert")).to_contain_text(label.lower())
    press(page, "Restore settings")
    expect(field).to_have_value({"Seed": "5", "Steps": "12"}[label])


@pytest.mark.parametrize("size", [{"width": x, "height": 700} for x in (800, 375)])
def test_a_narrow_window_has_the_player_and_the_board_in_view(page, size):
    def is_uncovered(part):
        return part.evaluate(
            """part => {
                const box = part.getBoundingClientRect();
                const [x, y] = [box.x + box.width / 2, box.y + box.height / 2];
                return box.left >= 0 && box.right <= innerWidth
                    && part.contains(document.elementFromPoint(x, y));
            }"""
        )

    assert page.evaluate("innerWidth") == size["width"]
    assert is_uncovered(page.locator(".clock"))
    for name in ("^Reset$", "Play$", "^Step$"):
        assert is_uncovered(page.get_by_role("button", name=re.compile(name)))
    play(page)
    page.get_by_role("slider", name="Uptake").scroll_into_view_if_needed()
    pause = page.get_by_role("button", name="Pause")
    assert is_uncovered(pause)
    pause.click()
    expect(page.get_by_role("button", name="Play")).to_be_enabled()
    choose(page, "Generator", "trees")
    press(page, "Reset")
    notices(page, "error")
    assert is_uncovered(page.get_by_role("alert"))
