"""A list of points in place of a grid, and what cells share."""

from functools import partial

import pandas as pd
import pytest
from studies import tiny

import abm_recourse as ar
from abm_recourse.studies.manifest import STUDY
from abm_recourse.studies.recording import only, record_end
from abm_recourse.studies.runner import Runner

MARGIN = "institution.margin"
POINTS = [{tiny.UPTAKE: 0.5, MARGIN: 0}, {MARGIN: 0.1, tiny.UPTAKE: 1}, {tiny.UPTAKE: 1, MARGIN: 0}]


def test_points_are_those_cells_of_the_grid(tmp_path):
    whole = ar.Study(tiny.scenario(), {tiny.UPTAKE: [0.5, 1], MARGIN: [0, 0.1]}, 2).run(tmp_path)
    expected = whole.curve("share_acted").iloc[[0, 3, 2]].reset_index(drop=True)
    results, jobs = tiny.run_counting(ar.Study(tiny.scenario(), POINTS, 2), tmp_path)
    assert jobs == 0
    pd.testing.assert_frame_equal(results.curve("share_acted"), expected)
    assert "<svg" in results.report(tmp_path / "report.html").read_text("utf-8")


def test_points_in_a_file_or_a_frame(tmp_path):
    text = '[behaviour]\nrequest = 0.7\n[[vary]]\nbehaviour.uptake = 0.2\ngenerator = "dice"\n'
    text += '[[vary]]\n"behaviour.uptake" = 1\ngenerator = { kind = "probe", noise = 0.5 }\n'
    for _ in ("as written", "as saved"):
        (tmp_path / "study.toml").write_text(text)
        study = ar.Study.from_file(tmp_path / "study.toml")
        assert [[*x.labels.values()] for x in study._cells] == [
            [0.2, "dice"],
            [1, "probe(noise=0.5)"],
        ]
        assert {cell.scenario.behaviour.request for cell in study._cells} == {0.7}
        text = study.to_toml()
    assert ar.Study(vary=pd.DataFrame(POINTS)).vary == POINTS


@pytest.mark.parametrize(
    ("points", "key"),
    [
        ([], "vary"),
        ([POINTS[0], {MARGIN: 0.1}], "vary.behaviour.uptake"),
        ([*POINTS, {tiny.UPTAKE: 1.0, MARGIN: 0}], "vary"),
        ([{tiny.UPTAKE: 2}], "behaviour.uptake"),
    ],
)
def test_unsound_points_are_refused(points, key):
    with tiny.refused(key):
        ar.Study(vary=points)


@pytest.mark.parametrize(
    "vary", [{"labels": ["assumed", "unchanged"]}, {"population.degree": [2, 8]}]
)
def test_a_shared_control_is_each_cells_own(vary):
    scenario = tiny.scenario(
        population=ar.Population(entrants=9, drift={"debt": 900}),
        behaviour=ar.Behaviour(copy_peers=0.5),
        metrics=["accept_rate", "bad_rate", "disagreement"],
    )
    study = ar.Study(scenario, vary, 1)
    results, jobs = tiny.run_counting(study, None)
    assert jobs == 3
    for cell in study._cells:
        alone = ar.RecourseModel(cell.scenario, 0, control=True)
        alone.run_model()
        for name, value in alone.datacollector.get_model_vars_dataframe().iloc[-1].items():
            assert set(results.summary(name, world="control")["mean"]) == {value}


def test_an_amount_that_is_no_feature_reaches_the_runs(tmp_path):
    loans = pd.read_csv(tiny.write_loans(tmp_path / "loans.csv")).assign(limit=3.0)
    data = ar.data.from_frame(loans, target="repaid", favourable=1, ignore=["limit"])
    scenario = tiny.scenario(data=data, money=ar.Money(gain=1, loss=1), metrics=["profit"])
    by_one, by_limit = (
        ar.Study(scenario, {"money.amount": [1, "limit"]}, 1).run().summary("profit")["mean"]
    )
    assert by_limit == pytest.approx(3 * by_one) and by_one


def test_a_lean_run_ends_as_a_full_one_does():
    scenario = tiny.scenario(metrics=ar.Metrics(), money=ar.Money(gain=1, loss=2), steps=3)
    model = ar.RecourseModel(scenario, 4)
    model.run_model()
    last = model.datacollector.get_model_vars_dataframe().iloc[-1].astype(float)
    runner = Runner(STUDY, partial(record_end, False), 4)
    unit = runner.keys.unit((only(scenario, list(last.index)), False))
    with runner.open(None, 1, None, [unit]) as folder:
        assert not runner.run([(unit, 4)], lambda done, total: None)
    (end,) = folder.read(runner.keys.key(unit, 4), 0, "end").to_pylist()
    pd.testing.assert_series_equal(pd.Series(end), last, check_names=False)
