"""The controls, and what each does to a scenario. A control that is left alone does nothing."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from abm_recourse.classifiers import Classifier, Estimator
from abm_recourse.data.source import NAMES, Data
from abm_recourse.generators import Generator
from abm_recourse.settings import InputError
from abm_recourse.simulation.config.labels import LABEL_RULES
from abm_recourse.simulation.config.scenario import MAX_STEPS, Scenario
from abm_recourse.simulation.model import RecourseModel
from abm_recourse.views.period import capital

Changes = dict[str, Any]


class Slider(NamedTuple):
    label: str
    most: int = 100  # its far end, unless the scenario goes further
    with_loans: bool | None = None  # whether it is for the lender's world; None is for both


# These also act in the middle of a run.
LIVE = {
    "institution.offer_within": Slider("Offer within", with_loans=True),
    "institution.offer_share": Slider("Offer share", with_loans=True),
    "institution.margin": Slider("Margin", 40),
    "institution.guarantee": Slider("Guarantee", 24),
    "behaviour.request": Slider("Request rate", with_loans=False),
    "behaviour.uptake": Slider("Uptake"),
    "behaviour.effort": Slider("Effort"),
}
REAL = "truth.real"
SLIDERS = LIVE | {REAL: Slider("Real share")}
MENUS = {
    "data": "Data set",
    "classifier": "Classifier",
    "generator": "Generator",
    "institution.retrain_every": "Retraining",
    "institution.threshold": "Acceptance rule",
    "labels": "Label rule",
}
_NAMES = MENUS | {key: slider.label for key, slider in SLIDERS.items()}
_BEST = "The best for your model"
_MOST_SEED = 2**63 - 1
_WITHOUT_TRUTH = ("assumed", "unchanged")  # label rules
_LABEL_RULES = {None: "True outcome, where possible"} | {
    rule: wording.title for rule, wording in LABEL_RULES.items()
}


class Menu(NamedTuple):
    shown: Callable[[Scenario], str]
    options: dict[str, Changes]


def menus(base: Scenario) -> dict[str, Menu]:
    """Each menu also offers what `base` has, with all its details, however unusual."""

    def menu(shown: Callable[[Scenario], str], options: list[Changes], **own: Any) -> Menu:
        named = {shown(plain.updated(changes, displace=True)): changes for changes in options}
        return Menu(shown, named | {shown(base): own})

    plain = Scenario(loans=base.loans, money=base.money)
    common = {key: getattr(base.data, key) for key in ("scaling", "holdout", "holdout_acts")}
    common = {key: x for key, x in common.items() if key not in base.data.bookkeeping}
    # Another data set has other features, and no rates: without those a horizon does nothing,
    # and only loans make a step a month.
    undone: Changes = {"institution.disclose": None} if base.institution.disclose else {}
    if base.data.max_change_per_step or base.data.history:
        undone |= {"institution.horizon": 1} | ({} if base.loans else {"period": "step"})
    sets = [{"data": Data.model_validate(common | {"name": x}), **undone} for x in NAMES]
    schedules: list[Changes] = [{"institution.retrain_every": x} for x in (1, 2, 3, 6, 12, 0)]
    schedules.append(
        {"institution.retrain_on_drift": 0.01, "institution.retrain_on_accuracy_loss": None}
    )
    bars = [*["break_even"] * base.has_money, 0.3, 0.5, 0.7, 0.9]
    rules: list[Changes] = [
        *({"institution.threshold": bar} for bar in bars),
        *({"institution.accept_rate": rate} for rate in (0.25, 0.5, 0.75)),
    ]
    offered = {
        "data": menu(_data, sets),
        "classifier": menu(
            lambda scenario: scenario.classifier.kind,
            [{"classifier": kind} for kind in _ready_made(Classifier)],
        ),
        "generator": menu(
            _generator,
            [{"generator": kind} for kind in _ready_made(Generator)],
            # Left unset, it would follow the classifier.
            generator=None if _generator(base) == _BEST else base.generator,
        ),
        "institution.retrain_every": menu(_schedule, schedules),
        "institution.threshold": menu(_rule, rules),
    }
    if not base.loans:  # which are always valued by a true chance
        offered["labels"] = menu(
            lambda scenario: _LABEL_RULES[scenario.labels],
            [
                {"labels": rule} | ({"truth": None} if rule in _WITHOUT_TRUTH else {})
                for rule in _LABEL_RULES
            ],
        )
    return offered


def live(scenario: Scenario) -> list[str]:
    """The live sliders that fit its world."""
    return [key for key, x in LIVE.items() if x.with_loans in (None, scenario.loans is not None)]


def reworded(message: InputError | str) -> str:
    """With each setting under its control's name, or else marked as the scenario's own."""

    def name(key: str) -> str:
        return f"“{_NAMES[key]}”" if key in _NAMES else f"the scenario’s {key}"

    text, key = (message, "") if isinstance(message, str) else (message.problem, message.key)
    text = re.sub(
        r"\b(data\.causes|(behaviour|institution|truth)\.[a-z_]+)",
        lambda found: name(found[0]),
        text,
    )
    return capital(f"{name(key)}: {text}" if key and key != "institution" else text)


def _ready_made(family: type[Classifier | Generator]) -> list[str]:
    """The kinds that a name alone can make. A user's own may need a setting."""
    return [
        name
        for name, kind in family.kinds().items()
        if not any(field.is_required() for field in kind.model_fields.values())
    ]


def _data(scenario: Scenario) -> str:
    data = scenario.data
    return data.name or (f"File {data.path.name}" if data.path else "Your table")


def _generator(scenario: Scenario) -> str:
    """The default for a user's estimator is known only once that has been tried."""
    is_open = isinstance(scenario.classifier, Estimator)
    named = "generator" in scenario.model_fields_set
    return _BEST if is_open and not named else scenario.generator.kind


def _schedule(scenario: Scenario) -> str:
    policy = scenario.institution
    if policy.triggered:
        limits = {
            "drift": policy.retrain_on_drift,
            "lost accuracy": policy.retrain_on_accuracy_loss,
        }
        return "On " + " or ".join(f"{what} over {x:g}" for what, x in limits.items() if x)
    return f"Every {policy.retrain_every}" if policy.retrain_every else "Never"


def _rule(scenario: Scenario) -> str:
    policy = scenario.institution
    if policy.capacity:
        return f"The best {policy.capacity:,} people"
    if policy.accept_rate:
        return f"The best {100 * policy.accept_rate:g}%"
    if policy.threshold == "model":
        return "The model's own cut-off"
    if policy.threshold == "break_even":
        return "Whoever is expected to pay"
    if isinstance(policy.threshold, dict):
        return "A bar for each group"
    return f"Score above {100 * policy.threshold:g}%"


def edited(offered: Mapping[str, Menu], edits: Changes, key: str, value: Any) -> Changes:
    """`edits` and one more. Of a real share and a label rule without a truth, the later holds."""
    edits = edits | {key: value}
    if REAL in edits and "labels" in edits:
        rule = offered["labels"].options[edits["labels"]].get("labels", "the scenario's")
        if rule not in (None, "truth"):
            del edits["labels" if key == REAL else REAL]
    return edits


def applied(
    base: Scenario, offered: Mapping[str, Menu], edits: Mapping[str, Any]
) -> tuple[Scenario, int]:
    """The scenario and the seed that the controls now stand for."""
    changes: Changes = {}
    for key, value in edits.items():
        changes |= offered[key].options[value] if key in offered else {key: value}
    seed = _typed(changes.pop("seed"), "The seed", _MOST_SEED)
    if "steps" in changes:
        changes["steps"] = _typed(changes["steps"], "The number of steps", MAX_STEPS)
    if REAL in changes and base.labels in _WITHOUT_TRUTH:
        changes.setdefault("labels", None)
    return base.updated(changes, displace=True), seed


def _typed(text: object, what: str, most: int) -> int:
    digits = str(text).strip()
    if not (digits.isdecimal() and len(digits) < 20 and int(digits) <= most):
        limit = f"from 0 to {most:,}" if most < _MOST_SEED else "such as 0 or 4711"
        raise InputError(f"{what} should be a whole number, {limit}.")
    return int(digits)


def setting(scenario: Scenario, key: str) -> Changes:
    """What stands in a live slider's place in a scenario, as a change that puts it back."""
    if key == "behaviour.request" and scenario.behaviour.requests_per_step:
        key = "behaviour.requests_per_step"
    part, name = key.split(".")
    return {key: getattr(getattr(scenario, part), name)}


def position(scenario: Scenario, key: str) -> float | None:
    """A slider's setting; None where it is a table, a function or a fixed count, or has none."""
    if key == REAL:
        real = scenario.truth and scenario.truth.real
        return real if isinstance(real, float) else None
    value = setting(scenario, key).get(key)
    return value if isinstance(value, int | float) else None


def usual_share(scenario: Scenario, world: RecourseModel) -> float | None:
    """The real share that is in force where none is set, if `world` has the scenario's data."""
    if scenario.data != world.config.data or scenario.label_rule(world.dataset) != "truth":
        return None
    truth = scenario.truth_for(world.dataset)
    if truth is None:  # the data's own equation, in which every change counts
        return 1.0
    return truth.usual_share(world.dataset) if truth.real is None else None
