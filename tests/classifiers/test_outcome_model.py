"""The outcome model's own loop gives what scikit-learn does."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from classifiers.fitting import as_data, records, refused
from scipy.special import expit

import abm_recourse as ar
from abm_recourse.classifiers import Boosting, Training
from abm_recourse.classifiers.outcome_model import ShallowTrees
from abm_recourse.classifiers.trees import FittedTrees
from abm_recourse.data.features.encoding import Encoding


@pytest.mark.parametrize(("name", "favourable"), [("lending", 1), ("overlapping", 0)])
def test_scores_are_scikit_learns(name, favourable):
    dataset = ar.data.load(name, size=300, favourable=favourable, protected=[]).build(0)
    rows, labels = dataset.people.rows, dataset.people.labels
    training = Training(rows, labels, dataset, Encoding.fit(dataset.schema, rows), 0)
    ours, theirs = ShallowTrees().fit(training), Boosting.fit(ShallowTrees(), training)
    assert not isinstance(ours, FittedTrees)
    # Halfway between two people is where thresholds lie.
    halfway = np.where(dataset.schema.numeric, (rows + np.roll(rows, 1, axis=0)) / 2, rows)
    ordered = np.sort(rows, axis=0)
    between = np.where(dataset.schema.numeric, (ordered[1:] + ordered[:-1]) / 2, rows[1:])
    probes = np.vstack([rows, halfway, between])
    probes[::17, 0] = np.nan
    assert ours.score(probes) == pytest.approx(theirs.score(probes), abs=1e-9)
    assert ours.score(probes[:0]).shape == (0,)


def test_records_that_lack_one_of_three_labels():
    frame = pd.DataFrame({"x": np.linspace(0, 1, 180)})
    training = records(as_data(frame, np.repeat(["a", "b", "c"], 60), "c"))
    kept = training.labels != 1
    fewer = replace(training, rows=training.rows[kept], labels=training.labels[kept])
    assert np.array_equal(ShallowTrees().fit(fewer).score(fewer.rows) > 0, fewer.labels == 2)


def postcodes(rows, levels, effect):
    """A table whose outcome depends on one category alone, and each person's true log-odds."""
    random = np.random.default_rng(0)
    level = random.permutation(rows) % levels
    merit = effect * random.normal(size=levels)[level]
    frame = pd.DataFrame({"x": random.normal(size=rows), "code": [f"L{x}" for x in level]})
    frame["y"] = (random.random(rows) < expit(merit)).astype(int)
    return ar.data.from_frame(frame, target="y", favourable=1), merit


def scores_of_the_unseen(data):
    dataset = data.build(0)
    rows, labels = dataset.people.rows, dataset.people.labels
    training = Training(rows[2000:], labels[2000:], dataset, Encoding.fit(dataset.schema, rows), 0)
    return ShallowTrees().fit(training).score(rows[:2000])


def test_a_category_of_a_thousand_levels_is_learned():
    data, merit = postcodes(30_000, 1000, effect=1)
    # With 28 records for each level, no estimate can correlate by more than about 0.92.
    assert np.corrcoef(scores_of_the_unseen(data), merit[:2000])[0, 1] > 0.85


def test_a_thousand_levels_of_noise_are_not_learned():
    # Trees that saw each record's own label in its level's merit would spread by about 2.
    assert scores_of_the_unseen(postcodes(6000, 1000, effect=0)[0]).std() < 0.4


@pytest.mark.parametrize("kind", ["forest", "boosting"])
def test_trees_refuse_more_cells_than_memory_holds(kind):
    dataset = postcodes(2000, 1000, effect=0)[0].build(0)
    many = np.arange(200_000) % 2000
    rows, labels = dataset.people.rows[many], dataset.people.labels[many]
    training = Training(rows, labels, dataset, Encoding.fit(dataset.schema, rows), 0)
    with refused("classifier.max_rows"):
        ar.Scenario(classifier=kind).classifier.fit(training)
