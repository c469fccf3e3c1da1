"""Logistic regression."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from abm_recourse.arrays import Floats, Ints
from abm_recourse.classifiers.base import Classifier, Fitted, Training
from abm_recourse.classifiers.network import Network
from abm_recourse.fingerprint import Fingerprints
from abm_recourse.settings import Count, Positive

_FEW_WEIGHTS = 1_100  # up to so many, the Hessian is written out

_Inputs = Any  # a dense or sparse matrix with a column for each record, and a last row of ones
_Counts = Floats | float  # how much each record counts


class Logistic(Classifier):
    """Logistic regression in scaled units, fitted to its optimum.

    Newton's method is not slowed by outliers or by the features' scales, and the optimum is
    unique, so retraining on the same records changes nothing. With more than two classes, the
    logits are relative to the first class.

    Args:
        penalty: Of the squared weights: scikit-learn's 1 / C.
    """

    penalty: Positive = 1.0
    max_rows: Count | None = 200_000

    differentiable = True
    linear = True
    takes_weights = True

    def fit(self, training: Training, previous: Fitted | None = None) -> Network:
        task = Fingerprints()((self.penalty, training.rows, training.labels, training.weights))
        if isinstance(previous, Network) and previous.is_best_for(task, training):
            return previous
        ridge = np.full(training.encoding.width + 1, float(self.penalty))
        ridge[-1] = 1e-6  # keeps the intercept of a class that has emptied finite
        counts = 1.0 if training.weights is None else training.weights
        inputs = _inputs(training.without_traits())
        weights = _newton(inputs, training.labels, len(training.dataset.classes), ridge, counts)
        layer = np.vstack([np.zeros_like(weights[0]), weights]).astype(np.float32)[None]
        weight, bias = (
            torch.tensor(part.copy(), device=training.device) for part in np.split(layer, [-1], 2)
        )
        return Network(training, [(weight, bias)], best_for=task)


def _inputs(training: Training) -> _Inputs:
    encoding, rows = training.encoding, training.rows
    if encoding.is_sparse(len(rows)):
        ones = sparse.csr_array(np.ones((len(rows), 1)))
        return sparse.hstack([encoding.encode_sparse(rows), ones], "csr", np.float64).T
    inputs = np.ones((encoding.width + 1, len(rows)))
    inputs[:-1] = encoding.encode(rows).T
    return inputs


def _newton(inputs: _Inputs, labels: Ints, classes: int, ridge: Floats, counts: _Counts) -> Floats:
    """The weights of each class but the first."""

    def evaluate(weights: Floats) -> tuple[float, Floats]:
        logits = weights @ inputs
        peak = logits.max(axis=0, initial=0)
        odds = np.exp(logits - peak)
        total = odds.sum(axis=0) + np.exp(-peak)
        entropy = (counts * (np.log(total) + peak - (truth * logits).sum(axis=0))).sum()
        return float((ridge * weights**2).sum() / 2 + entropy), odds / total

    truth = 1.0 * (labels == np.arange(1, classes)[:, None])
    weights: Floats = np.zeros((classes - 1, len(ridge)))
    solve = _iterate if sparse.issparse(inputs) or weights.size > _FEW_WEIGHTS else _solve
    loss, chances = evaluate(weights)
    for _ in range(100):
        gradient = ((counts * (chances - truth)) @ inputs.T + ridge * weights).ravel()
        step = solve(inputs, chances, counts, ridge, gradient)
        if gradient @ step < 1e-11 * len(labels):
            break
        for halvings in range(50):
            trial = weights - step.reshape(weights.shape) / 2**halvings
            trial_loss, chances = evaluate(trial)
            if trial_loss <= loss:
                break
        weights, loss = trial, trial_loss
    return weights


def _solve(
    inputs: Floats, chances: Floats, counts: _Counts, ridge: Floats, gradient: Floats
) -> Floats:
    """Newton's step, from the Hessian."""
    others, width = len(chances), len(ridge)
    blocks = np.empty((others, width, others, width))
    for a in range(others):
        for b in range(a + 1):
            curvature = counts * chances[a] * ((a == b) - chances[b])
            blocks[a, :, b] = blocks[b, :, a] = (inputs * curvature) @ inputs.T
    hessian = blocks.reshape(len(gradient), -1) + np.diag(np.tile(ridge, others))
    return np.linalg.solve(hessian, gradient)


def _iterate(
    inputs: _Inputs, chances: Floats, counts: _Counts, ridge: Floats, gradient: Floats
) -> Floats:
    """The same by conjugate gradients, whose memory is that of the weights and not its square."""

    def hessian_times(flat: Floats) -> Floats:
        weights = flat.reshape(len(chances), -1)
        change = counts * chances * (weights @ inputs)
        change -= chances * change.sum(axis=0)
        return np.asarray(change @ inputs.T + ridge * weights).ravel()

    # In units that give the Hessian a diagonal of ones, so that no feature's scale matters.
    unit = ((counts * chances * (1 - chances)) @ (inputs * inputs).T + ridge).ravel() ** -0.5
    shape = len(unit), len(unit)
    scaled = LinearOperator(shape, lambda x: unit * hessian_times(unit * x), dtype=np.float64)
    return np.asarray(unit * cg(scaled, unit * gradient, rtol=1e-4, maxiter=500)[0])
