"""Does retraining settle when everyone games the model, as in Perdomo and others (2020)?

In each round, everyone shifts three features by ε times the model's weights, and the lender refits.
It needs the public set `gmsc`.
"""

import _common
import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

import abm_recourse as ar

options = _common.options(__doc__)
EPSILONS = [0.01, 1, 100, 1000]

table = ar.data.load("gmsc").rows().dropna()
features, delinquent = table.iloc[:, :-1].astype(float), table.iloc[:, -1]
features = (features - features.mean()) / features.std(ddof=0)
kept = (delinquent == 1) | ((delinquent == 0).cumsum() <= 10_000)
features, delinquent = features[kept], delinquent[kept]
STRATEGIC = features.columns[[0, 5, 7]]  # utilisation, open lines and real-estate loans


def gaming(epsilon):
    def respond(people, predict, first):
        # The model is linear, so its weights show in the log-odds of rows near the mean.
        probes = people.mean().to_numpy() + np.eye(len(people.columns) + 1, len(people.columns))
        *ones, zero = logit(predict(pd.DataFrame(probes, columns=people.columns)))
        weights = pd.Series(ones - zero, people.columns)
        return first[STRATEGIC] + epsilon * weights[STRATEGIC]

    respond.__name__ = f"ε = {epsilon}"
    return respond


def accuracy(model):
    people = model.outcomes()
    return (people.accepted == people.favourable).mean()


scenario = ar.Scenario(
    data=ar.data.from_frame(features.assign(y=delinquent), target="y", favourable=0, holdout=0),
    classifier=LogisticRegression(solver="newton-cholesky", tol=1e-10),
    behaviour=ar.Behaviour(request=0),
    labels="unchanged",
    metrics=[accuracy],
    steps=3 if options.quick else 6,
)
study = ar.Study(scenario, {"population.respond": [gaming(x) for x in EPSILONS]}, seeds=1)
rows = study.run(options.out / "perdomo").metrics.query("world == 'recourse'")
by_round = rows.pivot(index="step", columns="population.respond", values="accuracy")
print(f"Accuracy in each round, before the refit. Theirs starts at 0.7207.\n{by_round.round(4)}")
