"""Advice from a tree model's own cut points."""

from typing import Annotated, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import Field
from scipy.special import expit

from abm_recourse.arrays import Floats, Mask
from abm_recourse.classifiers import tree_reader
from abm_recourse.classifiers.base import Classifier, Fitted
from abm_recourse.classifiers.leaves import Leaves
from abm_recourse.classifiers.libraries.grove import Unreadable
from abm_recourse.classifiers.predictor import Certain
from abm_recourse.data.dataset import Dataset
from abm_recourse.generators.base import Generator
from abm_recourse.generators.problem import MARGIN, SAFE, Problem
from abm_recourse.generators.trees.options import prepare
from abm_recourse.generators.trees.position import nowhere
from abm_recourse.generators.trees.search import Ground, blank, search
from abm_recourse.settings import InputError

_UNIT = 2.0**40  # the largest possible sum, in the whole numbers that the search adds up
_SAMPLE = 200  # rows from which several sums are merged into one
_ROUNDS = 6  # of searching, when one sum only approximates the score


class Trees(Generator):
    """The cheapest accepted row that a search among the model's own cut points finds.

    It reads forests and boosted trees, also behind encoders, scalers and calibration. The search
    proves nothing, but mostly ends at the optimum.

    Args:
        patience: Fresh starts in a row that bring nothing cheaper, before a person's search ends.
            It is five times as many while there is no advice at all.
    """

    patience: Annotated[int, Field(ge=1, le=1_000_000)] = 10

    def _obstacle(self, classifier: Classifier, dataset: Dataset) -> str | None:
        obstacle = tree_reader.obstacle(classifier)
        return obstacle and f"cannot read the classifier {classifier.kind}, as {obstacle}"

    def _try(self, fitted: Fitted, rows: Floats) -> None:
        if not isinstance(fitted, Certain):
            _read(fitted, rows, rows)

    def propose(self, problem: Problem) -> Floats:
        if isinstance(problem.classifier, Certain):
            return problem.rows
        model = _read(problem.classifier, problem.reference.rows, problem.rows)
        leaves, encoding = model.leaves, problem.encoding
        merged = leaves.values @ model.weights
        largest = np.zeros(leaves.trees[-1] + 1)
        np.maximum.at(largest, leaves.trees, np.abs(merged))
        unit = _UNIT / (largest.sum() or 1.0)
        lifts = (
            merged - (np.bincount(leaves.trees, merged) / np.bincount(leaves.trees))[leaves.trees]
        )
        links, units, options = prepare(leaves, encoding)
        moves = np.append(units.price > 0, np.zeros(len(leaves.joints), dtype=bool))
        moves[links.table[:, 0]] = True
        edges, position = nowhere(leaves.edges, np.rint(merged * unit).astype(np.int64), moves)
        own = edges._replace(of_cell=edges.of_cell.copy(), by_cell=edges.by_cell.copy())
        ground = Ground(
            own, links, units, options, position, lifts, problem.schema.rules.max_features
        )

        def cheapest(part: Problem, needs: Floats) -> Floats:
            rows = part.rows.copy()
            far = 1e14 * units.fine  # steps are counted in floats
            low, high = np.clip(part.schema.box(rows), rows - far, rows + far)
            people = rows, part.known, leaves.cells(rows), low, high
            whole = np.ceil((needs * unit).clip(-2 * _UNIT, 2 * _UNIT)).astype(np.int64)
            seeds = (part.uniform("trees") * 2**53).astype(np.int64)
            search(ground, blank(ground), edges, people, whole, seeds, self.patience)
            return rows

        if len(model.weights) == 1:
            need = _needs(model, leaves.intercepts[None], problem.bar)
            return cheapest(problem, np.repeat(need, len(problem.rows)))

        # Aim where the score would do, judging from the last row found, until that aim stays.
        best, costs = problem.rows.copy(), np.full(len(problem.rows), np.inf)
        todo, rows, tried = np.arange(len(best)), problem.rows, np.full(len(best), np.nan)
        for _ in range(_ROUNDS):
            needs = _needs(model, leaves.sums(rows), problem.bar)
            fresh = ~np.isclose(needs, tried, rtol=0, atol=1e-5 * largest.sum())
            if not fresh.any():
                break
            todo, tried = todo[fresh], needs[fresh]
            part = problem.subset(todo)
            rows = cheapest(part, tried)
            cost = encoding.cost(part.rows, rows)
            accepted = leaves.score(leaves.sums(rows)) - problem.bar >= MARGIN
            better = accepted & (cost > 0) & (cost < costs[todo])
            best[todo[better]], costs[todo[better]] = rows[better], cost[better]
        return best


class _Model(NamedTuple):
    leaves: Leaves
    reference: Floats  # the rows that it was read with
    gaps: Mask  # the features whose missing value has been read
    weights: Floats  # that merge the model's sums into one, which rises with the score
    direction: Floats  # how the sums usually change as the merged one rises by 1


_READ: WeakKeyDictionary[Fitted, _Model] = WeakKeyDictionary()


def _read(fitted: Fitted, reference: Floats, rows: Floats) -> _Model:
    """Once for each classifier, unless someone lacks a value that nobody lacked before."""
    gaps = np.isnan(reference).any(axis=0) | np.isnan(rows).any(axis=0)
    known = _READ.get(fitted)
    if known and (known.gaps >= gaps).all() and np.array_equal(known.reference, reference, True):
        return known
    try:
        leaves = tree_reader.read_leaves(fitted, reference, gaps)
    except Unreadable as error:
        problem = f"trees cannot read the classifier, as {error}"
        raise InputError(f"{problem}. growing_spheres would work.", "generator") from error
    sums = leaves.sums(reference[:: -(-len(reference) // _SAMPLE)])
    # Wide steps, since isotonic calibration is flat almost everywhere.
    nudges = np.eye(sums.shape[1]) * (sums.std(axis=0).max() or 1.0)
    weights = np.array(
        [np.mean(_chance(leaves, sums + x) - _chance(leaves, sums - x)) for x in nudges]
    )
    weights = weights / np.abs(weights).max() if weights.any() else np.ones(len(weights))
    direction = (np.atleast_2d(np.cov(sums.T)) + 1e-9 * np.eye(len(weights))) @ weights
    _READ[fitted] = _Model(leaves, reference, gaps, weights, direction / (direction @ weights))
    return _READ[fitted]


def _chance(leaves: Leaves, sums: Floats) -> Floats:
    return np.asarray(expit(leaves.score(sums)))


def _needs(model: _Model, sums: Floats, bar: float) -> Floats:
    """The merged sum of leaves at which the score clears the bar, on a line through each of `sums`."""
    leaves, count = model.leaves, len(sums)
    start = (sums - leaves.intercepts) @ model.weights
    reach = np.abs(leaves.values @ model.weights).max() * (leaves.trees[-1] + 1) + 1
    low, width = np.full(count, -reach), 2 * reach
    pieces = max(2, 1024 // count)
    while width > 1e-7:
        width /= pieces
        merged = low[:, None] + width * np.arange(1, pieces + 1)
        points = sums[:, None] + (merged - start[:, None])[..., None] * model.direction
        passes = leaves.score(points.reshape(-1, sums.shape[1])).reshape(count, -1) - bar >= SAFE
        low += width * np.where(passes.any(axis=1), passes.argmax(axis=1), pieces - 1)
    return low + width
