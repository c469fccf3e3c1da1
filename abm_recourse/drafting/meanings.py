"""What a column of a credit file means: which way it is better, and whether a person can act."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from abm_recourse.arrays import Floats
from abm_recourse.data.features.traits import words

_Unit = Literal["money", "share", "count", "number"]


class Meaning(NamedTuple):
    role: Literal["action", "ages", "fixed", "unused"]
    merit: int = 0  # 1 if more is better, and -1 if less
    unit: _Unit = "number"
    # What a person can do in a month: a part of a typical sum of money, or of 100%; or a count.
    monthly: float = 0.0


# The rates are our own assumptions.
KINDS = {
    "amount": Meaning("action", -1, "money", 0.05),  # at once; this is only its step
    "owed": Meaning("action", -1, "money", 0.04),
    "outgoings": Meaning("action", -1, "money", 0.02),
    "savings": Meaning("action", 1, "money", 0.04),
    "utilisation": Meaning("action", -1, "share", 0.03),
    "burden": Meaning("action", -1, "share", 0.01),
    "inquiries": Meaning("action", -1, "count", 0.34),
    "arrears": Meaning("action", -1, "count", 1),
    "accounts": Meaning("action", -1, "count", 0.25),
    "hours": Meaning("action", 1, "count", 1),
    "ages": Meaning("ages", 1),
    **dict.fromkeys(("score", "recency", "higher"), Meaning("fixed", 1)),
    **dict.fromkeys(("record", "term", "lower"), Meaning("fixed", -1)),
    "named": Meaning("fixed"),
    "code": Meaning("fixed"),  # of use only if its levels are words
    **dict.fromkeys(("later", "rate", "price", "payment"), Meaning("unused")),
    **dict.fromkeys(("place", "others", "oblique", "weight"), Meaning("unused")),
}


@cache
def _vocabulary() -> dict[str, Any]:
    read = tomllib.loads(Path(__file__).with_name("vocabulary.toml").read_text("utf-8"))
    names = []
    for kind, pattern, *titles in read["names"]:
        other = f"(?:{read['qualifiers']})" if KINDS[kind].role == "action" else "[^_]+"
        names.append((kind, re.compile(f"(?:{other}_)*(?:{pattern})(?:_{other})*"), titles))
    return read | {"names": names}


def by_name(name: str) -> tuple[str | None, str | None]:
    """The kind and the title that the vocabulary has for a name."""
    key = "_".join(words(name, numbers=True))
    for kind, pattern, titles in _vocabulary()["names"]:
        if found := pattern.fullmatch(key):
            return kind, found.expand(titles[0]) if titles else None
    return None, None


def spelt_out(name: str) -> str:
    """A name as words. One that has spaces or signs is taken to be readable already."""
    if not re.fullmatch(r"[\w.-]*[^\W\d_][\w.-]*", name):
        return name
    longer = _vocabulary()["abbreviations"]
    return " ".join(longer.get(x, x) for x in words(name, numbers=True)).replace(" of of ", " of ")


def kind_of(name: str, values: Floats) -> str | None:
    """Of a number, whose known `values` must bear its name out. Scaled ones do not."""
    kind, _ = by_name(name)
    if kind is None or not len(values):
        return None
    if np.isin(values, [0, 1]).all():  # "savings_below_100" is no sum of money
        return {"record": "record", "arrears": "record", "higher": "higher"}.get(kind)
    positive = values[values > 0]
    usual = np.median(positive) if len(positive) else 0
    fits = {
        "money": values.max() > 10,
        "share": 0.01 <= usual <= 150,
        "count": not (values % 1).any() and 0 < usual <= 60,
        "number": True,
    }
    return kind if fits[KINDS[kind].unit] else None


def whole_of(shares: Floats) -> int:
    """100 for percentages, and 1 for fractions."""
    return 100 if np.median(shares[shares > 0]) > 2 else 1


def monthly_ageing(name: str, values: Floats) -> float:
    """In the unit that its name gives, or else its size. Days may be counted backwards."""
    said = {*words(name)}
    if "days" in said:
        return 30.0 if values.max() > 0 else -30.0
    in_months = said & {"m", "mo", "mths", "months"} or values.max() > 70
    return 1.0 if in_months and not said & {"years", "yrs", "yoj"} else 0.0834
