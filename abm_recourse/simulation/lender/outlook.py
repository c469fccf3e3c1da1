"""How the lender sees advice: what it may name, and the row on which it will be judged."""

from dataclasses import replace

import numpy as np

from abm_recourse.arrays import Floats
from abm_recourse.data.features.calendar import rolled
from abm_recourse.data.features.encoding import Encoding
from abm_recourse.generators.base import FOUND, Counterfactuals, Generator, advise
from abm_recourse.generators.problem import MARGIN, Problem, Reference
from abm_recourse.simulation.config.policy import Policy


class Outlook:
    """Generators work on rows as they will be at the horizon. People are told only what to do."""

    def __init__(self, encoding: Encoding, policy: Policy, reference: Reference) -> None:
        self._schema = encoding.schema
        self._horizon = policy.horizon
        self.encoding = replace(encoding, schema=policy.advice_rules(encoding.schema))
        self.reference = Reference(reference.rows, reference.favourable)  # it caches by the rules
        named = [self._schema.index(name) for name in policy.disclose or self._schema.names]
        self._disclosed = np.isin(np.arange(len(self._schema.names)), named)

    def posed(self, problem: Problem) -> Problem:
        """The same problem under the rules of advice."""
        return replace(
            problem, rules=self.encoding, reference=self.reference, disclosed=self._disclosed
        )

    def ahead(self, rows: Floats) -> Floats:
        """The rows at the horizon, if people do nothing."""
        return rolled(self._schema, rows, self._horizon)

    def judged(self, before: Floats, advised: Floats) -> Floats:
        """The rows at the horizon, if people do as `advised`."""
        if not self._schema.histories:
            return advised
        ahead = self.ahead(before)
        schema = self.encoding.schema
        return schema.follow(ahead, np.where(schema.mutable, advised, ahead))

    def advise(self, generator: Generator, problem: Problem) -> Counterfactuals:
        """Advice on the rows that `problem` has, which are people's present ones."""
        problem = self.posed(problem)
        if not self._schema.histories:
            return advise(generator, problem)
        if not generator.promises:
            return self._on_the_present(generator, problem)
        future = replace(problem, rows=self.ahead(problem.rows))
        margins = future.margin(future.rows)
        must_act = np.flatnonzero(margins < MARGIN)
        found = advise(generator, future.subset(must_act))

        # The others need only keep things as they are until their past has rolled away.
        count, options = len(margins), found.costs.shape[1]
        rows = np.repeat(problem.rows[:, None], options, axis=1)
        costs = np.full((count, options), np.inf)
        scores = np.full((count, options), np.nan)
        reasons = np.full(count, FOUND, dtype=np.int8)
        costs[:, 0] = 0
        scores[:, 0] = margins + problem.bar

        before = rows[must_act].reshape(-1, rows.shape[-1])
        actions = np.where(self._schema.mutable, found.rows.reshape(before.shape), before)
        rows[must_act] = self._schema.follow(before, actions).reshape(found.rows.shape)
        costs[must_act] = found.costs
        scores[must_act] = found.scores
        reasons[must_act] = found.reasons
        return Counterfactuals(rows, costs, scores, reasons)

    def _on_the_present(self, generator: Generator, problem: Problem) -> Counterfactuals:
        """Reasons explain today's decision, so they do not look ahead. Only their score does."""
        found = advise(generator, problem)
        before = np.repeat(problem.rows, found.costs.shape[1], axis=0)
        actions = np.where(self._schema.mutable, found.rows.reshape(before.shape), before)
        rows = self._schema.follow(before, actions)
        scores = problem.margin(self.judged(before, rows)).reshape(found.costs.shape) + problem.bar
        scores[np.isinf(found.costs)] = np.nan
        return replace(found, rows=rows.reshape(found.rows.shape), scores=scores)
