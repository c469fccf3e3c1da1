"""The variables that gradient descent moves.

A space can `locate` the variables to start from, `decode` them to encoded rows within the rules'
box, and `project` them to the nearest that are allowed. It has `prices`, the cost of a unit of
each variable, if the distance is their weighted L1 norm.
"""

import numpy as np
import torch
from torch import Tensor

from abm_recourse.generators.autoencoder import Autoencoder
from abm_recourse.generators.terms import Ground, Point

_NARROW = 512  # columns up to which a matrix of all their pairs is the quicker way


class _Siblings:
    """Gives each column of a category the sum over that category's columns, and the others 0."""

    def __init__(self, ground: Ground) -> None:
        self._features = len(ground.problem.schema.features)
        self._owner = ground.by_column(np.arange(self._features, dtype=float)).long()
        self._one_hot = ground.by_column(ground.problem.schema.rules.levels > 0)
        self._pairs = None
        if len(self._owner) <= _NARROW:
            same = self._owner[:, None] == self._owner
            self._pairs = same * self._one_hot * self._one_hot[:, None]

    def __call__(self, values: Tensor) -> Tensor:
        if self._pairs is not None:
            return values @ self._pairs
        owner = self._owner.expand_as(values)
        sums = values.new_zeros(*values.shape[:-1], self._features)
        return sums.scatter_add(-1, owner, values * self._one_hot).gather(-1, owner) * self._one_hot


class FeatureSpace:
    """The change to each column. A category may be a mixture of levels until it is rounded."""

    def __init__(self, ground: Ground) -> None:
        problem, encoding = ground.problem, ground.problem.encoding
        rules, owner = problem.schema.rules, encoding.owner
        one_hot = rules.levels[owner] > 0
        level = np.arange(len(owner)) - encoding.first[owner]
        low, high = (limit[:, owner] for limit in problem.schema.box(problem.rows))
        own = problem.rows[:, owner]
        open_levels = (low <= level) & (level <= high) & (level != own)
        open_levels[:, one_hot] &= rules.permitted[owner[one_hot], level[one_hot]]
        down = np.where(one_hot, 0, (low - own) / encoding.scale[owner])
        up = np.where(one_hot, open_levels, (high - own) / encoding.scale[owner])
        flags = ((0, 0), (0, len(encoding.gaps)))
        self.low, self.high = (
            ground.tensor(np.pad(np.where(np.isnan(own), 0, limit), flags))[:, None]
            for limit in (down, up)
        )
        self.start = ground.start
        self.prices: Tensor | None = ground.by_column(encoding.prices)
        self.siblings = _Siblings(ground) if one_hot.any() else None

    def locate(self, x: Tensor) -> Tensor:
        return self.project(x - self.start)

    def decode(self, variables: Tensor) -> Tensor:
        if self.siblings is None:
            return self.start + variables
        # The person's own level keeps whatever weight the others have not taken.
        return self.start + variables - self.start * self.siblings(variables)

    def project(self, variables: Tensor) -> Tensor:
        variables = torch.clamp(variables, self.low, self.high)
        if self.siblings is None:
            return variables
        return variables / self.siblings(variables).clamp(min=1)


class LatentSpace:
    """An autoencoder's codes. What they decode to is held within what the rules allow."""

    prices: Tensor | None = None

    def __init__(self, ground: Ground) -> None:
        self.ground = ground
        self.features, self.autoencoder = FeatureSpace(ground), Autoencoder.of(ground)

    def locate(self, x: Tensor) -> Tensor:
        # The data may bend away from the boundary, so a descent from x's own code can get stuck.
        # Of that code and some favourable people's, take the cheapest that is accepted.
        ground, autoencoder = self.ground, self.autoencoder
        others = autoencoder.favourable.expand(len(x), -1, -1)
        codes = self.project(torch.cat([autoencoder.encode(x), others], 1))
        point = Point(ground, ground.follow(self.decode(codes), ground.start))
        best = (point.distance + 1e4 * (-point.f).relu()).argmin(1)
        return codes.take_along_dim(best[:, None, None], 1)

    def decode(self, variables: Tensor) -> Tensor:
        decoded = self.autoencoder.decode(variables, self.features.start)
        return self.features.decode(self.features.locate(decoded))

    def project(self, variables: Tensor) -> Tensor:
        return variables.clamp(*self.autoencoder.usual)
