"""The networks of Buszydlik (2022) with their training recipe, for the replication only."""

from itertools import pairwise
from typing import Self

import numpy as np
import torch
from pydantic import model_validator

from abm_recourse.arrays import Floats, Ints, compiled
from abm_recourse.classifiers.base import Classifier, Fitted, Training
from abm_recourse.classifiers.network import Network, check_weights
from abm_recourse.settings import Count, Positive, Rounds

_MEMORY, _EPSILON = 0.99, 1e-8  # of RMSprop


class ThesisNetwork(Classifier):
    """The replicated study's network of ReLUs, trained by RMSprop on one row at a time.

    The recipe is noisy: retraining on the same rows moves the boundary, and some seeds reject
    nobody.

    Args:
        hidden: The width of each hidden layer: `[]` for its C1, `[5]` for C2, `[10, 5]` for C3.
        epochs: Passes over the records.
        rate: The learning rate.
    """

    hidden: tuple[Count, ...] = (5,)
    epochs: Rounds = 10
    rate: Positive = 0.01

    differentiable = True

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        check_weights([1, *self.hidden, 2])  # on the narrowest data
        return self

    @property
    def linear(self) -> bool:  # type: ignore[override]
        return not self.hidden

    def fit(self, training: Training, previous: Fitted | None = None) -> Network:
        random = np.random.default_rng(training.seed)
        widths = np.array([training.encoding.width, *self.hidden, len(training.dataset.classes)])
        check_weights(widths.tolist())
        if isinstance(previous, Network):
            parts = [part.flatten() for layer in previous.layers for part in layer]
            weights = torch.cat(parts).double().cpu().numpy()
        else:  # as torch.nn.Linear begins
            limits = np.concatenate([np.full(m * (n + 1), n**-0.5) for n, m in pairwise(widths)])
            weights = random.uniform(-limits, limits)
        blind = training.without_traits()
        rows = blind.encoding.encode(blind.rows).astype(float)
        order = np.concatenate([random.permutation(len(rows)) for _ in range(self.epochs)])
        train(weights, widths, rows, training.labels.astype(np.int64), order, self.rate)

        flat = torch.tensor(weights, dtype=torch.float32, device=training.device)
        shapes = [(1, m, size) for n, m in pairwise(widths.tolist()) for size in (n, 1)]
        pieces = flat.split([m * size for _, m, size in shapes])
        parts = [piece.view(shape) for piece, shape in zip(pieces, shapes, strict=True)]
        parts[0][..., np.flatnonzero(training.encoding.protected)] = 0
        return Network(training, list(zip(parts[::2], parts[1::2], strict=True)))


@compiled
def train(
    weights: Floats, widths: Ints, rows: Floats, labels: Ints, order: Ints, rate: float
) -> None:
    """A fresh RMSprop takes a step for each row in `order`, changing `weights` in place.

    `weights` holds each layer's matrix (output by input), then its biases.
    """
    layers = len(widths) - 1
    starts = np.zeros(layers + 1, dtype=np.int64)
    starts[1:] = np.cumsum(widths[1:] * (widths[:-1] + 1))
    values, errors = np.zeros((layers + 1, widths.max())), np.zeros((layers + 1, widths.max()))
    gradient, square = np.zeros(len(weights)), np.zeros(len(weights))
    for row in order:
        for i in range(widths[0]):
            values[0, i] = rows[row, i]
        for layer in range(layers):
            n, m, start = widths[layer], widths[layer + 1], starts[layer]
            for j in range(m):
                total = weights[start + m * n + j]
                for i in range(n):
                    total += weights[start + j * n + i] * values[layer, i]
                values[layer + 1, j] = total if layer == layers - 1 else max(total, 0.0)

        peak, total = values[layers, 0], 0.0
        for j in range(widths[-1]):
            peak = max(peak, values[layers, j])
        for j in range(widths[-1]):
            errors[layers, j] = np.exp(values[layers, j] - peak)
            total += errors[layers, j]
        for j in range(widths[-1]):
            errors[layers, j] = errors[layers, j] / total - (j == labels[row])

        for layer in range(layers - 1, -1, -1):
            n, m, start = widths[layer], widths[layer + 1], starts[layer]
            for j in range(m):
                gradient[start + m * n + j] = errors[layer + 1, j]
                for i in range(n):
                    gradient[start + j * n + i] = errors[layer + 1, j] * values[layer, i]
            for i in range(n if layer else 0):
                total = 0.0
                for j in range(m):
                    total += errors[layer + 1, j] * weights[start + j * n + i]
                errors[layer, i] = total if values[layer, i] > 0 else 0.0

        for w in range(len(weights)):
            square[w] = _MEMORY * square[w] + (1 - _MEMORY) * gradient[w] * gradient[w]
            weights[w] -= rate * gradient[w] / (np.sqrt(square[w]) + _EPSILON)
