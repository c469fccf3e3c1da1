"""Multilayer perceptrons, alone or as a deep ensemble."""

from itertools import pairwise
from typing import Literal, Self

import numpy as np
import torch
from pydantic import Field, model_validator
from scipy.optimize import minimize
from torch import Tensor
from torch.nn import functional

from abm_recourse.arrays import Floats
from abm_recourse.classifiers.base import Classifier, Fitted, Training
from abm_recourse.classifiers.network import (
    Activation,
    Layers,
    Network,
    check_weights,
    propagate,
    tame,
)
from abm_recourse.settings import Count, Positive

_MAX_WEIGHTS = 2**31 // 25  # scipy's L-BFGS keeps 25 numbers for each, behind a 32-bit index
_ACTIVATIONS: dict[str, Activation] = {
    "silu": functional.silu,
    "tanh": torch.tanh,
    "relu": torch.relu,
}


class MLP(Classifier):
    """A network behind an arcsinh, which tames heavy tails.

    Training is full-batch L-BFGS on the cross-entropy plus a Gaussian prior on the weights. It has
    no sampling noise, so a retrained network differs from the last because the records do.
    """

    hidden: tuple[Count, ...] = Field(default=(16,), min_length=1)
    activation: Literal["silu", "tanh", "relu"] = "silu"
    penalty: Positive = 0.3  # the prior's precision, for each input of a layer
    iterations: Count = 150  # at most; a warm retraining gets a fifth as many
    max_rows: Count | None = 50_000

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        check_weights([1, *self.hidden, 2], self._members(), _MAX_WEIGHTS)  # on the narrowest data
        return self

    @property
    def differentiable(self) -> bool:
        return True

    def _members(self) -> int:
        return 1

    def fit(self, training: Training, previous: Fitted | None = None) -> Network:
        encoded = torch.as_tensor(training.encoding.encode(training.rows), device=training.device)
        columns = tame(encoded).T.contiguous()
        labels = torch.tensor(training.labels, dtype=torch.long, device=training.device)
        if isinstance(previous, Network):
            layers, iterations = previous.layers, max(self.iterations // 5, 1)
        else:
            layers, iterations = self._initial(training), self.iterations
        layers = self._train(layers, columns, labels, iterations)
        return Network(training, layers, _ACTIVATIONS[self.activation], tamed=True)

    def _initial(self, training: Training) -> Layers:
        random = np.random.default_rng(training.seed)
        widths = [training.encoding.width, *self.hidden, len(training.dataset.classes)]
        check_weights(widths, self._members(), _MAX_WEIGHTS)
        layers = []
        for inputs, outputs in pairwise(widths):
            drawn = random.normal(0, inputs**-0.5, (self._members(), outputs, inputs + 1))
            values = torch.tensor(drawn, dtype=torch.float32, device=training.device)
            layers.append((values[..., :-1], values[..., -1:]))
        return layers

    def _train(self, layers: Layers, columns: Tensor, labels: Tensor, iterations: int) -> Layers:
        parts = [part for layer in layers for part in layer]
        sizes = [part.numel() for part in parts]
        # A bias counts as a layer with one input, so its prior is weak.
        precision = self.penalty * np.repeat([part.shape[-1] for part in parts], sizes)
        truth = functional.one_hot(labels, parts[-1].shape[1]).T.float().contiguous()

        def unpack(flat: Tensor) -> Layers:
            views = [x.view(part.shape) for x, part in zip(flat.split(sizes), parts, strict=True)]
            return list(zip(views[::2], views[1::2], strict=True))

        def objective(values: Floats) -> tuple[float, Floats]:
            flat = columns.new_tensor(values, requires_grad=True)
            unpacked, loss = unpack(flat), precision @ values**2 / 2
            for start in range(0, len(labels), 8192):  # in pieces that fit the cache
                piece = slice(start, start + 8192)
                logits = propagate(unpacked, _ACTIVATIONS[self.activation], columns[:, piece])
                entropy = -(logits.log_softmax(1) * truth[:, piece]).sum()
                entropy.backward()
                loss += entropy.item()
            assert flat.grad is not None
            return loss / len(labels), (flat.grad.cpu().numpy() + precision * values) / len(labels)

        first = torch.cat([part.flatten() for part in parts]).double().cpu().numpy()
        with torch.enable_grad():
            best = minimize(
                objective,
                first,
                jac=True,
                method="L-BFGS-B",
                options={"maxiter": iterations, "gtol": 1e-4, "ftol": 1e-7},
            )
        return unpack(columns.new_tensor(best.x))


class Ensemble(MLP):
    """A deep ensemble (Lakshminarayanan et al. 2017): MLPs from different starts, averaged."""

    members: Count = 5

    def _members(self) -> int:
        return self.members
