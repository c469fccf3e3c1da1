"""Trying a user's own model under a scenario, before anything depends on it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from abm_recourse.arrays import spaced
from abm_recourse.classifiers import Classifier, Fitted, ScoringFunction, TorchModule
from abm_recourse.classifiers.base import TRIAL_ROWS
from abm_recourse.classifiers.estimator import KEEP_IT, REMEDIES, Estimator
from abm_recourse.classifiers.vetting import doubts
from abm_recourse.generators import best_first
from abm_recourse.settings import InputError
from abm_recourse.simulation.config.policy import Policy
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.lender.break_even import BreakEven
from abm_recourse.simulation.start import Start, first_training, limited_threads
from abm_recourse.streams import Streams


def needs_trial(classifier: Classifier) -> bool:
    """Whether it is a class of the user's, or wraps their model or function."""
    is_ours = type(classifier).__module__.startswith("abm_recourse.")
    return not is_ours or isinstance(classifier, Estimator | ScoringFunction | TorchModule)


class Trial:
    """Serves every scenario with the same data and classifier as `config`, and works only once."""

    def __init__(self, config: Scenario, seed: int, start: Start) -> None:
        self._config = config
        self._seed = seed
        self._start = start
        self._obstacles: dict[str, InputError | None] = {}  # by the kind of generator

    def with_generator(self, config: Scenario) -> Scenario:
        """If it names no generator, with the best that proves able to read the fitted model."""
        if "generator" in config.model_fields_set:
            return config
        for generator in best_first(config.classifier):
            chosen = config.model_copy(update={"generator": generator})
            with suppress(InputError):
                chosen.check(self._start.dataset)
                if not self._obstacle(chosen):
                    break
        return chosen

    def _obstacle(self, config: Scenario) -> InputError | None:
        kind = config.generator.kind
        if kind not in self._obstacles:
            rows = self._start.dataset.people.rows
            try:
                with limited_threads(config.threads):
                    some = rows[spaced(len(rows), TRIAL_ROWS)]
                    config.generator._try(self._start.classifier, some)
                self._obstacles[kind] = None
            except InputError as error:
                self._obstacles[kind] = error
        return self._obstacles[kind]

    @cached_property
    def _doubts(self) -> list[str]:
        config, start = self._config, self._start
        with limited_threads(config.threads):
            return list(
                doubts(config.classifier, start.classifier, start.dataset, config.data.path)
            )

    def warnings(self, config: Scenario) -> list[str]:
        """What the user should know about the model as it stands.

        A generator that cannot work with it is refused.
        """
        found = list(self._doubts)
        if obstacle := self._obstacle(config):
            raise obstacle
        return found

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
            yield from self._moved(retrained, policies[0], config)
        elif all(policy.triggered or policy.agent for policy in policies):
            yield f"A run fails if it retrains: {retrained.problem}"
        else:
            raise InputError(f"a trial retraining failed: {retrained.problem}", retrained.key)

    @cached_property
    def _retrained(self) -> Fitted | InputError:
        start = self._start
        streams = Streams(self._seed)
        first = first_training(self._config, start.dataset, start.encoding, start.held_out, streams)
        weights = np.ones(len(first.rows)) if self._config.institution.weighs_records else None
        training = replace(first, seed=streams.key("fit", 1), step=1, weights=weights)
        try:
            with limited_threads(self._config.threads):
                return self._config.classifier.fit(training, start.classifier)
        except InputError as error:
            return error

    def _moved(self, retrained: Fitted, policy: Policy, config: Scenario) -> Iterator[str]:
        """Weights and rows that a model was fitted with leave no trace in it but this."""
        if policy.by_rank:
            return

        def break_even() -> float:
            return BreakEven(config, self._start.dataset).typical

        rows = self._start.dataset.people.rows
        rows = rows[spaced(len(rows), TRIAL_ROWS)]
        with limited_threads(self._config.threads):
            before, after = (
                np.mean(fitted.score(rows) > policy.threshold_for(fitted, break_even))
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
