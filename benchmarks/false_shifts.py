"""How often the findings claim a shift in the people when advice cannot cause one.

Movers become fresh draws from the favourable class, and every seed draws new people. An argument
sets the number of studies at each size.
"""

import sys

import numpy as np
import pandas as pd

import abm_recourse as ar
from abm_recourse.views.report.outline import reading

SEEDS = 5  # a study
CENTRE, COVARIANCE = [8, 8], [[5, -4], [-4, 5]]  # of the favourable class in linearly_separable


def fresh_draws(offset):
    def advice(people, predict, seed):
        random = np.random.default_rng(seed)
        rows = random.multivariate_normal(np.add(CENTRE, offset), COVARIANCE, len(people))
        return pd.DataFrame(rows, people.index, people.columns)

    return advice


def claims_a_shift(people, study, offset=0.0):
    bounds = {"feature1": (-50, 50), "feature2": (-50, 50)}
    scenario = ar.Scenario(
        data=ar.data.load("linearly_separable", size=people, bounds=bounds),
        classifier="logistic",
        generator=fresh_draws(offset),
        behaviour=ar.Behaviour(request=0.5, uptake=1),
        metrics=["domain_excess"],
        steps=2,
    )
    results = ar.Study(scenario, seeds=range(SEEDS * study, SEEDS * (study + 1))).run()
    return reading(results, "domain_excess").clear


def main():
    studies = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    for people in (300, 3_000):
        false = sum(claims_a_shift(people, study) for study in range(studies))
        print(f"{people:,} people, no shift: claimed in {false} of {studies} studies (5%)")
        found = sum(claims_a_shift(people, study, offset=0.5) for study in range(studies // 10))
        print(f"{people:,} people, movers off by 0.5: found in {found} of {studies // 10}")


if __name__ == "__main__":
    main()
