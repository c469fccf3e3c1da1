"""Studies that take a moment."""

from contextlib import contextmanager

import pandas as pd
import pytest

import abm_recourse as ar
from abm_recourse.studies.folder import FolderError

UPTAKE = "behaviour.uptake"
TABLES = ("metrics", "features", "effects", "groups", "calibration", "ledger")
CSV = ("metrics.csv", "features.csv", "effects.csv", "groups.csv", "calibration.csv")


def scenario(**changes):
    settings = {
        "data": ar.data.Data(name="lending", size=120),
        "classifier": "logistic",
        "generator": "dice_random",
        "behaviour": ar.Behaviour(request=0.6),
        "metrics": ["domain_mmd", "disagreement", "share_acted", "reliability"],
        "steps": 2,
    }
    return ar.Scenario(**settings | changes)


def study(uptakes=(0.5, 1.0), seeds=2, **changes):
    return ar.Study(scenario(**changes), {UPTAKE: uptakes}, seeds)


def run_counting(study, out, **options):
    """The results, and how many jobs had to be run for them."""
    calls = []
    results = study.run(out, progress=lambda done, total: calls.append(total - done), **options)
    return results, calls[0]


@contextmanager
def refused(key, name=""):
    """An InputError under this key, which gives this name or value."""
    with pytest.raises(ar.InputError) as caught:
        yield
    assert caught.value.key == key and name in caught.value.problem


@contextmanager
def folder_is(cause, name=""):
    with pytest.raises(FolderError) as caught:
        yield
    assert caught.value.cause == cause and name in caught.value.problem


def assert_same(first, second):
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), check_exact=True)
    for name in CSV:
        assert (first.path / name).read_bytes() == (second.path / name).read_bytes()


def write_loans(path, size=120):
    dataset = ar.data.Data(name="lending", size=size).build(0)
    table = dataset.schema.frame(dataset.people.rows).assign(repaid=dataset.people.labels)
    table.to_csv(path, index=False)
    return path
