import re
import shutil
import tomllib
from collections import defaultdict
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from browser import open_page
from matplotlib.figure import Figure

import abm_recourse as ar
from abm_recourse.replications import thesis
from abm_recourse.simulation.measures.catalogue import columns, describe
from abm_recourse.views import report
from abm_recourse.views.page import drawing
from abm_recourse.views.report import people
from abm_recourse.views.report.leads import Leads
from abm_recourse.views.report.outline import Outline
from abm_recourse.views.report.summary_picture import _shift_in_people

pytestmark = pytest.mark.slow

ODD = ["<script>", "$x$", "=1+1"]
TINY = ar.Scenario(
    data=ar.data.load("overlapping", size=60),
    classifier="logistic",
    behaviour=ar.Behaviour(request=0.5, uptake=1),
    metrics=["accept_rate"],
    steps=2,
)


@pytest.fixture(scope="module")
def page():
    with open_page(1366, 768) as page:
        yield page


def show(page, results, folder):
    """Open the report, and check what must hold of every one."""
    page.goto(results.report(folder / "shown.html").as_uri())
    assert not page.errors and not page.outside
    assert page.locator("script").count() == 0
    assert page.locator("figure").count() == page.locator("figure:has(.panels svg)").count()
    marks = page.locator(".panels svg").evaluate_all(
        "all => all.map(svg => [svg.clientHeight, svg.querySelectorAll('path').length])"
    )
    assert all(height > 80 and paths > 3 for height, paths in marks)
    assert page.evaluate("document.documentElement.scrollWidth") <= 1366
    assert not re.search(
        r"\b(nan|None|inf|NaN)\b", page.locator("body").text_content().split("Runs that failed")[0]
    )
    return lambda selector: " ".join(" ".join(page.locator(selector).all_text_contents()).split())


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """A study of a file with odd names, opened after the file has gone."""
    folder, random = tmp_path_factory.mktemp("odd"), np.random.default_rng(0)
    table = pd.DataFrame({"<script>": random.normal(500, 100, 120).round(1)})
    table["$x$"], table["=1+1"] = random.choice(ODD, 120), random.choice(ODD, 120)
    table["y"] = np.where(table["<script>"] + random.normal(0, 60, 120) > 500, "</pre>", "no")
    table.to_csv(folder / "people.csv", index=False)
    data = ar.data.read_csv(
        folder / "people.csv", target="y", favourable="</pre>", group="=1+1", ignore=["=1+1"],
        immutable=["$x$"],
    )  # fmt: skip
    scenario = TINY.updated({"data": data, "metrics": ar.Metrics(permutations=0), "steps": 3})
    study = ar.Study(scenario, {"behaviour.uptake": [0.2, 1.0]}, seeds=3)
    study.run(folder / "out")
    (folder / "people.csv").unlink()
    shutil.rmtree(folder / "out" / "ledger.parquet")
    return ar.load(folder / "out"), study


def test_a_whole_report(page, odd, tmp_path):
    results, study = odd
    before = dict(matplotlib.rcParams)
    text = show(page, results, tmp_path)
    assert dict(matplotlib.rcParams) == before
    assert "ledger" not in vars(results)  # it was never read whole
    assert page.locator("figure").count() == 5
    assert not re.search(r"(src|href)=\"(?!#|data:)", (tmp_path / "shown.html").read_text())

    # The first screen.
    place = page.locator("#summary").bounding_box()
    assert place["y"] + place["height"] < 768
    accepted = results.curve("accept_rate")
    span = f"{100 * accepted.effect[0]:+.1f} to {100 * accepted.effect[1]:+.1f} points"
    assert text(".finding >> nth=0").startswith(span)
    ends = f"{100 * accepted.low[1]:+.1f} to {100 * accepted.high[1]:+.1f}"
    assert ends.replace("-", "−") in text("#effects")
    assert "accuracy" not in text("#found").lower()
    printed = " ".join(results.findings().split())
    shared = page.locator("h1, #answer p, #cautions p, .finding > b").all_text_contents()
    assert [x for x in shared if x.replace("−", "-") not in printed] == []
    assert "<script>" in text("#assumed")

    kept = results.summary("share_kept")["mean"]
    assert text("#promises .bars b") == f"{kept[0]:.1%} kept {kept[1]:.1%} kept"

    # Odd names are text, in the page and in the plots.
    assert set(ODD) <= set(page.locator("#boundary svg text").all_text_contents())
    assert all(name in text("#groups tbody") for name in ODD)
    written = tomllib.loads(study.to_toml())
    written["data"]["path"] = "people.csv"
    assert tomllib.loads(page.inner_text("#toml")) == written
    assert str(study.scenario.data.path.parent) not in page.content()

    # The mean that moved, against the table of features.
    rows = results.features.query("step == 3 and `behaviour.uptake` == 1 and feature == '<script>'")
    means = (rows["mean"] * rows.people).groupby(rows.world).sum() / (3 * 120)
    (moved,) = people.moved(Outline(results).focus)
    assert moved.effect.value == pytest.approx(means.recourse - means.control)
    assert moved.effect.text in text("#features tbody")

    # A story is a row of the ledger.
    story = people.chosen_requests(Outline(results).focus)[0]
    person, step = story["person"], story["step"]
    query = f"`behaviour.uptake` == 1 and seed == 0 and person == {person} and step == {step}"
    entry = ar.load(results.path).ledger.query(query).iloc[0]
    who, features = page.locator("#stories tbody tr >> nth=0").locator("td").all_text_contents()
    assert entry.outcome == "kept" and f"Person {person} " in who
    expected = [entry[f"{when}.<script>"] for when in ("before", "advised", "after")]
    assert [*map(float, re.findall(r"\d[\d.]*", features))] == pytest.approx(expected, abs=0.5)


def test_a_name_has_one_mark_in_every_panel_even_if_a_point_is_left_out(monkeypatch):
    kinds = ["wachter", "exact", "dice_random"]
    points = [{"institution.threshold": x, "generator": y} for x in (0.4, 0.5) for y in kinds]
    results = ar.Study(TINY.updated({"steps": 1}), points[1:], seeds=1).run()
    looks = defaultdict(set)

    def note(rows, caption=""):
        for line in (line for row in rows for ax in row for line in ax.lines):
            if not line.get_label().startswith("_"):
                looks[line.get_label()].add((line.get_color(), line.get_marker(), line.get_ls()))

    monkeypatch.setattr(drawing, "of", note)
    monkeypatch.setattr(report.figures, "boundary", lambda outline: None)
    report.page(results).evidence()
    assert [name for name, marks in looks.items() if len(marks) > 1] == []
    assert len({mark[0] for kind in kinds for mark in looks[f"generator {kind}"]}) == 3


def test_a_level_has_the_users_title_in_advice_and_stories():
    data = _frame(home=np.where(RISING > 30, "o", "r")).updated({"titles": {"home.o": "Owner"}})
    outline = Outline(ar.Study(TINY.updated({"data": data, "steps": 1}), seeds=1).run())
    assert people.advice(outline).blocks[-1].rows[0][-1] == "Owner"
    assert "Owner" in people.stories(outline).blocks[1].rows[0][-1]


def test_the_funnel_counts_those_who_followed_reasons():
    results = ar.Study(TINY.updated({"generator": "reasons"}), seeds=1).run()
    followed = results.ledger.query("outcome == 'reasons_followed'")
    drawn = Leads(Outline(results)).funnel().blocks[0]
    assert [float(bar.text) for bar in drawn.rows[2:]] == [len(followed), followed.accepted.sum()]


def test_the_demos_picture_has_the_shift_in_a_features_own_units():
    scenario = TINY.updated({"data.immutable": ["feature1"]})
    results = ar.Study(scenario, {"behaviour.uptake": [0.5, 1]}, seeds=1).run()

    def mean(cell, world):
        return results.panel(cell, world=world).query("step == 2")["x.feature2"].mean()

    drawn = _shift_in_people(results, Figure().subplots()).lines[-1].get_ydata()
    shifts = [mean(cell, "recourse") - mean(cell, "control") for cell in results.cells]
    assert all(shifts) and drawn == pytest.approx(shifts)


def test_a_manifest_gives_no_one_real_share_where_only_causes_count():
    data = ar.data.load("lending", size=60, causes={"repaid": ["income"]})
    (cell,) = ar.Study(TINY.updated({"data": data, "steps": 0}), seeds=1).run().manifest["cells"]
    assert cell["label_rule"] == "truth" and "real" not in cell["settings"]["truth"]


def test_a_story_of_falling_short_shows_the_slip():
    scenario = TINY.updated({"behaviour.noise": 0.5, "generator": "exact"})
    cell = ar.Study(scenario, seeds=1).run()
    (short,) = (x for x in people.chosen_requests(cell) if x["outcome"] == "fell_short")
    told = [x for x in ("feature1", "feature2") if short[f"advised.{x}"] != short[f"before.{x}"]]
    assert len(people.changed(short, cell.data)) == 2 > len(told)


LONG = ["months_since_most_recent_delinquency", "employment_status_at_time_of_request"]
OVERFLOW = """() => [...document.querySelectorAll("td, th, p, li, .box, .wide, .panels text")]
  .filter(x => x.checkVisibility()).filter(x => {
    const own = x.getBoundingClientRect();
    const room = x.parentElement.closest("svg, .box, .wide, body").getBoundingClientRect();
    const inside = own.left > room.left - 1 && own.right < room.right + 1;
    return !inside || (x.tagName != "text" && x.scrollWidth > x.clientWidth + 1);
  }).map(x => x.textContent)"""
SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll(".panels text")].map(x => {
  const scale = x.getScreenCTM();
  return parseFloat(getComputedStyle(x).fontSize) * Math.hypot(scale.a, scale.b);
}))"""


def test_long_names_fit_a_telephone_and_a_sheet_of_a4(page, tmp_path):
    levels = np.where(np.arange(60) % 3, LONG[1] + "_a", LONG[0] + "_b")
    data = _frame(**{LONG[0]: 1000 * RISING, LONG[1]: levels}).updated({"group": LONG[1]})
    scenario = TINY.updated({"data": data, "metrics": ["accept_rate", "auc", "share_kept"]})
    vary = {f"population.drift.{LONG[0]}": [0, 100]}
    text = show(page, ar.Study(scenario, vary, seeds=2).run(), tmp_path)
    assert LONG[0] in text("#stories tbody")
    page.click("#metrics summary")
    try:
        for media, width, smallest in (("screen", 390, 10), ("print", 688, 8)):  # A4 less margins
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate(OVERFLOW) == []
            assert page.evaluate(SMALLEST_TEXT) >= smallest
    finally:
        page.emulate_media(media="screen")
        page.set_viewport_size({"width": 1366, "height": 768})


def _frame(classes=2, **columns):
    table = pd.DataFrame(columns).assign(y=np.repeat(np.arange(classes), 60 // classes))
    return ar.data.from_frame(table, target="y", favourable=list(range(1, classes)))


def _failing(model):
    if model.config.behaviour.uptake == 0.25 or model.config.steps == 1:
        raise ValueError("<b>no luck</b>")
    return float(model.now)


def _now(model):
    return model.now


RISING = np.arange(60.0) + np.random.default_rng(0).normal(0, 8, 60)
FAILING = ar.Metrics(names=["people"], custom={"_$own$": _failing})
# Each case's changes and varied keys, and the elements that its page must have.
CASES = {
    "one feature with gaps, three classes, one seed": (
        {"data": _frame(3, x=np.where(np.arange(60) % 9, RISING, np.nan))},
        {},
        ["#notes:has-text('1, 2')", "#groups:not(:has(table))"],
    ),
    "only categories, and no features in the ledger": (
        {
            "data": _frame(a=np.repeat(list("pqr"), 20), b=list("uv") * 30, c=list("klm") * 20),
            "metrics": ar.Metrics(names=["cost"], ledger_features=False),
        },
        {},
        ["#stories td:empty", "#features th:has-text('\"')", "#boundary figure"],
    ),
    "no advice, and nobody held out": (
        {"generator": lambda people, predict: people, "data.holdout": 0},
        {},
        ["#stories th:has-text('No advice')"],
    ),
    "no step": ({"steps": 0}, {}, ["#cautions", "body:not(:has(#stories))"]),
    "many cells": (
        {"steps": 1, "behaviour.request": 0},
        {"generator.kind": ["wachter", "exact"], "behaviour.delay": list(range(7))},
        ["figcaption:has-text('12')", "#cautions:has-text('behaviour.request')"],
    ),
    "some runs failed": (
        {"metrics": FAILING},
        {"behaviour.uptake": [0.25, 1.0]},
        [
            "#failures:has-text('<b>no luck</b>')",
            "#found:has-text('_$own$')",
            "#effects svg :text('failed')",
        ],
    ),
    "own metrics under built-in names": (
        {"metrics": ar.Metrics(names=["people"], custom={"bad_rate": _now, "swap_in": _now})},
        {},
        [
            f"#metrics tr:has(th:has-text('{name}.')):has(td:text-is('2'))"
            for name in ("bad_rate", "swap_in")
        ],
    ),
    "all runs failed": ({"metrics": FAILING, "steps": 1}, {}, ["#failures"]),
}


@pytest.mark.filterwarnings("ignore:runs failed")
@pytest.mark.parametrize("case", CASES)
def test_an_awkward_study(page, tmp_path, case):
    changes, vary, expected = CASES[case]
    show(page, ar.Study(TINY.updated(changes), vary, seeds=1).run(), tmp_path)
    assert [selector for selector in expected if not page.locator(selector).count()] == []


@pytest.mark.parametrize(
    ("column", "form", "settings"),
    [
        ("customer_id", "C-{}", {}),
        ("account no", "{}", {}),
        ("account no", "00{}", {"ignore": ["account no"]}),
    ],
)
def test_a_story_names_its_person_by_the_files_identifier(tmp_path, column, form, settings):
    table = pd.DataFrame({column: [form.format(90_000 - 7 * n) for n in range(60)], "x": RISING})
    table.insert(0, "branch_id", np.arange(60) % 4)
    table.assign(y=np.arange(60) // 30).to_csv(tmp_path / "loans.csv", index=False)
    data = ar.data.read(
        tmp_path / "loans.csv", target="y", favourable=1, identifier=column, **settings
    )
    scenario = TINY.updated({"data": data, "steps": 1, "population.entrants": 20})
    results = ar.Study(scenario, seeds=1).run()
    known = results.ledger[f"id.{column}"]
    assert known.isna().tolist() == (results.ledger.person >= 60).tolist() and known.isna().any()

    stories = people.chosen_requests(results)
    story = next(story for story in stories if story["person"] < 60)
    (expected,) = table[column][np.isclose(table.x, story["before.x"])]
    assert people.who(story, results).endswith(f"{column} {expected}")

    private = ar.Study(scenario.updated({"metrics.ledger_features": False}), seeds=1).run()
    assert f"id.{column}" not in private.ledger


def test_the_first_screen_leads_to_the_notes_on_the_data(page, tmp_path):
    table = pd.DataFrame({"x": np.arange(60) / 7, "fixed": 1, "y": [0] * 30 + [1] * 30})
    data = ar.data.from_frame(table, target="y", favourable=1)
    scenario = ar.Scenario(data=data, classifier="logistic", steps=1, metrics=["cost"])
    show(page, ar.Study(scenario, seeds=1).run(), tmp_path)
    assert "1 note" in page.inner_text("#summary")
    assert "'fixed'" in page.inner_text("#notes")


def test_runs_that_stopped_early(page, tmp_path):
    scenario = TINY.updated({"steps": 30, "institution.retrain_every": 0})
    results = ar.Study(scenario, {"generator": ["wachter", "exact"]}, 2, matched=True).run()
    first_end = results.metrics.groupby("seed").step.max().min()
    assert f"{first_end} of 30" in show(page, results, tmp_path)("#effects")


@pytest.mark.filterwarnings("ignore:runs failed")
def test_a_failed_write_keeps_the_old_report(tmp_path, monkeypatch):
    results = ar.Study(TINY.updated({"metrics": FAILING, "steps": 1}), seeds=1).run()
    (tmp_path / "report.html").write_text("old")
    with pytest.raises(ar.InputError, match=re.escape(str(tmp_path))):
        results.report(tmp_path)

    def half(path, text, encoding):
        path.write_bytes(text[:99].encode())
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_text", half)
    with pytest.raises(ar.InputError, match="No space left"):
        results.report(tmp_path / "report.html")
    assert [(x.name, x.read_text()) for x in tmp_path.iterdir()] == [("report.html", "old")]


def test_every_built_in_metric_has_plain_words():
    names = [*thesis.scenario("overlapping").metrics.names]
    for data in (ar.data.load("lending", size=50), _frame(3, x=RISING)):
        names += columns(ar.Scenario(), data.build())
    assert [name for name in names if not describe(name).meaning] == []
