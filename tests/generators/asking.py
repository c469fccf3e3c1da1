"""Problems to put to a generator, and measures of its advice."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.stats import ttest_rel

from abm_recourse import classifiers, data
from abm_recourse.data.features.encoding import Encoding
from abm_recourse.generators.base import advise
from abm_recourse.generators.problem import Problem, Reference
from abm_recourse.streams import Streams

CAUSES = {"savings": ["income"], "repaid": ["income", "debt", "savings", "late_payments"]}


def pose(source, classifier="logistic", people=60, seed=0):
    dataset = source.build(seed)
    rows, labels = dataset.people.rows, dataset.people.labels
    encoding = Encoding.fit(dataset.schema, rows, source.scaling)
    training = classifiers.Training(rows, labels, dataset, encoding, seed)
    fitted = classifiers.parse(classifier).fit(training)
    rejected = np.flatnonzero(fitted.score(rows) <= 0)[:people]
    reference = Reference(rows, dataset.favourable[labels])
    return Problem(rows[rejected], rejected, fitted, 0.0, reference, Streams(seed))


@cache
def lending(classifier="logistic"):
    return pose(data.load("lending", size=600, causes=CAUSES), classifier)


@cache
def over_seeds(name, classifier="logistic", people=40):
    """Problems with their own data, classifier and draws, for comparisons paired by seed."""
    source = data.load(name, size=300) if name == "lending" else data.load(name)
    return [pose(source, classifier, people, seed) for seed in range(5)]


def clearly_below(lower, higher):
    """Whether the 95% interval of the paired differences lies below 0."""
    return ttest_rel(lower, higher).confidence_interval().high < 0


@cache
def awkward(max_features=None):
    """Lending with missing values, a ratio that follows debt and income, and one-way features."""
    dataset = data.load("lending", size=400).build(0)
    frame = dataset.schema.frame(dataset.people.rows).astype({"savings": float})
    frame = frame.assign(burden=(frame.debt / frame.income).astype(float))
    gaps = np.random.default_rng(0).random((2, len(frame))) < 0.15
    frame.loc[gaps[0], "savings"] = np.nan
    frame.loc[gaps[1], "housing"] = np.nan
    source = data.Data(
        frame=pd.concat([frame, pd.Series(dataset.people.labels, name="repaid")], axis=1),
        target="repaid",
        favourable=1,
        immutable=["age", "group"],
        increase_only=["years_employed"],
        decrease_only=["debt"],
        ratio={"burden": ("debt", "income")},
        max_features=max_features,
    )
    return pose(source)


def advice(generator, problem):
    """The cheapest option of each person, all of whom must get one."""
    result = advise(generator, problem)
    assert result.found.all()
    return result.rows[:, 0]


def cost(problem, rows):
    return problem.encoding.cost(problem.rows, rows).mean()


def remoteness(problem, rows):
    """The mean distance to the ten nearest step-0 people."""
    encode = problem.encoding.encode
    return np.sort(cdist(encode(rows), encode(problem.reference.rows)))[:, :10].mean()


def invalidation(problem, rows, noise=0.1, trials=1000):
    """Each person's share of rejections, when their advice is carried out imprecisely."""
    draws = np.random.default_rng(0).normal(0, noise, (len(rows), trials, rows.shape[1]))
    return (problem.margin(problem.encoding.blur(rows[:, None], draws)) <= 0).mean(axis=1)
