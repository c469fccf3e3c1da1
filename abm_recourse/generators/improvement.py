"""König, Freiesleben and Grosse-Wentrup (2023): advice that changes the outcome itself."""

import numpy as np
import torch
from scipy.special import expit, logit
from torch import Tensor

from abm_recourse.arrays import Floats, Mask
from abm_recourse.classifiers.base import Classifier
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.links import Cause
from abm_recourse.generators.causal import Causal, causes_of, nodes_at
from abm_recourse.generators.problem import Problem
from abm_recourse.generators.terms import Ground
from abm_recourse.settings import OpenShare

_SURE = 20.0  # in log-odds


class Improvement(Causal):
    """The cheapest action on its causes that makes a good outcome likely (König et al. 2023).

    This is the paper's individualised form. Theirs samples each person's noise and searches by
    evolution; ours has the chance in closed form, and must also be accepted by the classifier.

    Args:
        confidence: The least chance of a favourable outcome after the action, given all that the
            person's row shows.
    """

    confidence: OpenShare = 0.9

    def _obstacle(self, classifier: Classifier, dataset: Dataset) -> str | None:
        causes = dataset.schema.causes
        if causes is None or causes.target_model is None:
            return f"needs the causes of the target: list them under data.causes.{dataset.target}"
        if not (causes.ancestors_of_target & dataset.schema.mutable).any():
            return f"needs a cause of {dataset.target!r} that a person can change"
        return super()._obstacle(classifier, dataset)

    def _levers(self, problem: Problem) -> Mask:
        return problem.schema.mutable & causes_of(problem).ancestors_of_target

    def _first_guess(self, problem: Problem) -> Floats:
        return problem.rows

    def _slack(self, ground: Ground, results: Tensor) -> Tensor:
        problem = ground.problem
        causes = causes_of(problem)
        model = causes.target_model
        assert model is not None
        before = ground.tensor(problem.schema.nodes(problem.rows))
        after = nodes_at(ground, results)
        real = causes.ancestors_of_target
        log_odds = model.log_odds([(after if real[at] else before)[:, at] for at in model.sources])
        improvement = log_odds - ground.tensor(self._needed(problem))
        return torch.minimum(super()._slack(ground, results), improvement)

    def _needed(self, problem: Problem) -> Floats:
        """The log-odds that the causes must give.

        The label is favourable if a person's luck is below their chance p. The target's children
        show something of that luck: given them, it is below p with the chance q. Without such
        children q is p, and the causes must give `confidence` itself.
        """
        causes = causes_of(problem)
        nodes = problem.schema.nodes(problem.rows)
        assert causes.target_model is not None
        prior = causes.target_model.score(nodes).clip(-_SURE, _SURE)
        symptoms = [link for link in causes.children if causes.target in link.sources]
        posterior = prior + sum(_evidence(problem, link, nodes) for link in symptoms)
        p = expit(prior)
        q = expit(posterior.clip(-_SURE, _SURE))
        to_keep = self.confidence * p / q
        to_gain = 1 - (1 - self.confidence) * (1 - p) / (1 - q)
        return np.asarray(logit(np.where(q >= self.confidence, to_keep, to_gain)))


def _evidence(problem: Problem, child: Cause, nodes: Floats) -> Floats:
    """What a child of the target adds to the log-odds, if its noise is normal."""
    unfavourable = causes_of(problem).typical[-1]

    def noise(nodes: Floats, favourable: Mask | bool) -> Floats:
        nodes = nodes.copy()
        nodes[:, -1] = np.where(favourable, 1 - unfavourable, unfavourable)
        expected = child.equation([nodes[:, at] for at in child.sources])
        return np.asarray(nodes[:, child.feature] - expected)

    def moments() -> tuple[float, float]:
        rows = problem.reference.rows
        known = problem.schema.known(rows)[:, child.feature]
        seen = noise(problem.schema.nodes(rows), problem.reference.favourable)[known]
        least = 1e-9 * problem.encoding.scale[child.feature]
        return (seen.mean(), max(seen.std(), least)) if len(seen) else (0.0, np.inf)

    mean, spread = problem.reference.once(f"noise of feature {child.feature}", moments)
    if_not, if_so = ((noise(nodes, label) - mean) / spread for label in (False, True))
    return np.where(problem.known[:, child.feature], (if_not**2 - if_so**2) / 2, 0.0)
