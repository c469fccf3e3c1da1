"""Fitting a classifier by hand."""

import io
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from abm_recourse import classifiers, data
from abm_recourse.classifiers import Training
from abm_recourse.data.features.encoding import Encoding
from abm_recourse.settings import InputError


def records(source, seed=0):
    dataset = source.build(seed)
    rows, labels = dataset.people.rows, dataset.people.labels
    encoding = Encoding.fit(dataset.schema, rows)
    return Training(rows, labels, dataset, encoding, seed, origins=np.arange(len(rows)))


@contextmanager
def refused(key, *names):
    """Expects an error about the setting `key`, whose message gives each of the `names`."""
    with pytest.raises(InputError) as caught:
        yield
    assert caught.value.key == key
    assert [name for name in names if name not in caught.value.problem] == []


def held_out_auc(classifier, source, seed):
    dataset = source.build(seed)
    rows, labels = dataset.people.rows, dataset.people.labels
    order = np.random.default_rng(seed).permutation(len(rows))
    test, train = np.split(order, [int(0.3 * len(rows))])
    train, encoding = train[: classifier.max_rows], Encoding.fit(dataset.schema, rows)
    fitted = classifier.fit(Training(rows[train], labels[train], dataset, encoding, seed))
    return roc_auc_score(dataset.favourable[labels[test]], fitted.score(rows[test]))


@cache
def _loans():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "net income": random.integers(10, 90, 500) * 1000,
            "debt": random.gamma(2, 4, 500),
            "housing": random.choice(["rent", "own", "family"], 500),
            "insured": random.random(500) < 0.5,
        }
    )
    signal = (
        frame["net income"] / 15_000 - frame.debt / 4 + (frame.housing == "own") + frame.insured
    )
    return frame, pd.Series(
        np.where(signal + random.logistic(0, 0.5, 500) > 2, "repaid", "default")
    )


def loans():
    """A user's table, and its labels."""
    return tuple(part.copy() for part in _loans())


def as_data(frame, labels, favourable="repaid", **settings):
    return data.Data(frame=frame.assign(y=labels), target="y", favourable=favourable, **settings)


def chances(model, source, **changes):
    """Everyone's chance of the favourable label. With `step=1`, after retraining on them all."""
    training = replace(records(source), **changes)
    return expit(classifiers.parse(model).fit(training).score(training.rows))


def pipeline(model, categories=("housing",)):
    categories = categories if callable(categories) else list(categories)
    columns = (OneHotEncoder(), categories), (StandardScaler(), ["net income", "debt"])
    return make_pipeline(make_column_transformer(*columns), model)


def printed_advice(model):
    """The advice that was found in a world's latest step, read back from the ledger's CSV."""
    ledger = model.ledger.frame()
    advised = ledger[(ledger.step == model.now) & (ledger.status == "found")].filter(
        like="advised."
    )
    printed = advised.rename(columns=lambda name: name.removeprefix("advised.")).to_csv(index=False)
    return pd.read_csv(io.StringIO(printed))
