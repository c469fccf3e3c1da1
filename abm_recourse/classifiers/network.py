"""A fitted feed-forward network, or a stack of them that is evaluated as one."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, cast

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import functional

from abm_recourse.arrays import Floats, pieces
from abm_recourse.classifiers.base import Differentiable, Training
from abm_recourse.settings import InputError

# Weights are (member, output, input) and biases (member, output, 1).
Layers = Sequence[tuple[Tensor, Tensor]]
Activation = Callable[[Tensor], Tensor]
Hidden = tuple[Tensor, Tensor, Tensor]  # the weights after an activation, its input and its output

MAX_WEIGHTS = 5_000_000
PIECE = 8192  # records handled at once, so that their layers fit the processor's cache


def check_weights(widths: Sequence[int], members: int = 1) -> None:
    """Refuse networks that are too large to train. `widths` run from the inputs to the classes."""
    weights = members * sum((inputs + 1) * outputs for inputs, outputs in pairwise(widths))
    if weights > MAX_WEIGHTS:
        cause = "hidden and members give" if members > 1 else "hidden gives"
        raise InputError(f"{cause} at least {weights:,} weights, and the limit is {MAX_WEIGHTS:,}")


def descend(
    objective: Callable[[Floats], tuple[float, Floats]], first: Floats, most: int
) -> Floats:
    """Full-batch L-BFGS, for `most` iterations at most. `objective` also gives its gradient."""
    options: Any = {"maxiter": most, "gtol": 1e-4, "ftol": 1e-7}
    return minimize(objective, first, jac=True, method="L-BFGS-B", options=options).x


class Sparse:
    """Many encoded rows with many levels, as the input of a first layer. It stays on the CPU."""

    def __init__(self, matrix: csr_array, tamed: bool) -> None:
        self._matrix = matrix
        if tamed:
            matrix.data = tame(torch.as_tensor(matrix.data)).numpy()

    def through(self, weight: Tensor, bias: Tensor) -> Tensor:
        """The layer's outputs, as (member, output, person)."""
        outputs = self._matrix @ weight.flatten(0, 1).cpu().numpy().T
        shaped = np.ascontiguousarray(outputs.T).reshape(*weight.shape[:2], -1)
        return bias + torch.as_tensor(shaped, device=bias.device)

    def gradient(self, slope: Tensor) -> Tensor:
        """That of the layer's weights, from that of its outputs."""
        sums = self._matrix.T @ slope.flatten(0, 1).cpu().numpy().T
        return torch.as_tensor(sums.T.reshape(*slope.shape[:2], -1), device=slope.device)


def propagate(
    layers: Layers,
    activation: Activation,
    columns: Tensor | Sparse,
    hidden: list[Hidden] | None = None,
) -> Tensor:
    """Outputs as (member, output, person). People lie along the last axis, where SIMD works.

    What a gradient needs of each hidden layer is added to `hidden`.
    """
    weight, bias = layers[0]
    if isinstance(columns, Sparse):
        values = columns.through(weight, bias)
    else:
        values = torch.baddbmm(bias, weight, columns.expand(weight.shape[0], -1, -1))
    for weight, bias in layers[1:]:
        made = activation(values)
        if hidden is not None:
            hidden.append((weight, values, made))
        values = torch.baddbmm(bias, weight, made)
    return values


def backward(activation: Activation, slope: Tensor, given: Tensor, made: Tensor) -> Tensor:
    """The gradient before an activation, from that after it, by autograd's own operations."""
    if activation is functional.silu:
        slope = torch.ops.aten.silu_backward.default(slope, given)
    elif activation is torch.tanh:
        slope = torch.ops.aten.tanh_backward.default(slope, made)
    else:
        assert activation is torch.relu
        slope = torch.ops.aten.threshold_backward.default(slope, made, 0)
    return cast(Tensor, slope)


def tame(encoded: Tensor) -> Tensor:
    """arcsinh, spelt out because torch's own is several times slower on a CPU."""
    if encoded.requires_grad:
        return _taming(encoded)[0]
    size = encoded.abs()  # the same to the bit, in place
    return (size * size).add_(1).sqrt_().add_(size).log_().copysign_(encoded)


def _taming(encoded: Tensor) -> tuple[Tensor, Activation]:
    """Also gives the way back for a gradient, which rounds as autograd would."""
    sign = torch.ones_like(encoded).copysign_(encoded.detach())
    size = encoded * sign
    root = (size * size).add_(1).sqrt_()
    total = size + root

    def back(slope: Tensor) -> Tensor:
        direct = slope / total
        through_root = (direct / (root + root)).mul_(size)
        return direct.add_(through_root).add_(through_root)

    return sign * torch.log(total), back


class Network(Differentiable):
    """Its last layer has a logit for each class. An ensemble averages its members' chances."""

    def __init__(
        self,
        training: Training,
        layers: Layers,
        activation: Activation = torch.relu,
        tamed: bool = False,
        best_for: str | None = None,
    ) -> None:
        super().__init__(training)
        self.best_for = best_for
        self.layers, self.activation, self.tamed = layers, activation, tamed
        self._scoring = list(layers)
        if len(self.favourable) == 2:
            # Two logits fold into one score, which spares the softmax.
            good = int(self.favourable.argmax())
            weight, bias = (part[:, [good]] - part[:, [1 - good]] for part in layers[-1])
            self._scoring[-1] = (weight, bias)
            self.linear = len(layers) == 1 and len(weight) == 1 and not tamed

    def _outputs(self, layers: Layers, encoded: Tensor | Sparse) -> Tensor:
        if isinstance(encoded, Sparse):
            return propagate(layers, self.activation, encoded)
        return propagate(layers, self.activation, (tame(encoded) if self.tamed else encoded).T)

    def forward(self, encoded: Tensor | Sparse) -> Tensor:
        outputs = self._outputs(self._scoring, encoded)
        scores = outputs.squeeze(1) if len(self.favourable) == 2 else self._score_of(outputs)
        if len(scores) == 1:
            return scores.squeeze(0)
        log_chances = functional.logsigmoid(scores)
        return log_chances.logsumexp(0) - (log_chances - scores).logsumexp(0)

    def tangent(self, encoded: Tensor) -> tuple[Tensor, Tensor] | None:
        """`forward` and its gradient, in half of autograd's time. None unless it has one output."""
        if self._scoring[-1][0].shape[:2] != (1, 1):
            return None
        inputs, back = _taming(encoded) if self.tamed else (encoded, None)
        hidden: list[Hidden] = []
        scores = propagate(self._scoring, self.activation, inputs.T, hidden)
        slope = torch.ones_like(scores)
        for weight, given, made in reversed(hidden):
            slope = backward(self.activation, weight.mT.bmm(slope), given, made)
        slope = self._scoring[0][0].mT.bmm(slope)[0].T
        return scores.view(-1), back(slope) if back else slope

    def score(self, rows: Floats) -> Floats:
        if not self.encoding.is_sparse(len(rows)):
            return super().score(rows)
        scores = [self.forward(inputs).cpu().numpy() for inputs in self._pieces(rows)]
        return np.concatenate(scores, dtype=float)

    def logits(self, rows: Floats) -> Floats:
        logits = [np.empty((0, len(self.favourable)))]
        for inputs in self._pieces(rows):
            outputs = self._outputs(self.layers, inputs)
            logits.append(outputs.log_softmax(1).logsumexp(0).T.cpu().numpy())
        return np.concatenate(logits)

    def _pieces(self, rows: Floats) -> Iterator[Tensor | Sparse]:
        encoding = self.encoding
        if encoding.is_sparse(len(rows)):
            for piece in pieces(len(rows), rows.shape[1], PIECE):
                yield Sparse(encoding.encode_sparse(rows[piece]), self.tamed)
        else:
            for piece in pieces(len(rows), encoding.width):
                yield self.tensor(encoding.encode(rows[piece]))
