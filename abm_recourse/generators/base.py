"""The generator protocol, and the one check that all advice passes."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.classifiers.base import Classifier, Fitted
from abm_recourse.classifiers.fitted_linear import FittedLinear
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.schema import changed
from abm_recourse.generators.problem import MARGIN, Problem
from abm_recourse.settings import InputError, Part

# Why a request ended as it did, and the status that goes with each reason.
REASONS = {
    "": "found",
    "the search found no accepted row": "not_found",
    "the proposal was rejected once the rules were applied": "not_found",
    "no feature may change": "infeasible",
    "no permitted row is accepted": "infeasible",
    "the reasons name nothing that the person can improve": "not_found",
}
FOUND, NO_PROPOSAL, REJECTED, FROZEN, PROVEN, NO_LEVER = range(len(REASONS))


class Proposal(NamedTuple):
    """Rows, from a generator that can also prove for whom no advice exists."""

    rows: Floats
    infeasible: Mask


class Generator(Part):
    """Settings of a method that tells rejected people what to change."""

    needs_gradients: ClassVar[bool] = False
    knows_causes: ClassVar[bool] = False  # if so, its actions are judged with their side effects
    promises: ClassVar[bool] = True  # if not, its advice is given even where it is not accepted

    @abstractmethod
    def propose(self, problem: Problem) -> Floats | Proposal:
        """Rows as (person, feature) or (person, option, feature); an unchanged row for none.

        They need not obey the rules or be valid: `advise` sees to both.
        """

    def check(self, classifier: Classifier, dataset: Dataset) -> None:
        """Raise an `InputError` if this generator cannot work with that classifier or data."""
        if obstacle := self._obstacle(classifier, dataset):
            working = ", ".join(working_kinds(classifier, dataset))
            raise InputError(f"{self.kind} {obstacle}. These would work: {working}.")

    def _obstacle(self, classifier: Classifier, dataset: Dataset) -> str | None:
        if self.needs_gradients and not classifier.differentiable:
            return f"needs gradients, which the classifier {classifier.kind} does not have"
        return None

    def _try(self, fitted: Fitted, rows: Floats) -> None:
        """Raise an `InputError` for an obstacle that shows only in a user's fitted model."""
        if self.needs_gradients and isinstance(fitted, FittedLinear):
            fitted.check()

    def batch_size(self, width: int) -> int | None:
        """How many people to advise at once, at `width` encoded columns. None for all."""
        return min(16_384, max(2**21 // width, 1))


def working_kinds(classifier: Classifier, dataset: Dataset) -> list[str]:
    """The generators that, with their default settings, can work with that classifier and data."""
    working = []
    for name, kind in Generator.kinds().items():
        with suppress(InputError):  # a user's own may need settings, or have its own `check`
            if not kind()._obstacle(classifier, dataset):
                kind().check(classifier, dataset)
                working.append(name)
    return working


@dataclass(frozen=True, eq=False)
class Counterfactuals:
    """Checked advice, cheapest option first. An empty place holds the person's own row."""

    rows: Floats  # (person, option, feature)
    costs: Floats  # (person, option); infinite in an empty place
    scores: Floats  # (person, option)
    reasons: Ints  # positions in REASONS

    @property
    def found(self) -> Mask:
        return np.asarray(self.reasons == FOUND)

    def __getitem__(self, people: Ints | slice) -> "Counterfactuals":
        return Counterfactuals(
            self.rows[people], self.costs[people], self.scores[people], self.reasons[people]
        )


def assembled(
    rows: Floats, parts: Sequence[tuple[Ints | slice, Counterfactuals]]
) -> Counterfactuals:
    """The advice for people at `rows`, from parts that each have it for some rising positions."""
    if len(parts) == 1:
        return parts[0][1]
    count, options = len(rows), max((part.costs.shape[1] for _, part in parts), default=1)
    whole = Counterfactuals(
        np.repeat(rows[:, None], options, axis=1),
        np.full((count, options), np.inf),
        np.full((count, options), np.nan),
        np.empty(count, dtype=np.int8),
    )
    for people, part in parts:
        place = people, slice(part.costs.shape[1])
        whole.rows[place], whole.reasons[people] = part.rows, part.reasons
        whole.costs[place], whole.scores[place] = part.costs, part.scores
    return whole


def advise(generator: Generator, problem: Problem) -> Counterfactuals:
    """Ask a generator, and keep only the advice that obeys every rule and is accepted."""
    count = len(problem.rows)
    size = generator.batch_size(problem.encoding.width) or max(count, 1)
    checked = []
    for start in range(0, count, size):
        part = problem.subset(people := slice(start, start + size))
        checked.append((people, _check(part, generator.propose(part), generator)))
    return assembled(problem.rows, checked)


def _check(problem: Problem, proposal: Floats | Proposal, generator: Generator) -> Counterfactuals:
    before = problem.rows[:, None]
    proposed = np.asarray(proposal.rows if isinstance(proposal, Proposal) else proposal, float)
    if proposed.ndim == 2:
        proposed = proposed[:, None]
    if proposed.ndim == 3 and not proposed.shape[1]:
        proposed = before
    if proposed.ndim != 3 or proposed.shape[::2] != problem.rows.shape:
        shapes = f"an array of shape {proposed.shape} for rows of {problem.rows.shape}"
        raise InputError(f"{generator.kind} proposed {shapes}")
    rows = problem.enforce(proposed)
    results = rows
    if generator.knows_causes:
        each = [problem.schema.carry_out(problem.rows, option) for option in rows.swapaxes(0, 1)]
        results = np.stack(each, axis=1)
    margins = problem.margin(results)
    costs = problem.encoding.cost(before, rows)
    valid = ((margins >= MARGIN) | (not generator.promises)) & (costs > 0)
    for option in range(1, rows.shape[1]):
        differs = changed(rows[:, :option], rows[:, option, None]).any(axis=2)
        valid[:, option] &= np.all(differs, axis=1)
    costs[~valid], margins[~valid] = np.inf, np.nan
    rows[~valid] = np.broadcast_to(before, rows.shape)[~valid]
    if rows.shape[1] > 1:
        order = np.arange(len(rows))[:, None], costs.argsort(axis=1, kind="stable")
        rows, costs, margins = rows[order], costs[order], margins[order]

    reasons = np.full(len(rows), FOUND, dtype=np.int8)
    failed = np.flatnonzero(~valid.any(axis=1))
    low, high = problem.schema.box(problem.rows[failed])
    proven = proposal.infeasible[failed] if isinstance(proposal, Proposal) else False
    tried = changed(before[failed], proposed[failed]).any(axis=(1, 2))
    reasons[failed] = np.select(
        [~(low < high).any(axis=1), proven, not generator.promises, tried],
        [FROZEN, PROVEN, NO_LEVER, REJECTED],
        NO_PROPOSAL,
    )
    return Counterfactuals(rows, costs, margins + problem.bar, reasons)
