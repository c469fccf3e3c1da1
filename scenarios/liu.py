"""What does a threshold do to each group's credit scores, as in Liu and others (2018)?

A repaid loan adds 75 points, and a default takes 150. It needs the Federal Reserve's tables of
TransRisk scores, as published by Hardt, Price and Srebro (2016), in ABM_RECOURSE_DATA/fico.
"""

import os
from pathlib import Path

import _common
import numpy as np
import pandas as pd
from scipy.stats import uniform

import abm_recourse as ar

options = _common.options(__doc__)
GROUPS = {"Black": 0.5, "Non- Hispanic white": 0.5}  # alike in size, to measure both as well
BANDS = [0, 2.1, 4.2, 5.4, 6.5, 7.9, 9.6, 12.0, 13.8, 17.0, 15.8, 5.7]  # percent, in 50 points each
folder = Path(os.environ.get("ABM_RECOURSE_DATA", "."), "fico")
below, defaulting = (
    pd.read_csv(folder / f"transrisk_{name}_by_race_ssa.csv", index_col=0) / 100
    for name in ("cdf", "performance")
)
SCORES = np.interp(below.index, np.cumsum(BANDS), np.arange(300, 851, 50))


def score(group, _rank):
    return sum((group == x) * SCORES[below[x].searchsorted(_rank)] for x in GROUPS)


def repaid(group, score):
    return 1 - sum((group == x) * np.interp(score, SCORES, defaulting[x]) for x in GROUPS)


def respond(people, predict, accepted, repaid):
    return people.assign(score=people.score + np.where(accepted, np.where(repaid, 75, -150), 0))


equations = {"group": GROUPS, "_rank": uniform(), "score": score, "repaid": repaid}
means = {x: lambda model, x=x: model.frame().query("group == @x").score.mean() for x in GROUPS}
scenario = ar.Scenario(
    data=ar.data.from_equations(equations, "repaid", 10_000, group="group", immutable=["group"]),
    classifier=lambda people: people.score / 1000,
    behaviour=ar.Behaviour(request=0),
    population=ar.Population(respond=respond),
    metrics=ar.Metrics(names=[], custom=means),
    steps=1,
)
bars = pd.DataFrame([(0.4, 0.75), (0.5, 0.65), (0.6, 0.55), (0.7, 0.45)], columns=list(GROUPS))
study = ar.Study(scenario, bars.add_prefix("institution.threshold."), options.seeds)
rows, found = study.run(options.out / "liu").metrics.query("world == 'recourse'"), []
for group in GROUPS:
    scores = rows.pivot(index=[f"institution.threshold.{group}", "seed"], columns="step")[group]
    each = np.diff(below[group], prepend=0) * (75 - 225 * defaulting[group])
    for bar, changes in (scores[1] - scores[0]).groupby(level=0):
        exact = each[1000 * bar < SCORES].sum()
        found.append({"group": group, "bar": 1000 * bar, "exact": exact, **ar.interval(changes)})
table = pd.DataFrame(found)
print(f"The mean change of score, with its 95% interval.\n{table.round(2).to_string(index=False)}")
