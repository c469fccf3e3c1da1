"""Fail unless the dashboard at the given address steps and draws, with no outside request."""

import sys

from browser import open_page

with open_page() as page:
    page.goto(sys.argv[1])
    page.get_by_text("Month 0 of").wait_for(timeout=120_000)
    page.get_by_role("button", name="Step", exact=True).click()
    page.get_by_text("Month 1 of").wait_for()
    assert page.locator("svg circle").count() > 100
    assert not page.errors and not page.outside, (page.errors, page.outside)
