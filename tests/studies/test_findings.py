import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from studies import tiny
from studies.tiny import UPTAKE

import abm_recourse as ar

LEAN = {"generator": "exact", "steps": 1, "metrics": ["people"]}


def paragraph(results, containing):
    (found,) = [part for part in results.findings().split("\n\n") if containing in part]
    return found


def cautions(vary=None, seeds=1, **changes):
    scenario = tiny.scenario(**LEAN).updated(changes)
    return paragraph(ar.Study(scenario, vary, seeds).run(), "Take care")


def table(good=0.5, rows=100):
    random = np.random.default_rng(0)
    x = random.normal(size=rows)
    return pd.DataFrame({"x": x, "y": x + random.normal(size=rows) > stats.norm.isf(good) * 2**0.5})


def data(frame):
    return ar.data.from_frame(frame, target="y", favourable=True)


@pytest.fixture(scope="module")
def labelled():
    metrics = ["accept_rate", "bad_rate", "reliability", "domain_mmd", "accuracy"]
    scenario = tiny.scenario(metrics=metrics, generator="exact", steps=4).updated({UPTAKE: 1})
    return ar.Study(scenario, {"labels": ["assumed", "unchanged"]}, seeds=5).run()


def test_a_varied_assumption_leads_with_the_range_and_each_interval(labelled):
    curve = 100 * labelled.curve("accept_rate")[["effect", "low", "high"]]
    heading, *lines = paragraph(labelled, "[accept_rate]").splitlines()
    assert heading.startswith(f"{curve.effect.min():+.1f} to {curve.effect.max():+.1f} points")
    for line, row in zip(lines, curve.itertuples(), strict=True):
        assert f"(95% interval {row.low:+.1f} to {row.high:+.1f}" in line
        assert ("clear" in line) == (row.low > 0 or row.high < 0)
    text = labelled.findings()
    assert "the lender cannot choose labels" in text and "too few seeds" not in text
    assert "[accuracy]" not in text and "sampling error" not in text and text.isascii()


def test_promises_are_counted_apart_from_people(labelled):
    done = labelled.ledger.query("outcome in ('kept', 'model_changed') and labels == 'unchanged'")
    people = (done.outcome == "kept").groupby([done.seed, done.person]).any().mean()
    promises = labelled.summary("reliability")["mean"][1]
    assert people > promises + 0.05
    heading, _, line = paragraph(labelled, "[reliability]").splitlines()
    assert "of promises were kept" in heading
    assert f": {promises:.1%} (" in line and f"{people:.1%} of those people" in line


def test_a_distance_is_never_clear(labelled):
    assert labelled.curve("domain_mmd")["low"][0] > 0
    assert "clear" not in paragraph(labelled, "[domain_mmd]")


def test_the_findings_say_which_key_flips_a_sign_and_one_value_for_all_seeds_is_not_clear():
    def swing(model):
        sign = 1 if model.config.labels == "assumed" else -1
        return 0 if model.control else sign * (10 + model.seed * model.config.behaviour.uptake)

    vary = {UPTAKE: [0, 1], "labels": ["assumed", "unchanged"]}
    results = ar.Study(tiny.scenario(steps=0, metrics=[swing]), vary, seeds=2).run()
    heading, steady, _, varying, _ = paragraph(results, "[swing]").splitlines()
    assert heading.startswith("-10 to +10") and heading.endswith("The sign flips with labels.")
    assert "the same in every run" in steady and "clear" in varying


def test_few_rejected_names_the_setting_to_change():
    nobody = cautions(data=data(table(good=0.9).assign(x=np.arange(100) % 2)))
    assert "Nobody was rejected" in nobody and "institution.accept_rate" in nobody
    few = cautions({"institution.accept_rate": [0.5, 0.99]})
    assert "With accept_rate 0.99, only 0.8% of people were rejected" in few
    assert "Lower institution.accept_rate" in few


def test_nobody_acted_but_uptake_0_in_a_sweep_is_no_slip():
    assert "Raise behaviour.request" in cautions(**{"behaviour.request": 0})
    assert "or ease behaviour.budget" in cautions(**{"behaviour.budget": 0})
    assert "Nobody acted" in cautions(**{UPTAKE: 0})
    quiet = cautions({UPTAKE: [0, 1]}, **{"data.holdout": 0})
    assert len(quiet.splitlines()) == 2 and "too few seeds" in quiet


@pytest.mark.filterwarnings("ignore:The model is worse than chance")
@pytest.mark.parametrize("metrics", [["people"], ["auc"]])
def test_a_backwards_classifier_is_worse_than_chance(metrics):
    frame = table()
    changes = {"data": data(frame), "generator": "dice_random", "metrics": metrics}
    text = cautions(classifier=lambda people: expit(-people.x), **changes)
    auc = float(re.search(r"worse than chance \(AUC ([\d.]+)\)", text)[1])
    whole_file = roc_auc_score(frame.y, -frame.x)
    assert auc == pytest.approx(whole_file, abs=0.005 if metrics == ["people"] else 0.2)


def test_a_control_that_retraining_moves_is_told_with_or_without_the_metric():
    drifting = {"data": data(table()), "population.drift": {"x": 1}, "steps": 2}
    scenario = tiny.scenario(**LEAN).updated(drifting | {"metrics": ["disagreement"]})
    results = ar.Study(scenario, seeds=1).run()
    moved = results.summary("disagreement", world="control")["mean"][0]
    sentence = f"Retraining alone, with no advice, changed {moved:.1%}"
    assert sentence in results.findings() and sentence in cautions(**drifting)


@pytest.mark.filterwarnings("ignore:runs failed")
def test_nothing_is_claimed_of_settings_in_which_every_run_failed():
    def fragile(model):
        return 1 / (not model.config.behaviour.uptake or model.control)

    text = cautions({UPTAKE: [0, 0.5, 1]}, metrics=[fragile])
    assert "Every run failed with uptake 0.5; uptake 1: nothing is known about them" in text


def test_every_setting_off_its_default_is_named_as_assumed():
    behaviour = {"uptake": {"A": 0.6, "B": 0.3}, "budget": 2.5, "effort": 0.8, "noise": 0.05}
    scenario = tiny.scenario(
        steps=0,
        generator=ar.generators.DiceRandom(count=2),
        behaviour=behaviour | {"pace": 0.25},
        institution={"guarantee": 3, "capacity": 40, "retrain_every": 2},
        population={"entrants": 7},
        changes=[{"step": 4, "institution.margin": 0.1}],
    )
    text = paragraph(ar.Study(scenario, seeds=1).run(), "What was assumed")
    expected = [
        "classifier is logistic, and its generator dice_random (count: 2)",
        *("places for 40", "guarantee of 3", "retrains every 2 steps"),
        *("(A: 60%, B: 30%) are willing", "budget is 2.5", "80% of the way", "noise of 0.05"),
        *("pace = 0.25", "entrants = 7", "from step 4, institution.margin = 0.1"),
    ]
    assert [phrase for phrase in expected if phrase not in text] == []
    assert "delay" not in text and "50%" not in text


def test_a_released_folder_falls_back_to_what_it_stored(tmp_path):
    stored = Path(__file__).parents[1] / "format_1"
    text = ar.load(shutil.copytree(stored, tmp_path / "stored")).findings()
    leads = ["accept_rate", "default_rate", "reliability", "domain_mmd", "twin_disagreement"]
    assert re.findall(r"\[(\w+)\]", text) == leads
    assert "not held out" in text


def test_the_leads_come_in_order_each_beside_its_control_floor_or_yardstick():
    metrics = ["accept_rate", "bad_rate", "reliability", "accuracy"]
    metrics += ["domain_excess", "domain_mmd", "refit_disagreement"]
    scenario = tiny.scenario(metrics=metrics, generator="exact")
    results = ar.Study(scenario, seeds=2).run()
    text = results.findings()
    leads = ["accept_rate", "bad_rate", "reliability", "domain_excess", "twin_tightening"]
    assert re.findall(r"\[(\w+)\]", text) == leads and "held out" not in text

    ours, control = (
        results.summary("bad_rate", world=x)["mean"][0] for x in ("recourse", "control")
    )
    assert f"{ours:.1%}, against {control:.1%} without" in paragraph(results, "[bad_rate]")
    last = results.metrics.query("step == 2 and world == 'recourse'")
    floor = np.sqrt(np.mean(last.domain_mmd**2 - last.domain_excess))
    assert f"sampling alone gives {floor:.2g}" in paragraph(results, "[domain_excess]")
    refit = results.summary("refit_disagreement", world="control")["mean"][0]
    assert f"with no recourse, changes {refit:.1%}" in paragraph(results, "[twin_tightening]")


def fresh_draws(data, offset, seeds):
    """Movers join the favourable class of `linearly_separable`, `offset` from its centre."""

    def advice(people, predict, seed):
        draw = np.random.default_rng(seed).multivariate_normal
        rows = draw([8 + offset] * 2, [[5, -4], [-4, 5]], len(people))
        return pd.DataFrame(rows, people.index, people.columns)

    bounds = {"feature1": (-50, 50), "feature2": (-50, 50)}
    scenario = tiny.scenario(
        data=data.updated({"bounds": bounds}),
        generator=advice,
        behaviour={"request": 1, "uptake": 1},
        metrics=["domain_excess"],
        steps=1,
    )
    return paragraph(ar.Study(scenario, seeds=seeds).run(), "[domain_excess]")


DRAWN = ar.data.Data(name="linearly_separable", size=300)


def test_a_planted_shift_is_found():
    planted = fresh_draws(DRAWN, 2, seeds=4)
    assert "clear" in planted


@pytest.mark.slow
def test_advice_that_cannot_shift_anything_is_seldom_said_to():
    """benchmarks/false_shifts.py has the full count. The plain distance was always called clear."""
    studies = [fresh_draws(DRAWN, 0, range(3 * n, 3 * n + 3)) for n in range(20)]
    assert sum("clear" in text for text in studies) <= stats.binom(20, 0.05).ppf(0.975)


def test_a_metric_of_ones_own_is_not_described_as_the_built_in_one_of_its_name():
    def asked(model):
        return 1000 * len(model.ledger)

    own = ar.Metrics(names=["accept_rate"], custom={"bad_rate": asked, "twin_tightening": asked})
    results = tiny.study(steps=1, metrics=own).run()
    text, effect = results.findings(), results.curve("bad_rate")["effect"][0]
    leads = ["accept_rate", "twin_disagreement", "bad_rate", "twin_tightening"]
    assert re.findall(r"\[(\w+)\]", text) == leads
    assert f'+{effect:,.0f} in your own metric "bad_rate"' in text
    compared = results.compare({UPTAKE: 1}, {UPTAKE: 0.5})["metric"].tolist()
    assert compared.count("twin_tightening") == 1


def easiest(people, predict):
    """Overshoots, but by a fixed step that is enough only for those who are close."""
    return people.assign(x=people.x + 0.5)


@pytest.fixture(scope="module")
def rivals():
    scenario = tiny.scenario(data=data(table(rows=200)), metrics=["cost"], steps=2)
    vary = {"generator": ["exact", easiest]}
    return ar.Study(scenario, vary, seeds=3, matched=True).run()


def test_a_generator_that_answers_only_easy_requests_is_dearer_on_the_common_ones(rivals):
    costs = rivals.ledger.pivot(
        index=["seed", "step", "person"], columns="generator", values="cost"
    )
    for step, until in ((1, 1), (None, 2)):
        common = costs.dropna().query(f"step <= {until}").groupby("seed").mean()
        with pytest.warns(UserWarning, match="costs are not comparable"):
            found = rivals.compare({"generator": "easiest"}, {"generator": "exact"}, step)
        found = found.set_index("metric")
        of_seeds = stats.ttest_rel(common["easiest"], common["exact"]).confidence_interval()
        low, middle, high = found.loc["cost_common", ["low", "difference", "high"]]
        assert middle == pytest.approx(np.mean(of_seeds))
        assert low <= of_seeds.low + 1e-9 and high >= of_seeds.high - 1e-9
    assert found["difference"]["cost"] < 0 < found["difference"]["cost_common"]

    line = paragraph(rivals, "Generators compared").splitlines()[-1]
    ours, theirs = map(float, re.search(r"answered, ([\d.]+) against ([\d.]+)", line).groups())
    assert [ours, theirs] == pytest.approx(common[["easiest", "exact"]].mean().tolist(), abs=0.006)
    answered = costs["easiest"].notna().mean()
    text = paragraph(rivals, "Take care")
    assert f"{1 - answered:.1%} of requests got no advice" in text
    assert f"{answered:.1%} of requests were answered, against 100.0%" in text


def test_unmatched_generators_have_no_common_cost_and_are_told_to_match():
    scenario = tiny.scenario(data=data(table()), metrics=["cost"], steps=1)
    results = ar.Study(scenario, {"generator": ["exact", easiest]}, seeds=1).run()
    with pytest.warns(UserWarning, match="Set matched = true"):
        found = results.compare({"generator": "easiest"}, {"generator": "exact"})
    assert "cost_common" not in set(found["metric"]) and "also answered" not in results.findings()


def test_a_quota_and_a_profit_that_must_rest_on_assumed_labels_are_named():
    frame = pd.DataFrame({"x": np.linspace(0, 1, 90), "y": np.arange(90) // 30})
    scenario = tiny.scenario(
        data=ar.data.from_frame(frame, target="y", favourable=2),
        money=ar.Money(gain=1, loss=2),
        institution={"accept_rate": 0.5},
        metrics=["accept_rate"],
    )
    text = ar.Study(scenario, {"labels": [None, "unchanged"]}, seeds=1).run().findings()
    assert "With labels none, profit assumes" in text and "institution.accept_rate" in text
    question = {"levers": {"institution.margin": [0, 0.1]}, "maximise": "profit", "draws": 2}
    chosen = ar.Decision(scenario, **question, runs=34).run()
    assert len(chosen.manifest["scenario"]["notes"]) == 1
