"""A lender's own model, read from a file, so that a study of it needs no Python."""

from collections.abc import Hashable, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import FiniteFloat, PrivateAttr

from abm_recourse.arrays import Ints
from abm_recourse.classifiers.base import Fitted, Training
from abm_recourse.classifiers.estimator import Estimator, HeldModel, hold_model
from abm_recourse.classifiers.fitted_estimator import FittedEstimator
from abm_recourse.classifiers.libraries.inspection import is_fitted, own_labels
from abm_recourse.classifiers.libraries.points_table import PointsTable
from abm_recourse.classifiers.libraries.saved import read_model
from abm_recourse.classifiers.model_inputs import ModelInputs
from abm_recourse.data.features.constraints import positions
from abm_recourse.settings import InputError, Positive

_SCALE = ("points", "odds", "pdo")


class ModelFile(Estimator):
    """A fitted model in a file of XGBoost, LightGBM, CatBoost or skops, or a table of points.

    The file is read at once. From then on its content counts, and not where it lies.

    Args:
        path: The file.
        predicts: The target's label that is the model's 1. By default, the second in sorted order.
        cut_off: The worst total of points that is accepted.
        points: A total whose `odds` are known.
        odds: Favourable outcomes for each unfavourable one, at that total.
        pdo: The points that double the odds.
    """

    path: Path
    predicts: bool | int | float | str | None = None
    cut_off: FiniteFloat | None = None
    points: FiniteFloat | None = None
    odds: Positive | None = None
    pdo: FiniteFloat | None = None

    _held: HeldModel = PrivateAttr()
    model: ClassVar[Any] = property(lambda self: self._held)  # type: ignore[misc]
    in_files: ClassVar[bool] = True

    def model_post_init(self, context: Any, /) -> None:
        try:
            saved = read_model(self.path.expanduser())
            self._held = hold_model(saved.model)
        except InputError as error:
            raise InputError(error.problem, "path") from None
        self._held.came_from(saved)
        if not is_fitted(self._held.value):
            raise InputError(f"{self.path.name} holds a model that was never fitted", "path")
        self._check_keys()

    def _check_keys(self) -> None:
        table = self._held.value
        given = [key for key in ("cut_off", *_SCALE) if getattr(self, key) is not None]
        if not isinstance(table, PointsTable):
            if given:
                raise InputError(
                    f"is for a table of points, and {self.path.name} is none", given[0]
                )
            return
        if self.predicts is not None:
            raise InputError("is not for a table of points", "predicts")
        if {*given} & {*_SCALE} and (lacking := [key for key in _SCALE if key not in given]):
            raise InputError("is required, as points, odds and pdo go together", lacking[0])
        if self.pdo == 0:
            raise InputError("should not be 0", "pdo")
        if given and table.base is None:
            raise InputError(
                f"needs the base points, which {self.path.name} seems to leave out. Add a row "
                "whose variable is basepoints, with the scorecard's intercept_ or 0 as its points",
                given[0],
            )

    def _in_force(self) -> dict[str, Any]:
        """The file may move, like the data's."""
        return super()._in_force() | {"path": self.path.name, "model": self.model}

    @property
    def has_cut_off(self) -> bool:
        return self.cut_off is not None or not isinstance(self.model.value, PointsTable)

    @property
    def lacks_chances(self) -> bool:
        """Whether it is a table of points whose scale is left for us to fit."""
        return isinstance(self.model.value, PointsTable) and self.points is None

    def fit(self, training: Training, previous: Fitted | None = None) -> Fitted:
        if not isinstance(self.model.value, PointsTable) or (training.step and self.train):
            return super().fit(training, previous)
        return previous or self._scorecard(training)

    def _places(self, classes: Sequence[Hashable]) -> Ints:
        """Boosters are mostly fitted on 0 and 1, whatever the target's column calls those."""
        if self.predicts is not None:
            if len(classes) != 2:
                raise InputError("is for a target with two labels", "classifier.predicts")
            (at,) = positions([self.predicts], classes, "classifier.predicts")
            return np.array([1 - at, at])
        if own_labels(self.model.value) == list(range(len(classes))):
            return np.arange(len(classes))
        return super()._places(classes)

    def _scorecard(self, training: Training) -> Fitted:
        dataset, table = training.dataset, self.model.value
        feed = ModelInputs.of(table, dataset, self.dtypes)
        try:
            if len(dataset.classes) != 2:
                raise InputError("is a table of points, which needs a target with two labels")
            if feed.absent:
                raise InputError(
                    f"has points for {', '.join(map(repr, feed.absent))}, which the data lacks or "
                    "leaves out. A column that nobody may change belongs under immutable"
                )
            features = {own: str(name) for own, name in feed.columns.items()}
            table = table.for_data(dataset.schema, feed(dataset.people.rows), features)
        except InputError as error:
            raise InputError(f"{self.path.name} {error.problem}", "classifier.path") from None
        table = self._scaled(table, training, feed)
        fitted = FittedTable(training, table, feed, dataset.favourable.argsort())
        if self.cut_off is not None:
            # Half a point short, so that advice may end on the cut-off itself.
            room = 0.5 if table.is_whole and self.cut_off.is_integer() else 1e-7
            fitted.cut_off = table.slope * self.cut_off + table.intercept - abs(table.slope) * room
        return fitted

    def _scaled(self, table: PointsTable, training: Training, feed: ModelInputs) -> PointsTable:
        """A table does not say what chance a total stands for. Unless told, we fit that."""
        if self.points is not None and self.odds and self.pdo:
            slope = np.log(2) / self.pdo
            return replace(table, slope=slope, intercept=np.log(self.odds) - slope * self.points)
        from sklearn.linear_model import LogisticRegression  # slow to import

        totals, good = (
            table.totals(feed(training.rows)),
            training.dataset.favourable[training.labels],
        )
        if not (np.ptp(totals) and 0 < good.mean() < 1):
            problem = "is required with odds and pdo, as the records have one total or one label"
            raise InputError(problem, "classifier.points")
        line = LogisticRegression(C=100).fit((totals[:, None] - totals.mean()) / totals.std(), good)
        slope = line.coef_.item() / totals.std()
        return replace(table, slope=slope, intercept=line.intercept_.item() - slope * totals.mean())


class FittedTable(FittedEstimator):
    @cached_property
    def for_advice(self) -> Fitted:
        """optbinning rounds the cut points that it prints, so advice goes past that rounding."""
        cautious = copy(self)
        cautious.model = replace(self.model, cautious=True)
        return cautious
