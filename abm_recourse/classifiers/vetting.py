"""Whether a user's model works here as it does at home."""

import json
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from abm_recourse.arrays import Floats, Mask, spaced
from abm_recourse.classifiers.base import TRIAL_ROWS, Classifier, Fitted
from abm_recourse.classifiers.estimator import Estimator
from abm_recourse.classifiers.fitted_estimator import FittedEstimator
from abm_recourse.classifiers.frames import raw_frame, with_numbers
from abm_recourse.classifiers.libraries.adapters import AS_A_FUNCTION
from abm_recourse.classifiers.libraries.inspection import is_fitted
from abm_recourse.classifiers.model_file import FittedTable, ModelFile
from abm_recourse.classifiers.unreadable import first_line
from abm_recourse.data.dataset import Dataset
from abm_recourse.settings import InputError

_ROUNDING = 1e-4  # in a chance; boosters add up their trees in float32
_SHUFFLED = 1_000  # people who are scored again in other company
_SHOWN = 12  # features of a person in a message
_GIVE_THE_TABLE = "Give data.from_frame the table that the model was fitted on."

Cause = Literal[
    "worse_than_chance", "reads_trait", "not_compared", "other_chances", "other_decisions"
]


class Doubt(str):
    """A warning about a user's model. Code goes by its `cause`, and never by its words."""

    cause: Cause

    @classmethod
    def of(cls, cause: Cause, text: str) -> Self:
        doubt = cls(text)
        doubt.cause = cause
        return doubt


def nan_error(fitted: Fitted, rows: Floats, scores: Floats) -> InputError:
    """For scores of which some are NaN. Those people would be rejected for good, in silence."""
    blank = np.isnan(scores)
    first = raw_frame(fitted.encoding.schema, rows[blank][:1])
    values = [f"{name} = {column.iloc[0]}" for name, column in first.items()]
    shown = ", ".join(values[:_SHOWN]) + ", ..." * (len(values) > _SHOWN)
    return InputError(
        f"its score is NaN for {blank.sum():,} of {len(rows):,} people, such as one with {shown}. "
        "Look for a missing value, a logarithm or a ratio that the model cannot take.",
        "classifier",
    )


def check_scores_each_alone(fitted: Fitted, rows: Floats) -> None:
    """Refuse a model whose score for someone depends on who else is scored, or in what order."""
    rows = rows[spaced(len(rows), _SHUFFLED)]
    together = expit(fitted.score(rows))
    ranked = together.argsort()
    shuffled = np.random.default_rng(0).permutation(len(rows))
    for some in (shuffled, ranked[: len(rows) // 2 + 1], ranked[-1:]):
        try:
            apart = expit(fitted.score(rows[some]))
        except Exception as error:  # each library has its own
            found = f"it scores {len(rows):,} people, but not {len(some):,} of them"
            raise _not_alone(f"{found} ({first_line(error)})") from error
        if (gaps := np.abs(apart - together[some])).max() > _ROUNDING:
            worst = gaps.argmax()
            chances = f"{together[some][worst]:.4f}, and then {apart[worst]:.4f}"
            raise _not_alone(f"one person got the chance {chances}")


def _not_alone(evidence: str) -> InputError:
    return InputError(
        f"a score depends on who else is scored, on their order, or on chance: {evidence}. People "
        "are scored in batches of any size. Keep the rows' index, and work out means, ranks and "
        "dummy columns once, beforehand.",
        "classifier",
    )


def doubts(
    classifier: Classifier, fitted: Fitted, dataset: Dataset, file: Path | None = None
) -> Iterator[Doubt]:
    """Warnings about a step-0 classifier. What would make every result wrong is refused."""
    some = spaced(len(dataset.people.rows), TRIAL_ROWS)
    rows = dataset.people.rows[some]
    scores = fitted.score(rows)
    if np.isnan(scores).any():
        raise nan_error(fitted, rows, scores)
    check_scores_each_alone(fitted, rows)
    yield from _traits_read(fitted, rows[spaced(len(rows), _SHUFFLED)])
    known = dataset.has_outcome[some]
    favourable = dataset.favourable[dataset.people.labels[some]]
    backwards = [*worse_than_chance(scores[known], favourable[known], dataset)]
    if (
        isinstance(fitted, FittedTable)
        or not isinstance(classifier, Estimator)
        or not isinstance(fitted, FittedEstimator)
    ):
        yield from backwards
        return
    if backwards and isinstance(classifier, ModelFile) and len(dataset.classes) == 2:
        _expect_predicts(classifier, dataset.classes[fitted.classes[0]], backwards[0])
    yield from backwards
    inputs = fitted.feed(rows)
    if is_fitted(classifier.model.value) and (dataset.table is not None or file):
        try:
            table = dataset.table if file is None else _as_pandas_reads(file)
            assert table is not None
            table = table.iloc[: len(dataset.people.rows)].iloc[some]
            dtypes = {name: dtype for name, dtype in classifier.dtypes.items() if name in table}
            if isinstance(classifier, ModelFile):  # nobody read its table, so categories are ours
                wanted = [x for x, dtype in fitted.feed.dtypes.items() if dtype == "category"]
                dtypes = {name: "category" for name in wanted if name in table} | dtypes
            at_home, own = _at_home(fitted, table.astype(dtypes))
            difference = _difference(expit(scores), own)
        except Exception as error:  # each library has its own
            yield Doubt.of(
                "not_compared",
                "The model's chances could not be checked on the data's table as it stands "
                f"({type(error).__name__}: {first_line(error)}). {_GIVE_THE_TABLE}",
            )
        else:
            if difference and file is None:
                advice = "Check Estimator(dtypes=...), and that it scores nobody at random."
                raise InputError(f"{difference} {advice} Or: {AS_A_FUNCTION}", "classifier")
            if difference:  # we cannot know how the user read it
                tidied = f"Reading a file tidies its text and numbers. {_GIVE_THE_TABLE}"
                yield Doubt.of("other_chances", f"{difference} {tidied}")
            else:
                inputs = at_home
    yield from _other_decisions(fitted, scores, fitted.accepts(inputs))


def _traits_read(fitted: Fitted, rows: Floats) -> Iterator[Doubt]:
    """Found by giving people each other's traits, as a model need not say what it reads."""
    schema, read = fitted.encoding.schema, []
    for at in np.flatnonzero(schema.protected):
        swapped = rows.copy()
        swapped[:, at] = np.random.default_rng(0).permutation(rows[:, at])
        if not np.allclose(expit(fitted.score(swapped)), expit(fitted.score(rows)), 0, 1e-6):
            read.append(repr(schema.names[at]))
    if read:
        yield Doubt.of(
            "reads_trait",
            f"The model decides by {', '.join(read)}, which data.protected counts as protected. "
            "Fit it without, or check that the law allows this.",
        )


def worse_than_chance(scores: Floats, good: Mask, dataset: Dataset) -> Iterator[Doubt]:
    from scipy.stats import mannwhitneyu  # slow to import

    if good.all() or not good.any():
        return
    test = mannwhitneyu(scores[good], scores[~good], alternative="less")
    if test.pvalue < 0.01:
        auc = test.statistic / (good.sum() * (~good).sum())
        favoured = [repr(dataset.classes[at]) for at in np.flatnonzero(dataset.favourable)]
        yield Doubt.of(
            "worse_than_chance",
            f"The model is worse than chance (AUC {auc:.2f}), so its advice runs backwards. Its "
            f"score is read as the chance of {dataset.target} = {' or '.join(favoured)}; does it "
            "give the chance of the opposite?",
        )


def _expect_predicts(file: ModelFile, other: object, doubt: Doubt) -> None:
    """A file seldom says what its 1 stands for, and the data has shown our guess to be wrong."""
    if file.predicts is None:
        line = f"predicts = {json.dumps(other, ensure_ascii=False, default=str)}"
        raise InputError(f"{doubt} If so, add beside path: {line}", "classifier.predicts")


def _as_pandas_reads(file: Path) -> pd.DataFrame:
    file = file.expanduser()
    if file.suffix.lower() == ".parquet":
        return pd.read_parquet(file)
    if file.suffix.lower().startswith((".xls", ".ods")):
        return pd.read_excel(file, engine="calamine")
    if ".csv" not in map(str.lower, file.suffixes):
        raise ValueError("only a CSV, Excel or Parquet file is compared")
    return pd.read_csv(file)


def _at_home(fitted: FittedEstimator, table: pd.DataFrame) -> tuple[Any, Floats]:
    """The model's columns of the user's table, untouched, and its favourable chances for them."""

    def chances(inputs: Any) -> Floats:
        values = softmax(fitted.own_logits(inputs), axis=1)
        return np.asarray(values[:, fitted.favourable[fitted.classes]].sum(axis=1))

    columns = fitted.feed.columns.items()
    frame = pd.DataFrame({own: table[name] if name else table.get(own) for own, name in columns})
    if fitted.feed.numbered:
        frame = with_numbers(fitted.feed.schema, frame)
    if not fitted.feed.as_array:
        return frame, chances(frame)
    # We found no names in the model. If it has some after all, it will use them on a frame.
    with warnings.catch_warnings(action="ignore"), suppress(Exception):
        return frame.to_numpy(), chances(frame)
    return frame.to_numpy(), chances(frame.to_numpy())


def _difference(ours: Floats, own: Floats) -> str | None:
    differ = ~(np.abs(ours - own) <= _ROUNDING)
    if not differ.any():
        return None
    first = differ.argmax()
    return (
        f"The model's chances here differ from those that it gives for the data's table, for "
        f"{differ.sum():,} of {len(ours):,} people (first {ours[first]:.4f}, not {own[first]:.4f})."
    )


def _other_decisions(fitted: Fitted, scores: Floats, accepted: Mask | None) -> Iterator[Doubt]:
    if accepted is not None and (differ := np.sum(accepted != (scores > fitted.cut_off))):
        yield Doubt.of(
            "other_decisions",
            "The model's own predict is no cut-off on its chance of the favourable label: at "
            f"{expit(fitted.cut_off):.3g} the two differ for {differ:,} of {len(scores):,} people. "
            "Decisions and advice here go by the chance.",
        )
