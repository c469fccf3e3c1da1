"""A lender small enough for a plan in two seconds."""

import abm_recourse as ar

UPTAKE, REAL = "behaviour.uptake", "truth.real"
UNIT = {"low": 0, "high": 1}


def scenario(**changes):
    settings = {
        "data": ar.data.load("lending", size=300, immutable=["age", "group", "app_logins"]),
        "classifier": "logistic",
        "loans": ar.Loans(amount=1_000, term=3, rate=0.9),
        "institution": {"margin": 0.05},
        "population": {"entrants": 250},
        "money": {"advice_cost": 1},
        "steps": 4,
    }
    return ar.Scenario(**settings | changes)


def pilot(**settings):
    usual = {"unknowns": {UPTAKE: {"low": 0.1, "high": 0.6}}, "runs": 9, "steps": 4}
    return ar.Pilot(scenario(), **usual | {"people": [50, 150]} | settings)
