"""Does recourse raise a classifier's error rate, as Fokkema, Garreau and van Erven (2024) found?

The rejected move to the nearest accepted point, and draw a new label there. Each sample is fresh.
"""

import _common
import numpy as np
import pandas as pd
from _fokkema_data import PUBLISHED, SETS, sample
from scipy.spatial import KDTree
from scipy.stats import t
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

import abm_recourse as ar

options = _common.options(__doc__, seeds=8)
CLASSIFIERS = {
    "logistic": LogisticRegression(class_weight="balanced"),
    "boosting": GradientBoostingClassifier(n_estimators=10),
    "network": MLPClassifier((8, 16), max_iter=500),
}


def nearest(people, predict, threshold, training):
    axes = np.linspace(training.min(), training.max(), 400).T
    grid = pd.DataFrame(np.dstack(np.meshgrid(*axes)).reshape(-1, 2), columns=people.columns)
    accepted = grid[predict(grid) > threshold]
    return accepted.iloc[KDTree(accepted).query(people)[1]].set_axis(people.index)


def error_rates(name, classifier, seed):
    data = ar.data.from_frame(sample(name, seed), target="y", favourable=1, holdout="test")
    scenario = ar.Scenario(
        data=data,
        classifier=CLASSIFIERS[classifier],
        generator=nearest,
        behaviour=ar.Behaviour(request=1, uptake=1),
        institution=ar.Policy(retrain_every=0),
        truth=ar.Truth(chance=SETS[name], real=1, luck="fresh"),
        metrics=["accuracy"],
        steps=1,
    )
    model = ar.RecourseModel(scenario, seed)
    model.step()
    return 1 - model.datacollector.get_model_vars_dataframe()["accuracy"].to_numpy()


rows = {}
for (name, classifier), published in list(PUBLISHED.items())[: 2 if options.quick else None]:
    rates = np.array([error_rates(name, classifier, seed) for seed in range(options.seeds)])
    # Where one more sample, such as theirs, would fall; and theirs are rounded.
    spread = t.ppf(0.975, len(rates) - 1) * rates.std(0, ddof=1) * np.sqrt(1 + 1 / len(rates))
    for when, *figures in zip(("before", "after"), published, rates.mean(0), spread, strict=True):
        rows[name, classifier, when] = figures
table = pd.DataFrame(rows, ["published", "ours", "sampling_error"]).T
table["within"] = (table.ours - table.published).abs() <= table.sampling_error + 0.005
table.to_csv(options.out / "fokkema.csv", index_label=["data", "classifier", "recourse"])
print(f"{table.round(3)}\n{table.within.sum()} of {len(table)} are within sampling error.")
