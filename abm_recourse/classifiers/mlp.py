"""Multilayer perceptrons, alone or as a deep ensemble."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from itertools import pairwise
from typing import Literal, Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor
from torch.nn import functional

from abm_recourse.arrays import Floats, pieces
from abm_recourse.classifiers.base import Classifier, Fitted, Training
from abm_recourse.classifiers.network import (
    PIECE,
    Activation,
    Hidden,
    Layers,
    Network,
    Sparse,
    backward,
    check_weights,
    descend,
    propagate,
    tame,
)
from abm_recourse.fingerprint import Fingerprints
from abm_recourse.settings import Count, Positive

_ACTIVATIONS: dict[str, Activation] = {
    "silu": functional.silu,
    "tanh": torch.tanh,
    "relu": torch.relu,
}


class MLP(Classifier):
    """A neural network whose inputs first pass through an arcsinh, which tames outliers.

    Training is full-batch L-BFGS on the cross-entropy plus a Gaussian prior on the weights. It has
    no sampling noise, so a retrained network differs from the last because the records do.

    Args:
        hidden: The width of each hidden layer.
        activation: `"silu"`, `"tanh"` or `"relu"`.
        penalty: The precision of the weights' prior, for each input of a layer.
        iterations: Of L-BFGS, at most. A retraining from the last weights gets a fifth as many.
    """

    hidden: tuple[Count, ...] = Field(default=(16,), min_length=1)
    activation: Literal["silu", "tanh", "relu"] = "silu"
    penalty: Positive = 0.3
    iterations: Count = 150
    max_rows: Count | None = 50_000

    differentiable = True
    takes_weights = True

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        check_weights([1, *self.hidden, 2], self._members())  # on the narrowest data
        return self

    def _members(self) -> int:
        return 1

    def fit(self, training: Training, previous: Fitted | None = None) -> Network:
        task = Fingerprints()(
            (self.penalty, self.activation, training.rows, training.labels, training.weights)
        )
        if isinstance(previous, Network) and previous.is_best_for(task, training):
            return previous
        inputs = _inputs(training.without_traits())
        labels = torch.tensor(training.labels, dtype=torch.long, device=training.device)
        if isinstance(previous, Network):
            layers, iterations = previous.layers, max(self.iterations // 5, 1)
        else:
            layers, iterations = self._initial(training), self.iterations
        layers, moved = self._train(layers, inputs, labels, training.weights, iterations)
        activation = _ACTIVATIONS[self.activation]
        return Network(training, layers, activation, tamed=True, best_for=None if moved else task)

    def _initial(self, training: Training) -> Layers:
        random = np.random.default_rng(training.seed)
        widths = [training.encoding.width, *self.hidden, len(training.dataset.classes)]
        check_weights(widths, self._members())
        layers = []
        for inputs, outputs in pairwise(widths):
            drawn = random.normal(0, inputs**-0.5, (self._members(), outputs, inputs + 1))
            values = torch.tensor(drawn, dtype=torch.float32, device=training.device)
            layers.append((values[..., :-1], values[..., -1:]))
        layers[0][0][..., np.flatnonzero(training.encoding.protected)] = 0  # and so they stay
        return layers

    def _train(
        self,
        layers: Layers,
        inputs: Sequence[Tensor | Sparse],
        labels: Tensor,
        weights: Floats | None,
        iterations: int,
    ) -> tuple[Layers, bool]:
        """Also says whether any weight has moved."""
        parts = [part for layer in layers for part in layer]
        sizes = [part.numel() for part in parts]
        # A bias counts as a layer with one input, so its prior is weak.
        precision = self.penalty * np.repeat([part.shape[-1] for part in parts], sizes)
        members, classes, _ = parts[-1].shape
        # The slope of the cross-entropy in each log-probability.
        truth = -functional.one_hot(labels, classes).T.float().contiguous()
        if weights is not None:
            truth *= torch.as_tensor(weights, dtype=truth.dtype, device=truth.device)
        truths = [own.expand(members, -1, -1).contiguous() for own in truth.split(PIECE, 1)]
        flat = torch.cat([part.flatten() for part in parts])
        views = [x.view(part.shape) for x, part in zip(flat.split(sizes), parts, strict=True)]
        trained = list(zip(views[::2], views[1::2], strict=True))

        def objective(values: Floats) -> tuple[float, Floats]:
            flat.copy_(torch.from_numpy(values))
            loss = precision @ values**2 / 2
            gradient = np.zeros(len(values), dtype=np.float32)
            for piece in zip(inputs, truths, strict=True):
                entropy, slopes = self._entropy(trained, *piece)
                loss += entropy
                gradient += torch.cat([x.flatten() for x in slopes]).cpu().numpy()
            return loss / len(labels), (gradient + precision * values) / len(labels)

        first = flat.double().cpu().numpy()
        with torch.inference_mode():
            best = descend(objective, first, iterations)
        flat.copy_(torch.from_numpy(best))
        return trained, not np.array_equal(best, first)

    def _entropy(
        self, layers: Layers, columns: Tensor | Sparse, truth: Tensor
    ) -> tuple[float, list[Tensor]]:
        """The cross-entropy, and its gradient in each weight and bias.

        These are the very operations that autograd would run, in half the time without its graph.
        """
        activation = _ACTIVATIONS[self.activation]
        hidden: list[Hidden] = []
        log_chances = propagate(layers, activation, columns, hidden).log_softmax(1)
        slope = _through_log_softmax()(truth, log_chances)
        slopes: list[Tensor] = []
        for weight, given, made in reversed(hidden):
            slopes[:0] = slope.bmm(made.mT), slope.sum(2)
            slope = backward(activation, weight.mT.bmm(slope), given, made)
        if isinstance(columns, Sparse):
            first = columns.gradient(slope)
        else:
            first = slope.bmm(columns.expand(slope.shape[0], -1, -1).mT)
        return (log_chances * truth).sum().item(), [first, slope.sum(2), *slopes]


@cache
def _through_log_softmax() -> Callable[[Tensor, Tensor], Tensor]:
    """Autograd's own kernel, which is private, if it agrees with the formula.

    The two round differently, and L-BFGS carries a last bit a long way.
    """

    def kernel(truth: Tensor, log_chances: Tensor) -> Tensor:
        return torch._log_softmax_backward_data(truth, log_chances, 1, truth.dtype)

    def formula(truth: Tensor, log_chances: Tensor) -> Tensor:
        return truth + log_chances.exp()

    trial = -torch.eye(3)[None], torch.arange(9.0).view(1, 3, 3).sqrt().log_softmax(1)
    with suppress(AttributeError, TypeError, RuntimeError):
        if torch.allclose(kernel(*trial), formula(*trial), atol=1e-6):
            return kernel
    return formula


def _inputs(training: Training) -> Sequence[Tensor | Sparse]:
    """The tamed records, in pieces with a column for each."""
    encoding, rows = training.encoding, training.rows
    if encoding.is_sparse(len(rows)):
        starts = range(0, len(rows), PIECE)
        return [Sparse(encoding.encode_sparse(rows[i : i + PIECE]), tamed=True) for i in starts]
    columns = torch.empty(encoding.width, len(rows), dtype=torch.float32, device=training.device)
    for piece in pieces(len(rows), encoding.width):
        encoded = torch.as_tensor(encoding.encode(rows[piece]), device=training.device)
        columns[:, piece] = tame(encoded).T
    return list(columns.split(PIECE, 1))


class Ensemble(MLP):
    """The mean chance of several `mlp`s from different starts (Lakshminarayanan et al. 2017).

    Args:
        members: How many.
    """

    members: Count = 5

    def _members(self) -> int:
        return self.members
