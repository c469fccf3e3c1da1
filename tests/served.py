"""The dashboard as the real command serves it, and what a user does on its page."""

import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import expect

expect.set_options(timeout=60_000)


@contextmanager
def served(folder, scenario, first=""):
    """Gives the address. `first` is code that the server runs before the command."""
    files = [folder / "scenario.toml"] if scenario else []
    for file in files:
        file.write_text(scenario, "utf-8")
    # A new home, since Solara calls its makers on a first run, except under pytest.
    environment = os.environ | {"HOST": "127.0.0.2", "SOLARA_HOME": str(folder)}
    environment |= {"XDG_CACHE_HOME": str(folder), "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
    environment.pop("PYTEST_CURRENT_TEST")
    code = f"{first}\nfrom abm_recourse.cli import main\nmain()"
    command = [sys.executable, "-c", code, "dashboard", *files, "--port", "0"]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            lines = []
            while not (found := re.search(r"http://127\.0\.0\.1:\d+", "".join(lines))):
                lines.append(server.stderr.readline())
                assert lines[-1], lines
            yield found[0]
        finally:
            server.send_signal(signal.SIGINT)
            try:
                rest = server.communicate(timeout=30)[1]
            finally:
                server.kill()  # or one that hangs would hang the tests
    assert (server.returncode, rest) == (0, ""), rest


def at_step(page, step):
    expect(page.locator(".clock")).to_have_text(re.compile(rf" {step} of "))


def play(page):
    page.get_by_role("button", name="Play").click()


def reading(page, label):
    """What a slider says beside its label."""
    return page.locator(".share", has=page.get_by_text(label, exact=True)).locator("b")


def second_tab(page):
    """Of the same browser, so with its cookies."""
    with page.context.expect_page() as opened:
        page.evaluate("() => { window.open(location.href) }")
    at_step(opened.value, 0)
    return opened.value


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def step_to(page, *steps):
    for step in steps:
        drawn = page.locator(".charts").inner_html()
        press(page, "Step")
        at_step(page, step)
        # The charts are drawn last, after the map and the story.
        page.wait_for_function(
            "old => document.querySelector('.charts').innerHTML != old", arg=drawn
        )


def choose(page, label, option):
    page.get_by_role("button", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()


def download(page, label, folder):
    with page.expect_download() as started:
        press(page, label)
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def notices(page, *kinds):
    """Wait for just these notices: "success" at a run's end, "info" for a reset, or "error"."""
    expect(page.get_by_role("alert")).to_have_class([re.compile(f"is-{x}") for x in kinds])
