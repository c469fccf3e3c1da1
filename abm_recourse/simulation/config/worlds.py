"""What differs between the closed world and the lender's: defaults, and settings that fit one."""

from collections.abc import Mapping
from typing import Any, TypeVar

from abm_recourse.classifiers import Classifier, Estimator, ModelFile
from abm_recourse.classifiers.libraries.cut_off import declared
from abm_recourse.data import Data
from abm_recourse.settings import InputError, Settings
from abm_recourse.simulation.config.behaviour import Behaviour
from abm_recourse.simulation.config.money import Money
from abm_recourse.simulation.config.policy import Policy
from abm_recourse.simulation.config.population import Population

Table = TypeVar("Table", Behaviour, Policy, Population)

RETRAINING = ("retrain_every", "retrain_on_drift", "retrain_on_accuracy_loss")
_RETRAINS_EVERY = 6  # steps, in the lender's world
_LENDERS_DEFAULTS: dict[type[Settings], dict[str, Any]] = {
    Behaviour: {"request": 1.0, "uptake": 0.2, "reapply": 0.05},
    Policy: {"threshold": "break_even", "label_delay": 12, "labels_for": "accepted"},
    Population: {"entrants": 1_000, "leave_accepted": 1.0, "leave_rejected": 0.05},
}


def with_defaults(table: Table, scenario: Mapping[str, Any]) -> Table:
    """With the defaults that follow from other settings. They stay defaults, for the next."""
    given = table._given()
    lends = scenario.get("loans") is not None
    kind = next(kind for kind in _LENDERS_DEFAULTS if isinstance(table, kind))
    defaults = dict(_LENDERS_DEFAULTS[kind]) if lends else {}
    classifier: Classifier | None = scenario.get("classifier")
    data: Data | None = scenario.get("data")
    if isinstance(table, Policy) and classifier:
        if all(given.get(key) is None for key in RETRAINING):
            defaults["retrain_every"] = (_RETRAINS_EVERY if lends else 1) * classifier.retrainable
        if table.by_rank:
            defaults.pop("threshold", None)
        elif classifier.has_cut_off and (not lends or _is_tuned(classifier)):
            defaults["threshold"] = "model"
    values = defaults | given
    has_past = lends and data is not None and data.resolved().history
    if isinstance(table, Population) and given.get("natural") is None and has_past:
        values["natural"] = "history"
    return type(table).model_construct(set(given), **values)


def _is_tuned(classifier: Classifier) -> bool:
    """Whether someone chose its cut-off. One of a half is only its library's habit."""
    if isinstance(classifier, ModelFile) and classifier.cut_off is not None:
        return True
    return isinstance(classifier, Estimator) and any(declared(classifier.model.value))


def check_money(money: Money | None, lends: bool) -> None:
    for key in ("amount", "gain", "loss") if money else ():
        assert money is not None
        if lends and getattr(money, key) != Money.model_fields[key].default:
            raise InputError("contradicts loans, which say what a loan earns", f"money.{key}")
        if not lends and getattr(money, key) is None:
            raise InputError("is required, unless there are loans", f"money.{key}")


def check_stage(
    behaviour: Behaviour, policy: Policy, population: Population, lends: bool, priced: bool
) -> None:
    policy.check_margin()
    if lends and population.leave_accepted != 1:
        raise InputError("contradicts loans: all the accepted leave", "population.leave_accepted")
    if lends and policy.learns == "at_once":
        raise InputError("contradicts loans: a move is seen when they apply", "institution.learns")
    if not lends and any(kind.reapply for kind in (behaviour, *behaviour.types.values())):
        raise InputError("needs loans; without, all apply in every step", "behaviour.reapply")
    if policy.threshold == "break_even" and not policy.by_rank and not priced:
        raise InputError('"break_even" needs loans, or money', "institution.threshold")
