"""Decisions whose answers are known, because their metrics are formulas of the settings."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import abm_recourse as ar
from abm_recourse.decisions.evaluator import End, Evaluator

MARGIN, GUARANTEE, THRESHOLD = (f"institution.{x}" for x in ("margin", "guarantee", "threshold"))
UPTAKE, EFFORT, REQUEST = (f"behaviour.{x}" for x in ("uptake", "effort", "request"))
UNIT = {"low": 0, "high": 1}
TABLES = ("policies", "comparison", "levers", "sensitivity", "regions", "fresh", "failures")


def scenario(**changes):
    settings = {"data": ar.data.Data(name="lending", size=60), "classifier": "logistic", "steps": 0}
    return ar.Scenario(**settings | changes)


def noise(model, *more):
    return np.random.default_rng([model.seed, *more]).normal()


@pytest.fixture
def unsimulated(monkeypatch):
    """Formulas need no world. Everything else takes its usual path."""

    def ends(self, runs, progress, keep):
        models = (
            SimpleNamespace(config=x, control=control, seed=seed) for (x, control), seed, _ in runs
        )
        return [
            End({name: own(model) for name, own in model.config.metrics.custom.items()}, None)
            for model in models
        ]

    monkeypatch.setattr(Evaluator, "_run_worlds", ends)


def row(chosen, policy, metric=None, by="mean"):
    metric = metric or chosen.manifest["question"]["objective"]
    return chosen.comparison.set_index(["policy", "metric", "by"]).loc[policy, metric, by]


def lending(**changes):
    """A small decision on real runs."""
    world = scenario(
        steps=2,
        generator="dice_random",
        behaviour=ar.Behaviour(request=0.8),
        money=ar.Money(gain=1, loss=2, advice_cost=0.01),
    )
    arguments = {
        "levers": {THRESHOLD: [0.5, 0.6, 0.7], MARGIN: {"low": 0, "high": 0.2}},
        "unknowns": {UPTAKE: {"low": 0.5, "high": 1}},
        "maximise": "profit",
        "limits": {"effect.accept_rate": {"low": 0}},
        "runs": 80,
        "draws": 2,
    }
    return ar.Decision(world, **arguments | changes)


def assert_same(first, second):
    assert first.best == second.best and first.findings() == second.findings()
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), check_exact=True)
