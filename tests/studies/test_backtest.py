"""Natural change beside what happened."""

import numpy as np
import pandas as pd
import panels
import pytest
from scipy.stats import ks_2samp
from studies import tiny
from typer.testing import CliRunner

import abm_recourse as ar
from abm_recourse import cli


def of(by_period, table=None, **settings):
    table = panels.long_table(by_period) if table is None else table
    population = {"natural": panels.natural(table)}
    return ar.Scenario(data=panels.data(by_period[-1]), population=population, **settings)


def shares(found, measure="recovery"):
    return found.decisions[found.decisions.measure == measure].set_index("step")


def test_a_known_process_is_matched():
    by_period = panels.frames(12_000, 11)
    found = ar.backtest(of(by_period))
    rejected = panels.log_odds(by_period[5]) <= 0
    for measure, who in (("recovery", rejected), ("relapse", ~rejected)):
        rows = shares(found, measure)
        # Of everyone, by the true score: the backtest has half of them and an estimate of it.
        true = [((panels.log_odds(x) <= 0) != rejected)[who].mean() for x in by_period[6:]]
        assert rows.observed.tolist() == pytest.approx(true, abs=0.03)
        assert rows.simulated.tolist() == pytest.approx(true, abs=0.03)
    assert set(found.features.feature) == {"income", "late"}
    assert (found.features.distance < 0.04).all()


def test_nothing_later_is_learned_from():
    """Incomes jump in the last period, which the earlier ones cannot foretell."""
    by_period = panels.frames(2_000, 5)
    by_period[-1] = by_period[-1].assign(income=by_period[-1].income + 20)
    found = ar.backtest(of(by_period).updated({"data": panels.data(by_period[0])}), steps=1)
    income = found.features.set_index("feature").loc["income"]
    assert income.mean_observed - income.mean_simulated == pytest.approx(20, abs=1)
    apart = ks_2samp(by_period[-1].income, by_period[-2].income).statistic
    assert income.distance_unchanged == pytest.approx(apart, abs=0.04)


def test_only_those_who_are_seen_again_are_compared():
    """Everyone in arrears drops out, so that the rest look better than the average."""
    by_period = panels.frames(4_000, 5)
    table = panels.long_table(by_period)
    gone = (table.month == 5) & table.id.isin(np.flatnonzero(by_period[3].late > 0))
    row = shares(ar.backtest(of(by_period, table[~gone]), steps=1)).loc[1]
    whole = shares(ar.backtest(of(by_period), steps=1)).loc[1]
    assert row.people < whole.people / 2
    assert row.simulated == pytest.approx(row.observed, abs=0.1)


def test_the_rule_is_the_scenarios_unless_it_rejects_too_few():
    by_period = panels.frames(1_000, 2)
    for rule, share in (({"accept_rate": 0.6}, 0.4), ({"threshold": 1e-9}, 0.2)):
        found = ar.backtest(of(by_period, institution=rule))
        rejected, accepted = found.decisions.people
        assert rejected / (rejected + accepted) == pytest.approx(share, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("rule", [{}, {"accept_rate": 0.81}])
def test_taiwan_recovers_as_observed(public_data, rule):
    population = {"natural": "history"}
    scenario = ar.Scenario(data=ar.data.load("taiwan"), population=population, institution=rule)
    rows = shares(ar.backtest(scenario))
    assert rows.observed[1] > 0.1
    assert rows.simulated[1] == pytest.approx(rows.observed[1], abs=0.06)
    assert rows.simulated[3] == pytest.approx(rows.observed[3], abs=0.1)


def test_the_command_prints_it(tmp_path):
    by_period = panels.frames(400, 4)
    rename = {"income": "[b]pay[/b]"}
    panels.long_table(by_period).rename(columns=rename).to_csv(tmp_path / "long.csv", index=False)
    now = by_period[-1].assign(y=panels.log_odds(by_period[-1]) + by_period[0].shoe > 0)
    now.rename(columns=rename).to_csv(tmp_path / "now.csv", index=False)
    (tmp_path / "s.toml").write_text(
        'period = "month"\ndata = { path = "now.csv", target = "y", favourable = true }\n'
        'population.natural = { path = "long.csv", person = "id", time = "month" }\n'
    )
    result = CliRunner().invoke(cli.app, ["backtest", str(tmp_path / "s.toml")])
    assert result.exit_code == 0, result.output
    assert "[b]pay[/b]" in result.output


def test_mistakes_are_refused():
    with tiny.refused("population.natural"):
        ar.backtest(ar.Scenario())
    with tiny.refused("steps", "2"):
        ar.backtest(panels.scenario(), steps=3)
    with tiny.refused("steps"):
        ar.backtest(panels.scenario(), steps=0)
    with tiny.refused("population.natural", "20"):
        ar.backtest(panels.scenario(people=25))


@pytest.mark.slow
def test_a_study_stores_it_for_the_report(tmp_path):
    scenario = panels.scenario(metrics=["auc"], steps=1)
    ar.Study(scenario, seeds=1).run(tmp_path / "out")
    results = ar.load(tmp_path / "out")
    stored = pd.DataFrame(results.manifest["cells"][0]["backtest"]["decisions"])
    assert stored.equals(ar.backtest(scenario).decisions[stored.columns])
    page = results.report(tmp_path / "report.html").read_text("utf-8")
    assert f"{stored.simulated.iloc[-2]:.1%}" in page.partition('id="backtest"')[2]


def test_a_study_runs_on_a_table_that_is_too_small_for_one():
    results = ar.Study(panels.scenario(people=25, metrics=["auc"], steps=1), seeds=1).run()
    assert results.manifest["cells"][0]["backtest"].keys() == {"problem"}
