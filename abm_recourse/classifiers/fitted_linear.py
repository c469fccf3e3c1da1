"""A user's linear model, with its weights read off, so that it has gradients and scores quickly."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from abm_recourse.arrays import Floats, Ints, compiled, spaced
from abm_recourse.classifiers.base import Differentiable, Fitted, Training
from abm_recourse.classifiers.fitted_estimator import LOGISTIC, FittedEstimator
from abm_recourse.classifiers.libraries import inspection
from abm_recourse.classifiers.model_inputs import ModelInputs
from abm_recourse.classifiers.unreadable import Unreadable, trying_to_read

# Parts that keep a score linear in each number and in each category's levels.
LINEAR = LOGISTIC | {
    *("LinearSVC", "RidgeClassifier", "LinearDiscriminantAnalysis", "Pipeline"),
    *("ColumnTransformer", "SimpleImputer", "OneHotEncoder", "OrdinalEncoder", "PCA"),
    *("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "FrozenEstimator"),
    *inspection.THRESHOLD_WRAPPERS,
}
_CHECKED = 200  # rows


def is_linear(model: object) -> bool:
    fitting = [part for part in inspection.parts(model) if hasattr(part, "fit")]
    return bool(fitting) and all(inspection.kind(part) in LINEAR for part in fitting)


def ignores_seeds(model: object) -> bool:
    """Whether a linear model comes out the same whenever it is fitted to the same records."""
    return all(
        getattr(part, "random_state", 0) is not None
        or (
            inspection.kind(part) == "LogisticRegression"
            and part.solver.startswith(("lbfgs", "newton"))
        )
        for part in inspection.parts(model, frozen_too=False)
    )


class _Weights(NamedTuple):
    """Each class's logit less the first's."""

    weights: Floats  # (encoded column, class)
    intercepts: Floats
    exact: bool  # whether it gives the model's own logits, but for rounding


class FittedLinear(FittedEstimator, Differentiable):
    """A model whose parts are all `LINEAR`. It may still bend, as by one-hot encoding a number."""

    score = Fitted.score

    def __init__(self, training: Training, model: object, feed: ModelInputs, classes: Ints) -> None:
        super().__init__(training, model, feed, classes)
        self.linear = len(self.favourable) == 2
        self._rows = training.rows[spaced(len(training.rows), _CHECKED)].copy()

    def check(self) -> _Weights:
        """Raises `Unreadable` if the score is not linear after all."""
        if isinstance(self._line, Unreadable):
            raise self._line
        return self._line

    @cached_property
    def _line(self) -> _Weights | Unreadable:
        try:
            with trying_to_read():
                return self._read()
        except Unreadable as error:
            return error

    def _read(self) -> _Weights:
        """From one call of the model: on a row for each encoded column, and on some to check."""
        encoding, schema = self.encoding, self.encoding.schema
        base, probes = np.zeros(len(schema.features)), []
        known = schema.without_codes(self._rows)
        for f, feature in enumerate(schema.features):
            seen = np.sort(known[~np.isnan(known[:, f]), f])
            seen = seen if len(seen) else np.array(feature.span)
            base[f] = seen[len(seen) // 2]
            others = np.append(seen, feature.span)
            others = np.sort(others[others != base[f]]) if schema.numeric[f] else 1 - base[[f]]
            nearest = others[np.abs(np.abs(others - base[f]) - encoding.scale[f]).argsort()[:1]]
            tried = range(schema.rules.levels[f]) or np.append(nearest, base[f])[:1]
            probes += [(f, value) for value in tried]
        probes += zip(encoding.gaps, encoding.marks, strict=True)
        rows = np.tile(base, (len(probes) + 1, 1))
        features, values = zip(*probes, strict=True)
        rows[np.arange(len(probes)), features] = values
        logits = FittedEstimator.logits(self, np.concatenate([rows, self._rows]))
        logits -= logits[:, [0]]
        own, gains = logits[len(rows) :], logits[: len(probes)] - logits[len(probes)]

        numbers = np.flatnonzero(schema.rules.levels == 0)
        columns = encoding.first[numbers]
        sizes = (np.array(values)[columns] - base[numbers]) / encoding.scale[numbers]
        gains[columns] /= np.where(sizes, sizes, 1)[:, None]
        at_base = np.zeros((len(base), gains.shape[1]))  # what a missing value or a code gives up
        at_base[numbers] = (
            gains[columns] * ((base - encoding.centre) / encoding.scale)[numbers, None]
        )
        gains[len(encoding.owner) :] += at_base[encoding.gaps]
        line = _Weights(gains, logits[len(probes)] - at_base.sum(axis=0), exact=False)
        ours = self._along(line, self._rows)
        checked = ~np.isnan(ours).any(axis=1)
        ours, own = ours[checked], own[checked]
        if not np.allclose(softmax(ours, 1), softmax(own, 1), rtol=1e-3, atol=1e-5):
            remedy = "List a number that it takes for a category under data.categorical"
            raise Unreadable.because(f"its score is not linear in each number. {remedy}")
        # These bend only at values that the rows above may lack.
        hidden = any(
            getattr(part, "clip", False) is True
            or str(getattr(part, "missing_values", "nan")) != "nan"
            for part in inspection.parts(self.model)
        )
        plain = self.linear and self.is_logistic and is_linear(self.model) and not hidden
        return line._replace(exact=plain and np.allclose(ours, own, rtol=1e-10, atol=1e-10))

    def _along(self, line: _Weights, rows: Floats) -> Floats:
        encoding = self.encoding
        units, flags = (encoding.centre, encoding.scale), (encoding.gaps, encoding.marks)
        places = encoding.first, encoding.schema.rules.levels
        rows = np.ascontiguousarray(rows, dtype=float)
        return np.asarray(_weighted(rows, line.weights, units, places, flags) + line.intercepts)

    def logits(self, rows: Floats) -> Floats:
        if isinstance(self._line, _Weights) and self._line.exact:
            logits = self._along(self._line, rows)
            if not np.isnan(logits).any():
                return logits
        return FittedEstimator.logits(self, rows)

    @cached_property
    def _tensors(self) -> tuple[Tensor, Tensor]:
        line = self.check()
        return self.tensor(line.weights), self.tensor(line.intercepts)

    def forward(self, encoded: Tensor) -> Tensor:
        weights, intercepts = self._tensors
        if self.linear:
            bad, good = self.favourable.argsort().tolist()
            slope, intercept = (x[..., good] - x[..., bad] for x in (weights, intercepts))
            return encoded @ slope + intercept
        return self._score_of(torch.addmm(intercepts, encoded, weights))


@compiled
def _weighted(
    rows: Floats,
    weights: Floats,
    units: tuple[Floats, Floats],
    places: tuple[Ints, Ints],
    flags: tuple[Ints, Floats],
) -> Floats:
    """Encoded rows times `weights`, in float64. NaN where a value is missing without a flag."""
    (centre, scale), (first, levels), (gaps, marks) = units, places, flags
    sums = np.zeros((len(rows), weights.shape[1]))
    flag_of = np.empty(rows.shape[1], dtype=np.int64)
    for i in range(len(rows)):
        flag_of[:] = -1
        for flag, f in enumerate(gaps):
            if rows[i, f] == marks[flag] or (np.isnan(rows[i, f]) and np.isnan(marks[flag])):
                flag_of[f] = len(weights) - len(gaps) + flag
        for f in range(rows.shape[1]):
            column, size = first[f], (rows[i, f] - centre[f]) / scale[f]
            if flag_of[f] >= 0:
                column, size = flag_of[f], 1.0
            elif levels[f] and not np.isnan(size):
                column, size = column + int(rows[i, f]), 1.0
            for output in range(weights.shape[1]):
                sums[i, output] += size * weights[column, output]
    return sums
