"""Karimi, Schölkopf and Valera (2021): advice that counts on its side effects."""

import itertools
from dataclasses import dataclass, fields
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.classifiers.base import Classifier
from abm_recourse.data.causes.carrying import Causes
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.links import consequences
from abm_recourse.data.features.schema import changed
from abm_recourse.generators.base import Generator
from abm_recourse.generators.path import cross, walk
from abm_recourse.generators.problem import MARGIN, Problem
from abm_recourse.generators.terms import Ground, Point
from abm_recourse.generators.wachter import Wachter

_ENUMERATED = 4  # with up to this many children to act on, every set of them is tried
_TOKEN = 1e-3  # in scaled units: a change that only keeps a feature from following its parents


@dataclass(frozen=True, eq=False, kw_only=True)
class _Intervention(Problem):
    """A problem in which each person sets the features `acts`, and the others follow."""

    acts: Mask

    def subset(self, which: Ints | slice) -> "_Intervention":
        return _intervention(super().subset(which), self.acts[which])

    def enforce(self, wanted: Floats) -> Floats:
        return super().enforce(np.where(self.acts, wanted, self.rows))


def _intervention(problem: Problem, acts: Mask) -> _Intervention:
    given = {field.name: getattr(problem, field.name) for field in fields(Problem)}
    return _Intervention(**given, acts=np.broadcast_to(acts, problem.rows.shape))


def causes_of(problem: Problem) -> Causes:
    assert problem.schema.causes is not None
    return problem.schema.causes


def nodes_at(ground: Ground, x: Tensor) -> Tensor:
    """Encoded rows (person, column) as the graph reads them: see `Schema.nodes`."""
    problem = ground.problem
    encoding = problem.encoding
    rows = encoding.decode(x.detach().cpu().numpy(), problem.rows)
    has_slope = ground.tensor(encoding.scale * (problem.known & problem.schema.numeric))
    slopes = (x - x.detach())[:, encoding.first] * has_slope
    return ground.tensor(problem.schema.nodes(rows)) + torch.nn.functional.pad(slopes, (0, 1))


class Causal(Generator):
    """The cheapest action that is accepted after its side effects (Karimi et al. 2021).

    It needs `data.causes`. Setting a feature cuts it off from its parents, so the search is run for
    each set of children that one might act on, as in the authors' code. With more than four such
    children it adds or drops one at a time instead. Where equations curve, the search is local.
    The lender cannot know who will really improve, so it counts on nothing that would follow from
    a change of label.
    """

    needs_gradients: ClassVar[bool] = True
    knows_causes: ClassVar[bool] = True

    def _obstacle(self, classifier: Classifier, dataset: Dataset) -> str | None:
        if dataset.schema.causes is None:
            return "needs to know what causes what: set data.causes"
        return super()._obstacle(classifier, dataset)

    def _levers(self, problem: Problem) -> Mask:
        """The features that advice may act on."""
        return problem.schema.mutable

    def _slack(self, ground: Ground, results: Tensor) -> Tensor:
        """Positive for each of the encoded `results` that will do."""
        return ground.classifier.forward(results) - ground.problem.bar

    def _first_guess(self, problem: Problem) -> Floats:
        """So that knowing the causes never makes advice dearer."""
        return problem.enforce(Wachter().propose(problem)[:, 0])

    def propose(self, problem: Problem) -> Floats:
        levers = self._levers(problem)
        children = np.flatnonzero(levers & causes_of(problem).downstream(np.flatnonzero(levers)))
        roots = levers & ~np.isin(np.arange(len(levers)), children)
        candidates = [self._first_guess(problem)]
        with torch.enable_grad():
            if len(children) <= _ENUMERATED:
                for chosen in itertools.product((False, True), repeat=len(children)):
                    acts = roots.copy()
                    acts[children] = chosen
                    candidates.append(self._search(_intervention(problem, acts)))
            else:
                candidates += [self._climb(problem, acts, children) for acts in (roots, levers)]
            best = self._cheapest(problem, candidates)
            # Fresh starts are slow, and most sets that fail have no way across at all.
            if len(stuck := np.flatnonzero(~changed(problem.rows, best).any(axis=1))):
                rest = problem.subset(stuck)
                retried = self._search(_intervention(rest, levers), restart=True)
                best[stuck] = self._cheapest(rest, [retried])
        return best

    def _cheapest(self, problem: Problem, candidates: list[Floats]) -> Floats:
        """Each person's own row where none will do."""
        costs = np.array([self._cost(problem, actions) for actions in candidates])
        best = np.array(candidates)[costs.argmin(axis=0), np.arange(len(problem.rows))]
        return np.where(np.isfinite(costs.min(axis=0))[:, None], best, problem.rows)

    def _climb(self, problem: Problem, start: Mask, children: Ints) -> Floats:
        """Add or drop one child at a time, for as long as that makes someone's action cheaper."""
        acts = np.tile(start, (len(problem.rows), 1))
        best = self._search(_intervention(problem, acts))
        lowest = self._cost(problem, best)
        untried = np.full(len(best), len(children))
        for child in itertools.cycle(children):
            if not len(todo := np.flatnonzero(untried)):
                break
            part = problem.subset(todo)
            flipped = acts[todo] ^ (np.arange(len(start)) == child)
            actions = self._search(_intervention(part, flipped))
            costs = self._cost(part, actions)
            better = costs < lowest[todo] * (1 - 1e-4)
            acts[todo[better]] = flipped[better]
            best[todo[better]] = actions[better]
            lowest[todo[better]] = costs[better]
            untried[todo[better]] = len(children)
            untried[todo] -= 1
        return best

    def _search(self, problem: _Intervention, restart: bool = False) -> Floats:
        if restart:
            actions = cross(problem, problem.rows, self._goal, trim=True, curved=True)
        else:
            actions = walk(problem, problem.rows, self._goal, curved=True)[0]
        actions = problem.enforce(actions)
        for link in causes_of(problem).children:
            actions = self._hold(problem, actions, link.feature)
        return actions

    def _hold(self, problem: _Intervention, actions: Floats, child: int) -> Floats:
        """Give a child that was meant to stay put the least change, as only that sets it."""
        follows = changed(actions, problem.schema.carry_out(problem.rows, actions))[:, child]
        due = np.flatnonzero(follows & problem.acts[:, child])
        if not len(due):
            return actions
        part = problem.subset(due)
        token = np.zeros(actions.shape[1])
        token[child] = problem.schema.rules.step[child] or _TOKEN * problem.encoding.scale[child]
        up, down = (part.enforce(actions[due] + way * token) for way in (1, -1))
        rises = self._outcome(part, up) > self._outcome(part, down)
        actions[due] = np.where(rises[:, None], up, down)
        return actions

    def _outcome(self, problem: Problem, actions: Floats, acts: Mask | None = None) -> Floats:
        """The slack of what really follows from `actions`."""
        ground = Ground(problem)
        with torch.no_grad():
            results = ground.encode(problem.schema.carry_out(problem.rows, actions, acts))
            return self._slack(ground, results).cpu().numpy()

    def _cost(self, problem: Problem, actions: Floats) -> Floats:
        """Infinite for an action that will not do."""
        costs = problem.encoding.cost(problem.rows, actions)
        return np.where((self._outcome(problem, actions) >= MARGIN) & (costs > 0), costs, np.inf)

    def _goal(self, point: Point) -> Tensor:
        """The slack of the true result. Its slopes come from the same map, left unrounded."""
        ground = point.ground
        problem = ground.problem
        assert isinstance(problem, _Intervention)
        encoding = problem.encoding
        causes = causes_of(problem)
        acts = ground.by_column(problem.acts | ~problem.schema.mutable) > 0
        x = point.x[:, 0].where(acts, point.x[:, 0].detach())
        actions = problem.enforce(encoding.decode(x.detach().cpu().numpy(), problem.rows))

        before = ground.tensor(problem.schema.nodes(problem.rows))
        known, acted = (ground.tensor(mask * 1.0) > 0 for mask in (problem.known, problem.acts))
        values = consequences(causes.links, before, nodes_at(ground, x), known, torch, True, acted)
        smooth = x.clone()
        for feature, value in values.items():
            smooth[:, encoding.first[feature]] = value.nan_to_num(0, 0, 0) / encoding.scale[feature]
        results = ground.encode(problem.schema.carry_out(problem.rows, actions, problem.acts))
        slack = self._slack(ground, results + (smooth - smooth.detach()))
        return self._with_switches(problem, x, actions, slack)[:, None]

    def _with_switches(
        self, problem: _Intervention, x: Tensor, actions: Floats, slack: Tensor
    ) -> Tensor:
        """An equation has no slope in a category, so try each level of those that it reads."""
        encoding = problem.encoding
        schema = problem.schema
        read = causes_of(problem).is_source & ~schema.numeric
        read &= (problem.acts & problem.known).any(axis=0)
        if not read.any():
            return slack
        slopes = torch.autograd.grad(slack.sum(), x, retain_graph=True)[0].cpu().numpy()
        for feature in np.flatnonzero(read):
            count = len(schema.features[feature].levels)
            who = np.flatnonzero(problem.known[:, feature] & problem.acts[:, feature])
            each = problem.subset(who.repeat(count))
            switched = actions[who.repeat(count)]
            switched[:, feature] = np.tile(np.arange(count), len(who))
            outcomes = self._outcome(each, switched, each.acts).reshape(len(who), count)
            if not schema.rules.levels[feature]:  # two levels share one column
                outcomes = np.diff(outcomes)
            first = encoding.first[feature]
            slopes[who, first : first + outcomes.shape[1]] = outcomes
        return slack.detach() + ((x - x.detach()) * x.new_tensor(slopes)).sum(dim=1)
