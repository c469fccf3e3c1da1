import shutil
from dataclasses import replace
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
from abm_recourse.studies.results import CostWarning
from abm_recourse.views import names, report
from abm_recourse.views.generator_pairs import against_best_answering
from abm_recourse.views.period import Period
from abm_recourse.views.report import cautions as warned
from abm_recourse.views.report.leads import Leads
from abm_recourse.views.report.outline import Outline, reading

pytestmark = pytest.mark.slow

LEAN = {"generator": "exact", "steps": 1, "metrics": ["people"]}


def leads(results):
    return Leads(Outline(results))


def cautions_of(results):
    return {caution.cause: caution for caution in warned.of(results)}


def cautions(vary=None, seeds=1, **changes):
    return cautions_of(ar.Study(tiny.scenario(**LEAN).updated(changes), vary, seeds).run())


def table(good=0.5, rows=100):
    random = np.random.default_rng(0)
    x = random.normal(size=rows)
    return pd.DataFrame({"x": x, "y": x + random.normal(size=rows) > stats.norm.isf(good) * 2**0.5})


def data(frame):
    return ar.data.from_frame(frame, target="y", favourable=True)


@pytest.fixture(scope="module")
def labelled():
    metrics = ["accept_rate", "bad_rate", "reliability", "success_rate", "domain_mmd", "accuracy"]
    scenario = tiny.scenario(metrics=metrics, generator="exact", steps=4).updated({UPTAKE: 1})
    return ar.Study(scenario, {"labels": ["assumed", "unchanged"]}, seeds=5).run()


def test_a_varied_assumption_leads_with_the_range_and_each_interval(labelled):
    curve, found = labelled.curve("accept_rate"), leads(labelled)
    for each, row in zip(found.read("accept_rate"), curve.itertuples(), strict=True):
        assert each.interval == f"{100 * row.low:+.1f} to {100 * row.high:+.1f}".replace("-", "−")
        assert each.clear == (row.low > 0 or row.high < 0)
    assert found.shifts()["approvals"] == (curve.low > 0).sum()
    printed = labelled.findings()
    assert found.span("accept_rate") in printed and printed.isascii()
    assert len(printed.splitlines()) <= 30


def test_promises_are_counted_apart_from_people(labelled):
    done = labelled.ledger.query("outcome in ('kept', 'model_changed') and labels == 'unchanged'")
    people = (done.outcome == "kept").groupby([done.seed, done.person]).any().mean()
    requests = labelled.by_cell[1].requests
    assert (requests.promises, requests.kept) == (len(done), (done.outcome == "kept").sum())
    assert requests.with_one_kept / requests.promised == people > requests.kept / len(done) + 0.05


def test_a_distance_is_never_clear(labelled):
    assert labelled.curve("domain_mmd")["low"][0] > 0
    assert not any(x.clear for x in leads(labelled).read("domain_mmd"))


def test_few_rejected_names_the_setting_to_change():
    nobody = cautions(data=data(table(good=0.9).assign(x=np.arange(100) % 2)))["few_rejected"]
    assert nobody.size == 0 and "institution.threshold" in nobody.text
    few = cautions({"institution.accept_rate": [0.5, 0.99]})["few_rejected"]
    assert few.cells == ({"institution.accept_rate": 0.99},) and few.size == pytest.approx(-1 / 120)
    assert "institution.accept_rate" in few.text


def test_nobody_acted_but_uptake_0_in_a_sweep_is_no_slip():
    for key in ("behaviour.request", "behaviour.budget", UPTAKE):
        assert key in cautions(**{key: 0})["nobody_acted"].text
    assert cautions({UPTAKE: [0, 1]}, **{"data.holdout": 0}) == {}


@pytest.mark.parametrize("metrics", [["people"], ["auc"]])
def test_a_backwards_classifier_is_worse_than_chance(metrics, monkeypatch):
    def backwards(self, training, previous=None):
        return fit(self, replace(training, labels=1 - training.labels), previous)

    frame, fit = table(), ar.classifiers.Logistic.fit
    monkeypatch.setattr(ar.classifiers.Logistic, "fit", backwards)  # as ours, it gets no trial
    found = cautions(classifier="logistic", data=data(frame), generator="wachter", metrics=metrics)
    whole_file = roc_auc_score(frame.y, -frame.x)
    error = 0.005 if metrics == ["people"] else 0.2
    assert -found["worse_than_chance"].size == pytest.approx(whole_file, abs=error)


def test_a_backwards_model_of_ones_own_is_told_once():
    changes = {"data": data(table()), "generator": "dice_random"}
    with pytest.warns(UserWarning, match="AUC"):
        results = ar.Study(
            tiny.scenario(**LEAN | changes, classifier=lambda people: expit(-people.x)), seeds=1
        ).run()
    assert sum("AUC" in caution.text for caution in warned.of(results)) == 1


def test_a_control_that_retraining_moves_is_told_with_or_without_the_metric():
    drifting = {"data": data(table()), "population.drift": {"x": 1}, "steps": 2}
    scenario = tiny.scenario(**LEAN).updated(drifting | {"metrics": ["disagreement"]})
    results = ar.Study(scenario, seeds=1).run()
    moved = results.summary("disagreement", world="control")["mean"][0]
    told = cautions_of(results), cautions(**drifting)
    assert [x["control_moved"].size for x in told] == pytest.approx([moved, moved])


@pytest.mark.filterwarnings("ignore:runs failed")
def test_nothing_is_claimed_of_settings_in_which_every_run_failed():
    def fragile(model):
        return 1 / (not model.config.behaviour.uptake or model.control)

    failed = cautions({UPTAKE: [0, 0.5, 1]}, metrics=[fragile])["failed"]
    assert failed.cells == ({UPTAKE: 0.5}, {UPTAKE: 1})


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
    sections = report.page(ar.Study(scenario, seeds=1).run()).evidence()
    table = next(x for x in sections if x.id == "assumptions").blocks[-1]
    told = {key: value for key, value, _ in table.rows}
    expected = {"generator.count": "2", "institution.capacity": "40", "population.entrants": "7"}
    expected |= {"behaviour.uptake": "A: 60%, B: 30%", "behaviour.pace": "0.25"}
    assert expected.items() <= told.items() and "institution.margin" in told["changes"]
    assert "behaviour.delay" not in told and all(meaning.small for *_, meaning in table.rows)


def test_a_value_keeps_the_brackets_of_a_features_name():
    for value in ("[Income [EUR]]", ["Income [EUR]"]):
        assert names.worded("institution.disclose", value, Period()) == "Income [EUR]"


def test_placeholders_are_named_until_they_are_set():
    world = {"money": ar.Money(gain=1, loss=2), "placeholders": {"money.loss": 2}}
    assert cautions({"money.loss": [2, 3]}, **world)["placeholders"].cells == ({"money.loss": 2},)


def test_a_released_folder_falls_back_to_what_it_stored(tmp_path):
    stored = Path(__file__).parents[1] / "format_1"
    found = Outline(ar.load(shutil.copytree(stored, tmp_path / "stored"))).leads
    assert found == [
        "accept_rate",
        "default_rate",
        "reliability",
        "domain_mmd",
        "twin_disagreement",
    ]


def test_each_figure_stands_beside_its_control_or_yardstick():
    metrics = ["accept_rate", "bad_rate", "refit_disagreement"]
    results = ar.Study(tiny.scenario(metrics=metrics, generator="exact"), seeds=2).run()
    lines = [" ".join(line) for line in leads(results).figures()]
    for metric, line in zip(metrics, (lines[0], lines[1], lines[-1]), strict=True):
        assert f"{results.summary(metric, world='control')['mean'][0]:.1%}" in line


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
    return reading(ar.Study(scenario, seeds=seeds).run(), "domain_excess")


DRAWN = ar.data.Data(name="linearly_separable", size=300)


def test_a_planted_shift_is_found():
    planted = fresh_draws(DRAWN, 2, seeds=4)
    assert planted.clear


def test_advice_that_cannot_shift_anything_is_seldom_said_to():
    """benchmarks/false_shifts.py has the full count. The plain distance was always called clear."""
    studies = [fresh_draws(DRAWN, 0, range(3 * n, 3 * n + 3)) for n in range(20)]
    assert sum(found.clear for found in studies) <= stats.binom(20, 0.05).ppf(0.975)


def test_a_metric_of_ones_own_is_not_described_as_the_built_in_one_of_its_name():
    def asked(model):
        return 1000 * len(model.ledger)

    own = ar.Metrics(names=["accept_rate"], custom={"bad_rate": asked, "twin_tightening": asked})
    results = tiny.study(steps=1, metrics=own).run()
    found = leads(results)
    assert not found.read("bad_rate") and not found.read("twin_tightening")
    effect = results.curve("bad_rate")["effect"][0]
    assert reading(results.by_cell[0], "bad_rate").text == f"+{effect:,.0f}"  # and is no share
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
        with pytest.warns(CostWarning):
            found = rivals.compare({"generator": "easiest"}, {"generator": "exact"}, step)
        found = found.set_index("metric")
        of_seeds = stats.ttest_rel(common["easiest"], common["exact"]).confidence_interval()
        low, middle, high = found.loc["cost_common", ["low", "difference", "high"]]
        assert middle == pytest.approx(np.mean(of_seeds))
        assert low <= of_seeds.low + 1e-9 and high >= of_seeds.high - 1e-9
    assert found["difference"]["cost"] < 0 < found["difference"]["cost_common"]

    ours, theirs, _ = against_best_answering(rivals.by_cell)[-1].common_costs
    assert [ours.value, theirs.value] == pytest.approx(common[["easiest", "exact"]].mean().tolist())
    unanswered, found = costs["easiest"].isna().mean(), cautions_of(rivals)
    assert found["unequal_success"].size == pytest.approx(unanswered)


def test_unmatched_generators_have_no_common_cost_and_are_told_to_match():
    scenario = tiny.scenario(data=data(table()), metrics=["cost"], steps=1)
    results = ar.Study(scenario, {"generator": ["exact", easiest]}, seeds=1).run()
    with pytest.warns(CostWarning, match="matched"):
        found = results.compare({"generator": "easiest"}, {"generator": "exact"})
    assert "cost_common" not in set(found["metric"])
    assert not any(pair.common_costs for pair in against_best_answering(results.by_cell))


def test_a_quota_and_a_profit_that_must_rest_on_assumed_labels_are_named():
    frame = pd.DataFrame({"x": np.linspace(0, 1, 90), "y": np.arange(90) // 30})
    scenario = tiny.scenario(
        data=ar.data.from_frame(frame, target="y", favourable=2),
        money=ar.Money(gain=1, loss=2),
        institution={"accept_rate": 0.5},
        metrics=["accept_rate"],
    )
    results = ar.Study(scenario, {"labels": [None, "unchanged"]}, seeds=1).run()
    assert cautions_of(results)["rosy_profit"].cells == ({"labels": "none"},)
    assert "institution.accept_rate" in leads(results).figures()[0].beside
    question = {"levers": {"institution.margin": [0, 0.1]}, "maximise": "profit", "draws": 2}
    chosen = ar.Decision(scenario, **question, runs=34).run()
    assert len(chosen.manifest["scenario"]["notes"]) == 1
