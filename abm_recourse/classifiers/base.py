"""What the simulation needs of a classifier: settings that fit, and a fitted model that scores."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch
from scipy.special import logsumexp
from torch import Tensor

from abm_recourse.arrays import Floats, Ints, Mask, pieces
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.encoding import Encoding
from abm_recourse.settings import Count, InputError, Part

_BATCH = 16_384  # rows scored at once, so that a network's layers stay in the processor's cache
TRIAL_ROWS = 20_000  # the most people that a user's model is checked on


@dataclass(frozen=True, eq=False)
class Training:
    """The records that a classifier is fitted on."""

    rows: Floats
    labels: Ints  # positions in `dataset.classes`
    dataset: Dataset
    encoding: Encoding
    seed: int
    step: int = 0  # 0 for the first fit
    device: str = "cpu"
    origins: Ints | None = None  # for each record, the row of the data that its person began as
    weights: Floats | None = None  # of the records, with a mean of 1, if the lender explores

    def without_traits(self) -> "Training":
        """The same records, but that each protected trait is encoded as nothing but zeros."""
        protected = self.encoding.schema.protected
        if not protected.any():
            return self
        unflagged = np.where(protected[self.encoding.gaps], np.inf, self.encoding.marks)
        encoding = replace(self.encoding, marks=unflagged)
        return replace(self, rows=np.where(protected, np.nan, self.rows), encoding=encoding)


def log_chances(chances: Floats) -> Floats:
    """Logits for a model that gives chances. They stay finite where it is certain."""
    return np.asarray(np.log(np.maximum(chances, 1e-12)))


def _check_shape(method: str, found: tuple[int, ...], right: tuple[int, ...], what: str) -> None:
    if found != right:
        problem = f"{method} gave the shape {found}, and should give {right}: {what}"
        raise InputError(problem, "classifier")


class Fitted(ABC):
    """A classifier at one moment. It never changes: retraining makes a new one."""

    cut_off = 0.0  # the score above which the model itself gives the favourable label
    best_for: str | None = None  # a digest of the task that more training would do no better

    def __init__(self, training: Training) -> None:
        self.encoding = training.encoding
        self.favourable: Mask = training.dataset.favourable
        self.device = training.device

    @abstractmethod
    def logits(self, rows: Floats) -> Floats:
        """Log-probabilities as (person, label), up to a constant for each person."""

    def score(self, rows: Floats) -> Floats:
        """The log-odds of the favourable classes."""
        logits = np.asarray(self.logits(rows))
        right = len(rows), len(self.favourable)
        _check_shape(
            "logits", logits.shape, right, "a row for each person, a column for each label"
        )
        if len(self.favourable) == 2:
            at = self.favourable.argmax()
            return np.asarray(logits[:, at] - logits[:, 1 - at])
        good, bad = logits[:, self.favourable], logits[:, ~self.favourable]
        return np.asarray(logsumexp(good, axis=1) - logsumexp(bad, axis=1))

    @property
    def for_advice(self) -> "Fitted":
        """What a search among its bins should read. That never scores anyone higher."""
        return self

    def is_best_for(self, task: str | None, training: Training) -> bool:
        """Whether fitting again would change nothing, as in most control worlds at every step."""
        return task is not None and task == self.best_for and training.encoding is self.encoding

    def likeliest_favourable(self, rows: Floats) -> Ints:
        classes = np.flatnonzero(self.favourable)
        if len(classes) == 1 or not len(rows):
            return np.full(len(rows), classes[0])
        return np.asarray(classes[self.logits(rows)[:, classes].argmax(axis=1)])


class Differentiable(Fitted):
    """A fitted classifier that gradient search can follow."""

    linear = False  # whether `forward` is linear in the encoded columns

    @abstractmethod
    def forward(self, encoded: Tensor) -> Tensor:
        """`score` as (person,), with gradients, from rows as (person, encoded column)."""

    def logits(self, rows: Floats) -> Floats:
        """From the score, unless overridden: the labels on either side share its chance evenly."""
        good = self.favourable
        sharing = np.where(good, good.sum(), (~good).sum())
        return np.asarray(np.outer(Differentiable.score(self, rows), good) - np.log(sharing))

    def _score_of(self, logits: Tensor) -> Tensor:
        """`score`, from logits whose second axis is the class."""
        good = torch.as_tensor(self.favourable.copy(), device=self.device)
        return logits[:, good].logsumexp(1) - logits[:, ~good].logsumexp(1)

    def tensor(self, array: Floats) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.device)

    def score(self, rows: Floats) -> Floats:
        scores = np.empty(len(rows))
        with torch.no_grad():
            for piece in pieces(len(rows), self.encoding.width, _BATCH):
                encoded = self.tensor(self.encoding.encode(rows[piece]))
                given = self.forward(encoded).cpu().numpy()
                _check_shape("forward", given.shape, (len(encoded),), "one score for each person")
                scores[piece] = given
        return scores


class Certain(Differentiable):
    """What is learnt from records that all have one label."""

    score = Fitted.score

    def __init__(self, training: Training, label: int) -> None:
        super().__init__(training)
        self._logits = log_chances(np.eye(len(self.favourable))[label])

    def logits(self, rows: Floats) -> Floats:
        return np.tile(self._logits, (len(rows), 1))

    def forward(self, encoded: Tensor) -> Tensor:
        return 0 * encoded.sum(dim=1) + float(self.score(np.empty((1, 0)))[0])


class Classifier(Part):
    """How to fit a classifier.

    Args:
        max_rows: With more records than this, it trains on a random sample of them.
    """

    max_rows: Count | None = None

    # A subclass sets these, or makes them properties.
    differentiable: ClassVar[bool] = False  # whether `fit` returns a `Differentiable`
    linear: ClassVar[bool] = False  # whether, with two labels, its score is linear in scaled units
    retrainable: ClassVar[bool] = True
    takes_weights: ClassVar[bool] = False  # whether `fit` heeds `Training.weights`

    @abstractmethod
    def fit(self, training: Training, previous: Fitted | None = None) -> Fitted:
        """A new classifier. With `previous`, carry on from its weights, leaving it unchanged."""

    @property
    def has_cut_off(self) -> bool:
        """Whether the model makes decisions of its own, which the lender then follows."""
        return False

    def pretrained(self, retrained: bool = False) -> bool:
        """Whether the first classifier, or a `retrained` one, holds what was learned elsewhere.

        It may then have seen anybody's label, so nobody can be held out from it.
        """
        return False
