"""Advice from a tree model's own cut points."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import expit

from abm_recourse.arrays import Floats, Ints, Mask, spaced
from abm_recourse.classifiers.base import Certain, Classifier, Fitted
from abm_recourse.classifiers.fitted_estimator import FittedEstimator
from abm_recourse.classifiers.reading import tree_reader
from abm_recourse.classifiers.reading.leaves import Leaves
from abm_recourse.classifiers.reading.scorecard import is_additive_kind, may_be_additive, read_terms
from abm_recourse.classifiers.unreadable import Unreadable
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.schema import Schema
from abm_recourse.generators.base import Generator
from abm_recourse.generators.problem import MARGIN, SAFE, Problem
from abm_recourse.generators.trees.options import people_for, prepare
from abm_recourse.generators.trees.position import nowhere
from abm_recourse.generators.trees.search import Board, blank, search_each
from abm_recourse.settings import Rounds

_UNIT = 2.0**40  # the largest possible sum, in the whole numbers that the search adds up
_SAMPLE = 200  # rows from which several sums are merged into one
_ALIKE = 0.98  # the cosine from which two ways to merge them count as one
_ROUNDS = 4  # of searching, when one sum only approximates the score
_LOWER = (0.95, 0.85, 0.7)  # shares of a rise that was enough, which are also tried


class Trees(Generator):
    """The cheapest accepted row that a search among the model's own cut points finds.

    It reads forests and boosted trees, also behind encoders, scalers and calibration, and
    scorecards. The search proves nothing, but mostly ends at the optimum.

    Args:
        patience: Fresh starts in a row that bring nothing cheaper, before a person's search ends.
            It is five times as many while there is no advice at all.
    """

    patience: Rounds = 10

    def _obstacle(self, classifier: Classifier, dataset: Dataset) -> str | None:
        if may_be_additive(classifier) and not classifier.linear and len(dataset.classes) == 2:
            return None
        obstacle = tree_reader.obstacle(classifier)
        return obstacle and f"cannot read the classifier {classifier.kind}, as {obstacle}"

    def _try(self, fitted: Fitted, rows: Floats) -> None:
        if _is_scorecard(fitted):
            _read_scorecard(fitted, rows, fitted.encoding.schema)
        elif not isinstance(fitted, Certain):
            _read(fitted, rows, rows)

    def propose(self, problem: Problem) -> Floats:
        if isinstance(problem.classifier, Certain):
            return problem.rows
        if _is_scorecard(problem.classifier):
            return self._on_scorecard(replace(problem, classifier=problem.classifier.for_advice))
        model = _read(problem.classifier, problem.reference.rows, problem.rows)
        if model.leaves.values.shape[1] == 1:
            (merger,) = model.mergers
            need = _needs(model.leaves, merger, model.leaves.intercepts[None], problem.bar)
            cheapest = _searcher(model.leaves, merger, problem, self.patience)
            return cheapest(problem, np.repeat(need, len(problem.rows)))
        best, costs = problem.rows.copy(), np.full(len(problem.rows), np.inf)
        for merger in model.mergers:
            for who, rows in self._accepted(model.leaves, merger, problem):
                cost = problem.encoding.cost(problem.rows[who], rows)
                better = cost < costs[who]
                best[who[better]], costs[who[better]] = rows[better], cost[better]
        return best

    def _on_scorecard(self, problem: Problem) -> Floats:
        leaves = _read_scorecard(problem.classifier, problem.reference.rows, problem.schema)
        cheapest = _searcher(leaves, _Merger(np.ones(1), np.ones(1)), problem, self.patience)
        own = leaves.sums(problem.rows)[:, 0]
        return cheapest(problem, own + SAFE - problem.margin(problem.rows))

    def _accepted(
        self, leaves: Leaves, merger: "_Merger", problem: Problem
    ) -> Iterator[tuple[Ints, Floats]]:
        """Some people and advice for them, again and again, as the merged sum is only a guide.

        Aim where the score would do, judging from the last row found. Then try some lower aims.
        """
        cheapest = _searcher(leaves, merger, problem, self.patience)
        who, sums = np.arange(len(problem.rows)), leaves.sums(problem.rows)
        own = (sums - leaves.intercepts) @ merger.weights
        tried, enough = np.full((2, len(who)), np.inf)

        def attempt(who: Ints, needs: Floats) -> tuple[Ints, Floats]:
            rows = cheapest(problem.subset(who), needs)
            sums[who] = leaves.sums(rows)
            accepted = leaves.score(sums[who]) - problem.bar >= MARGIN
            enough[who[accepted]] = np.minimum(enough[who], needs)[accepted]
            return who[accepted], rows[accepted]

        for _ in range(_ROUNDS):
            needs = _needs(leaves, merger, sums[who], problem.bar)
            fresh = np.abs(needs - tried[who]) > 1e-4
            who = who[fresh]
            if not len(who):
                break
            tried[who] = needs[fresh]
            yield attempt(who, tried[who])
        who = np.flatnonzero(enough < np.inf)
        rises = (enough - own)[who]
        for share in _LOWER if len(who) else ():
            yield attempt(who, own[who] + share * rises)


class _Merger(NamedTuple):
    """Makes one sum of a model's several, as of three labels or of calibrated folds."""

    weights: Floats  # such that the merged sum rises with the score
    direction: Floats  # how the sums usually change as the merged one rises by 1


def _searcher(
    leaves: Leaves, merger: _Merger, problem: Problem, patience: int
) -> Callable[[Problem, Floats], Floats]:
    """From some of the problem's people, to cheap rows whose merged sums meet their needs."""
    merged = leaves.values @ merger.weights
    largest = np.zeros(leaves.trees[-1] + 1)
    np.maximum.at(largest, leaves.trees, np.abs(merged))
    unit = _UNIT / (largest.sum() or 1.0)
    means = np.bincount(leaves.trees, merged) / np.bincount(leaves.trees)
    links, units, options = prepare(leaves, problem.encoding)
    moves = np.append(units.price > 0, np.zeros(len(leaves.joints), dtype=bool))
    moves[links.table[:, 0]] = True
    edges, position = nowhere(leaves.edges, np.rint(merged * unit).astype(np.int64), moves)
    own = edges._replace(of_cell=edges.of_cell.copy(), by_cell=edges.by_cell.copy())
    lifts, most = merged - means[leaves.trees], problem.schema.rules.max_features
    board = Board(own, links, units, options, position, lifts, most)

    def cheapest(part: Problem, needs: Floats) -> Floats:
        people = people_for(leaves, units, part)
        whole = np.ceil((needs * unit).clip(-2 * _UNIT, 2 * _UNIT)).astype(np.int64)
        seeds = (part.uniform("trees") * 2**53).astype(np.int64)
        search_each(board, blank(board), edges, people, whole, seeds, patience)
        return people[0]

    return cheapest


def _is_scorecard(fitted: Fitted) -> bool:
    return isinstance(fitted, FittedEstimator) and is_additive_kind(fitted.model)


def _read_scorecard(fitted: Fitted, reference: Floats, rules: Schema) -> Leaves:
    if (leaves := read_terms(fitted, reference, rules).leaves) is None:
        raise Unreadable.because("it has no trees, and not every number in it has bins")
    return leaves


class _Model(NamedTuple):
    leaves: Leaves
    reference: Floats  # the rows that it was read with
    gaps: Mask  # the features whose missing value has been read
    mergers: list[_Merger]


_READ: WeakKeyDictionary[Fitted, _Model] = WeakKeyDictionary()


def _read(fitted: Fitted, reference: Floats, rows: Floats) -> _Model:
    """Once for each classifier, unless someone lacks a value that nobody lacked before."""
    gaps = np.asarray(np.isnan(reference).any(axis=0) | np.isnan(rows).any(axis=0))
    known = _READ.get(fitted)
    if known and (known.gaps >= gaps).all() and np.array_equal(known.reference, reference, True):
        return known
    leaves = tree_reader.read_leaves(fitted, reference, gaps)
    sums = leaves.sums(reference[spaced(len(reference), _SAMPLE)])
    _READ[fitted] = _Model(leaves, reference, gaps, _mergers(leaves, sums))
    return _READ[fitted]


def _mergers(leaves: Leaves, sums: Floats) -> list[_Merger]:
    """One for the mean slope of the chance, and one for either extreme where slopes differ much."""
    # Wide steps, since isotonic calibration is flat almost everywhere.
    nudges = np.eye(sums.shape[1]) * (sums.std(axis=0).max() or 1.0)
    slopes = np.transpose([_chance(leaves, sums + x) - _chance(leaves, sums - x) for x in nudges])
    mean = slopes.mean(axis=0)
    weights = [mean / np.linalg.norm(mean) if mean.any() else np.ones(len(mean))]
    across = slopes - np.outer(slopes @ weights[0], weights[0])
    sideways = across @ np.linalg.svd(across, full_matrices=False).Vh[0]
    for side in (sideways, -sideways):
        own = side.clip(min=0) @ slopes
        if mean.any() and 0 < own @ weights[0] < _ALIKE * np.linalg.norm(own):
            weights.append(own / np.linalg.norm(own))
    spread = np.atleast_2d(np.cov(sums.T, bias=True)) + 1e-9 * np.eye(len(mean))
    return [_Merger(x, spread @ x / (x @ spread @ x)) for x in weights]


def _chance(leaves: Leaves, sums: Floats) -> Floats:
    return np.asarray(expit(leaves.score(sums)))


def _needs(leaves: Leaves, merger: _Merger, sums: Floats, bar: float) -> Floats:
    """The merged sum at which the score clears the bar, on a line through each of `sums`."""
    count = len(sums)
    start = (sums - leaves.intercepts) @ merger.weights
    reach = np.abs(leaves.values @ merger.weights).max() * (leaves.trees[-1] + 1) + 1
    low, width = np.full(count, -reach), 2 * reach
    pieces = max(2, 1024 // count)
    while width > 1e-7:
        width /= pieces
        merged = low[:, None] + width * np.arange(1, pieces + 1)
        points = sums[:, None] + (merged - start[:, None])[..., None] * merger.direction
        passes = leaves.score(points.reshape(-1, sums.shape[1])).reshape(count, -1) - bar >= SAFE
        low += width * np.where(passes.any(axis=1), passes.argmax(axis=1), pieces - 1)
    return np.asarray(low + width)
