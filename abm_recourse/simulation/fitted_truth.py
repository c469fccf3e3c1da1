"""An outcome model for data that has none, and the luck that makes it agree with every label."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.classifiers import Fitted, Training
from abm_recourse.classifiers.outcome_model import ShallowTrees
from abm_recourse.classifiers.vetting import check_scores_each_alone, worse_than_chance
from abm_recourse.data.causes.carrying import Causes, TargetModel
from abm_recourse.data.dataset import Dataset, Sample
from abm_recourse.data.features.encoding import Encoding
from abm_recourse.settings import InputError
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.streams import Streams

_FOLDS = 5
_STEEPEST = 3.0  # slope of the calibration, which classes that do not overlap would make infinite
_CALIBRATED_ON = 100_000  # people, at most
_CERTAIN = 25.0  # in log-odds. Short of certainty, some luck agrees with either label


@dataclass(frozen=True, eq=False)
class FittedTruth:
    """Each person keeps the model that never saw them. A sample's `hidden` says which."""

    models: tuple[Fitted | TargetModel, ...]
    blind_to: Causes | None = None  # whose descendants of the target the models never saw
    intercept: float = 0.0
    slope: float = 1.0

    def __call__(self, rows: Floats, folds: Floats) -> Floats:
        log_odds = self.intercept + self.slope * self.scores(rows, folds)
        return np.asarray(expit(log_odds.clip(-_CERTAIN, _CERTAIN)))

    def scores(self, rows: Floats, folds: Floats) -> Floats:
        """The models' own log-odds."""
        rows = _without_descendants(rows, self.blind_to)
        scores = np.empty(len(rows))
        for fold, model in enumerate(self.models):
            if len(members := np.flatnonzero(folds == fold)):
                scores[members] = model.score(rows.take(members, axis=0))
        if np.isnan(scores).any():
            raise InputError("gave NaN for some people, which is no chance", "truth.chance")
        return scores.clip(-_CERTAIN, _CERTAIN)

    def calibrated(self, rows: Floats, folds: Floats, good: Mask) -> "FittedTruth":
        """With the straight line through its log-odds that best fits people whom it never saw.

        The lender learns from the same rows, and so shares the models' mistakes. Left in, those
        would pass for skill in choosing borrowers, and for real gains from advice.
        """
        inputs = np.column_stack([np.ones(len(rows)), self.scores(rows, folds)])

        def loss(line: Floats) -> tuple[float, Floats]:
            log_odds = inputs @ line
            entropy = np.mean(np.logaddexp(0, log_odds) - good * log_odds)
            return float(entropy), (expit(log_odds) - good) @ inputs / len(good)

        best = minimize(loss, [0, 1], jac=True, bounds=[(None, None), (0, _STEEPEST)], tol=1e-12)
        return replace(self, intercept=float(best.x[0]), slope=float(best.x[1]))

    def endow(self, sample: Sample, favourable: Mask, folds: Floats, draws: Floats) -> Sample:
        """Give people a fold, and luck that is below their chance only if their label is good."""
        chances = self(sample.rows, folds)
        luck = np.where(favourable[sample.labels], draws * chances, chances + draws * (1 - chances))
        return sample._replace(hidden=folds, luck=luck)


@dataclass(frozen=True, eq=False)
class _Entrants:
    """Fresh people of a drawn set, with a fold and luck like everyone else."""

    draw: Callable[[Streams, Ints], Sample]
    truth: FittedTruth
    favourable: Mask

    def __call__(self, streams: Streams, people: Ints) -> Sample:
        folds = _folds(streams, people, len(self.truth.models))
        luck = streams.uniform("luck", people)
        return self.truth.endow(self.draw(streams, people), self.favourable, folds, luck)


def _without_descendants(rows: Floats, causes: Causes | None) -> Floats:
    """What follows from the outcome would give it away, so everyone gets the same value there."""
    if causes is None or not causes.descendants_of_target.any():
        return rows
    return np.where(causes.descendants_of_target, causes.typical[:-1], rows)


def _folds(streams: Streams, people: Ints, count: int) -> Floats:
    return np.floor(count * streams.uniform("fold", people))


def with_truth(config: Scenario, dataset: Dataset, seed: int) -> Dataset:
    """The data with the outcome model that `config` asks for."""
    chosen = config.truth.chance if config.truth else None
    recipe = chosen or ShallowTrees()
    streams = Streams(seed)
    rows = dataset.people.rows
    labels = dataset.people.labels
    everyone = np.arange(len(rows))
    encoding = Encoding.fit(dataset.schema, rows, config.data.scaling)

    causes = dataset.schema.causes
    stated = causes.target_model if causes and chosen is None else None
    if recipe.retrainable:
        rows = _without_descendants(rows, causes)

    def fit(people: Ints) -> Fitted:
        people = people[dataset.has_outcome[people]]
        people = people[streams.sample("truth", people, recipe.max_rows or len(people))]
        key = streams.key("truth")
        return recipe.fit(
            Training(rows[people], labels[people], dataset, encoding, key, 0, config.device, people)
        )

    folds: Floats = np.zeros(len(rows))
    try:
        if stated and stated.is_given:
            truth = FittedTruth((stated,))
        elif recipe.pretrained() or not recipe.retrainable:
            model = fit(everyone)
            check_scores_each_alone(model, rows)
            known = everyone[dataset.has_outcome]
            good = dataset.favourable[labels[known]]
            for doubt in worse_than_chance(model.score(rows[known]), good, dataset):
                raise InputError(doubt)
            truth = FittedTruth((model,), blind_to=causes if recipe.retrainable else None)
        else:
            folds = _folds(streams, dataset.originals, _FOLDS)  # or a copy would give a row away
            models = tuple(fit(everyone[folds != fold]) for fold in range(_FOLDS))
            some = everyone[dataset.has_outcome]
            some = some[streams.sample("calibration", some, _CALIBRATED_ON)]
            good = dataset.favourable[labels[some]]
            truth = FittedTruth(models, blind_to=causes).calibrated(rows[some], folds[some], good)
        luck = streams.uniform("luck", everyone)
        people = truth.endow(dataset.people, dataset.favourable, folds, luck)
    except InputError as error:  # a classifier's message would point at the lender's
        raise InputError(error.problem, "truth.chance") from error
    draw = dataset.draw and _Entrants(dataset.draw, truth, dataset.favourable)
    return replace(dataset, people=people, truth=truth, truth_is_fitted=True, draw=draw)
