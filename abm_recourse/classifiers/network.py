"""A fitted feed-forward network, or a stack of them that is evaluated as one."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from abm_recourse.arrays import Floats
from abm_recourse.classifiers.base import Differentiable, Training
from abm_recourse.settings import InputError

# Weights are (member, output, input) and biases (member, output, 1).
Layers = Sequence[tuple[Tensor, Tensor]]
Activation = Callable[[Tensor], Tensor]


def check_weights(widths: Sequence[int], members: int, limit: int) -> None:
    """Refuse networks that are too large to train. `widths` run from the inputs to the classes."""
    weights = members * sum((inputs + 1) * outputs for inputs, outputs in pairwise(widths))
    if weights > limit:
        cause = "hidden and members give" if members > 1 else "hidden gives"
        raise InputError(f"{cause} at least {weights:,} weights, and the limit is {limit:,}")


def propagate(layers: Layers, activation: Activation, columns: Tensor) -> Tensor:
    """Outputs as (member, output, person). People lie along the last axis, where SIMD works."""
    values = columns.expand(len(layers[0][0]), -1, -1)
    for depth, (weight, bias) in enumerate(layers):
        values = torch.baddbmm(bias, weight, activation(values) if depth else values)
    return values


def tame(encoded: Tensor) -> Tensor:
    """arcsinh, spelt out because torch's own is several times slower on a CPU."""
    sign = torch.ones_like(encoded).copysign_(encoded.detach())
    size = encoded * sign
    return sign * torch.log(size + torch.sqrt(size * size + 1))


class Network(Differentiable):
    """Its last layer has a logit for each class. An ensemble averages its members' chances."""

    def __init__(
        self,
        training: Training,
        layers: Layers,
        activation: Activation = torch.relu,
        tamed: bool = False,
    ) -> None:
        super().__init__(training)
        self.layers, self.activation, self.tamed = layers, activation, tamed
        self._scoring = list(layers)
        if len(self.favourable) == 2:
            # Two logits fold into one score, which spares the softmax.
            good = int(self.favourable.argmax())
            weight, bias = (part[:, [good]] - part[:, [1 - good]] for part in layers[-1])
            self._scoring[-1] = (weight, bias)
            self.linear = len(layers) == 1 and len(weight) == 1 and not tamed

    def _outputs(self, layers: Layers, encoded: Tensor) -> Tensor:
        return propagate(layers, self.activation, (tame(encoded) if self.tamed else encoded).T)

    def members(self, encoded: Tensor) -> Tensor:
        outputs = self._outputs(self._scoring, encoded)
        if len(self.favourable) == 2:
            return outputs.squeeze(1)
        good = torch.as_tensor(self.favourable.copy(), device=self.device)
        return outputs[:, good].logsumexp(1) - outputs[:, ~good].logsumexp(1)

    def forward(self, encoded: Tensor) -> Tensor:
        scores = self.members(encoded)
        if len(scores) == 1:
            return scores.squeeze(0)
        log_chances = functional.logsigmoid(scores)
        return log_chances.logsumexp(0) - (log_chances - scores).logsumexp(0)

    def logits(self, rows: Floats) -> Floats:
        outputs = self._outputs(self.layers, self.tensor(self.encoding.encode(rows)))
        return np.asarray(outputs.log_softmax(1).logsumexp(0).T.cpu().numpy(), dtype=float)
