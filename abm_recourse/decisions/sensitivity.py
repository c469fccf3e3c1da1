"""Which unknown matters most to the gain from advice, and where there is a loss instead."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from abm_recourse.arrays import Floats, Mask
from abm_recourse.decisions import draws
from abm_recourse.decisions.factors import Factor
from abm_recourse.decisions.question import Question
from abm_recourse.studies import intervals

SEED = "seed"  # the factor that stands for all of a run's chance
_DEEP_FROM = 200  # draws, with which a tree may have three levels

Row = dict[str, Any]


def indices(question: Question, chosen: Floats, crossed: Floats, seed: int) -> list[Row]:
    """Sobol indices of some values, largest first. None if one is missing, or all are equal."""
    if not question.unknowns:
        return []
    design = np.column_stack([chosen[::2], crossed.reshape(len(chosen) // 2, -1), chosen[1::2]])
    if not np.isfinite(design).all() or np.ptp(chosen) <= 1e-12 * np.abs(chosen).max():
        return []
    problem = draws.problem(len(question.unknowns))
    found = intervals.sobol_indices(problem, design.ravel(), draws.library_seed(seed, "resamples"))
    rows: list[Row] = [
        {"unknown": key} | {name: float(column[at]) for name, column in found.items()}
        for at, key in enumerate((*question.unknowns, SEED))
    ]
    return sorted(rows, key=lambda row: -row["total"])


def regions(
    question: Question, sample: Sequence[draws.Draw], differences: Floats, resampled: Floats
) -> list[Row]:
    """The leaves of a tree that tells draws where the winner loses from the rest, worst first.

    It is grown on one half of the draws. Its figures come from the other half, since a tree finds
    a corner of losses even in noise.
    """
    from sklearn.tree import DecisionTreeClassifier

    if not question.unknowns or not np.isfinite(differences).all():
        return []
    loses = question.sign * differences < 0
    columns = list(_columns(question))
    table = np.empty((len(sample), len(columns)))
    for at, (factor, choice) in enumerate(columns):
        positions = np.array([draw.positions[factor.key] for draw in sample])
        table[:, at] = positions if choice is None else positions == choice
    model = DecisionTreeClassifier(
        max_depth=3 if len(sample) >= _DEEP_FROM else 2,
        min_samples_leaf=max(len(sample) // 20, 3),
        random_state=0,
    )
    tree = model.fit(table[::2], loses[::2]).tree_

    def verdicts(node: int) -> set[int]:
        if tree.children_left[node] < 0:
            return {int(tree.value[node].argmax())}
        return verdicts(tree.children_left[node]) | verdicts(tree.children_right[node])

    def leaves(node: int, inside: Mask, where: Row) -> Iterator[tuple[Mask, Row]]:
        if len(verdicts(node)) == 1:  # a split that changes no verdict says nothing
            yield inside, where
            return
        edge = tree.threshold[node]
        below = table[:, tree.feature[node]] <= edge
        factor, choice = columns[int(tree.feature[node])]
        lower, upper = (_narrowed(where, factor, choice, int(edge), x) for x in ("high", "low"))
        yield from leaves(tree.children_left[node], inside & below, lower)
        yield from leaves(tree.children_right[node], inside & ~below, upper)

    rows = []
    for inside, where in leaves(0, np.ones(len(sample), dtype=bool), {}):
        unseen = inside & (np.arange(len(sample)) % 2 == 1) if where else inside
        if unseen.any():
            gap = intervals.of_score(differences[unseen], resampled=resampled[unseen])
            rows.append(
                {"where": where, "share": float(inside.mean())}
                | {"draws": int(unseen.sum()), "losses": int(loses[unseen].sum())}
                | dict(zip(("difference", "difference_low", "difference_high"), gap, strict=True))
            )
    return sorted(rows, key=lambda row: question.sign * row["difference"])


def _columns(question: Question) -> Iterator[tuple[Factor, int | None]]:
    """An unknown's position; or, if its choices have no order, whether it is each of them."""
    for factor in question.unknowns.values():
        choices: Sequence[int | None] = [None] if factor.ordered else range(factor.size)
        yield from ((factor, choice) for choice in choices)


def _narrowed(where: Row, factor: Factor, choice: int | None, edge: int, side: str) -> Row:
    """The conditions on one side of a split: a `low` and a `high`, or the `choices` that remain."""
    old = where.get(factor.key, {})
    if choice is None:
        return where | {factor.key: old | {side: factor.label(edge + (side == "low"))}}
    left = old.get("choices", [factor.label(at) for at in range(factor.size)])
    kept = [label for label in left if (label == factor.label(choice)) == (side == "low")]
    return where | {factor.key: {"choices": kept}}
