"""The dashboard in headless Chromium, served by the real command."""

import os
import re
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from browser import open_page
from playwright.sync_api import expect
from typer.testing import CliRunner

import abm_recourse as ar
from abm_recourse.cli import app
from abm_recourse.views.dashboard.run import METRICS

SCENARIO = """
steps = 12
seeds = [5]
data = { name = "lending", size = 300 }
classifier = { kind = "mlp", hidden = [4] }
generator = "wachter"
behaviour = { request = 0.6, uptake = 0.333, pace = 3 }
metrics = { names = ["accuracy"] }
"""
COMMAND = [sys.executable, "-m", "abm_recourse.cli", "dashboard"]

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboard")
    (folder / "scenario.toml").write_text(SCENARIO)
    # A new home, since Solara calls its makers on a first run, except under pytest.
    environment = os.environ | {"HOST": "127.0.0.2", "SOLARA_HOME": str(folder)}
    environment.pop("PYTEST_CURRENT_TEST")
    command = [*COMMAND, folder / "scenario.toml", "--port", "0"]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            line = server.stderr.readline()
            found = re.search(r"http://127\.0\.0\.1:\d+", line)
            assert found, line
            yield found[0]
        finally:
            server.send_signal(signal.SIGINT)
            rest = server.communicate(timeout=30)[1]
    assert (server.returncode, rest) == (0, "")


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


def at_step(page, step):
    expect(page.locator(".clock")).to_have_text(f"Step {step} of 12")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def step_to(page, *steps):
    for step in steps:
        press(page, "Step")
        at_step(page, step)


def choose(page, label, option):
    page.get_by_role("button", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()


def download(page, label, folder):
    with page.expect_download() as started:
        press(page, label)
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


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
    assert len(after) == 4 and all(old != new for old, new in zip(before, after, strict=True))
    assert painted(page, ".map circle[data-person]") == 300
    for mark in ("circle.moving", "path.recent", "path.first", "path.current"):
        assert painted(page, f".map .area {mark}")
    assert painted(page, ".chart .area path.recourse") == 3
    assert painted(page, ".chart .area path.control") == 3

    scenario, shown = (download(page, label, tmp_path) for label in ("Scenario", "Metrics"))
    assert ar.Study.from_file(scenario).scenario.behaviour.uptake == 0.333
    result = CliRunner().invoke(app, ["run", str(scenario), "--out", str(tmp_path / "out")])
    assert result.exit_code == 0, result.output
    shown = pd.read_csv(shown).set_index(["seed", "world", "step"])
    again = pd.read_csv(tmp_path / "out" / "metrics.csv").set_index(["seed", "world", "step"])
    assert len(shown) == 10
    np.testing.assert_allclose(shown[list(METRICS)], again.loc[shown.index, list(METRICS)], 1e-9)
    world, control = again.loc[5, "recourse", 4], again.loc[5, "control", 4]
    assert page.locator(".chart .legend b").all_inner_texts()[:4] == [
        *(f"{row.domain_mmd:.4f}" for row in (world, control)),
        *(f"{row.disagreement:.1%}" for row in (world, control)),
    ]
    expect(page.locator(".cycle")).to_contain_text(f"{world.reliability:.1%} of promises kept")

    dot = page.locator("circle.moving[data-person]").last
    person = dot.get_attribute("data-person")
    dot.dispatch_event("click")
    expect(page.locator(".who")).to_contain_text(f"Person {person} On their way")
    expect(page.locator(".episodes")).to_contain_text("Was told")
    choose(page, "Across", "debt")
    expect(page.locator(".map .x-label")).to_have_text("debt")

    cut_off = """parts => parts.filter(part => {
        const box = part.getBoundingClientRect();
        return box.right > innerWidth || box.bottom > innerHeight
            || part.scrollWidth > part.clientWidth + 1 || part.scrollHeight > part.clientHeight + 1;
    }).map(part => part.innerText)"""
    parts = ".panel, .cycle ol, .plot span, .x-label, .y-label, .v-select__selection, .controls"
    assert page.locator(parts).evaluate_all(cut_off) == []


def test_uptake_moves_in_mid_run_and_tabs_are_independent(page, address):
    step_to(page, 1)
    acting = page.locator(".cycle li", has_text="act on it").locator("b")
    assert int(acting.inner_text()) > 0
    page.get_by_role("slider", name="Uptake").press("Home")
    expect(page.locator(".share", has_text="Uptake").locator("b")).to_have_text("0%")
    step_to(page, 2)
    expect(acting).to_have_text("0")

    with page.context.expect_page() as opened:  # a tab of the same browser, so with its cookies
        page.evaluate("address => { window.open(address) }", address)
    other = opened.value
    at_step(other, 0)
    expect(other.locator(".share", has_text="Uptake").locator("b")).to_have_text("33.3%")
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
    expect(page.get_by_role("alert")).to_contain_text("trees cannot read")
    step_to(page, 2)
    choose(page, "Generator", "face")
    expect(page.get_by_role("alert")).to_contain_text("Press Reset")
    press(page, "Reset")
    at_step(page, 0)
    expect(page.get_by_role("alert")).to_have_count(0)
    press(page, "▶")
    expect(page.locator(".clock")).to_have_text(re.compile(r"Step ([2-9]|1\d) of"))
    press(page, "Reset")
    at_step(page, 0)
