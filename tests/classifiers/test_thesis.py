from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from abm_recourse.classifiers import ThesisNetwork, Training
from abm_recourse.data import Data
from abm_recourse.data.features.encoding import Encoding
from abm_recourse.replications.network import train


def in_torch(widths, weights):
    layers = [part for n, m in pairwise(widths) for part in (nn.Linear(n, m), nn.ReLU())]
    network = nn.Sequential(*layers[:-1]).double()
    vector_to_parameters(torch.tensor(weights, dtype=torch.float64), network.parameters())
    return network


def trained_by_torch(widths, weights, rows, labels, order):
    network = in_torch(widths, weights)
    optimiser = torch.optim.RMSprop(network.parameters(), lr=0.01)
    rows, labels = torch.tensor(rows, dtype=torch.float64), torch.tensor(labels)
    for row in order:
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(rows[[row]]), labels[[row]]).backward()
        optimiser.step()
    return network


def flat(fitted):
    return torch.cat([part.flatten() for layer in fitted.layers for part in layer]).numpy()


@pytest.fixture(scope="module")
def training():
    dataset = Data(name="overlapping", size=40).build(0)
    rows, labels = dataset.people.rows, dataset.people.labels
    return Training(rows, labels, dataset, Encoding.fit(dataset.schema, rows, "minmax"), seed=3)


@pytest.mark.parametrize("widths", [(4, 2), (4, 5, 2), (4, 10, 5, 2), (12, 5, 3)])
def test_the_trainer_is_torchs_rmsprop_weight_for_weight(widths):
    random = np.random.default_rng(0)
    rows = random.random((60, widths[0]))
    labels = (rows[:, 0] * widths[-1]).astype(int)
    order = np.concatenate([random.permutation(60) for _ in range(5)])
    first = random.uniform(-0.5, 0.5, sum(m * (n + 1) for n, m in pairwise(widths)))
    expected = trained_by_torch(widths, first, rows, labels, order)

    weights = first.copy()
    train(weights, np.array(widths), rows, labels, order, 0.01)
    assert np.abs(weights - first).max() > 0.3
    expected = parameters_to_vector(expected.parameters()).detach()
    np.testing.assert_allclose(weights, expected, rtol=0, atol=1e-9)


def test_retraining_goes_on_from_the_weights_with_a_fresh_optimiser(training):
    classifier = ThesisNetwork(hidden=(10, 5), epochs=2)
    first = classifier.fit(training)
    before = flat(first).copy()
    second = classifier.fit(replace(training, seed=4), first)

    random, encoded = np.random.default_rng(4), training.encoding.encode(training.rows)
    order = np.concatenate([random.permutation(40), random.permutation(40)])
    expected = trained_by_torch((2, 10, 5, 2), before, encoded, training.labels, order)
    logits = expected(torch.tensor(encoded).double()).detach().numpy()
    np.testing.assert_allclose(second.score(training.rows), logits[:, 1] - logits[:, 0], atol=1e-4)
    np.testing.assert_array_equal(flat(first), before)


def test_weights_begin_as_torchs_do(training):
    fitted = ThesisNetwork(hidden=(100, 100), epochs=1, rate=1e-12).fit(training)
    for (weight, bias), inputs in zip(fitted.layers[:2], (2, 100), strict=True):
        for values in (weight, bias):
            assert 0.9 < values.abs().max() * inputs**0.5 <= 1


def test_only_c1_is_linear(training):
    for hidden in [(), (5,)]:
        classifier = ThesisNetwork(hidden=hidden)
        assert classifier.linear == classifier.fit(training).linear == (not hidden)
