"""The outcome model's own loop gives what scikit-learn does."""

import numpy as np
import pytest

import abm_recourse as ar
from abm_recourse.classifiers import Boosting, Training
from abm_recourse.classifiers.shallow import ShallowTrees
from abm_recourse.data.encoding import Encoding


@pytest.mark.parametrize(("name", "favourable"), [("lending", 1), ("overlapping", 0)])
def test_scores_are_scikit_learns(name, favourable):
    dataset = ar.data.load(name, size=300, favourable=favourable).build(0)
    rows, labels = dataset.people.rows, dataset.people.labels
    training = Training(rows, labels, dataset, Encoding.fit(dataset.schema, rows), 0)
    ours, theirs = ShallowTrees().fit(training), Boosting.fit(ShallowTrees(), training)
    # Halfway between two people is where thresholds lie.
    halfway = np.where(dataset.schema.numeric, (rows + np.roll(rows, 1, axis=0)) / 2, rows)
    ordered = np.sort(rows, axis=0)
    between = np.where(dataset.schema.numeric, (ordered[1:] + ordered[:-1]) / 2, rows[1:])
    probes = np.vstack([rows, halfway, between])
    probes[::17, 0] = np.nan
    assert ours.score(probes) == pytest.approx(theirs.score(probes), abs=1e-9)
    assert ours.score(probes[:0]).shape == (0,)
