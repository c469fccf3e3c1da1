"""A lender sees only its own loans. What does exploring cost and buy, with advice and without?

Its history is thin, so its first model is poor, and its own loans say little of those it declines.
"""

import _common
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import expit

import abm_recourse as ar

options = _common.options(__doc__, seeds=10)
MONTHS, APPLICATIONS = (8, 300) if options.quick else (36, 500)
KEY = "institution.explore"

crowd = ar.RecourseModel(
    ar.Scenario(data=ar.data.load("lending", size=5_000), metrics=["people"]), 0
)
chances = crowd.outcomes().true_chance


def error(model):
    """How far the model's chances are from the true ones, on average, for people of every kind."""
    return (expit(model.institution.classifier.score(crowd.people.rows)) - chances).abs().mean()


scenario = ar.Scenario(
    data=ar.data.load("lending", size=200),
    classifier="logistic",
    loans=ar.Loans(amount=10_000, term=36, rate=0.2),
    institution=ar.Policy(margin=0.05, label_delay=3 if options.quick else 12, retrain_every=3),
    population=ar.Population(entrants=APPLICATIONS),
    metrics=["profit", error],
    steps=MONTHS,
)
study = ar.Study(
    scenario, {"institution.weighted": [True, False], KEY: [0, 0.02, 0.1]}, options.seeds
)
results = study.run(options.out / "exploring", workers=options.workers)
last = results.metrics[results.metrics.step == MONTHS]
measures = last.set_index(["world", *results.varied, "seed"])[["profit", "error"]].sort_index()
print(measures.xs(0, level=KEY).groupby("world").mean().round(3), "without exploring")

figure = Figure(figsize=(9.6, 3.8), layout="constrained")
for ax, metric in zip(figure.subplots(1, 2), measures, strict=True):
    for (world, weighted), values in measures[metric].groupby(level=[0, 1]):
        name = f"{'no ' * (world == 'control')}advice, {'un' * (not weighted)}weighted"
        by_share = values.unstack(KEY)
        gain = pd.DataFrame(ar.interval(by_share.sub(by_share[0], axis=0)), by_share.columns)
        ax.errorbar(gain.index, gain.effect, gain.high - gain.effect, marker="o", label=name)
        for share, row in gain.iloc[1:].iterrows():
            change = _common.span(row, "+,.0f" if metric == "profit" else "+.4f")
            print(f"Exploring {share:.0%}, {name}, changes {metric} by {change}.")
    ax.axhline(0, color="0.3", linewidth=0.8)
    ax.set(xlabel="share of the declined who are approved", title=f"Change in {metric}")
ax.legend()
_common.save(figure, options.out / "exploring.png")
