"""The `taiwan` set: I-C. Yeh, Default of Credit Card Clients, UCI, CC BY 4.0."""

from typing import Any

import pandas as pd

TARGET = "default.payment.next.month"
# The file counts months back from September, whose status is coded unlike the others.
_MONTHS = range(2, 7)  # August to April
_QUANTITIES = {"months_late": "PAY_", "balance": "BILL_AMT", "payment": "PAY_AMT"}
_HISTORY = {
    name: (name, *(f"{name}_{ago}_ago" for ago in range(1, len(_MONTHS)))) for name in _QUANTITIES
}

RULES: dict[str, Any] = {
    "history": _HISTORY,
    "immutable": (
        *("limit", "sex", "education", "marriage", "age"),
        *(older for columns in _HISTORY.values() for older in columns[1:]),
    ),
    "decrease_only": ("months_late", "balance"),
    "increase_only": ("payment",),
    "bounds": {"balance": (0, 1_000_000)},
    # The issuer's count of months goes from 0 to 2, so a step of 1 would lead where nobody is.
    "step": {"months_late": 2, "balance": 500, "payment": 500},
    "max_change_per_step": {"months_late": 2, "balance": 5_000, "payment": 2_000},
}


def tidied(table: pd.DataFrame) -> pd.DataFrame:
    """The file's columns, under names and with levels that a letter can use."""
    schooling = {1: "graduate school", 2: "university", 3: "high school"}
    columns = {
        "limit": table["LIMIT_BAL"],
        "sex": table["SEX"].map({1: "male", 2: "female"}),
        "education": table["EDUCATION"].map(schooling).fillna("other"),
        "marriage": table["MARRIAGE"].map({1: "married", 2: "single"}).fillna("other"),
        "age": table["AGE"],
    }
    for quantity, prefix in _QUANTITIES.items():
        for name, month in zip(_HISTORY[quantity], _MONTHS, strict=True):
            columns[name] = table[f"{prefix}{month}"]
    for name in _HISTORY["months_late"]:
        columns[name] = columns[name].clip(lower=0)  # -1 and -2 are kinds of not late
    return pd.DataFrame(columns | {TARGET: table[TARGET]})
