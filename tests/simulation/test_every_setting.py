"""No setting of `[metrics]` changes a run, and every setting of behaviour and policy does."""

import pandas as pd
import pytest
from paper import lending, metrics, run

import abm_recourse as ar

pytestmark = pytest.mark.slow


def ledger(config):
    return run(config).ledger.frame()


def mean_debt(model):
    return model.frame().debt.mean()


METRICS = {
    "names": ("auc",),
    "custom": {"mean_debt": mean_debt},
    "panel": 10,
    "permutations": 3,
    "test_every": 2,
    "bandwidth": 0.1,
    "clusters": "gap",
    "noise": 0.5,
    "agents": True,
    "ledger_features": False,
}


@pytest.fixture(scope="module")
def watched():
    """A world whose lender retrains on what it measures, at some steps and not at others."""
    config = lending(
        60,
        5,
        {"permutations": 0},
        behaviour={"request": 0.4, "uptake": 1},
        institution={"retrain_on_drift": 0.03},
    )
    model = run(config)
    assert 0 < metrics(model).retrained.sum() < 4
    return config, model.ledger.frame()


@pytest.mark.parametrize("key", ar.Metrics.model_fields)
def test_no_setting_of_metrics_changes_the_ledger(key, watched):
    config, expected = watched
    actual = ledger(config.updated({f"metrics.{key}": METRICS[key]}))
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)


class Moody(ar.Institution):
    def should_retrain(self):
        return self.model.now == 2


SEVERAL_OPTIONS = {"generator": ar.generators.DiceRandom(copies=50)}
# Each key's new value, and any other settings without which it has nothing to act on.
BEHAVIOUR = {
    "request": (0.6, {}),
    "requests_per_step": (3, {}),
    "uptake": (0.9, {}),
    "halving_cost": (1, {}),
    "willingness": ("each_request", {}),
    "choice": ("random", SEVERAL_OPTIONS),
    "preferences": ({"income": 50}, SEVERAL_OPTIONS | {"behaviour.choice": "preferred"}),
    "budget": (1, {}),
    "effort": (0.5, {}),
    "pace": (0.5, {}),
    "delay": (1, {}),
    "noise": (0.2, {}),
    "patience": (1, {}),
    "reconsider": (0.5, {}),
    "memory": (1, {"behaviour.reconsider": 0.3}),
    "copy_peers": (0.9, {}),
    "reapply": (0.5, {"loans": {"amount": 1, "term": 36, "rate": 0.2}, "population.entrants": 30}),
    "types": ({"keen": {"share": 0.5, "uptake": 1}}, {}),
}
EXPLORING = {
    "institution.explore": 0.3,
    "institution.labels_for": "accepted",
    "population.entrants": 40,
}
INSTITUTION = {
    "threshold": (0.6, {}),
    "accept_rate": (0.4, {}),
    "capacity": (30, {}),
    "explore": (0.3, {}),
    "weighted": (False, EXPLORING),
    "offer_within": (0.2, {}),
    "offer_share": (0.5, {}),
    "margin": (0.1, {}),
    "guarantee": (3, {"institution.accept_rate": 0.4}),
    "horizon": (3, {"data.max_change_per_step": {"income": 900, "late_payments": 0.5}}),
    "disclose": (["income"], {}),
    "retrain_every": (2, {}),
    "retrain_on_drift": (0.5, {}),
    "retrain_on_accuracy_loss": (0.5, {}),
    "warm": (False, {"classifier": ar.classifiers.MLP(iterations=10)}),  # logistic has one optimum
    "train_on": ("history", {}),
    "window": (2, {}),
    "label_delay": (1, {}),
    "labels_for": ("accepted", {"behaviour.effort": 0.5}),
    "learns": ("at_once", {}),
    "agent": (Moody, {}),
}
SETTINGS = [
    pytest.param(f"{part}.{key}", cases.get(key), id=key)
    for part, settings, cases in [
        ("behaviour", ar.Behaviour, BEHAVIOUR),
        ("institution", ar.Policy, INSTITUTION),
    ]
    for key in settings.model_fields
]


@pytest.mark.parametrize(("key", "case"), SETTINGS)
def test_every_setting_changes_the_ledger(key, case):
    assert case, f"add a case in which {key} matters"
    value, needed = case
    config = lending(150, 4, ["requested"]).updated(needed)
    before = ledger(config)
    after = ledger(config.updated({key: value}))
    assert len(before) > 10 and before.equals(ledger(config))
    assert not after.equals(before)
