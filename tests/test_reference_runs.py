"""Four runs whose tables are pinned in `reference/`, so that a refactoring shows if it moves one.

`make reference` writes them again, after a change that is meant to move them.
None trains an MLP: L-BFGS in single precision ends elsewhere on another processor.
"""

import io
from pathlib import Path

import pandas as pd
import panels
import pytest

import abm_recourse as ar
from abm_recourse.replications import thesis

PINNED = Path(__file__).with_name("reference")
TOLERANCE = {"rtol": 1e-3, "atol": 1e-4}  # scores are in single precision


def tables_of(study):
    results = study.run()
    last = results.effects.query("step == step.max()")
    return {"metrics": results.metrics, "effects": last, "ledger": results.ledger}


def busy_lender():
    """Drawn people, with every built-in metric and most mechanisms."""
    scenario = ar.Scenario(
        data=ar.data.load("lending", size=80, protected=[]),
        classifier="logistic",
        behaviour={"request": 0.3, "pace": 1.5, "noise": 0.1, "copy_peers": 0.3},
        institution={"accept_rate": 0.5, "guarantee": 2, "margin": 0.02, "retrain_every": 2},
        population={"entrants": 5, "leave_accepted": 0.1, "drift": {"income": 300}},
        money={"amount": "income", "gain": 0.01, "loss": 0.02, "advice_cost": 5},
        metrics={"permutations": 0},
        steps=4,
    )
    return tables_of(ar.Study(scenario, seeds=2))


def table_of_people(**settings):
    """A fitted truth, trees, and natural change beyond the span of its table."""
    usual = {
        "classifier": {"kind": "boosting", "trees": 10},
        "metrics": ["accept_rate", "bad_rate", "profit", "reliability", "auc", "true_gain"],
        "money": {"gain": 1, "loss": 2},
        "steps": 5,
    }
    return panels.scenario(200, 3, **usual | settings)


def study_of_a_table():
    return tables_of(ar.Study(table_of_people(), {"truth.real": [0, 1]}, seeds=2))


def thesis_protocol():
    scenario = thesis.scenario("overlapping", "C1", steps=3, **{"metrics.permutations": 0})
    generators = {"generator": ["thesis_wachter", "dice_random"]}
    return tables_of(ar.Study(scenario, generators, seeds=1, matched=True))


def decision():
    chosen = ar.Decision(
        table_of_people(classifier="logistic", population={"natural": None}, steps=2),
        levers={"institution.margin": [0, 0.1, 0.2]},
        unknowns={"truth.real": {"low": 0, "high": 1}},
        maximise="profit",
        runs=50,
        draws=2,
    ).run()
    return {name: getattr(chosen, name) for name in ("policies", "comparison", "fresh")}


RUNS = [busy_lender, study_of_a_table, thesis_protocol, decision]


def as_text(table):
    return table.to_csv(index=False, float_format="%.6g", lineterminator="\n")


@pytest.mark.parametrize("run", RUNS)
def test_the_numbers_have_not_moved(run):
    for name, table in run().items():
        pinned = pd.read_csv(PINNED / f"{run.__name__}.{name}.csv")
        now = pd.read_csv(io.StringIO(as_text(table)))[list(pinned)]  # it may have new columns
        assert len(pinned) > 0
        pd.testing.assert_frame_equal(now, pinned, check_dtype=False, obj=name, **TOLERANCE)


if __name__ == "__main__":
    PINNED.mkdir(exist_ok=True)
    for run in RUNS:
        for name, table in run().items():
            (PINNED / f"{run.__name__}.{name}.csv").write_text(as_text(table), "utf-8")
