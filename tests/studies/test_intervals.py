"""An interval covers the figure of the population, and not only that of the table at hand."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import abm_recourse as ar
from abm_recourse.simulation.start import Start, prepared
from abm_recourse.studies.intervals import interval
from abm_recourse.views.report.outline import reading

pytestmark = pytest.mark.slow

ROWS = 400


@pytest.mark.parametrize("seeds", [5, 10, 40])
@pytest.mark.parametrize("of_table", [0.7, 1, 3, 30])
def test_it_covers_without_being_twice_too_wide(seeds, of_table):
    """A figure is a table's own part, with this standard deviation, plus a seed's, with 1."""
    random, studies = np.random.default_rng(0), 4_000
    values = random.normal(0, of_table, studies) + random.normal(size=(seeds, studies))
    resampled = random.normal(0, np.hypot(of_table, 1), (seeds, studies))
    found = interval(values, resampled=resampled)
    assert found["effect"] == pytest.approx(values.mean(axis=0))
    assert np.mean((found["low"] < 0) & (found["high"] > 0)) > 0.9
    needed = 2 * 1.96 * np.sqrt(of_table**2 + 1 / seeds)
    assert np.mean(found["high"] - found["low"]) < 2 * needed


def test_resamples_that_change_nothing_leave_the_t_interval():
    values = np.random.default_rng(0).normal(size=8)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    for resampled in (None, values, np.full(8, np.nan)):
        found = interval(values, resampled=resampled)
        assert (found["low"], found["high"]) == pytest.approx(expected)


def table():
    random = np.random.default_rng(0)
    x = random.normal(size=ROWS)
    return pd.DataFrame({"x": x, "y": random.random(ROWS) < expit(x)})


def luckless(**changes):
    """Everyone within 0.5 of the bar crosses it, so all seeds agree. The effect is a proportion."""
    settings = {
        "data": ar.data.from_frame(table(), target="y", favourable=True),
        "classifier": lambda people: expit(people.x),
        "generator": lambda people, predict: people.assign(x=people.x + 0.5),
        "behaviour": {"request": 1, "uptake": 1},
        "labels": "unchanged",
        "metrics": ["accept_rate"],
        "steps": 2,
    }
    return ar.Scenario(**settings | changes)


def assert_of_a_proportion(low, middle, high, share, runs):
    assert middle == pytest.approx(share, abs=1 / ROWS)
    half = 1.96 * np.sqrt(share * (1 - share) / ROWS)
    assert (high - low) / 2 == pytest.approx(half, rel=3 / np.sqrt(2 * runs))


@pytest.fixture(scope="module")
def study():
    return ar.Study(luckless(), {"behaviour.uptake": [0, 1]}, seeds=40).run()


def test_every_interval_of_a_study_has_the_tables_sampling_error(study):
    x = table().x
    helped, accepted = x.between(-0.5, 0).mean(), (x > -0.5).mean()
    effects = study.effects.query("step == 2 and metric == 'accept_rate'")
    compared = study.compare({"behaviour.uptake": 1}, {"behaviour.uptake": 0}).set_index("metric")
    for row, share in (
        (study.curve("accept_rate")[["low", "effect", "high"]].iloc[1], helped),
        (effects[["low", "effect", "high"]].iloc[1], helped),
        (compared.loc["accept_rate", ["low", "difference", "high"]], helped),
        (study.summary("accept_rate")[["low", "mean", "high"]].iloc[1], accepted),
    ):
        assert_of_a_proportion(*row, share, 40)
    assert reading(study.by_cell[1], "accept_rate").interval == "{:+.1f} to {:+.1f}".format(
        *100 * study.curve("accept_rate")[["low", "high"]].iloc[1]
    )


def test_the_estimates_and_the_ledger_stay_those_of_the_table(study, tmp_path):
    last = study.metrics.query("step == 2 and world == 'recourse' and `behaviour.uptake` == 1")
    assert len(last) == 40 and last.accept_rate.nunique() == 1
    first = study.ledger.query("step == 1")
    assert first["before.x"].tolist() == table().x[first.person].tolist()
    assert len(list(study.path.glob("runs/*"))) == 2 * 3 * 40 + 2  # and each cell's effects
    saved = ar.load(study.save(tmp_path / "copy"))
    assert saved.curve("accept_rate").equals(study.curve("accept_rate"))


def test_a_break_even_has_it_too():
    """Advice pays while it costs less than it earns, which depends on who is in the table."""
    truth = {"chance": lambda people: 0 * people.x + 0.5}
    world = luckless(labels=None, truth=truth, money={"gain": 2, "loss": 0}, metrics=["profit"])
    world = world.updated({"behaviour.patience": 1})  # so each is advised once
    amounts = ar.data.from_frame(
        table().assign(loan=np.random.default_rng(1).exponential(size=ROWS)),
        target="y",
        favourable=True,
        ignore=["loan"],
    )
    world = world.updated({"data": amounts, "money.amount": "loan"})
    results = ar.Study(world, {"money.advice_cost": [0, 2]}, seeds=4).run()
    (row,) = results.break_even("profit", "money.advice_cost").itertuples()
    assert (
        results.differences.query("step == 2").groupby("money.advice_cost").profit.std().max()
        < 1e-9
    )
    assert row.low + 0.02 < row.break_even < row.high - 0.02


def test_a_decision_has_it_too():
    levers = {"behaviour.uptake": [0, 1]}
    chosen = ar.Decision(luckless(), levers=levers, maximise="accept_rate", runs=110, draws=1).run()
    row = chosen.comparison.set_index(["policy", "by"]).loc["no_advice", "mean"]
    gap = row[["difference_low", "difference", "difference_high"]]
    assert_of_a_proportion(*gap, table().x.between(-0.5, 0).mean(), row["draws"])
    assert chosen.fresh.query("policy == 'chosen'").accept_rate.nunique() == 1


def test_seeds_that_draw_their_own_people_need_no_resamples(public_data):
    def resampled(data, seeds=2):
        scenario = ar.Scenario(data=data, labels="unchanged", metrics=["people"], steps=0)
        return ar.Study(scenario, seeds=seeds).run().resamples is not None

    assert not resampled({"name": "lending", "size": 50})
    assert not resampled({"name": "german", "size": 50})
    assert resampled({"name": "german", "size": 500})
    assert not resampled({"name": "german", "size": 500}, seeds=1)


def test_copies_of_a_row_share_their_fold_and_their_side_of_the_holdout(public_data):
    small = ar.Scenario(data=ar.data.from_frame(table(), target="y", favourable=True))
    enlarged = ar.Scenario(data={"name": "german", "size": 2_000})
    for config, resampled in ((small, True), (enlarged, False)):
        config = config.updated({"classifier": "logistic", "truth.chance": "logistic"})
        dataset = prepared(config, 0, config.data.build(0, resampled))
        people = pd.DataFrame(dataset.people.rows)
        people = people.assign(
            fold=dataset.people.hidden, held=Start.build(config, 0, dataset).held_out
        )
        by_row = people.groupby(list(people.columns[:-2]))
        assert by_row.size().max() > 2 and (by_row.nunique() == 1).all(axis=None)
        assert people.held.mean() == pytest.approx(0.3, abs=0.05)


def test_a_resample_is_a_bootstrap_sample():
    data = ar.data.from_frame(table(), target="y", favourable=True)
    times = np.concatenate(
        [np.bincount(data.build(seed, True).originals, minlength=ROWS) for seed in range(20)]
    )
    expected = stats.binom.pmf([0, 1, 2], ROWS, 1 / ROWS)
    assert np.bincount(times)[:3] / len(times) == pytest.approx(expected, abs=0.015)
