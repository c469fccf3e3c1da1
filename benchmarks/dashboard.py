"""How long a step of the dashboard takes, from the click until Chromium has painted the result."""

import re
import shutil
import statistics
import subprocess
import sys
import time

from playwright.sync_api import sync_playwright

SERVE = "from abm_recourse.views.dashboard.server import serve; serve(port=0)"
PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def time_steps(address: str, steps: int) -> list[float]:
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.goto(address)
        page.locator(".chart").last.wait_for(timeout=120_000)
        button, seconds = page.get_by_role("button", name="Step", exact=True), []
        for step in range(1, steps + 1):
            began = time.perf_counter()
            button.click()
            page.wait_for_function(
                "text => document.querySelector('.clock').textContent.startsWith(text)"
                " && document.querySelector('.chart .area path').getAttribute('d')"
                f".split(' ').length == {step + 1}",
                arg=f"Month {step} of",
            )
            page.evaluate(PAINTED)
            seconds.append(time.perf_counter() - began)
        browser.close()
    return seconds


def main(steps: int = 20) -> None:
    with subprocess.Popen(
        [sys.executable, "-c", SERVE], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            line = server.stderr.readline()
            if not (address := re.search(r"http://\S+", line)):
                sys.exit(f"The dashboard did not start: {line}")
            seconds = time_steps(address[0], steps)
        finally:
            server.terminate()
    what = "dashboard step, 1,000 new applications, with control and redrawing"
    print(f"{what}, median of {steps}: {statistics.median(seconds):.2f} s (under 1 s)")
    print(f"{what}, slowest of {steps}: {max(seconds):.2f} s (under 1 s)")


if __name__ == "__main__":
    main()
