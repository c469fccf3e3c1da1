"""Advice from trees against the optimum and treecf, and a study with a user's linear pipeline.

Arguments: any of `optimum`, `treecf` and `pipeline`; all three without one.
"""

import copy
import os
import sys
import time
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from peers import rival
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from tree_optimum import Programme
from xgboost import XGBClassifier

import abm_recourse as ar
from abm_recourse.classifiers import Estimator, Training
from abm_recourse.classifiers.frames import raw_frame
from abm_recourse.data.features.encoding import Encoding
from abm_recourse.generators.base import advise
from abm_recourse.generators.problem import SAFE, Problem, Reference
from abm_recourse.simulation.start import limited_threads
from abm_recourse.streams import Streams

# Rules that treecf can also be told. All of taiwan's months are free, which makes it the hardest.
DATA = {
    "taiwan": {
        "default_rules": False,
        "immutable": ["limit", "sex", "education", "marriage", "age"],
    },
    "adult": {"increase_only": []},
    "gmsc": {},
}
SHAPES = [(60, 3), (300, 6)]
SOLVED = {60: 200, 300: 50}  # people, by the number of trees
SECONDS = 60  # for each programme


@cache
def problem_for(name, trees, depth):
    """1,000 rejected people, drawn at random, before XGBoost with categorical splits."""
    data = ar.data.load(name, **DATA[name])
    dataset = data.build(0)
    schema, rows, labels = dataset.schema, dataset.people.rows, dataset.people.labels
    levels = {f.name: pd.CategoricalDtype(f.levels) for f in schema.features if f.levels}
    model = XGBClassifier(
        n_estimators=trees, max_depth=depth, learning_rate=0.1, enable_categorical=True, n_jobs=1
    )
    model.fit(raw_frame(schema, rows).astype(levels), labels)
    numbered = replace(dataset, classes=(0, 1))  # as XGBoost has them
    training = Training(rows, labels, numbered, Encoding.fit(schema, rows), seed=0)
    fitted = Estimator(model=model, dtypes=levels).fit(training)
    drawn = np.random.default_rng(0).permutation(len(rows))[:60_000]
    no_code = (schema.known(rows[drawn]) | np.isnan(rows[drawn])).all(axis=1)  # for treecf's sake
    people = drawn[(fitted.score(rows[drawn]) <= 0) & no_code][:1000]
    reference = Reference(rows[drawn[:5000]], dataset.favourable[labels[drawn[:5000]]])
    return Problem(rows[people], people, fitted, 0.0, reference, Streams(0))


def problems():
    for trees, depth in SHAPES:
        for name in DATA:
            yield f"{name}, {trees} of depth {depth}", trees, problem_for(name, trees, depth)


def optimum():
    for title, trees, problem in problems():
        problem = problem.subset(slice(SOLVED[trees]))
        ours = advise(ar.generators.Trees(), problem).costs[:, 0]
        spheres = advise(ar.generators.GrowingSpheres(), problem).costs[:, 0]
        solved = [
            Programme(problem, row, ceiling=1.001 * cost).solve(SECONDS)
            for row, cost in zip(problem.rows, ours, strict=True)
        ]
        best, bound = np.array(solved).T
        found, both = ours < np.inf, (ours < np.inf) & (spheres < np.inf)
        missed = np.sum(~found & (bound < np.inf))
        print(
            f"{title}: {ours[found].mean() / bound[found].mean():.3f} times the bound (1.1; aim "
            f"1.02); {missed} of {len(ours)} missed (1%); {np.sum(bound >= 0.998 * best)} proven; "
            f"the worst person {(ours / best)[found].max():.3f} times; "
            f"growing_spheres {spheres[both].mean() / bound[both].mean():.2f} times",
            flush=True,
        )


def treecf():
    """Ours is timed with the last check. Our reading of the model is timed apart; theirs is not."""
    for title, trees, problem in problems():
        problem = problem.subset(slice(200 if trees < 100 else 40))
        generator, schema = ar.generators.Trees(), problem.schema
        advise(generator, problem.subset(slice(1)))
        unread = replace(problem.subset(slice(1)), classifier=copy.copy(problem.classifier))
        reading = timed(advise, generator, unread)[1]
        ours, seconds = timed(advise, generator, problem)
        up = problem.classifier.favourable[1]
        job = {
            "model": bytes(problem.classifier.model.get_booster().save_raw("json")).decode(),
            "names": schema.names,
            "people": problem.rows,
            "free": schema.mutable,
            "levels": [len(feature.levels) for feature in schema.features],
            "whole": [feature.kind == "integer" for feature in schema.features],
            "spans": [feature.span for feature in schema.features],
            "scale": problem.encoding.scale,
            "side": ">=" if up else "<=",
            "value": SAFE if up else -SAFE,
        }
        each = 1000 / len(problem.rows)
        print(
            f"{title}: ours {each * seconds:.2f} ms a person and {reading:.2f} s to read, "
            f"{ours.found.mean():.1%} valid"
        )
        # Its exact search may take ten seconds a person.
        for backend, people in (("genetic", len(problem.rows)), ("exact", 10)):
            part = problem.subset(slice(people))
            theirs = rival("treecf_search", job | {"people": part.rows}, backend)
            valid = part.margin(theirs["advice"]) > 0
            both = valid & ours.found[:people]
            their_costs = part.encoding.cost(part.rows, theirs["advice"])
            cost = ours.costs[:people][both, 0].mean() / their_costs[both].mean()
            their_time = 1000 * theirs["seconds"] / people
            print(
                f"  {their_time / (each * seconds):.1f} times as fast as treecf's {backend} search "
                f"(5; aim 20), at {cost:.3f} times its cost (1). It takes "
                f"{their_time:.1f} ms; {valid.mean():.1%} valid, "
                f"{theirs['proven']} of {len(valid)} proven",
                flush=True,
            )


def pipeline():
    """Both are retrained at every step, and advised by `wachter`."""
    dataset = ar.data.load("lending", size=2_000).build()
    table = dataset.schema.frame(dataset.people.rows).assign(repaid=dataset.people.labels)
    data = ar.data.from_frame(table, target="repaid", favourable=1, immutable=["age", "group"])
    columns = make_column_transformer(
        (OneHotEncoder(), ["housing", "group"]), remainder=StandardScaler()
    )
    model = make_pipeline(columns, LogisticRegression())
    model.fit(table.drop(columns="repaid"), table["repaid"])
    lean = ar.Scenario(
        data=data, generator="wachter", steps=15, metrics=["accept_rate", "reliability"]
    )
    studies = [ar.Study(lean.updated({"classifier": x}), seeds=10) for x in ("logistic", model)]
    ours, theirs = np.min([[timed(study.run)[1] for study in studies] for _ in range(3)], axis=0)
    print(f"a lean study with a user's linear pipeline: {theirs / ours:.2f} times logistic's (2)")
    print(f"  {theirs:.2f} s against {ours:.2f} s for ten seeds")
    records = table[:1_400].drop(columns="repaid"), table["repaid"][:1_400]
    fit = min(timed(model.fit, *records)[1] for _ in range(20))
    print(f"  scikit-learn's own 170 fits take {170 * fit / ours:.2f} times logistic's whole study")


def timed(work, *arguments):
    began = time.process_time()
    return work(*arguments), time.process_time() - began


JOBS = {"optimum": optimum, "treecf": treecf, "pipeline": pipeline}


def main():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # treecf inherits this
    with limited_threads(1):
        for name in sys.argv[1:] or JOBS:
            JOBS[name]()


if __name__ == "__main__":
    main()
