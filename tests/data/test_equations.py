import pickle

import konig
import numpy as np
import pytest
from refusing import refused
from scipy import stats
from scipy.special import expit

import abm_recourse as ar
from abm_recourse.streams import Streams


def shop(slope=2.0):
    return {
        "region": {"north": 0.25, "south": 0.75},
        "_care": stats.norm(),
        "visits": stats.poisson(3),
        "skill": (lambda region, _care: _care + (region == "south"), stats.norm()),
        "sales": (lambda skill: slope * skill, stats.norm(0, 0.5)),
        "fails": lambda sales, _care: expit(-sales - _care),
    }


def test_a_person_is_the_same_at_any_size_and_as_an_entrant():
    few, many = (ar.data.from_equations(shop(), "fails", n, group="region") for n in (20, 60))
    small, large = few.build(3), pickle.loads(pickle.dumps(many.build(3)))
    entrants = small.draw(Streams(3), np.arange(20, 60))
    for first, later, everyone in zip(small.people, entrants, large.people, strict=True):
        np.testing.assert_array_equal(np.concatenate([first, later]), everyone)
    assert (few.build(4).people.rows != small.people.rows).any()
    assert small.schema.features == large.schema.features
    assert [x.kind for x in small.schema.features] == ["binary", "integer", "numeric", "numeric"]
    assert large.group_names == ("north", "south")
    assert (large.people.groups == large.people.rows[:, 0]).all()


def test_groups_can_be_crossed_and_banded():
    settings = {"bands": {"visits": [3]}, "reference_group": "south, visits 3 and over"}
    source = ar.data.from_equations(shop(), "fails", 80, group=["region", "visits"], **settings)
    dataset = source.build(0)
    table = dataset.schema.frame(dataset.people.rows)
    bands = np.where(table.visits < 3, ", visits under 3", ", visits 3 and over")
    assert dataset.group_names[0] == settings["reference_group"]
    assert list(np.array(dataset.group_names)[dataset.people.groups]) == list(
        table.region.astype(str) + bands
    )


def test_people_follow_the_equations_and_a_hidden_column_keeps_its_effects():
    dataset = ar.data.from_equations(shop(), "fails", 20_000, favourable=0, ignore="sales").build()
    assert dataset.schema.names == ("region", "visits", "skill")
    rows, labels, _, hidden, luck = dataset.people
    assert rows.mean(axis=0) == pytest.approx([0.75, 3, 0.75], abs=0.04)
    care, noise = stats.norm.ppf(hidden).T
    assert np.std(rows[:, 2] - rows[:, 0] - care) == pytest.approx(1, abs=0.02)
    assert ((labels == 0) == (luck < dataset.truth(rows, hidden))).all()
    trained = dataset.truth(rows + np.array([0, 0, 1]), hidden)
    np.testing.assert_allclose(trained, expit(2 * (rows[:, 2] + 1) + 0.5 * noise + care))
    # Someone who cannot see the hidden columns averages over them.
    blind = expit(dataset.schema.causes.target_model.score(np.array([[0, 0, 0.5]])))
    assert blind == pytest.approx(expit(1 + 0.5 * noise + care).mean(), abs=0.01)


def test_karimi_has_the_papers_spreads_and_side_effects():
    dataset = ar.data.load("karimi", size=40_000).build()
    rows = dataset.people.rows
    assert rows.std(axis=0) == pytest.approx([0.5, 11.07, 0.138, 2.79, 4.55, 2.51, 5.57], rel=0.02)
    assert np.array(dataset.schema.names)[~dataset.schema.mutable].tolist() == [
        *("gender", "age", "duration")
    ]
    before = np.array([[1, 0, 0, 1, 2, -0.1, 0]])
    action = before + np.array([0, 0, 0.3, -1, 0, 0, 0])
    after = dataset.schema.carry_out(before, action)
    assert after[0] == pytest.approx([1, 0, 0.3, 0, 1, 0.2, 0.3])


def test_equal_equations_are_equal_settings_whatever_was_drawn_in_between():
    first = ar.data.Data(equations=shop(), target="fails", favourable=0)
    stats.norm().rvs()
    assert first == first.updated({"equations": shop()}) == pickle.loads(pickle.dumps(first))
    for other in (shop(slope=3.0), shop() | {"visits": stats.poisson(4)}):
        assert first.digest() != first.updated({"equations": other}).digest()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"x1": lambda x3: x3}, ["equations", "x1", "x3"]),
        ({"x2": lambda x9: x9}, ["equations.x2", "x9"]),
        ({"x1": 3}, ["equations.x1", "3"]),
        ({"x1": stats.norm(0, -1)}, ["equations.x1"]),
        ({"x1": {0: 0.5, 1: 0.6}}, ["equations.x1"]),
        ({"x2": lambda x1: max(x1, 0)}, ["equations.x2", "ValueError"]),
        ({"z": lambda x1: np.where(x1 > 0, x1, np.nan)}, ["equations.z"]),
        ({"y": lambda x1: x1}, ["equations.y"]),
        ({"y": stats.bernoulli(0.5)}, ["equations.y"]),
        ({"z": lambda x1: np.where(x1 > 0, "a", "b")}, ["causes.z"]),
    ],
)
def test_a_faulty_equation_is_refused_by_name(changes, cause):
    with refused(*cause):
        ar.data.from_equations(konig.EQUATIONS["causal"] | changes, "y", 20)


@pytest.mark.slow
def test_a_study_runs_on_workers_and_resumes(tmp_path):
    def study():
        scenario = ar.Scenario(
            data=ar.data.from_equations(shop(), "fails", 100, favourable=0),
            classifier="logistic",
            generator="improvement",
            population={"entrants": 5},
            metrics=["true_gain", "people"],
            steps=2,
        )
        return ar.Study(scenario, seeds=2)

    there = study().run(tmp_path, workers=2)
    assert there.failures.empty and there.metrics.equals(study().run(workers=1).metrics)
    assert there.metrics.people.max() == 110 and there.metrics.true_gain.max() > 0.2
    stored = {run: run.stat().st_mtime_ns for run in (tmp_path / "runs").iterdir()}
    stats.norm().rvs()
    study().run(tmp_path)
    assert stored == {run: run.stat().st_mtime_ns for run in (tmp_path / "runs").iterdir()}
