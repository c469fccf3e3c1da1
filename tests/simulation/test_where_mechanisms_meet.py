"""Shared rows, ageing, responses, luck and users' agents, together."""

import copy
import pickle

import mesa
import numpy as np
import pandas as pd
import panels
import pytest
from paper import metrics, run, scenario, world
from scipy.special import expit

import abm_recourse as ar
from abm_recourse.simulation.people.people import People

NOBODY_ASKS = {"request": 0}
LOANS = {"amount": 1000, "term": 36, "rate": 0.2}


def chance(people):
    return expit(panels.log_odds(people) + people.months / 100)


def respond(people, predict):
    return people.assign(income=people.income + (predict(people) < 0.5) * (people.index % 3 == 0))


class Sociable(ar.Individual):
    def step(self):
        if self.draw("go") < 0.02 * len(self.peers):
            self.remove()


def busy(loans=LOANS):
    frame = panels.frames(150, 1)[0].assign(months=np.arange(150) % 40)
    return ar.Scenario(
        data=panels.data(frame, group="region", ages={"months": 1}),
        classifier="logistic",
        truth={"chance": chance, "luck": "fresh"},
        loans=loans,
        behaviour={"uptake": 0.6, "copy_peers": 0.4, "pace": 1},
        population={"entrants": 60, "leave_rejected": 0.1, "respond": respond},
        institution={
            "threshold": {"north": 0.7, "south": 0.8},
            "explore": 0.1,
            "label_delay": 1,
            "retrain_every": 2,
        },
        individual=Sociable,
        metrics=["accept_rate", "true_gain"],
        steps=4,
    )


def assert_same_people(one, other):
    for table in (ar.RecourseModel.frame, ar.RecourseModel.outcomes):
        pd.testing.assert_frame_equal(table(one), table(other))
    np.testing.assert_array_equal(one.people.labels, other.people.labels)


def assert_same_run(one, other):
    assert_same_people(one, other)
    pd.testing.assert_frame_equal(metrics(one), metrics(other))
    pd.testing.assert_frame_equal(one.ledger.frame(), other.ledger.frame())


@pytest.mark.parametrize("loans", [LOANS, None])
def test_at_no_uptake_a_world_is_its_control(loans):
    config = busy(loans).updated({"behaviour.uptake": 0})
    assert_same_people(run(config), run(config.control(), control=True))


def test_sharing_rows_scores_and_advice_changes_nothing(monkeypatch):
    shared = run(busy())
    assert shared.moves.acted.any()
    monkeypatch.setattr(People, "unchanged_from", lambda self, who: np.full(len(who), -1))
    assert_same_run(shared, run(busy()))


def test_a_lenders_world_can_be_copied_midway_and_run_in_a_batch():
    model = ar.RecourseModel(busy(), 0)
    model.step()
    model.step()
    copies = pickle.loads(pickle.dumps(model)), copy.deepcopy(model)
    model.run_model()
    for each in copies:
        each.run_model()
        assert_same_run(model, each)
    if "rng" in mesa.batch_run.__code__.co_varnames:  # Mesa 3.5 hands out the seeds itself
        (row,) = mesa.batch_run(ar.RecourseModel, {"config": [busy()]}, rng=[0])
    else:
        (row,) = mesa.batch_run(ar.RecourseModel, {"config": [busy()], "seed": [0]})
    assert row["booked"] == metrics(model).booked[row["Step"]] > 0


def test_a_move_in_the_step_of_an_application_draws_its_luck_anew():
    model = ar.RecourseModel(busy(), 0)
    free = model.begin_step()
    judged = model.people.luck.copy()
    model.finish_step(free)
    assert model.moves.acted.any() and (model.people.luck != judged)[model.moves.acted].all()


def test_ageing_stops_at_declared_bounds():
    columns = {"left": range(10), "since": range(10)}
    rules = {"ages": {"left": -1, "since": 1}, "bounds": {"left": (0, 9), "since": (0, 9)}}
    people = world(NOBODY_ASKS, columns=columns, rules=rules, steps=3).frame()
    assert people.left.tolist() == [max(x - 3, 0) for x in range(10)]
    assert people.since.tolist() == [min(x + 3, 9) for x in range(10)]


def test_ageing_moves_what_it_causes():
    columns = {"months": range(10), "saved": np.arange(10) + 0.5}
    rules = {"ages": {"months": 1}, "causes": {"saved": {"months": 2.5}}}
    rules["bounds"] = {"saved": (0, 99)}
    people = world(NOBODY_ASKS, columns=columns, rules=rules, steps=3).frame()
    assert people.saved.to_numpy() == pytest.approx(columns["saved"] + 3 * 2.5)


def test_filling_in_a_missing_value_is_a_change():
    config = scenario(
        NOBODY_ASKS,
        {"train_on": "history"},
        columns={"z": [np.nan, *range(9)]},
        population={"respond": lambda people, predict: people.fillna(2)},
        truth={"chance": lambda people: expit(people.x / 25 - 2 + people.z.fillna(0)), "real": 0.5},
        steps=1,
    )
    model = run(config)
    assert model.frame().z[0] == 2
    assert model.outcomes().true_chance[0] == pytest.approx(expit(-2 + 0.5 * 2))
    assert [x for x, _ in model.institution.classifier.trained_on].count(0) == 2
