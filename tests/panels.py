"""A known process over time, as a long table and as the data of its last period."""

import numpy as np
import pandas as pd
from scipy.special import expit

import abm_recourse as ar


def advanced(now, random):
    """Income reverts to a mean that depends on the region. Arrears depend on income."""
    mean = np.where(now.region == "north", 55, 45)
    income = mean + 0.8 * (now.income - mean) + random.normal(0, 6, len(now))
    chance = np.where(now.late > 0, 0.6, expit(-2 - (now.income - 50) / 10))
    late = np.where(random.random(len(now)) < chance, np.minimum(now.late + 1, 4), 0)
    return now.assign(income=income.round(2), late=late)


def frames(people, periods, seed=0):
    """One for each period, once the process has settled."""
    random = np.random.default_rng(seed)
    regions = random.choice(["north", "south"], people)
    found = [pd.DataFrame({"region": regions, "shoe": random.normal(size=people)})]
    found[0] = found[0].assign(income=50.0, late=0)
    for _ in range(periods + 15):
        found.append(advanced(found[-1], random))
    return found[-periods:]


def long_table(by_period):
    parts = [frame.assign(id=frame.index, month=at + 1) for at, frame in enumerate(by_period)]
    return pd.concat(parts, ignore_index=True)


def log_odds(frame):
    return 1.5 + (frame.income - 50) / 8 - frame.late


def data(frame, **rules):
    repaid = np.random.default_rng(1).random(len(frame)) < expit(log_odds(frame))
    rules = {"immutable": ["region", "shoe"]} | rules
    return ar.data.from_frame(
        frame.assign(repaid=repaid), target="repaid", favourable=True, **rules
    )


def natural(table):
    return {"frame": table, "person": "id", "time": "month"}


def scenario(people=300, periods=4, rules=None, **settings):
    by_period = frames(people, periods)
    population = {"natural": natural(long_table(by_period))} | settings.pop("population", {})
    usual = {"classifier": "logistic", "steps": 4, "metrics": ["auc"], "population": population}
    settings = usual | settings
    return ar.Scenario(data=data(by_period[-1], **rules or {}), **settings)
