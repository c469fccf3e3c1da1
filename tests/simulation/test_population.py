import numpy as np
import pytest
from paper import X, lending, metrics, outcomes, run, scenario, world

import abm_recourse as ar


def test_entrants_from_a_file_are_copies_that_keep_their_held_out_status():
    model = world({"request": 0}, population={"entrants": 7}, rules={"holdout": 0.4})
    people = model.people
    assert metrics(model).people.tolist() == [10, 17, 24, 31] and len(model.agents) == 32
    like = [X.index(x) for x in people.rows[10:, 0]]
    assert (people.held_out[10:] == people.held_out[like]).all()


def test_the_accepted_leave():
    model = world({"budget": 0.45}, population={"leave_accepted": 1})
    assert metrics(model).people.tolist() == [10, 5, 2, 2]
    assert sorted(agent.unique_id for agent in model.agents) == [-1, 0, 1]
    assert model.frame().x.to_dict() == {0: 0, 1: 10}


def test_leaving_in_mid_move_is_an_outcome():
    changes = [{"step": 2, "population.leave_rejected": 1}]
    assert outcomes(world({"pace": 0.25}, changes=changes)) == (
        ["left"] * 3 + ["accepted_early", "kept"]
    )


def test_a_person_may_leave_of_their_own_accord():
    class Quitter(ar.Individual):
        def apply(self, advice):
            self.follow(advice)
            if self.person < 2:
                self.remove()

    assert outcomes(world(individual=Quitter)) == ["left"] * 2 + ["kept"] * 3


def test_an_empty_world_is_no_crash():
    population = {"leave_accepted": 1, "leave_rejected": 1}
    for policy in ({}, {"capacity": 3}):
        last = metrics(world({}, policy, population=population)).iloc[-1]
        assert last.people == 0 and np.isnan(last.domain_mmd)


def test_drift_moves_everyone_and_entrants_arrive_drifted():
    model = world({"request": 0}, population={"drift": {"x": -1.5}, "entrants": 2})
    assert model.people.rows[:10, 0].tolist() == [x - 4.5 for x in X]
    assert set(model.people.rows[10:, 0] + 4.5) <= set(X)


def test_whole_numbers_drift_by_whole_units_at_the_right_mean():
    model = run(lending(2000, 3, population={"drift": {"age": 0.25}}), control=True)
    age = model.dataset.schema.index("age")
    first = model.dataset.people.rows[:, age]
    change = (model.people.rows[:, age] - first)[first < 70]
    assert set(change) == {0, 1} and change.mean() == pytest.approx(0.75, abs=0.03)


def test_a_move_sets_only_the_advised_features_under_drift():
    columns = {"z": [0.0] * 9 + [100.0]}
    model = world({"delay": 1}, columns=columns, population={"drift": {"z": 2}})
    assert model.people.rows[:5].tolist() == [[60, 6]] * 5


def test_drift_that_undoes_a_move_is_not_blamed_on_a_frozen_model():
    model = world({}, {"retrain_every": 0}, population={"drift": {"x": -15}}, steps=2)
    assert set(outcomes(model)) == {"fell_short"}


def test_the_control_has_the_same_entrants_and_drift():
    config = lending(population={"entrants": 30, "drift": {"income": 400}})
    model = run(config)
    twin = run(config, control=True)
    recourse, control = model.people, twin.people
    still = ~model.moves.acted
    assert model.moves.acted.any() and not twin.moves.acted.any()
    assert (recourse.rows[still] == control.rows[still]).all()
    assert (recourse.held_out == control.held_out).all()


def test_one_more_entrant_changes_nobody_elses_luck():
    config = lending(institution={"retrain_every": 0}, behaviour={"noise": 0.3})
    extra = [{"step": 2, "population.entrants": 1}, {"step": 3, "population.entrants": 0}]
    plain, more = run(config), run(config.updated({"changes": extra}))
    assert len(more.people) == 601 and (more.people.rows[:600] == plain.people.rows).all()


def test_a_graph_must_cover_the_people():
    import networkx as nx

    with pytest.raises(ar.InputError, match="0 to 9"):
        run(scenario(population={"network": nx.path_graph(5)}))


@pytest.mark.parametrize(("drift", "path"), [(5, [6, 12, 18]), (-5, [-4, -8, -12])])
def test_a_slow_move_adds_to_drift_and_keeps_to_its_pace(drift, path):
    config = scenario({"pace": 0.01}, population={"drift": {"x": drift}})
    models = [run(config.updated({"steps": steps})) for steps in (1, 2, 3)]
    assert [model.people.rows[0, 0] for model in models] == pytest.approx(path)
    assert models[-1].individuals[0].spent == pytest.approx(0.03)


def test_a_move_that_drift_helps_ends_at_the_advised_value():
    model = world({"delay": 1}, population={"drift": {"x": 2}}, steps=2)
    assert model.people.rows[:5, 0].tolist() == [60] * 5
