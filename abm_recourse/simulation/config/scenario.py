"""A scenario: every setting of one world."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from abm_recourse import classifiers, generators
from abm_recourse.arrays import Floats, Ints
from abm_recourse.classifiers import MLP, Classifier, Estimator
from abm_recourse.data import Data, limits
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.calendar import changes_with_time
from abm_recourse.generators import Generator
from abm_recourse.settings import InputError, Settings
from abm_recourse.simulation.config.agents import check_agent
from abm_recourse.simulation.config.behaviour import Behaviour
from abm_recourse.simulation.config.columns import check_column
from abm_recourse.simulation.config.control import for_control
from abm_recourse.simulation.config.labels import LabelRule
from abm_recourse.simulation.config.loans import Loans, steps_a_year
from abm_recourse.simulation.config.metrics import Metrics
from abm_recourse.simulation.config.money import Money
from abm_recourse.simulation.config.policy import Policy
from abm_recourse.simulation.config.population import NETWORK, Population
from abm_recourse.simulation.config.profiles import Profiles
from abm_recourse.simulation.config.truth import Truth, can_be_fitted
from abm_recourse.simulation.config.worlds import (
    RETRAINING,
    Table,
    check_money,
    check_stage,
    with_defaults,
)

MAX_STEPS = 10_000
_CHANGEABLE = ("behaviour", "institution", "population")
_FIXED = ("institution.agent", *(f"population.{key}" for key in ("natural", "respond", *NETWORK)))


def _data(value: Any) -> Any:
    if isinstance(value, Data | Mapping):
        return value
    raise InputError(
        "should come from ar.data.load(name), ar.data.read(path, ...) or "
        f"ar.data.from_frame(frame, ...), not be a {type(value).__name__}"
    )


def _metrics(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return value
    functions = [item for item in value if callable(item)]
    custom = {getattr(function, "__name__", "<>"): function for function in functions}
    if len(custom) < len(functions) or any("<" in name for name in custom):
        raise InputError("name these functions: Metrics(custom={name: function})")
    return Metrics(names=tuple(item for item in value if not callable(item)), custom=custom)


def _change(value: Any) -> Any:
    """TOML reads an unquoted `behaviour.uptake` as a nested table; make it a dotted key again."""
    if not isinstance(value, Mapping):
        return value
    flat: dict[str, Any] = {}
    for key, item in value.items():
        nested = key in _CHANGEABLE and isinstance(item, Mapping)
        flat |= {f"{key}.{inner}": x for inner, x in item.items()} if nested else {key: item}
    if type(flat.get("step")) is not int or flat["step"] < 1:
        raise InputError("is required, as a whole number from 1", "step")
    return flat


class Scenario(Settings):
    """The data, the institution, its advice and the people's behaviour.

    Args:
        data: The people, from `ar.data`; by default 2,000 of `lending`.
        classifier: A built-in classifier, its name, or a model of your own; by default `mlp`.
        generator: A generator of advice, its name, or a function; by default the best that
            can read the classifier.
        loans: The terms of a `Loans`, which turn the closed world into the lender's.
        behaviour: How people ask for advice and act on it: a `Behaviour`.
        institution: How the lender decides and learns: a `Policy`, or an `Institution` subclass.
        population: Who comes and goes: a `Population`.
        changes: Tables with a `step`, and new values for dotted keys from that step on.
        metrics: What to record: a `Metrics`, or a list of names and functions.
        steps: How long a run is.
        period: What pages and letters call a step. With loans it is `"month"`, or another length.
        labels: What a move does to a label: `"truth"`, `"assumed"` or `"unchanged"`. By default
            it follows a true chance, which is fitted to real data with two classes.
        truth: A true chance for any data, and how much of a change is real: a `Truth`.
        money: What advice costs, and what an acceptance earns or loses: a `Money`.
        placeholders: The values that `init` made up, by dotted key. A report says so of each
            setting that still has that value.
        individual: A subclass of `Individual`.
        device: Where search, training and kernels run: `"cpu"`, `"cuda"` or `"cuda:N"`.
        threads: For each run. It is a setting because threads change rounding.
    """

    data: Annotated[Data, BeforeValidator(_data)] = Data(name="lending")
    classifier: Annotated[Classifier, BeforeValidator(classifiers.parse)] = MLP()
    generator: Generator = Field(default=None, validate_default=True)
    loans: Loans | None = None
    behaviour: Behaviour = Field(default=Behaviour(), validate_default=True)
    institution: Policy = Field(default=Policy(), validate_default=True)
    population: Population = Field(default=Population(), validate_default=True)
    changes: tuple[Annotated[dict[str, Any], BeforeValidator(_change)], ...] = ()
    metrics: Annotated[Metrics, BeforeValidator(_metrics)] = Metrics()
    steps: Annotated[int, Field(ge=0, le=MAX_STEPS)] = 20
    period: str = Field(default="step", min_length=1, max_length=30, validate_default=True)
    labels: LabelRule | None = None
    truth: Truth | None = None
    money: Money | None = None
    placeholders: dict[str, float] | None = None
    individual: type | None = None
    device: Annotated[str, Field(pattern=r"^(cpu|cuda(:\d+)?)$")] = "cpu"
    threads: Annotated[int, Field(ge=1, le=256)] = 1

    @model_validator(mode="before")
    @classmethod
    def _leave_generator_unset(cls, values: Any) -> Any:
        unset = isinstance(values, dict) and values.get("generator") is None
        return {key: x for key, x in values.items() if key != "generator"} if unset else values

    @field_validator("generator", mode="before")
    @classmethod
    def _choose_generator(cls, value: Any, info: ValidationInfo) -> Any:
        if value is None:
            return generators.best_first(info.data.get("classifier", MLP()))[0]
        return generators.parse(value)

    @field_validator("individual")
    @classmethod
    def _check_individual(cls, agent: type | None) -> type | None:
        check_agent(agent, "Individual")
        return agent

    @field_validator("institution", mode="before")
    @classmethod
    def _take_agent_class(cls, value: Any) -> Any:
        return Policy(agent=value) if isinstance(value, type) else value

    @field_validator("behaviour", "institution", "population")
    @classmethod
    def _fill_defaults(cls, table: Table, info: ValidationInfo) -> Table:
        if isinstance(table, Policy):
            check_agent(table.agent, "Institution", "agent")
        return with_defaults(table, info.data)

    @field_validator("period")
    @classmethod
    def _lend_by_the_month(cls, period: str, info: ValidationInfo) -> str:
        return "month" if period == "step" and info.data.get("loans") else period

    @model_validator(mode="after")
    def _check_labels(self) -> Self:
        if self.truth and self.labels not in (None, "truth"):
            raise InputError(f'truth and labels = "{self.labels}" contradict each other; set one')
        if self.loans and self.labels not in (None, "truth"):
            problem = "contradicts loans, which are valued by a true chance. Set truth.real instead"
            raise InputError(problem, "labels")
        return self

    @model_validator(mode="after")
    def _check_stages(self) -> Self:
        lends = self.loans is not None
        check_money(self.money, lends)
        if lends:
            steps_a_year(self.period)
        # A frozen estimator may be one of several that a policy is tried on, so it is only noted.
        refuses = not self.classifier.retrainable and not isinstance(self.classifier, Estimator)
        for stage in self.stages():
            tables = stage.behaviour, stage.institution, stage.population
            check_stage(*tables, lends, self.has_money)
            if stage.institution.weighs_records and not self.classifier.takes_weights:
                problem = "cannot be for this classifier, which takes no weights; set it to false"
                raise InputError(problem, "institution.weighted")
            given = stage.institution.to_dict()
            for key in RETRAINING:
                if given.get(key) and refuses:
                    raise InputError(
                        f"institution.{key} contradicts classifier, which cannot be retrained"
                    )
        return self

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """The settings after a change in the middle of a run."""
        parts: dict[str, dict[str, Any]] = {}
        for key, value in changes.items():
            part, _, rest = key.partition(".")
            if part not in _CHANGEABLE or not rest or f"{part}.{rest.split('.')[0]}" in _FIXED:
                raise InputError(
                    "cannot change during a run; keys of behaviour, institution and population can",
                    key,
                )
            parts.setdefault(part, {})[rest] = value
        update = {}
        for part, values in parts.items():
            try:
                table = getattr(self, part).updated(values, displace=True)
                update[part] = with_defaults(table, dict(self))
            except InputError as error:
                raise error.under(part) from None
        return self.model_copy(update=update)

    def changes_at(self, step: int) -> dict[str, Any]:
        due = [change for change in self.changes if change["step"] == step]
        return {key: value for change in due for key, value in change.items() if key != "step"}

    def stages(self) -> Iterator[Self]:
        """The settings at the start, and after each step that changes them."""
        stage = self
        yield stage
        for step in sorted({change["step"] for change in self.changes}):
            try:
                stage = stage.changed(self.changes_at(step))
            except InputError as error:
                raise InputError(str(error), f"changes at step {step}") from None
            yield stage

    def updated(self, changes: Mapping[str, Any], *, displace: bool = False) -> Self:
        """A copy with other settings.

        Args:
            changes: New values by dotted key, such as `behaviour.uptake` or `changes.0.step`.
            displace: Whether a new value removes the ones that it contradicts.
        """
        plain = dict(changes)
        listed = [dict(change) for change in self.changes]
        for key in (key for key in changes if key.startswith("changes.")):
            number, _, rest = key.removeprefix("changes.").partition(".")
            if not (number.isdigit() and int(number) < len(listed) and rest):
                raise InputError("should be changes.N.KEY, counting the changes from 0", key)
            listed[int(number)][rest] = plain.pop(key)
            plain["changes"] = listed
        return super().updated(plain, displace=displace)

    def control(self) -> Self:
        """This scenario without what only matters when advice is given.

        Scenarios with the same result share a control world. People keep their types, which a
        user's metric may read, and their ties wherever there is any code of the user's. An agent
        whose own code runs in the control keeps all its settings.
        """
        return self.updated(for_control(self))

    @property
    def has_money(self) -> bool:
        return self.money is not None or self.loans is not None

    @property
    def columns_named(self) -> list[str]:
        """By the settings of money, which may be any of the user's."""
        loans, money = self.loans, self.money
        given = (loans.amount, loans.term, loans.rate) if loans else (money and money.amount,)
        return sorted({name for name in given if isinstance(name, str)})

    def break_even(self, dataset: Dataset, rows: Floats, origins: Ints) -> Floats:
        """The log-odds at which accepting each of these people earns nothing."""
        if self.loans:
            terms = self.loans.terms(dataset, rows, origins)
            return self.loans.break_even(*terms, steps_a_year(self.period))
        assert self.money is not None
        gain, loss = (np.log(max(x or 0, 1e-12)) for x in (self.money.gain, self.money.loss))
        return np.full(len(origins), loss - gain)

    @property
    def may_fit_truth(self) -> bool:
        """Whether it does, if its data has no true chances and can be given some."""
        if self.labels is not None:
            return self.labels == "truth"
        return self._needs_truth or self.data.is_real

    def truth_for(self, dataset: Dataset) -> Truth | None:
        """The `[truth]` in force. Real data has one by default, where one can be fitted."""
        if self.truth or not self.may_fit_truth:
            return self.truth
        return Truth() if self._needs_truth or can_be_fitted(dataset) else None

    @property
    def _needs_truth(self) -> bool:
        asked = self.truth or self.loans or self.labels == "truth" or self.data.unknown_outcomes
        return bool(asked) or self.data.has_target_in_causes()

    def label_rule(self, dataset: Dataset) -> LabelRule:
        return self.labels or ("truth" if dataset.truth or self.truth_for(dataset) else "assumed")

    def fits_truth(self, dataset: Dataset) -> bool:
        truth = self.truth_for(dataset)
        return truth is not None and truth.is_fitted(dataset)

    def saw_held_out(self, retrained: bool = False) -> bool:
        """Whether the classifier may have: it came fitted, and no column says on whom."""
        return self.classifier.pretrained(retrained) and not isinstance(self.data.holdout, str)

    def has_circumstances(self, dataset: Dataset) -> bool:
        """Whether a person's own life can spoil a promise on which they did all that was asked."""
        schema = dataset.schema
        unasked = self.population.natural or self.population.respond
        return bool(schema.has_side_effects or changes_with_time(schema) or unasked)

    def cautions(self, dataset: Dataset) -> list[str]:
        found = [x for stage in self.stages() for x in stage.institution.cautions(dataset.schema)]
        if not self.generator.promises and any(x.institution.guarantee for x in self.stages()):
            found.append("institution.guarantee does nothing with reasons, which promise nothing.")
        nobody_unseen = self.saw_held_out() or not self.data.holdout
        if self.money and nobody_unseen and self.label_rule(dataset) != "truth":
            found.append(
                "Profit is left empty. Without true chances it comes from held-out people, and the "
                "classifier may have learned from everyone. data.holdout can name a column that "
                "says whom it has not seen."
            )
        timelines = self.population.timelines(dataset, self.period)
        return [*dict.fromkeys(found), *map(str, timelines.notes if timelines else ())]

    def entrants_in_all(self) -> int:
        end = self.steps + 1
        starts = [1, *sorted({change["step"] for change in self.changes}), end]
        lengths = [min(stop, end) - min(start, end) for start, stop in pairwise(starts)]
        stages = zip(self.stages(), lengths, strict=True)
        return sum(stage.population.entrants * length for stage, length in stages)

    def check_entrants(self, features: int = 1) -> None:
        """A run keeps a row for everyone who ever came."""
        total = self.entrants_in_all()
        most = min(limits.MAX_ENTRANTS, limits.MAX_ENTRANT_CELLS // features)
        if total > most:
            width = f" for {features:,} features" * (most < limits.MAX_ENTRANTS)
            problem = f"add up to {total:,} in a run, and the limit is {most:,}{width}"
            raise InputError(problem, "population.entrants")

    def check(self, dataset: Dataset) -> None:
        """Refuse settings that do not fit the data."""
        self.check_entrants(len(dataset.schema.features))
        if self.loans:
            self.loans.check(dataset)
        elif self.money:
            check_column(dataset, self.money.amount, "money.amount", "an amount")
        if dataset.unknown is not None and self.label_rule(dataset) != "truth":
            raise InputError(
                "contradicts data.unknown_outcomes, which need a true chance", "labels"
            )
        self.population.timelines(dataset, self.period)
        if truth := self.truth_for(dataset):
            truth.check(dataset)
        for stage in self.stages():
            stage.institution.check(dataset)
            rules = stage.institution.advice_rules(dataset.schema)
            if "generator" in self.model_fields_set:  # a default gives way to one that works
                self.generator.check(self.classifier, replace(dataset, schema=rules))
            Profiles(stage.behaviour, dataset)
            stage.population.check(dataset)


def check_is_scenario(value: object) -> None:
    if not isinstance(value, Scenario):
        raise InputError(f"should be a Scenario, not {type(value).__name__}", "scenario")
