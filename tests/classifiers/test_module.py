import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from classifiers.fitting import as_data, loans, records, refused
from generators.asking import advice, pose
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from torch import nn

from abm_recourse import classifiers, generators
from abm_recourse.classifiers import TorchModule
from abm_recourse.testing import check_classifier


def scorecard(*after):
    """On income, debt, the three kinds of housing, and insurance, in the table's own units."""
    layer = nn.Linear(6, 1)
    layer.weight.data = torch.tensor([[1e-4, -0.4, 0.0, 1.5, 0.0, 1.0]])
    layer.bias.data = torch.tensor([-3.0])
    return nn.Sequential(layer, *after)


def by_hand(frame):
    return (
        1e-4 * frame["net income"]
        - 0.4 * frame.debt
        + 1.5 * (frame.housing == "own")
        + frame.insured
        - 3
    )


class Softmaxed(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = scorecard().double()

    def forward(self, x):
        return torch.cat([0 * x[:, :1], self.inner(x)], 1).softmax(1)


@pytest.mark.parametrize(
    "module", [scorecard(nn.Dropout()), scorecard(nn.Sigmoid(), nn.Flatten(0)), Softmaxed()]
)
def test_a_module_works_as_it_stands_and_is_left_alone(module):
    frame, labels = loans()
    source, weights = as_data(frame, labels), copy.deepcopy(module.state_dict())
    problem = pose(source, module)
    scores = problem.classifier.score(source.build().people.rows)
    assert expit(scores) == pytest.approx(expit(by_hand(frame)).to_numpy(), abs=1e-5)
    advised = problem.schema.frame(advice(generators.Wachter(), problem))
    assert by_hand(advised.astype({"insured": bool})).between(0, 1.5).all()
    check_classifier(module, source)
    assert module.training and all(part.grad is None for part in module.parameters())
    torch.testing.assert_close(module.state_dict(), weights, rtol=0, atol=0)


def test_categories_coded_as_numbers_stay_numbers_and_a_gap_is_the_median():
    frame = pd.DataFrame({"x": [1, 2, 9, None] * 5, "code": [3, 5, 8, 3] * 5, "two": [1, 4] * 10})
    layer = nn.Linear(3, 1, bias=False)
    layer.weight.data = torch.tensor([[1.0, -2.0, 0.5]])
    training = records(as_data(frame, [0, 1] * 10, 1, categorical=["code", "two"]))
    scores = classifiers.parse(layer).fit(training).score(training.rows)
    assert scores == pytest.approx(frame.fillna(2).to_numpy() @ [1, -2, 0.5], abs=1e-5)


def test_training_learns_the_records():
    frame, labels = loans()
    training = records(as_data(frame, labels))
    flipped = replace(training, labels=1 - training.labels)
    for classifier, given in [
        (TorchModule(model=scorecard(), fitted=False), flipped),
        (TorchModule(model=scorecard()), replace(flipped, step=1)),
    ]:
        assert roc_auc_score(given.labels, classifier.fit(given).score(given.rows)) > 0.9


def test_equal_weights_make_equal_settings():
    assert classifiers.parse(scorecard()) == classifiers.parse(scorecard())
    assert classifiers.parse(nn.Linear(6, 1)) != classifiers.parse(nn.Linear(6, 1))
    assert not classifiers.parse(scorecard().requires_grad_(False)).retrainable


def test_a_wrong_shape_is_explained():
    training = records(as_data(*loans()))
    with refused("classifier", "6", "net income, debt, housing=family"):
        classifiers.parse(nn.Linear(4, 1)).fit(training)
    with refused("classifier", "3", "2"):
        classifiers.parse(nn.Linear(6, 3)).fit(training)


def test_a_scoring_function():
    frame, labels = loans()
    training = records(as_data(frame, labels, "default"))
    wrapped = classifiers.parse(lambda people: expit(-by_hand(people)))
    assert not wrapped.retrainable and not wrapped.differentiable
    assert wrapped.fit(training).score(training.rows) == pytest.approx(-by_hand(frame).to_numpy())
    check_classifier(wrapped, as_data(frame, labels, "default"))


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (by_hand, "by_hand"),
        (lambda people: np.full(len(people), np.nan), "nan"),
        (lambda people: 0.5, "()"),
        (lambda people: people["wage"], "'wage'"),
    ],
)
def test_a_scoring_function_that_gives_no_chances(function, named):
    training = records(as_data(*loans()))
    with refused("classifier", named):
        classifiers.parse(function).fit(training).score(training.rows)
