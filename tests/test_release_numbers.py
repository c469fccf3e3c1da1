"""Ledgers and metrics stay what release 0.1.0 computed. `release_numbers/` holds its tables.

A pinned number may move only to correct a wrong result, in a commit that says which. To pin a case
again, run `PYTHONPATH=tests python tests/test_release_numbers.py CASE ...`.

No case trains an MLP: L-BFGS in single precision ends elsewhere on another processor.
"""

import io
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from combinations import random_scenario
from paper import metrics, run
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import abm_recourse as ar
from abm_recourse.studies import thesis

PINNED = Path(__file__).with_name("release_numbers")
# Scores are single precision, and a whole number of advice may round the other way.
TOLERANCE = {"rtol": 1e-3, "atol": 1e-5}


def twins(config, seed=0):
    world = run(config, seed)
    control = run(config.control(), seed, control=True, start=world.start)
    both = pd.concat({"recourse": metrics(world), "control": metrics(control)})
    return {"metrics": both.reset_index(drop=True), "ledger": world.ledger.frame()}


def combination(seed):
    every_metric = ar.Metrics(permutations=0) if seed < 6 else random_scenario(seed).metrics
    return twins(random_scenario(seed).updated({"metrics": every_metric}), seed)


def lending(**settings):
    defaults = {
        "data": ar.data.load("lending", size=80),
        "classifier": "logistic",
        "behaviour": {"request": 0.3, "uptake": 0.8},
        "metrics": {"permutations": 20},
        "steps": 4,
    }
    return ar.Scenario(**(defaults | settings))


def busy_lending():
    return twins(
        lending(
            behaviour={"request": 0.3, "pace": 1.5, "noise": 0.1, "copy_peers": 0.3},
            institution={"accept_rate": 0.5, "guarantee": 2, "retrain_on_drift": 0.01},
            population={"entrants": 5, "leave_accepted": 0.1, "drift": {"income": 300}},
            metrics={"permutations": 20},
        )
    )


def thesis_protocol(generator):
    settings = {"steps": 3, "metrics.permutations": 20}
    return twins(thesis.scenario("overlapping", "C1", generator, **settings))


class Restless(ar.Individual):
    def request(self):
        if self.draw("move away") < 0.05:
            self.remove()
        return self.draw("request") < 0.6

    def apply(self, advice):
        moving = sum(peer.state == "moving" for peer in self.peers)
        if self.trait("uptake") < 0.4 + 0.2 * moving:
            delay = int(self.draw("dither") < 0.5)
            self.follow(advice.options[-1], 1 + 0.1 * self.rejections, delay)


class Cautious(ar.Institution):
    def accept(self, scores, places):
        return scores > 0.3, 0.3

    def should_retrain(self):
        return self.model.now % 2 == 0


class NearestAccepted(ar.generators.Generator):
    def propose(self, problem):
        rows = problem.reference.rows
        accepted = rows[problem.margin(rows) > 1]
        costs = problem.encoding.cost(problem.rows[:, None], accepted[None])
        return accepted[(costs + problem.uniform("whim", len(accepted))).argsort(axis=1)[:, :2]]


def mean_debt(model):
    return model.frame().debt.mean()


def own_agents():
    names = ["people", "reliability", "success", "accuracy", "true_gain", "retrained", mean_debt]
    parts = {"individual": Restless, "institution": Cautious, "generator": NearestAccepted()}
    return twins(lending(metrics=names, **parts))


def own_pipeline():
    def earn_more(people, predict):
        options = pd.concat(people.assign(income=people.income + x) for x in (5, 15, 40))
        return options[predict(options) > 0.5]

    random = np.random.default_rng(0)
    loans = pd.DataFrame({"income": random.integers(20, 90, 90), "home": ["rent", "own"] * 45})
    repaid = loans.income + random.normal(0, 15, 90) > 55
    columns = make_column_transformer((OneHotEncoder(), ["home"]), remainder=StandardScaler())
    pipeline = make_pipeline(columns, LogisticRegression(tol=1e-10)).fit(loans, repaid)
    data = ar.data.from_frame(loans.assign(repaid=repaid), target="repaid", favourable=True)
    return twins(lending(data=data, classifier=pipeline, generator=earn_more))


def matched_study():
    names = ["accept_rate", "domain_mmd", "cost", "reliability"]
    scenario = lending(metrics=names, steps=2, behaviour={"requests_per_step": 4, "uptake": 1})
    results = ar.Study(scenario, {"generator": ["wachter", "exact"]}, 2, matched=True).run()
    pinned = results.effects.metric.isin([*names, "twin_disagreement", "twin_mmd"])
    tables = {name: getattr(results, name) for name in ("metrics", "groups", "ledger")}
    return tables | {"effects": results.effects[pinned]}


CASES = {
    **{f"combination_{seed}": partial(combination, seed) for seed in range(20)},
    "lending": lambda: twins(lending()),
    "busy_lending": busy_lending,
    "thesis_wachter": partial(thesis_protocol, "thesis_wachter"),
    "thesis_dice": partial(thesis_protocol, "dice_random"),
    "own_agents": own_agents,
    "own_pipeline": own_pipeline,
    "matched_study": matched_study,
}


def as_text(table):
    return table.to_csv(index=False, float_format="%.6g", lineterminator="\n")


@pytest.mark.parametrize("case", CASES)
def test_the_numbers_are_the_releases(case):
    for name, table in CASES[case]().items():
        pinned = pd.read_csv(PINNED / f"{case}.{name}.csv")
        now = pd.read_csv(io.StringIO(as_text(table)))[list(pinned)]  # it may have new columns
        assert len(pinned) > 0
        pd.testing.assert_frame_equal(now, pinned, check_dtype=False, obj=name, **TOLERANCE)


if __name__ == "__main__":
    for case in sys.argv[1:]:
        for name, table in CASES[case]().items():
            (PINNED / f"{case}.{name}.csv").write_text(as_text(table), "utf-8")
