"""Trying a user's own model under a scenario, before anything depends on it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from abm_recourse.arrays import spaced
from abm_recourse.classifiers import Classifier, Fitted, ScoringFunction, TorchModule
from abm_recourse.classifiers.base import TRIAL_ROWS
from abm_recourse.classifiers.estimator import KEEP_IT, REMEDIES, Estimator
from abm_recourse.classifiers.vetting import doubts
from abm_recourse.settings import InputError
from abm_recourse.simulation.config.policy import Policy
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.start import Start, first_training, limited_threads
from abm_recourse.streams import Streams


def needs_trial(classifier: Classifier) -> bool:
    """Whether it wraps a model or function of the user's."""
    return isinstance(classifier, Estimator | ScoringFunction | TorchModule)


class Trial:
    """Serves every scenario with the same data and classifier as `config`, and works only once."""

    def __init__(self, config: Scenario, seed: int, start: Start) -> None:
        self._config = config
        self._seed = seed
        self._start = start
        self._generators: set[str] = set()  # those that have been tried
        with limited_threads(config.threads):
            found = doubts(config.classifier, start.classifier, start.dataset, config.data.path)
            self._doubts = list(found)

    def warnings(self, config: Scenario) -> list[str]:
        """What the user should know about the model as it stands.

        A generator that cannot work with it is refused.
        """
        if config.generator.kind not in self._generators:
            rows = self._start.dataset.people.rows
            with limited_threads(config.threads):
                config.generator._try(self._start.classifier, rows[spaced(len(rows), TRIAL_ROWS)])
            self._generators.add(config.generator.kind)
        found = list(self._doubts)
        own = expit(self._start.classifier.cut_off)
        for policy in _policies(config):
            if policy.by_rank or policy.threshold == "model" or _same(own, 0.5):
                continue
            if not _same(own, policy.threshold):
                found.append(
                    f"The model's own predict accepts above a chance of {own:.4g}, but the policy "
                    f"above {policy.threshold:g}, so the two decide differently. Set "
                    'institution.threshold = "model" to adopt the model\'s cut-off.'
                )
        return list(dict.fromkeys(found))

    def retraining_warnings(self, config: Scenario) -> Iterator[str]:
        """Retrains once, if `config` would. A failure that no run could avoid is refused."""
        policies = [
            policy
            for policy in _policies(config)
            if policy.triggered or 0 < policy.retrain_every <= config.steps
        ]
        if not policies:
            return
        if not config.classifier.retrainable:
            yield "The model is frozen, so it is never retrained, whatever the policy says."
        elif not isinstance(retrained := self._retrained, InputError):
            yield from self._moved(retrained, policies[0])
        elif all(policy.triggered or policy.agent for policy in policies):
            yield f"A run fails if it retrains: {retrained.problem}"
        else:
            raise InputError(f"a trial retraining failed: {retrained.problem}", retrained.key)

    @cached_property
    def _retrained(self) -> Fitted | InputError:
        start = self._start
        streams = Streams(self._seed)
        first = first_training(self._config, start.dataset, start.encoding, start.held_out, streams)
        training = replace(first, seed=streams.key("fit", 1), step=1)
        try:
            with limited_threads(self._config.threads):
                return self._config.classifier.fit(training, start.classifier)
        except InputError as error:
            return error

    def _moved(self, retrained: Fitted, policy: Policy) -> Iterator[str]:
        """Weights and rows that a model was fitted with leave no trace in it but this."""
        if policy.by_rank:
            return
        rows = self._start.dataset.people.rows
        rows = rows[spaced(len(rows), TRIAL_ROWS)]
        with limited_threads(self._config.threads):
            before, after = (
                np.mean(fitted.score(rows) > policy.threshold_for(fitted))
                for fitted in (self._start.classifier, retrained)
            )
        noise = 1.5 / np.sqrt(np.count_nonzero(~self._start.held_out))  # 3 standard errors at most
        if abs(after - before) > max(0.05, noise):
            remedies = REMEDIES if isinstance(self._config.classifier, Estimator) else KEEP_IT
            yield (
                f"Mere retraining, before anyone acts, moves the share accepted from {before:.0%} "
                f"to {after:.0%}, so later steps are not about the model that you gave. {remedies}"
            )


def _policies(config: Scenario) -> list[Policy]:
    return [stage.institution for stage in config.stages()]


def _same(first: float, second: float) -> bool:
    return abs(first - second) < 1e-6
