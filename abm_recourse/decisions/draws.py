"""Draws: a value for each unknown, and a seed. Every policy meets the same ones."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import qmc

from abm_recourse.arrays import Floats
from abm_recourse.decisions.factors import Factor, at_quantiles
from abm_recourse.streams import Streams

MAX_SEED = 10**12
_SEEDS = 10**6  # that belong to a decision: the first half to its search, the rest to fresh runs


class Draw(NamedTuple):
    positions: dict[str, int]  # of the unknowns
    seed: int


class DrawPair(NamedTuple):
    """Two fresh draws, and for each unknown and then the seed, the first with the second's."""

    first: Draw
    second: Draw
    crossed: list[Draw]


def library_seed(seed: int, purpose: str, number: int = 0) -> int:
    """Never 0, which SALib takes for no seed."""
    return int(Streams(seed).key(purpose, number)) % (2**31 - 1) + 1


def _draw(unknowns: Mapping[str, Factor], quantiles: Floats, seed: int) -> Draw:
    return Draw(at_quantiles(unknowns, quantiles.tolist()), seed)


def for_search(unknowns: Mapping[str, Factor], count: int, seed: int) -> list[Draw]:
    """The first points of a scrambled Sobol sequence."""
    random = np.random.default_rng(library_seed(seed, "search draws"))
    sequence = qmc.Sobol(max(len(unknowns), 1), rng=random)
    points = sequence.random_base2(math.ceil(math.log2(count)))[:count]
    return [_draw(unknowns, point, seed * _SEEDS + at) for at, point in enumerate(points)]


def problem(unknowns: int) -> dict[str, Any]:
    """As SALib describes it. The seed is the last factor."""
    count = unknowns + 1
    return {"num_vars": count, "names": [*map(str, range(count))], "bounds": [[0, 1]] * count}


def fresh(unknowns: Mapping[str, Factor], count: int, seed: int) -> list[DrawPair]:
    """Saltelli's design, whose two independent halves also serve to judge the winner."""
    from SALib.sample import sobol

    size = 2 ** math.ceil(math.log2(count))
    design = sobol.sample(
        problem(len(unknowns)), size, calc_second_order=False, seed=library_seed(seed, "fresh")
    )
    pairs = []
    for at, rows in enumerate(design.reshape(size, len(unknowns) + 3, -1)[:count]):
        first_seed = seed * _SEEDS + _SEEDS // 2 + 2 * at
        seeds = [first_seed] * (len(unknowns) + 1) + [first_seed + 1] * 2
        first, *crossed, second = (_draw(unknowns, *x) for x in zip(rows, seeds, strict=True))
        pairs.append(DrawPair(first, second, crossed if unknowns else []))
    return pairs
