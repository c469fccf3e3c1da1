"""A pilot from its file to its pages, on real runs. Never rewrite tests/pilot_format_1/."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pilots.small import REAL, UNIT, UPTAKE, pilot, scenario
from typer.testing import CliRunner

import abm_recourse as ar
from abm_recourse.cli import app
from abm_recourse.decisions import draws, factors
from abm_recourse.pilots.log import COLUMNS

pytestmark = pytest.mark.slow

STORED = Path(__file__).parents[1] / "pilot_format_1"


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    return pilot().run(tmp_path_factory.mktemp("pilot") / "plan")


@pytest.fixture(scope="module")
def log(plan):
    return plan.rehearse({UPTAKE: 0.3}, 3_000, 4, seed=1)


def test_a_rehearsal_is_repeatable_and_gives_back_what_was_planted(plan, log):
    assert list(log) == list(COLUMNS) and len(log) == pytest.approx(3_000, rel=0.02)
    assert log.equals(plan.rehearse({UPTAKE: 0.3}, 3_000, 4, seed=1))
    assert log.enrolled[~log.offered].isna().all() and log.defaulted.notna().any()
    learned = plan.fit(log)
    believed = learned.unknowns.loc[UPTAKE]
    assert 0.22 < believed.low < 0.3 < believed.high < 0.38
    by_arm = log.booked.notna().groupby(log.offered).mean()
    assert learned.effects.effect["booked"] == pytest.approx(by_arm[True] - by_arm[False])


def test_a_world_beyond_the_scenario_gives_no_estimate(plan):
    learned = plan.fit(plan.rehearse({UPTAKE: 0.3, "behaviour.reapply": 0.3}, 1_000, 4))
    assert learned.verdict == "misfit" and learned.unknowns.empty and learned.findings()
    with pytest.raises(ar.InputError):
        learned.as_unknowns()


def test_other_designs_and_more_runs_reuse_the_stored_ones(plan, tmp_path):
    reports = []
    folder = shutil.copytree(plan.path, tmp_path / "copy")
    next((folder / "points").iterdir()).write_bytes(b"cut short")
    again = pilot(runs=10, people=80).run(folder, progress=lambda *x: reports.append(x))
    assert reports == [(8, 10), (9, 10), (10, 10)] and again.designs.people.tolist() == [80]


def test_the_command_reads_a_log_and_keeps_no_row_of_it(plan, log, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(plan.path, "results/bank-pilot")
    Path("bank.toml").write_text(pilot().to_toml(), "utf-8")
    log.assign(person="SECRET" + log.person.astype(str)).to_csv("log.csv", index=False)
    monkeypatch.setattr(ar.Pilot, "run", None)
    ran = CliRunner().invoke(app, ["pilot", "bank.toml", "--log", "log.csv"])
    assert ran.exit_code == 0, ran.output
    assert ar.load("results/bank-pilot/learned").unknowns.equals(plan.fit(log).unknowns)
    files = [x for x in Path("results").rglob("*") if x.is_file()]
    assert not any(b"SECRET" in x.read_bytes() for x in files)
    assert "<svg" in Path("results/bank-pilot/learned/report.html").read_text("utf-8")


def test_a_decision_takes_what_was_learned_from_a_file(plan, log, tmp_path):
    learned = plan.fit(log, tmp_path / "pilot" / "learned")
    asked = {"levers": {"institution.margin": [0.05, 0.1]}, "maximise": "profit", "draws": 2}
    small = scenario(steps=2, population={"entrants": 30})
    decision = ar.Decision(small, unknowns=learned, runs=46, **asked)
    text = ar.Decision(small, runs=46, **asked).to_toml()
    (tmp_path / "a.toml").write_text(text.replace("[decide]", '[decide]\nunknowns = "pilot"'))
    (tmp_path / "b.toml").write_text(decision.to_toml())
    again = [ar.Decision.from_file(tmp_path / f"{x}.toml").to_toml() for x in "ab"]
    assert again == [decision.to_toml()] * 2
    chosen = decision.run()
    assert chosen.fresh[UPTAKE].isin(learned.draws[UPTAKE]).all() and chosen.findings()
    assert ar.load(chosen.path).manifest["pilot"] == {"until": learned.until}


def test_a_decisions_draws_are_whole_rows_and_all_as_likely():
    table = (
        np.random.default_rng(0).multivariate_normal([0, 0], [[1, -0.9], [-0.9, 1]], 512).round(3)
    )
    given = {key: {"draws": x} for key, x in zip("ab", table.T.tolist(), strict=True)} | {"c": UNIT}
    unknowns = {key: factors.read(key, x, "unknowns", lambda *_: False) for key, x in given.items()}
    found = [x.positions for x in draws.for_search(unknowns, 2_048, 0)]
    drawn = np.array([[unknowns[key].value(x[key]) for key in "abc"] for x in found])
    assert {*map(tuple, drawn[:, :2])} == {*map(tuple, table)}
    assert np.cov(drawn[:, :2].T) == pytest.approx(np.cov(table.T), abs=0.03)
    assert np.abs(np.corrcoef(drawn.T)[2, :2]).max() < 0.05


def test_assigning_writes_letters_to_the_offered_and_never_replaces_a_log(tmp_path):
    drawn = scenario().data.build(1)
    table = drawn.schema.frame(drawn.people.rows[:60]).assign(id=[f"A-{x}." for x in range(60)])
    table.to_csv(tmp_path / "new.csv", index=False)
    with pytest.warns(UserWarning):
        found, same = (pilot().assign(tmp_path / "new.csv", tmp_path / x, 3) for x in "ab")
    declined = [not letter.accepted for letter in ar.advise(scenario(), table)]
    assert found.equals(same) and found.person.tolist() == table.id[declined].tolist()
    letters = (tmp_path / "a" / "letters.txt").read_text("utf-8")
    assert [person in letters for person in found.person] == found.offered.tolist()
    assert abs(found.offered.sum() - len(found) / 2) < 1
    assert list(pd.read_csv(tmp_path / "a" / "log.csv")) == list(COLUMNS)
    with pytest.raises(ar.InputError) as caught:
        pilot().assign(table, tmp_path / "a")
    assert caught.value.key == "out"


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ({"unknowns": {}}, "unknowns"),
        ({"unknowns": {REAL: [0, 1]}}, "unknowns.truth.real"),
        ({"unknowns": {REAL: {"low": 1, "high": 0}}}, "unknowns.truth.real"),
        ({"unknowns": {"data.holdout": UNIT}}, "unknowns.data.holdout"),
        ({"unknowns": {UPTAKE: {"low": 0, "high": 2}}}, UPTAKE),
        ({"unknowns": {"behaviour.delay": {"low": 0, "high": 4}}}, "behaviour.delay"),
        ({"runs": 5}, "runs"),
        ({"steps": 5}, "steps"),
        ({"people": [0.5]}, "people"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(settings, key):
    with pytest.raises(ar.InputError) as caught:
        pilot(**settings)
    assert caught.value.key == key


def test_a_pilot_of_format_1_opens_whole(tmp_path):
    plan, learned = ar.load(STORED), ar.load(STORED / "learned")
    pd.testing.assert_frame_equal(plan.designs, pd.read_csv(STORED / "designs.csv"))
    written = pd.read_csv(STORED / "learned" / "effects.csv", index_col=0)
    pd.testing.assert_frame_equal(learned.effects, written)
    again = plan.fit(STORED / "rehearsed.csv").unknowns
    pd.testing.assert_frame_equal(again, learned.unknowns, atol=0.01)
    for found in (plan, learned):
        assert "<svg" in found.report(tmp_path / "report.html").read_text("utf-8")


def test_on_a_table_the_gain_is_also_found_on_resamples_and_a_loaded_plan_knows_it(tmp_path):
    data = ar.data.from_frame(scenario().data.rows(), target="repaid", favourable=1)
    unknowns = {UPTAKE: {"low": 0.1, "high": 0.6}}
    plan = ar.Pilot(scenario(data=data), unknowns, runs=9, steps=4, people=100).run(tmp_path)
    assert len(plan.manifest["resamples"]) == 9
    assert ar.load(tmp_path)._runs._table_variance == plan._runs._table_variance > 0
