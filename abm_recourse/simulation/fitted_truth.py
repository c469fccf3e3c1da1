"""An outcome model for data that has none, and the luck that makes it agree with every label."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.classifiers import Fitted, Training
from abm_recourse.classifiers.shallow import ShallowTrees
from abm_recourse.data.causes import Causes, TargetModel
from abm_recourse.data.dataset import Dataset, Sample
from abm_recourse.data.encoding import Encoding
from abm_recourse.settings import InputError
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.streams import Streams

_FOLDS = 5
_CERTAIN = 25.0  # in log-odds. Short of certainty, some luck agrees with either label


@dataclass(frozen=True, eq=False)
class FittedTruth:
    """Each person keeps the model that never saw them. A sample's `hidden` says which."""

    models: tuple[Fitted | TargetModel, ...]
    blind_to: Causes | None = None  # whose descendants of the target the models never saw

    def __call__(self, rows: Floats, folds: Floats) -> Floats:
        rows = _without_descendants(rows, self.blind_to)
        scores = np.empty(len(rows))
        for fold, model in enumerate(self.models):
            if len(members := np.flatnonzero(folds == fold)):
                scores[members] = model.score(rows.take(members, axis=0))
        if np.isnan(scores).any():
            raise InputError("gave NaN for some people, which is no chance", "truth.chance")
        return np.asarray(expit(scores.clip(-_CERTAIN, _CERTAIN)))

    def endow(self, sample: Sample, favourable: Mask, people: Ints, streams: Streams) -> Sample:
        """Give people a fold, and luck that is below their chance only if their label is good."""
        folds = _folds(streams, people, len(self.models))
        chances = self(sample.rows, folds)
        draws = streams.uniform("luck", people)
        luck = np.where(favourable[sample.labels], draws * chances, chances + draws * (1 - chances))
        return sample._replace(hidden=folds, luck=luck)


@dataclass(frozen=True, eq=False)
class _Entrants:
    """Fresh people of a drawn set, with a fold and luck like everyone else."""

    draw: Callable[[Streams, Ints], Sample]
    truth: FittedTruth
    favourable: Mask

    def __call__(self, streams: Streams, people: Ints) -> Sample:
        return self.truth.endow(self.draw(streams, people), self.favourable, people, streams)


def _without_descendants(rows: Floats, causes: Causes | None) -> Floats:
    """What follows from the outcome would give it away, so everyone gets the same value there."""
    if causes is None or not causes.descendants_of_target.any():
        return rows
    return np.where(causes.descendants_of_target, causes.typical[:-1], rows)


def _folds(streams: Streams, people: Ints, count: int) -> Floats:
    return np.floor(count * streams.uniform("fold", people))


def with_truth(config: Scenario, dataset: Dataset, seed: int) -> Dataset:
    """The data with the outcome model that `config` asks for."""
    assert config.truth is not None
    recipe = config.truth.chance or ShallowTrees()
    streams = Streams(seed)
    rows = dataset.people.rows
    labels = dataset.people.labels
    everyone = np.arange(len(rows))
    encoding = Encoding.fit(dataset.schema, rows, config.data.scaling)

    causes = dataset.schema.causes
    stated = causes.target_model if causes and config.truth.chance is None else None
    if recipe.retrainable:
        rows = _without_descendants(rows, causes)

    def fit(people: Ints) -> Fitted:
        people = people[streams.sample("truth", people, recipe.max_rows or len(people))]
        key = streams.key("truth")
        return recipe.fit(
            Training(rows[people], labels[people], dataset, encoding, key, 0, config.device, people)
        )

    try:
        if stated and stated.is_given:
            truth = FittedTruth((stated,))
        elif recipe.retrainable:
            folds = _folds(streams, everyone, _FOLDS)
            models = tuple(fit(everyone[folds != fold]) for fold in range(_FOLDS))
            truth = FittedTruth(models, blind_to=causes)
        else:
            truth = FittedTruth((fit(everyone),))
        people = truth.endow(dataset.people, dataset.favourable, everyone, streams)
    except InputError as error:  # a classifier's message would point at the lender's
        raise InputError(error.problem, "truth.chance") from error
    draw = dataset.draw and _Entrants(dataset.draw, truth, dataset.favourable)
    return replace(dataset, people=people, truth=truth, truth_is_fitted=True, draw=draw)
