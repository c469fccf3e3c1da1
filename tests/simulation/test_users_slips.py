"""Mistakes in a user's hooks are refused, or do no harm."""

import copy
import random

import numpy as np
import pandas as pd
import pytest
from paper import Line, X, run, scenario
from scipy.special import expit
from sklearn.neighbors import KNeighborsClassifier

import abm_recourse as ar
from abm_recourse.settings import InputError

NOBODY_ASKS = {"request": 0}


def refused(make):
    with pytest.raises(InputError) as caught:
        make()
    return caught.value.key


def test_a_response_that_renumbers_people_is_refused():
    def respond(people, predict):
        return people[people.x > 50].reset_index(drop=True)

    config = scenario(NOBODY_ASKS, population={"respond": respond})
    assert refused(lambda: run(config)) == "population.respond"


def test_a_response_that_forgets_predict_is_refused():
    assert refused(lambda: ar.Population(respond=lambda people, accepted: people)) == "respond"


def test_a_response_may_ask_for_groups_that_are_no_feature():
    def respond(people, predict, group):
        return people.assign(x=people.x + (group == "b"))

    model = run(scenario(NOBODY_ASKS, population={"respond": respond}, steps=1))
    assert (model.frame().x - X).tolist() == [0, 1] * 5


def test_global_random_numbers_repeat_in_the_control_and_are_left_as_they_were():
    def respond(people, predict):
        return people.sample(frac=0.5) + random.random()

    class Restless(ar.Individual):
        def step(self):
            if np.random.random() < 0.1:  # noqa: NPY002
                self.remove()

    config = scenario(NOBODY_ASKS, population={"respond": respond}, individual=Restless)
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    world, control = run(config).frame(), run(config.control(), control=True).frame()
    assert world.equals(control) and not world.equals(run(config, seed=1).frame())
    assert before == (random.getstate(), np.random.get_state()[1].tolist())  # noqa: NPY002


def test_code_that_runs_in_the_control_finds_the_same_settings_there():
    class Keen(ar.Individual):
        def step(self):
            if self.behaviour.uptake > 0.8 and self.state == "rejected":
                self.remove()

    class Strict(ar.Institution):
        def accept(self, scores, places):
            return scores > 10 * self.policy.margin, 0.0

    policy = {"agent": Strict, "margin": 0.15}
    config = scenario({"request": 0, "uptake": 0.9}, policy, individual=Keen)
    for model in (run(config), run(config.control(), control=True)):
        assert model.frame().x.tolist() == X[6:]


def test_a_write_that_would_not_reach_the_world_is_refused():
    model = ar.RecourseModel(scenario(), 0)
    features = model.individuals[1].features
    assert refused(lambda: features.__setitem__("x", 1)) == "individual.features"
    assert refused(lambda: features.update(x=1)) == "individual.features"
    for own in (features.copy(), copy.deepcopy(features)):
        own["x"] += 1
        assert own == {"x": 11}
    with pytest.raises(ValueError):
        model.people.rows[1, 0] = 99


def test_a_lenders_series_belongs_to_the_people_in_its_index():
    class Sorting(ar.Institution):
        def accept(self, scores, places, people):
            return people.x.sort_values(ascending=False) > 50, 0.0

        def whom_to_advise(self, people, scores):
            return people.x.sort_values(ascending=False) > 25

    model = run(scenario(institution=Sorting, steps=1))
    assert model.outcomes().accepted.tolist() == [x > 50 for x in X]
    assert model.ledger.frame().person.tolist() == [3, 4]


def test_an_accept_without_a_bar_is_refused():
    class Terse(ar.Institution):
        def accept(self, scores, places):
            return scores > 0

    refused(lambda: run(scenario(institution=Terse)))


def test_a_classifier_class_is_tried_like_any_other_model():
    class Backwards(ar.classifiers.Classifier):
        def fit(self, training, previous=None):
            fitted = ar.classifiers.Logistic().fit(training)

            class Reversed(ar.classifiers.Fitted):
                def logits(self, rows):
                    return -fitted.logits(rows)

            return Reversed(training)

    class Bare(Line):
        def fit(self, training, previous=None):
            return KNeighborsClassifier().fit(training.rows, training.labels)

    config = ar.Scenario(data=ar.data.load("lending", size=300), classifier=Backwards(), steps=0)
    with pytest.warns(UserWarning) as caught:
        ar.RecourseModel(config, 0)
    assert [x.message.args[0].cause for x in caught] == ["worse_than_chance"]
    assert refused(lambda: run(scenario(classifier=Bare()))) == "classifier"


def test_exploring_with_a_model_that_takes_no_weights_names_the_setting():
    policy = {"explore": 0.1, "labels_for": "accepted"}
    key = refused(lambda: ar.Scenario(classifier=KNeighborsClassifier(), institution=policy))
    assert key == "institution.weighted"


def test_a_threshold_in_per_cent_names_its_group():
    assert refused(lambda: ar.Policy(threshold={"A": 40, "B": 0.7})) == "threshold.A"


def test_a_true_chance_that_runs_backwards_is_refused():
    x = np.linspace(-3, 3, 200)
    data = ar.data.from_frame(pd.DataFrame({"x": x, "y": x > 0}), target="y", favourable=True)
    config = ar.Scenario(data=data, truth={"chance": lambda people: expit(-people.x)}, steps=0)
    assert refused(lambda: ar.RecourseModel(config, 0)) == "truth.chance"
    assert refused(lambda: ar.Study(config, seeds=2).run()) == "truth.chance"
