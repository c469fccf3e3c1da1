"""Which policies to try next. Optuna's Parzen estimator proposes them, from the ranks so far."""

import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from abm_recourse.decisions.factors import Factor

Point = tuple[int, ...]  # a position for each lever

AT_RANDOM = 8  # policies, before the estimator has anything to learn from


@contextmanager
def _quiet_optuna() -> Iterator[Any]:
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            yield optuna
    finally:
        optuna.logging.set_verbosity(verbosity)


def propose(
    levers: Sequence[Factor], ranks: dict[Point, int], count: int, seed: int
) -> list[Point]:
    """Up to `count` untried points. They depend on the arguments alone, and fewer are a prefix.

    Ranks let the limits and the objective count in one order, whatever their units. The estimator
    finds the right region but often not its peak, so every other point is next to the best yet.
    """
    with _quiet_optuna() as optuna:
        kinds = optuna.distributions
        space = {
            str(at): kinds.IntDistribution(0, lever.size - 1)
            if lever.ordered
            else kinds.CategoricalDistribution(range(lever.size))
            for at, lever in enumerate(levers)
        }
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=AT_RANDOM, seed=seed, multivariate=True, constant_liar=True
        )
        study = optuna.create_study(sampler=sampler)
        for point, rank in ranks.items():
            params = dict(zip(space, point, strict=True))
            study.add_trial(optuna.create_trial(params=params, distributions=space, value=rank))
        taken = set(ranks)
        proposed = []
        for number in range(count):
            if number % 2 == 0 and len(ranks) >= AT_RANDOM:
                wanted = min(ranks, key=ranks.__getitem__)
            else:
                params = study.ask(space).params
                wanted = tuple(params[name] for name in space)
            untried = _nearest_untried(wanted, levers, taken)
            if untried is None:
                break
            taken.add(untried)
            proposed.append(untried)
    return proposed


def _nearest_untried(point: Point, levers: Sequence[Factor], taken: set[Point]) -> Point | None:
    """Trying a policy again would give the very same runs."""
    queue = deque([point])
    seen = {point}
    while queue:
        point = queue.popleft()
        if point not in taken:
            return point
        for at, lever in enumerate(levers):
            for position in (point[at] - 1, point[at] + 1) if lever.ordered else range(lever.size):
                neighbour = (*point[:at], position, *point[at + 1 :])
                if 0 <= position < lever.size and neighbour not in seen:
                    seen.add(neighbour)
                    queue.append(neighbour)
    return None
