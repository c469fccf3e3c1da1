"""A small variational autoencoder of the step-0 rows, for search along the data."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from abm_recourse.classifiers.network import tame
from abm_recourse.generators.adam import Adam
from abm_recourse.generators.terms import Ground

_HIDDEN, _CODES, _EXAMPLES = 32, 8, 16
_STEPS, _BATCH, _RATE = 250, 128, 0.05
_NOISE = 0.2  # what the decoder may leave unexplained, in standard deviations of a column


class Autoencoder:
    """It models the columns that people can change, given those that they cannot.

    Numbers pass through an arcsinh and are standardised. A category decodes to its levels' chances.
    """

    @classmethod
    def of(cls, ground: Ground) -> "Autoencoder":
        return ground.problem.reference.once("autoencoder", lambda: cls(ground))

    def __init__(self, ground: Ground) -> None:
        schema, rows = ground.problem.schema, ground.problem.reference.rows
        random = ground.problem.streams.generator("autoencoder")
        x, self.numeric = ground.encode(rows), ground.by_column(schema.numeric) > 0
        self.centre = tame(x).mean(0) * self.numeric
        self.scale = tame(x).std(0, correction=0).clamp(min=0.1).where(self.numeric, 1)
        self.limits = self._standard(x).aminmax(dim=0)
        self.blocks = ground.by_column(np.eye(rows.shape[1])[schema.rules.levels > 0])
        self.one_hot = self.blocks.sum(0) > 0
        free = schema.mutable.copy()
        free[[link.feature for link in schema.links]] = True  # they would give their sources away
        self.given = 1 - ground.by_column(free)
        self.size = int(np.clip(schema.mutable.sum() // 2, 1, _CODES))

        width = x.shape[1]
        sizes = [(width, _HIDDEN), (_HIDDEN, 2 * self.size)]
        sizes += [(self.size + width, _HIDDEN), (_HIDDEN, width)]
        self.shapes = [shape for fan, out in sizes for shape in ((out, fan), (out,))]
        drawn = [random.normal(0, s[-1] ** -0.5, s).ravel() * (len(s) - 1) for s in self.shapes]
        known = ground.by_column(schema.known(rows) & free)
        with torch.enable_grad():
            self._train(ground.tensor(np.concatenate(drawn)), self._standard(x), known, random)
        # Beyond the usual codes the decoder runs into the data's limits, and has no gradient.
        self.usual = self.encode(x).quantile(x.new_tensor([0.01, 0.99]), 0).unbind()
        self.favourable = self.encode(ground.encode(random.choice(ground.favourable, _EXAMPLES)))

    def encode(self, x: Tensor) -> Tensor:
        """The likeliest code of each encoded row."""
        return self._network(0, self._standard(x))[..., : self.size]

    def decode(self, codes: Tensor, own: Tensor) -> Tensor:
        """The rows that `codes` stand for, among people with the fixed features of `own`."""
        values = self._generate(codes, self._standard(own)).clamp(*self.limits)
        return torch.sinh(values * self.scale + self.centre).where(self.numeric, values)

    def error(self, x: Tensor, known: Tensor) -> Tensor:
        """The squared error of reconstruction over the `known` columns, in standard units."""
        values = self._standard(x)
        rebuilt = self._generate(self._network(0, values)[..., : self.size], values)
        return ((rebuilt - values).square() * known).sum(-1)

    def _standard(self, x: Tensor) -> Tensor:
        return ((tame(x) - self.centre) / self.scale).where(self.numeric, x)

    def _network(self, first: int, values: Tensor) -> Tensor:
        hidden = functional.silu(functional.linear(values, *self.weights[first : first + 2]))
        return functional.linear(hidden, *self.weights[first + 2 : first + 4])

    def _generate(self, codes: Tensor, values: Tensor) -> Tensor:
        given = (values * self.given).expand(*codes.shape[:-1], -1)
        outputs = self._network(4, torch.cat([codes, given], -1))
        if not len(self.blocks):
            return outputs
        odds = outputs.clamp(-20, 20).exp()
        return (odds / (odds @ self.blocks.T @ self.blocks + ~self.one_hot)).where(
            self.one_hot, outputs
        )

    def _unpack(self, flat: Tensor) -> None:
        parts = flat.split([int(np.prod(shape)) for shape in self.shapes])
        self.weights = [part.view(shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def _train(
        self, flat: Tensor, values: Tensor, known: Tensor, random: np.random.Generator
    ) -> None:
        adam = Adam(flat, (0.9, 0.99))
        squared, logged = known * ~self.one_hot / (2 * _NOISE**2), known * self.one_hot * values
        for step in range(_STEPS):
            self._unpack(flat.requires_grad_())
            batch = torch.as_tensor(random.integers(len(values), size=_BATCH), device=flat.device)
            seen = values[batch]
            mean, log_spread = self._network(0, seen).chunk(2, -1)
            spread = log_spread.clamp(max=2).exp()
            rebuilt = self._generate(
                mean + spread * flat.new_tensor(random.normal(size=mean.shape)), seen
            )
            loss = ((rebuilt - seen).square() * squared[batch]).sum()
            if len(self.blocks):
                loss = loss - (rebuilt.clamp(min=1e-20).log() * logged[batch]).sum()
            loss = loss + ((mean.square() + spread.square()) / 2 - log_spread).sum()
            gradient, rate = adam.step(
                torch.autograd.grad(loss, flat)[0], _RATE * (1 - step / _STEPS)
            )
            flat = flat.detach() - rate * gradient
        self._unpack(flat)
