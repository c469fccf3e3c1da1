"""The findings and the report, of worlds with a truth, a calendar, money and crossed groups."""

import re

import numpy as np
import pandas as pd
import pytest
from browser import open_page
from scipy.special import expit

import abm_recourse as ar
from abm_recourse.views import report
from abm_recourse.views.period import Period
from abm_recourse.views.report import cautions as warned

PERIOD = "<b>$Monat$"


def cautions(results):
    return {caution.cause: caution.text for caution in warned.of(results)}


def loans(**rules):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(240, 2)), columns=["x", "z"])
    table = table.assign(sex=random.choice(["f", "m"], 240), age=random.integers(20, 60, 240))
    table["x"] -= table["age"] < 40
    table["y"] = random.random(240) < expit(2 * table["x"] + table["z"])
    rules |= {"immutable": ["sex", "age"], "holdout_acts": True}
    return ar.data.from_frame(table, target="y", favourable=True, **rules)


def chance(people):
    return expit(2 * people["x"] + people["z"])


def world(**changes):
    settings = {"data": loans(), "classifier": "logistic", "steps": 2, "metrics": ["people"]}
    return ar.Scenario(**settings | {"behaviour": {"request": 1, "uptake": 1}} | changes)


@pytest.fixture(scope="module")
def swept():
    groups = {
        "group": ["sex", "age"],
        "bands": {"age": [40]},
        "reference_group": "m, age 40 and over",
    }
    names = ["profit", "expected_loss", "profit.f, age under 40", "accept_ratio.f, age under 40"]
    names += ["bad_rate", "truth_auc", "truth_calibration_error", "time_to_acceptance"]
    scenario = world(
        data=loans(**groups, max_change_per_step={"x": 0.4}),
        truth=ar.Truth(real=1, chance=chance),
        money=ar.Money(amount=1000, gain=0.15, loss=0.16, advice_cost=2),
        institution={"horizon": 2, "disclose": ["x"], "retrain_every": 0, "margin": 0.1},
        metrics=[*names, "score_gain.x", "true_gain.x", "score_gain.z", "true_gain.z"],
        period=PERIOD,
        steps=3,
    )
    return ar.Study(scenario, {"truth.real": [0, 0.5, 1]}, seeds=3).run()


def test_a_swept_truth_gives_the_break_even_the_fit_and_what_is_gamed(swept):
    page = report.page(swept)
    tables = {x.id: x.blocks[-1] for x in page.evidence() if x.blocks}
    row = swept.break_even("profit").iloc[0]
    assert [x[2].text for x in tables["break-even"].rows] == [f"{100 * row.break_even:.3g}%"]
    assert [x[0] for x in tables["gaming"].rows] == ["x"]  # nobody was told to move z
    assert swept.summary("truth_auc")["mean"][0] in [x[1].value for x in tables["risk"].rows]
    assumed = " ".join(text for _, text in page.assumed[:5])
    assert [x for x in ("0%, 50% or 100%", "1,000", "15%", "16%") if x not in assumed] == []


@pytest.mark.slow
def test_the_report_has_money_groups_and_the_users_period_as_text(swept, tmp_path):
    with open_page(1366, 768) as page:
        page.goto(swept.report(tmp_path / "report.html").as_uri())
        first = page.locator("#summary").bounding_box()
        assert first["y"] + first["height"] < 768
        ratio = swept.summary("accept_ratio.f, age under 40")["mean"].min()
        assert f'"f, age under 40" ({ratio:.2f}' in page.inner_text("#cautions")
        assert all(f"“{column}”" in page.inner_text("#groups") for column in ("sex", "age"))
        assert page.locator("#groups .flag").count()

        assert PERIOD in page.inner_text("#stories")
        drawn = page.locator("svg text").all_text_contents()
        assert PERIOD in drawn and f"{PERIOD} 3" in drawn and "step" not in drawn
        assert not re.search(r"(?i)step \d|\d steps", page.inner_text("body"))
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.parametrize(
    ("word", "sixth", "six"),
    [
        ("month", "Month", "6 months"),
        ("months", "Month", "6 months"),
        ("billing cycle", "Billing cycle", "6 billing cycles"),
        ("mois", "Mois", "6 × mois"),
        ("mise à JOUR", "Mise à JOUR", "6 × mise à JOUR"),
    ],
)
def test_any_word_for_a_step_reads(word, sixth, six):
    assert (Period(word).heading, Period(word).span(6)) == (sixth, six)


def test_a_profit_of_ones_own_is_not_ours_and_causes_are_named():
    def profit(model):
        return (model.config.truth.real or 0) - 0.5 * (not model.control)

    scenario = world(
        data=loans(causes={"z": ["x"], "y": ["x", "z"]}),
        truth=ar.Truth(real=1, chance=chance),
        money=ar.Money(gain=1, loss=1),
        metrics=["expected_loss", profit],
        steps=0,
    )
    results = ar.Study(scenario, {"truth.real": [0, 1]}, seeds=1).run()
    assert results.verdict.metric is None
    features = results.manifest["cells"][0]["data"]["features"]
    assert {x["name"]: x["responds_to"] for x in features if x["responds_to"]} == {"z": ["x"]}
    (rules,) = (x.blocks[-1] for x in report.page(results).evidence() if x.id == "notes")
    assert [rule for _, rule, _ in rules.rows] == [x["rule"] for x in features]


def test_an_outcome_model_that_predicts_nothing_is_told():
    scenario = world(
        truth={"chance": lambda x: expit(x["age"] % 2)}, metrics=["truth_auc"], steps=0
    )
    assert "poor_outcome_model" in cautions(ar.Study(scenario, seeds=1).run())


def test_people_who_are_still_on_their_way_are_not_said_to_have_refused():
    data = loans(max_change_per_step={"x": 0.1}, step={"x": 1})
    slow = world(data=data, institution={"horizon": 20, "disclose": ["x"]})
    told = cautions(ar.Study(slow, seeds=1).run())["nobody_acted"]
    assert "steps" in told and "behaviour.uptake" not in told


def test_moves_undone_by_circumstances_are_told_beside_the_promises():
    data = loans(causes={"z": {"x": -3.0}})  # so raising x costs more than it brings
    scenario = world(data=data, institution={"disclose": ["x"]}, metrics=["reliability"])
    results = ar.Study(scenario, seeds=1).run()
    undone = (results.ledger["outcome"] == "circumstances_changed").sum()
    assert results.requests.undone == undone > 0 and "nobody_acted" not in cautions(results)


@pytest.mark.filterwarnings("error")
def test_a_study_with_over_a_hundred_metrics_gives_no_warning():
    many = ar.Metrics(names=["people"], custom={f"m{at}": lambda model: 0.5 for at in range(110)})
    assert len(ar.Study(world(steps=0, metrics=many), seeds=1).run().metrics.columns) > 110
