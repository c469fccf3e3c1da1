"""The `[institution]` table: whom the lender accepts, what it promises, and how it learns."""

from collections.abc import Callable, Iterator
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, model_validator
from scipy.special import logit

from abm_recourse.classifiers import Fitted
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.calendar import for_advice
from abm_recourse.data.features.constraints import Names
from abm_recourse.data.features.schema import Schema
from abm_recourse.settings import (
    Count,
    InputError,
    OpenShare,
    Positive,
    Settings,
    Share,
    Whole,
    unknown,
)


class Policy(Settings):
    """The institution's rules for deciding, advising and retraining.

    Args:
        threshold: Accept those whose probability is above it. `"model"` is the cut-off of the
            classifier's own `predict`, and is the default for a user's model that has one.
            `"break_even"` accepts whoever is expected to be profitable. A table has a threshold
            for each group.
        accept_rate: Instead, accept this share of those judged, with ties drawn by lot.
        capacity: Instead, accept this many in each step.
        explore: This random share of those who would be declined is accepted, to learn from. It
            is drawn once for each person, and comes on top of limited places.
        weighted: Where only the accepted are learned from, weigh each record by one over the
            chance with which it was accepted.
        offer_within: Advice is only for those within this much probability of the threshold.
        offer_share: And only for this random share of them, drawn once for each person.
        margin: Advice must beat the threshold by this much probability, up to 0.999 in all.
        guarantee: Whoever follows advice is accepted until this many steps after it was given. They
            fill limited places first, and may exceed them.
        horizon: The steps that advice may take, where features have rates or a history.
        disclose: The features that advice may name; by default, all that people can change.
        retrain_every: Steps between retrainings. 0 is never, and is the default for a classifier
            that cannot be retrained.
        retrain_on_drift: Instead, retrain when the applicants' MMD since training exceeds it. The
            lender measures it on 2,000 people with the median bandwidth, whatever `[metrics]` says.
        retrain_on_accuracy_loss: Instead, retrain when accuracy on the lender's records, at 0.5,
            has fallen by more.
        warm: Retrain from the current weights, where the classifier can.
        train_on: Each person's `"current"` record, or their whole `"history"`.
        window: Instead, the records that were current in the last so many steps. A mover's old row
            and a leaver drop out after that.
        label_delay: Steps before a new record can be used.
        labels_for: Whose records are filed or confirmed after step 0: `"all"`, or the `"accepted"`.
        learns: When a move is filed: at the `"next_decision"`, or `"at_once"`, before it is judged.
        agent: A subclass of `Institution`.
    """

    threshold: OpenShare | Literal["model", "break_even"] | dict[str, OpenShare] = 0.5
    accept_rate: OpenShare | None = None
    capacity: Count | None = None

    explore: Share = 0.0
    weighted: bool = True

    offer_within: Share = 1.0
    offer_share: Share = 1.0
    margin: Share = 0.0
    guarantee: Whole = 0
    horizon: Annotated[int, Field(ge=1, le=10_000)] = 1
    disclose: Names | None = None

    retrain_every: Whole = 1
    retrain_on_drift: Positive | None = None
    retrain_on_accuracy_loss: OpenShare | None = None
    warm: bool = True
    train_on: Literal["current", "history"] = "current"
    window: Count | None = None
    label_delay: Whole = 0
    labels_for: Literal["all", "accepted"] = "all"
    learns: Literal["next_decision", "at_once"] = "next_decision"

    agent: type | None = None  # a subclass of Institution

    model_config = ConfigDict(coerce_numbers_to_str=True)  # groups are often coded as numbers
    _exclusive = (
        ("threshold", "accept_rate", "capacity"),
        ("retrain_every", "retrain_on_drift"),
        ("retrain_every", "retrain_on_accuracy_loss"),
        ("train_on", "window"),
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if "threshold" in self.model_fields_set:  # its default is the scenario's to settle
            self.check_margin()
        if self.learns == "at_once" and self.label_delay:
            raise InputError('learns = "at_once" and label_delay contradict each other')
        if self.learns == "at_once" and self.labels_for == "accepted":
            raise InputError('learns = "at_once" and labels_for = "accepted" contradict each other')
        return self

    def check_margin(self) -> None:
        given = self.threshold.values() if isinstance(self.threshold, dict) else [self.threshold]
        if not self.by_rank and any(x + self.margin >= 1 for x in given if not isinstance(x, str)):
            raise InputError("threshold and margin contradict each other: they add up to 1 or more")

    @property
    def by_rank(self) -> bool:
        """Whether places are limited, so that the threshold depends on who else applies."""
        return self.accept_rate is not None or self.capacity is not None

    @property
    def triggered(self) -> bool:
        return self.retrain_on_drift is not None or self.retrain_on_accuracy_loss is not None

    @property
    def weighs_records(self) -> bool:
        retrains = self.retrain_every or self.triggered
        return bool(self.explore and self.weighted and retrains and self.labels_for == "accepted")

    def check(self, dataset: Dataset) -> None:
        if not isinstance(self.threshold, dict):
            return
        key, groups = "institution.threshold", dataset.group_names
        if not groups:
            raise InputError("has a value for each group, so data.group must be set", key)
        for stranger in self.threshold.keys() - set(groups):
            raise unknown("group", stranger, groups, key)
        for group in set(groups) - self.threshold.keys():
            raise InputError(f"has no value for the group {group!r}", key)

    def threshold_for(self, classifier: Fitted, break_even: Callable[[], float]) -> float:
        """In log-odds, where places are not limited. If people's differ, a typical one."""
        if isinstance(self.threshold, dict):
            return float(np.median(logit([*self.threshold.values()])))
        if self.threshold == "break_even":
            return break_even()
        return classifier.cut_off if self.threshold == "model" else float(logit(self.threshold))

    def advice_rules(self, schema: Schema) -> Schema:
        """The data's rules, narrowed to what may be named and can be done by the horizon."""
        key = "institution.disclose"
        disclosed = None if self.disclose is None else {schema.index(x, key) for x in self.disclose}
        rules = for_advice(schema, self.horizon, disclosed)
        if not rules.mutable.any():
            raise InputError("names no feature that people can change", key)
        return rules

    def cautions(self, schema: Schema) -> Iterator[str]:
        """What is allowed, but unlikely to be meant."""
        takes_time = schema.histories or np.isfinite(schema.rates).any()
        if takes_time and 0 < self.guarantee < self.horizon:
            yield (
                f"The guarantee ({self.guarantee}) runs out before the horizon ({self.horizon}), "
                "so it does not cover advice that takes that long. Set institution.guarantee to "
                f"{self.horizon} or more."
            )
        if self.horizon > 1 and not takes_time:
            yield "institution.horizon does nothing without data.max_change_per_step or history."

    def places(self, present: int) -> int:
        wanted = self.capacity or max(round((self.accept_rate or 0) * present), 1)
        return min(wanted, present)
