"""A classifier of the user's own class, written as the manual says."""

import numpy as np
import pytest
import torch
from classifiers.fitting import refused

import abm_recourse as ar
from abm_recourse.classifiers import Classifier, Differentiable, Fitted


class Line(Differentiable):
    def __init__(self, training):
        super().__init__(training)
        inputs = self.encoding.encode(training.rows)
        self.weights = self.tensor(np.linalg.lstsq(inputs, 2.0 * training.labels - 1)[0])

    def forward(self, encoded):
        return encoded @ self.weights


class Upright(Line):
    def forward(self, encoded):
        return torch.unsqueeze(super().forward(encoded), 1)


class Flat(Fitted):
    def logits(self, rows):
        return rows[:, 0] / 1e4 - 4


class NoGradients(Fitted):
    def logits(self, rows):
        return np.outer(rows[:, 0] / 1e4 - 4, [0, 1])


class Mine(Classifier):
    fitted: type = Line

    differentiable = True
    in_files = False

    def fit(self, training, previous=None):
        return self.fitted(training)


def step(classifier):
    data = ar.data.load("lending", size=100)
    scenario = ar.Scenario(data=data, classifier=classifier, behaviour={"request": 1})
    world = ar.RecourseModel(scenario, 0)
    world.step()
    return world


def test_differentiable_needs_only_the_flag_and_forward():
    world = step(Mine())
    assert world.config.generator.kind == "wachter"
    assert (world.ledger.frame().status == "found").any()
    ar.testing.check_classifier(Mine())


@pytest.mark.parametrize(
    ("fitted", "named"), [(Upright, ",)"), (Flat, ", 2)"), (NoGradients, "Differentiable")]
)
def test_a_wrong_shape_or_class_is_told_the_right_one(fitted, named):
    with refused("classifier", named):
        step(Mine(fitted=fitted))
