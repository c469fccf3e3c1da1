"""A true chance for any table, and the share of a change that is real."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from paper import GoTo, lending, metrics, run, scenario
from scipy import stats
from scipy.special import expit, logit

import abm_recourse as ar
from abm_recourse.simulation import start
from abm_recourse.studies.intervals import break_even


def as_table(size, seed=0):
    """`lending` with its equation forgotten, and the same rules."""
    dataset = ar.data.load("lending", size=size).build(seed)
    frame = dataset.schema.frame(dataset.people.rows).assign(repaid=dataset.people.labels)
    return ar.data.from_frame(
        frame,
        target="repaid",
        favourable=1,
        immutable=["age", "group"],
        increase_only=["years_employed"],
        bounds={x.name: x.bounds for x in dataset.schema.features if x.bounds},
    )


@pytest.fixture(scope="module")
def table():
    return lending(300, 4, ["true_gain", "truth_auc"]).updated({"data": as_table(300)})


@pytest.mark.parametrize("known", [True, False])
def test_when_nothing_is_real_labels_are_unchanged(known, table):
    config = table.updated({"metrics": ["bad_rate"], "population.entrants": 5})
    config = config.updated({"data": ar.data.load("lending", size=300)}) if known else config
    none, unchanged = (run(config.updated(x)) for x in ({"truth.real": 0}, {"labels": "unchanged"}))
    assert none.moves.acted.sum() > 10
    np.testing.assert_array_equal(none.people.rows, unchanged.people.rows)
    np.testing.assert_array_equal(none.people.labels, unchanged.people.labels)
    pd.testing.assert_frame_equal(none.ledger.frame(), unchanged.ledger.frame())


def test_luck_agrees_with_every_label_and_no_model_has_seen_its_people(table):
    model = run(table.updated({"truth": {}, "behaviour.uptake": 0, "population.entrants": 9}))
    people = model.people
    assert ((people.luck < people.chances) == people.labels).all()
    assert (people.labels[:300] == model.dataset.people.labels).all()
    assert 0.7 < metrics(model).truth_auc[4] < 0.9  # the equation's own features give about 0.85

    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 5)), columns=list("abcde"))
    data = ar.data.from_frame(noise.assign(y=[0, 1] * 200), target="y", favourable=1)
    model = ar.RecourseModel(table.updated({"truth": {}, "data": data}), 0)
    assert metrics(model).truth_auc[0] < 0.58  # three standard errors; in sample it is above 0.8


def chance(people):
    return expit((people.x - 50) / 10 + people.z / 5 + people.x * people.z / 500)


def moved(real, **settings):
    """The first person goes from x = z = 0 to x = 60 and z = 10, in one step."""
    config = scenario(
        {"request": 1, "uptake": lambda person, advice: person.person == 0},
        columns={"z": [0.0] * 9 + [20.5]},
        generator=GoTo(options=((60, 10),)),
        truth=ar.Truth(real=real, chance=chance),
        steps=1,
        **settings,
    )
    return run(config)


@pytest.mark.parametrize(
    ("real", "gain"),
    [
        (1, 6 + 2 + 1.2),
        (0.25, (6 + 2 + 1.2) / 4),
        ({"z": 0}, 6 / 2),
        (None, (6 + 2 + 1.2) / 2),
        ({"x": 0.5, "z": 0.2}, 0.3 * 6 + 0.2 * (6 + 2 + 1.2)),
    ],
)
def test_the_real_share_of_the_log_odds_on_paper(real, gain):
    model = moved(real)
    assert logit(model.outcomes().true_chance[0]) == pytest.approx(-5 + gain)
    assert metrics(model).true_gain[1] == pytest.approx(expit(-5 + gain) - expit(-5))


def test_drift_is_wholly_real():
    model = moved(0, population={"drift": {"x": 5}})
    assert logit(model.outcomes().true_chance[0]) == pytest.approx(-4.5)


def test_each_feature_gets_its_part_of_the_gains():
    last = metrics(moved(1)).iloc[-1]
    z_first, z_last = expit(-3) - expit(-5), expit(4.2) - expit(1)
    assert last["true_gain.z"] == pytest.approx((z_first + z_last) / 2)
    assert last["true_gain.x"] + last["true_gain.z"] == pytest.approx(last.true_gain)
    assert (last["score_gain.x"], last["score_gain.z"]) == (pytest.approx(last.score_gain), 0)


def test_the_proxy_of_lending_buys_score_and_no_true_chance():
    names = [
        f"{gain}.{x}" for x in ("app_logins", "income") for gain in ("score_gain", "true_gain")
    ]
    last = metrics(run(lending(metrics=names))).iloc[-1]
    assert last["true_gain.app_logins"] == 0 < last["score_gain.app_logins"]
    assert last["true_gain.income"] > 0


def test_a_ratio_is_no_more_real_than_its_sources():
    data = scenario(columns={"z": [2.5] * 9 + [5.0], "r": [1.0] * 10}).data
    dataset = data.updated({"ratio": {"r": ("x", "z")}}).build()
    assert ar.Truth(real={"x": 0.2}).real_shares(dataset).tolist() == [0.2, 0.5, 0.2]
    assert ar.Truth(real={"x": 1, "z": 1}).real_shares(dataset).tolist() == [1, 1, 1]


def test_a_change_stays_as_real_when_it_moves_into_the_past():
    data = scenario(columns={"z": [2.5] * 9 + [5.0]}, rules={"history": {"h": ["x", "z"]}}).data
    assert ar.Truth(real={"h": 0.1}).real_shares(data.build()).tolist() == [0.1, 0.1]


def test_outcomes_are_in_the_users_terms():
    outcomes = run(scenario(labels="unchanged", steps=2)).outcomes()
    assert outcomes.accepted.all() and outcomes.acted.tolist() == [True] * 5 + [False] * 5
    assert outcomes.label.tolist() == [0] * 5 + [1, 1, 1, 0, 1] == outcomes.favourable.tolist()
    assert outcomes.true_chance.isna().all() and outcomes.probability[0] == pytest.approx(expit(1))


def test_fresh_entrants_of_a_drawn_set_keep_their_labels():
    config = ar.Scenario(data=ar.data.load("overlapping", size=100), classifier="logistic", steps=1)
    config = config.updated({"population.entrants": 50, "metrics": ["people"], "truth": {}})
    people = run(config, control=True).people
    assert len(people) == 150 and ((people.luck < people.chances) == people.labels).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"truth": {}, "labels": "assumed"}, "truth and labels"),
        ({"truth.real": {"y": 0.5}}, "truth.real: unknown feature 'y'"),
        ({"truth.real": 1.5}, "truth.real: should be less"),
        ({"truth.chance": lambda people: people.x}, "truth.chance: .* no chance"),
        ({"truth": {}, "data.target": "x", "data.favourable": 100}, "truth: needs .* two labels"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(ar.InputError, match=message):
        ar.RecourseModel(scenario().updated(settings), 0)


def test_a_start_without_the_truth_is_refused(table):
    plain = ar.RecourseModel(table.updated({"metrics": ["auc"], "labels": "assumed"}), 0)
    with pytest.raises(ar.InputError, match="other settings of truth"):
        ar.RecourseModel(table.updated({"truth": {}}), 0, start=plain.start)


def test_a_study_fits_the_truth_once_a_seed_and_shares_its_controls(table, monkeypatch):
    fits, fit = [], start.with_truth
    monkeypatch.setattr(start, "with_truth", lambda *given: fits.append(given[2]) or fit(*given))
    vary = {"truth.real": [0, 1], "classifier.penalty": [1, 2]}
    results = ar.Study(table.updated({"truth.chance": "logistic", "steps": 1}), vary, 2).run()
    runs = [run for cell in results.manifest["cells"] for run in cell["runs"]]
    assert fits == [0, 0, 1, 1]  # for the table, and for its resample
    assert len({run["control"][0] for run in runs}) == 2 * 2
    assert results.summary("true_gain")["mean"].gt(0).tolist() == [False, False, True, True]


def planted(model):
    """Zero at `real` = 0.3 + seed / 10 in seeds 0 to 2, and not before 1 in seed 3."""
    zero = [0.3, 0.4, 0.5, 1.5][model.seed]
    return 0 if model.control else zero - model.config.truth.real


def test_break_even_on_paper():
    config = scenario(
        truth=ar.Truth(chance=lambda people: people.x / 100), metrics=[planted], steps=0
    )
    vary = {"truth.real": [1, 0, 0.45]}
    (row,) = ar.Study(config, vary, 3).run().break_even(planted).itertuples()
    half = stats.t.ppf(0.975, 2) * 0.1 / np.sqrt(3)
    assert (row.break_even, row.low, row.high) == pytest.approx((0.4, 0.4 - half, 0.4 + half))
    assert (row.above, row.seeds, row.crossed) == ("negative", 3, 3)
    (row,) = ar.Study(config, vary, 4).run().break_even("planted").itertuples()
    assert (row.break_even, row.low, row.high, row.crossed) == (pytest.approx(0.675), 0, 1, 3)
    assert ar.Study(config, vary, [3]).run().break_even("planted").break_even.isna().all()


@pytest.mark.parametrize("zero", [0.5, 0.95])
def test_the_break_evens_interval_covers_even_if_many_seeds_never_cross(zero):
    random, tried, found = np.random.default_rng(0), np.array([0, 0.5, 1]), []
    for _ in range(400):
        effects = (tried - zero) * random.normal(1, 0.3, (30, 1)) + random.normal(0, 0.6, (30, 1))
        row = SimpleNamespace(**break_even(tried, effects, np.full(effects.shape, np.nan)))
        if row.above:
            assert np.interp(row.break_even, tried, effects.mean(0)) == pytest.approx(0, abs=1e-9)
            at_low = [np.interp(row.low, tried, seed) for seed in effects]
            assert row.low == 0 or stats.ttest_1samp(at_low, 0).pvalue == pytest.approx(0.05)
            found.append(row.low <= zero <= row.high)
    assert len(found) > 200 and found.count(False) <= stats.binom.ppf(0.999, 400, 0.05)


@pytest.mark.slow
def test_a_fitted_truth_recovers_the_equation_of_lending():
    def measure(config):
        world = run(config)
        control = run(config.control(), control=True, start=world.start)
        last, without = metrics(world).iloc[-1], metrics(control).iloc[-1]
        return last.true_gain, last.bad_rate - without.bad_rate

    # With retraining, the effect swings from seed to seed by more than the two truths differ.
    config = lending(20_000, 10, ["true_gain", "bad_rate"], institution={"retrain_every": 0})
    known = measure(config)
    real = dict.fromkeys(config.data.build().schema.names, 1) | {"app_logins": 0}
    fitted = measure(config.updated({"data": as_table(20_000), "truth.real": real}))
    assert fitted[0] == pytest.approx(known[0], abs=0.03) and known[0] > 0.1
    assert fitted[1] == pytest.approx(known[1], abs=0.01)
