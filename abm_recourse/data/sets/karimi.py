"""The loan model of Karimi, von Kügelgen, Schölkopf and Valera (2020), as equations."""

from functools import cache
from typing import Any

import numpy as np
from scipy.special import expit

from abm_recourse.arrays import Floats
from abm_recourse.data.causes.equations import hold_equations

PARTS: dict[str, Any] = {"target": "repaid", "favourable": 1, "group": "gender"}
DIRECTIONS: dict[str, tuple[str, ...]] = {"immutable": ("gender", "age", "duration")}


def _education(gender: Floats, age: Floats, _aptitude: Floats) -> Floats:
    return np.asarray(-0.5 + expit(-1 + 0.5 * gender + expit(0.1 * age) + _aptitude))


def _income(gender: Floats, age: Floats, education: Floats) -> Floats:
    return -4 + 0.1 * (age + 35) + 2 * gender + gender * education


def _duration(gender: Floats, age: Floats, loan: Floats) -> Floats:
    return -1 + 0.1 * age + 2 * gender + loan


def _repaid(loan: Floats, duration: Floats, income: Floats, savings: Floats) -> Floats:
    return np.asarray(expit(0.3 * (-loan - duration + income + savings + income * savings)))


@cache
def equations() -> Any:
    from scipy.stats import gamma, norm

    return hold_equations(
        {
            "gender": {0: 0.5, 1: 0.5},
            "age": gamma(10, loc=-35, scale=3.5),
            "_aptitude": norm(0, 0.5),  # the noise of education, which is not added to it
            "education": _education,
            "loan": (lambda gender, age: 1 - 0.01 * (age - 5) ** 2 + gender, norm(0, 2)),
            "duration": (_duration, norm(0, 3)),
            "income": (_income, norm(0, 2)),
            "savings": (lambda income: -4 + 1.5 * np.maximum(income, 0), norm(0, 5)),
            "repaid": _repaid,
        }
    )
