import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from studies import tiny
from studies.tiny import UPTAKE

import abm_recourse as ar
from abm_recourse.studies.intervals import interval

METRICS = ["domain_mmd", "disagreement", "accept_rate", "reliability", "model_p"]


@pytest.fixture(scope="module")
def results():
    return tiny.study([0, 0.5, 1], seeds=5, metrics=METRICS).run()


@pytest.fixture(scope="module")
def twins():
    """Seed 0 at uptake 1, and its control, run by hand."""
    scenario = tiny.scenario(metrics=METRICS).updated({UPTAKE: 1})
    models = [ar.RecourseModel(scenario, 0, control) for control in (False, True)]
    for model in models:
        model.run_model()
    return models


def by_seed(results, metric, uptake, world="recourse", step=2):
    where = pd.DataFrame([{UPTAKE: float(uptake), "world": world, "step": step}])
    return results.metrics.merge(where)[metric].to_numpy()


def test_effects_summaries_and_comparisons_agree_with_scipy(results):
    for step in (1, 2):
        ours, control, other = (
            by_seed(results, "disagreement", uptake, world, step)
            for uptake, world in ((1, "recourse"), (1, "control"), (0.5, "recourse"))
        )
        paired = stats.ttest_rel(ours, control).confidence_interval()
        row = results.curve("disagreement", step).iloc[-1]
        assert list(row) == pytest.approx([1, np.mean(ours - control), *paired, 5], nan_ok=True)
    each_seed = results.differences.query(f"`{UPTAKE}` == 1 and step == 2").disagreement
    assert list(each_seed) == pytest.approx(ours - control)
    stored = results.effects.query("metric == 'disagreement'").iloc[-1]
    assert [stored["low"], stored["high"]] == pytest.approx(paired)
    row = results.summary("disagreement").iloc[-1]
    alone = stats.ttest_1samp(ours, 0).confidence_interval()
    assert list(row) == pytest.approx([1, ours.mean(), *alone, 5])
    row = results.compare({UPTAKE: 1}, {UPTAKE: 0.5}).set_index("metric").loc["disagreement"]
    between = stats.ttest_rel(ours, other).confidence_interval()
    assert list(row) == pytest.approx([np.mean(ours - other), *between, 5])


def test_an_interval_leaves_out_missing_seeds():
    found = interval(np.array([[1, np.nan, np.nan], [np.nan, 2, np.nan], [4, np.nan, np.nan]]))
    assert found["seeds"].tolist() == [2, 1, 0]
    assert found["low"][0] == pytest.approx(stats.ttest_1samp([1, 4], 0).confidence_interval().low)
    assert found["effect"][1] == 2 and np.isnan([*found["low"][1:], found["effect"][2]]).all()


def test_effects_skip_p_values_and_what_the_control_lacks(results):
    twins = {"twin_disagreement", "twin_mmd", "twin_tightening", "swap_in", "swap_out"}
    assert set(results.effects["metric"]) == {"domain_mmd", "disagreement", "accept_rate", *twins}
    assert results.summary("reliability")["seeds"].tolist() == [0, 5, 5]


def test_twin_metrics_compare_the_two_classifiers_on_the_first_rows(twins):
    """With a panel smaller than the population, the two metrics use different people."""
    scenario = twins[0].config.updated({"metrics.panel": 30})
    small = ar.Study(scenario, seeds=1).run()
    ours, theirs = (x.institution.classifier.score(x.dataset.people.rows) for x in twins)
    differing = np.mean((ours > 0) != (theirs > 0))
    assert small.curve("twin_disagreement")["effect"].item() == differing > 0

    panel = small.panel().query("step == 0")["person"]
    x, y = expit(ours[panel]), expit(theirs[panel])
    xx, yy, xy = (np.exp(-2 * (a[:, None] - b) ** 2).mean() for a, b in ((x, x), (y, y), (x, y)))
    assert small.curve("twin_mmd")["effect"].item() == pytest.approx(np.sqrt(xx + yy - 2 * xy))


def test_features_panel_and_calibration_agree_with_the_model(results, twins):
    model = twins[0]
    people = model.dataset.schema.frame(model.people.rows)
    where = pd.DataFrame([{UPTAKE: 1.0, "seed": 0, "world": "recourse"}])
    features = results.features.merge(where).query("step == 2 and favourable")
    good = people[model.people.labels == 1]
    income = features.query("feature == 'income'").iloc[0]
    assert [income["mean"], income["sd"]] == pytest.approx(good["income"].agg(["mean", "std"]))
    shares = features.query("feature == 'housing'").set_index("level")["mean"].to_dict()
    assert shares == pytest.approx(good["housing"].value_counts(normalize=True).to_dict())

    panel = results.panel({UPTAKE: 1}).query("step == 2")
    chances = expit(model.institution.classifier.score(model.people.rows))
    assert panel["x.housing"].tolist() == people["housing"].tolist()
    np.testing.assert_allclose(panel["probability"], chances)
    first = expit(model.start.classifier.score(model.people.rows))
    np.testing.assert_allclose(panel["first_probability"], first)

    tested = pd.DataFrame({"predicted": chances, "observed": model.people.labels})
    tested = tested[model.people.held_out]
    expected = tested.groupby((tested["predicted"] * 10).astype(int).clip(upper=9)).mean()
    found = results.calibration.merge(where)[["predicted", "observed"]]
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_the_largest_value_within_a_limit_goes_by_the_interval(results):
    curve = results.curve("domain_mmd").set_index(UPTAKE)
    assert results.largest_within("domain_mmd", 0) == 0
    assert results.largest_within("domain_mmd", curve["effect"][0.5]) == 0
    assert results.largest_within("domain_mmd", curve["high"][0.5]) == 0.5
    assert results.largest_within("domain_mmd", 1) == 1


def test_the_largest_value_stops_at_the_first_breach_for_each_other_key():
    def bump(model):
        return float(not model.control and model.config.behaviour.uptake == model.config.steps / 2)

    vary = {"steps": [0, 1], UPTAKE: [1, 0.5, 0.25, 0]}
    results = ar.Study(tiny.scenario(metrics=[bump]), vary, seeds=2).run()
    np.testing.assert_array_equal(results.largest_within("bump", 0.1), [[0, np.nan], [1, 0.25]])


@pytest.mark.parametrize(
    ("ask", "key", "name"),
    [
        (lambda results: results.curve("domain_md"), "", "'domain_mmd'"),
        (lambda results: results.curve("model_p"), "metric", "model_p"),
        (lambda results: results.curve("domain_mmd", step=9), "step", "2"),
        (lambda results: results.summary("domain_mmd", world="twin"), "", "'twin'"),
        (lambda results: results.compare({UPTAKE: 0.7}, {UPTAKE: 1}), UPTAKE, "0.7"),
        (lambda results: results.panel({}), "", UPTAKE),
        (lambda results: results.panel({UPTAKE: 1}, seed=9), "seed", "9"),
        (lambda results: results.largest_within("domain_mmd", 1, "steps"), "over", "'steps'"),
    ],
)
def test_a_question_that_has_no_answer_says_why(results, ask, key, name):
    with tiny.refused(key, name):
        ask(results)


def test_about_95_percent_of_intervals_cover_a_true_null():
    """The lending groups differ in nothing, so neither does the cost of their advice."""
    scenario = tiny.scenario(metrics=["cost_gap.B"], steps=1, behaviour=ar.Behaviour(request=1))
    scenario = scenario.updated({"institution.retrain_every": 0, UPTAKE: 0})
    gaps = np.empty(180)
    for seed in range(len(gaps)):
        model = ar.RecourseModel(scenario, seed)
        model.step()
        gaps[seed] = model.datacollector.model_vars["cost_gap.B"][-1]
    first = ar.Study(scenario, seeds=5).run().summary("cost_gap.B").iloc[0]
    assert first.to_dict() == pytest.approx(interval(gaps[:5], "mean"))

    # Five seeds drawn from these make one small study; a 90% or 99% interval would fail.
    studies = np.random.default_rng(0).permuted(np.tile(gaps, (4_000, 1)), axis=1)[:, :5]
    found = interval(studies.T)
    assert 0.925 < np.mean((found["low"] <= 0) & (found["high"] >= 0)) < 0.975


def test_saved_tables_load_as_they_were_and_open_in_other_programs(results, tmp_path):
    tiny.assert_same(ar.load(results.save(tmp_path / "copy")), results)
    for name in ("metrics", "effects", "groups"):
        plain = pd.read_csv(tmp_path / "copy" / f"{name}.csv")
        pd.testing.assert_frame_equal(plain, getattr(results, name), rtol=1e-12, atol=0)
    ledger = pd.read_parquet(tmp_path / "copy" / "ledger.parquet")
    pd.testing.assert_frame_equal(ledger, results.ledger)
    kinds = {file.suffix for file in (tmp_path / "copy").rglob("*") if file.is_file()}
    assert kinds <= {".csv", ".json", ".parquet", ".zip", ".lock"}


def test_the_ledger_can_leave_out_features():
    metrics = ar.Metrics(names=["people"], ledger_features=False)
    ledger = tiny.study([1], seeds=1, metrics=metrics).run().ledger
    assert len(ledger) and not [name for name in ledger if name.startswith("before.")]


def test_formulas_stay_text_in_csv_files_and_load_restores_them(tmp_path):
    rng = np.random.default_rng(0)
    levels = ["=1+1", "@SUM(A1)", "<script>", "$x$", "NA", "'quoted", "a\r=2"]
    table = pd.DataFrame({"=1+1": rng.normal(size=200), "+g": rng.choice(levels, 200)})
    table["y"] = np.where(table["=1+1"] + rng.normal(size=200) > 0, "-good", "=bad")
    data = ar.data.from_frame(table, target="y", favourable="-good", group="+g")
    metrics = ar.Metrics(names=["people"], custom={"=2+2": lambda model: -1.0})
    tiny.study([1], seeds=1, steps=1, data=data, metrics=metrics).run(tmp_path)

    cells = set()
    for path in tmp_path.glob("*.csv"):
        with path.open(newline="") as file:
            cells |= {cell for row in csv.reader(file) for cell in row}
    assert {"'=1+1", "'=2+2", "'+g", "'-good", "'@SUM(A1)", "-1.0"} <= cells
    assert not [cell for cell in cells if cell.startswith(("=", "+", "@", "-g"))]
    loaded = ar.load(tmp_path)
    assert set(loaded.features["feature"]) == {"=1+1", "+g"} and "=2+2" in loaded.metrics
    assert set(loaded.groups["group"]) == set(data.build().group_names) >= set(levels[:-1])


def test_german_credit_reads_in_its_own_terms_and_uptake_0_has_no_effect(public_data):
    shifts = ["domain_mmd", "domain_mmd2", "population_mmd", "disagreement", "model_mmd", "auc"]
    study = ar.Study.from_file(Path(__file__).parents[2] / "scenarios" / "german_credit.toml")
    scenario = study.scenario.updated({"steps": 2, "metrics": shifts})
    results = ar.Study(scenario, {UPTAKE: [0, 1]}, seeds=2).run()
    idle, keen = (rows for _, rows in results.effects.groupby(UPTAKE))
    assert len(idle) == 3 * 11 and (idle[["effect", "low", "high"]] == 0).all(axis=None)
    assert keen.query("metric == 'domain_mmd'")["effect"].iloc[-1] > 0

    raw = pd.read_csv(public_data / "german_credit.csv").drop(columns="risk")
    ledger = results.ledger.query("status == 'found'")
    assert len(ledger) > 20 and len(raw.select_dtypes(exclude="number").columns) == 13
    for name, column in raw.items():
        first = ledger.query("step == 1")
        assert first[f"before.{name}"].tolist() == column[first["person"]].tolist()
        advised = ledger[f"advised.{name}"]
        if column.dtype == "int64":
            assert all(isinstance(value, int) for value in advised.tolist())
        else:
            assert set(advised) <= set(column)


def test_the_panels_threshold_belongs_to_its_probabilities():
    data, policy = ar.data.load("lending", size=200), {"capacity": 80}
    scenario = ar.Scenario(
        data=data, classifier="logistic", institution=policy, steps=3, metrics=["auc"]
    )
    panel = ar.Study(scenario, seeds=1).run().panel()
    assert (panel.probability >= panel.threshold - 1e-7).groupby(panel.step).sum().eq(80).all()


def test_a_metric_of_ones_own_may_be_named_by_its_function():
    def asked(model):
        return len(model.ledger)

    results = tiny.study([1], seeds=2, metrics=[asked]).run()
    assert results.curve(asked).effect[0] == results.summary("asked")["mean"][0] > 0
