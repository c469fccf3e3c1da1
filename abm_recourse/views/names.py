"""Settings, their values and a study's cells, as a reader would say them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from abm_recourse.classifiers import Classifier
from abm_recourse.data import Data
from abm_recourse.generators import Generator
from abm_recourse.settings import Settings
from abm_recourse.simulation.config.behaviour import Behaviour
from abm_recourse.simulation.config.loans import Loans
from abm_recourse.simulation.config.metrics import Metrics
from abm_recourse.simulation.config.money import Money
from abm_recourse.simulation.config.policy import Policy
from abm_recourse.simulation.config.population import Population
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.config.truth import Truth
from abm_recourse.studies.grid import describe
from abm_recourse.studies.results import Results
from abm_recourse.views.period import Period
from abm_recourse.views.words import number

_TABLES: dict[str, type[Settings]] = {
    "data": Data,
    "loans": Loans,
    "behaviour": Behaviour,
    "institution": Policy,
    "population": Population,
    "metrics": Metrics,
    "truth": Truth,
    "money": Money,
}
# A title and a unit, where the key's last word would not do, or its value is no plain number.
_PLAIN = {
    "truth.real": ("the real share of a change", "share"),
    "truth.unknown_odds": ("the odds of default where there is no outcome", ""),
    "behaviour.uptake": ("uptake", "share"),
    "behaviour.request": ("the share who ask for advice", "share"),
    "behaviour.reapply": ("the share who apply again unaided", "share"),
    "behaviour.effort": ("effort", "share"),
    "institution.threshold": ("the threshold", "share"),
    "institution.accept_rate": ("the share accepted", "share"),
    "institution.margin": ("the margin", "points"),
    "institution.offer_within": ("the largest miss that gets advice", "points"),
    "institution.offer_share": ("the share offered advice", "share"),
    "institution.guarantee": ("the guarantee", "steps"),
    "institution.horizon": ("the time that advice may take", "steps"),
    "institution.disclose": ("the features that advice names", ""),
    "institution.retrain_every": ("retraining", "every"),
    "institution.label_delay": ("the wait for an outcome", "steps"),
    "data.max_features": ("the most features in a piece of advice", ""),
    "loans.amount": ("the loan's amount", ""),
    "loans.term": ("the loan's term", "steps"),
    "loans.rate": ("the interest rate", "share"),
    "loans.funding": ("the cost of funds", "share"),
    "loans.recovery": ("the share recovered", "share"),
    "money.gain": ("the gain on a good outcome", "share"),
    "money.loss": ("the loss on a bad outcome", "share"),
    "money.advice_cost": ("the cost of a piece of advice", ""),
    "money.fixed_cost": ("the programme's fixed cost", ""),
}
_SPECIAL: dict[tuple[str, Any], str] = {
    ("institution.threshold", "break_even"): "at break-even",
    ("institution.threshold", "model"): "at the model's own cut-off",
    ("institution.retrain_every", 0): "never",
    ("institution.guarantee", 0): "none",
    ("institution.offer_within", 1): "any distance",
    ("institution.disclose", None): "all that can change",
    ("data.max_features", None): "any number",
}


def _phrase(key: str) -> tuple[str, str]:
    """The words that go before and after a value of this dotted key."""
    part, _, rest = key.partition(".")
    setting, _, whose = rest.partition(".")
    if part == "changes" and whose:
        change = "change" if setting == "0" else f"change {int(setting) + 1}"
        if whose == "step":
            return f"{change} at step", ""
        before, after = _phrase(whose)
        return before, f"{after} after {'the ' * (setting == '0')}{change}"
    if rest in ("", "kind", "name", "path"):
        return part, ""
    if part in ("generator", "classifier"):
        return f"{part} {rest}".replace("_", " "), ""
    if setting == "types" and "." in whose:
        kind, _, inner = whose.partition(".")
        before, after = _phrase(f"{part}.{inner}")
        return before, f"{after} of type {kind}"
    name, _ = _PLAIN.get(f"{part}.{setting}", (setting.replace("_", " "), ""))
    return name, f" for {whose}" if whose else ""


def listing(items: Sequence[str], last: str = "and") -> str:
    return f"{', '.join(items[:-1])} {last} {items[-1]}" if len(items) > 1 else "".join(items)


def title(key: str) -> str:
    """A dotted key as a manager would say it, inside a sentence."""
    return "".join(_phrase(key))


def heading(key: str, period: Period) -> str:
    """A dotted key, for an axis or a column that holds its values."""
    if unit(key) == "every":
        return f"{period.plural} between retrainings"
    return title(key).removeprefix("the ")


def _stem(key: str) -> str:
    return ".".join(key.split(".")[2 * key.startswith("changes.") :][:2])


def unit(key: str) -> str:
    return _PLAIN.get(_stem(key), ("", ""))[1]


def worded(key: str, value: Any, period: Period) -> str:
    """A setting's value, or a label that stands for it, in the setting's own unit."""
    if isinstance(value, Mapping):
        if value.keys() & {"kind", "name", "path"}:
            return describe(value)
        return ", ".join(f"{name}: {worded(key, x, period)}" for name, x in value.items())
    if isinstance(value, list | tuple):
        joint = "; " if any(isinstance(x, Mapping) for x in value) else ", "
        return joint.join(worded(key, x, period) for x in value)
    value = None if value == "none" else value
    if special := _SPECIAL.get((_stem(key), value)):
        return special
    if isinstance(value, str) and value.startswith("[") and value.endswith("]"):
        return value[1:-1]  # the label of a list; a name inside it may have brackets of its own
    if isinstance(value, bool) or value is None:
        return {True: "true", False: "false", None: "not set"}[value]
    if not isinstance(value, int | float | np.number):
        return str(value)
    size = float(value)
    return {
        "share": lambda: f"{number(100 * size, 6)}%",
        "points": lambda: f"{number(100 * size, 6)} points",
        "steps": lambda: period.span(round(size)),
        "every": lambda: f"every {period.one if size == 1 else period.span(round(size))}",
        "": lambda: number(size, 6),
    }[unit(key)]()


def choices(key: str, described: Mapping[str, Any], period: Period) -> str:
    """The values of a lever or an unknown: its `choices`, or from its `low` to its `high`."""
    if "choices" in described:
        return listing([worded(key, x, period) for x in described["choices"]], "or")
    return " to ".join(dict.fromkeys(worded(key, described[x], period) for x in ("low", "high")))


def told(values: Mapping[str, Any], period: Period) -> str:
    """Such as `uptake 30% for A and real share 0%`."""
    phrases = [_phrase(key) for key in values]
    if len(set(phrases)) < len(phrases):
        phrases = [(key, "") for key in values]
    said = []
    for (before, after), (key, value) in zip(phrases, values.items(), strict=True):
        short = before.removeprefix("the ").removesuffix(" of a change")
        text = worded(key, value, period)
        is_renamed = unit(key) and text == value and text[:1].isalpha()  # a user's name for it
        said.append(f"{short}{after}: {text}" if is_renamed else f"{short} {text}{after}")
    return listing(said)


def of_cell(cell: Results) -> str:
    return told(cell.values, Period.of([cell]))


def owner(key: str, kind: str = "") -> tuple[type[Settings], str]:
    """The class that describes a dotted key, and the key's name there. A part needs its `kind`."""
    part, _, rest = key.partition(".")
    family = {"classifier": Classifier, "generator": Generator}.get(part)
    found = family.kinds().get(kind) if family else _TABLES.get(part)  # type: ignore[attr-defined]
    name = rest.partition(".")[0]
    return (found, name) if found and name in found.model_fields else (Scenario, part)


def meaning(key: str, kind: str = "") -> str:
    """From the setting's own description."""
    described, name = owner(key, kind)
    return described.descriptions().get(name, "").replace("`", "")
