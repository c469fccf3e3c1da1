"""A draft's lender: its model, its loans, and placeholders for what the file does not say."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from abm_recourse.arrays import Floats, Ints, spaced
from abm_recourse.classifiers import Classifier, ModelFile
from abm_recourse.classifiers.model_file import FittedTable
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.encoding import Encoding
from abm_recourse.data.reading.columns import is_number
from abm_recourse.data.source import Data
from abm_recourse.drafting.meanings import by_name
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.start import first_training, limited_threads
from abm_recourse.streams import Streams

_TERMS = {"amount": 10_000, "term": 36, "rate": 0.14}
_RATES = np.arange(5, 37) / 100  # that a placeholder may have
_DECLINED = (0.1, 0.4)  # the share that a placeholder should decline
_AT_WORST = (0.1, 0.65)  # the share that the highest may, if none does
_STUDIED = (0.05, 0.9)  # the share that real terms must, or little would be left to study
_PEOPLE = 5_000  # who are scored to see that
_MARGIN = 0.2  # of the chance of the rarer outcome, at the threshold


class Lender(NamedTuple):
    settings: dict[str, Any]  # by dotted key
    placeholders: list[str]  # the keys whose values are made up
    declined: float  # the share of the file


def drafted_lender(
    data: Data, table: pd.DataFrame, classifier: Classifier, closed: bool = False
) -> Lender:
    dataset = data.build()
    people = np.arange(len(dataset.people.rows))[spaced(len(dataset.people.rows), _PEOPLE)]
    scenario = Scenario(data=data, classifier=classifier)
    scores, cut_off, settings = _scores(scenario, dataset, people)
    if closed:
        good = dataset.favourable[dataset.people.labels].mean()  # no outcome means declined
        accepted = round(float(np.clip(good, 0.2, 0.8)), 2)
        made_up: dict[str, Any] = {"money.amount": 1_000, "money.gain": 0.01, "money.loss": 0.03}
        settings["institution.accept_rate"] = accepted
        bars = np.quantile(scores, [1 - accepted])
    else:
        columns, made_up = _terms(data, table)
        settings |= columns
        if scenario.updated(columns | made_up).institution.threshold == "model":
            bars = np.array([cut_off])  # someone has tuned it
        else:
            bars, declining = _bars(scenario, columns | made_up, dataset, people, scores)
            made_up |= declining
        made_up |= {"loans.funding": 0.04, "money.advice_cost": 2}
    settings["institution.margin"] = float(f"{_MARGIN * expit(-abs(np.median(bars))):.1g}")
    return Lender(settings | made_up, list(made_up), float(np.mean(scores <= bars)))


def _scores(
    scenario: Scenario, dataset: Dataset, people: Ints
) -> tuple[Floats, float, dict[str, Any]]:
    """Also the model's own cut-off, and any setting that it needs to be read the right way."""
    rows, nobody = dataset.people.rows, np.zeros(len(dataset.people.rows), dtype=bool)
    encoding = Encoding.fit(dataset.schema, rows)
    with limited_threads(1):
        fitted = scenario.classifier.fit(
            first_training(scenario, dataset, encoding, nobody, Streams(0))
        )
        scores = fitted.score(rows[people])
    known = dataset.has_outcome[people]
    good = dataset.favourable[dataset.people.labels[people]]
    is_file = isinstance(scenario.classifier, ModelFile) and not isinstance(fitted, FittedTable)
    if is_file and len(dataset.classes) == 2 and scores[known & good].mean() < scores[known].mean():
        return -scores, -fitted.cut_off, {"classifier.predicts": dataset.classes[0]}
    return scores, fitted.cut_off, {}


def _terms(data: Data, table: pd.DataFrame) -> tuple[dict[str, str], dict[str, Any]]:
    """The columns that give the loans' terms, and numbers for the rest. A gap rules one out."""
    columns: dict[str, str] = {}
    made_up: dict[str, Any] = {f"loans.{key}": value for key, value in _TERMS.items()}
    for name in map(str, table):
        key = f"loans.{by_name(name)[0]}"
        if key not in made_up or not is_number(table[name]) or table[name].isna().all():
            continue
        values = table[name].astype(float).mask(table[name].isin((data.codes or {}).get(name, ())))
        usual, whole = float(values.median()), not (values.dropna() % 1).any()
        if key != "loans.amount" and name in (data.mutable or ()):
            continue
        if usual <= 0 or (key == "loans.term" and not (whole and 6 <= usual <= 480)):
            continue
        if (values > 0).all() and (key != "loans.term" or values.max() <= 480):
            columns[key] = name
            del made_up[key]
        elif key == "loans.rate":
            made_up[key] = float(np.clip(round(usual / 100 if usual > 2 else usual, 2), 0.05, 2))
        else:
            made_up[key] = round(usual) or 1
    return columns, made_up


def _bars(
    scenario: Scenario, terms: dict[str, Any], dataset: Dataset, people: Ints, scores: Floats
) -> tuple[Floats, dict[str, float]]:
    """The log-odds that people must beat, and any placeholder that makes those decline some.

    That is the nearest rate that does, or failing that a threshold.
    """
    rate = terms["loans.rate"]
    tries = [(rate, _STUDIED)]
    if not isinstance(rate, str):
        rates = sorted({rate, *_RATES.tolist()}, key=lambda x: (abs(x - rate), x))
        tries = [*((x, _DECLINED) for x in rates), (max(rates), _AT_WORST)]
    for tried, (low, high) in tries:
        lending = scenario.updated(terms | {"loans.rate": tried})
        bars = lending.break_even(dataset, dataset.people.rows[people], people)
        if low <= np.mean(scores <= bars) <= high:
            return bars, {} if isinstance(rate, str) else {"loans.rate": tried}
    risk = float(f"{np.clip(expit(-np.quantile(scores, 0.3)), 1e-4, 0.95):.2g}")
    return logit([1 - risk]), {"institution.threshold": round(1 - risk, 6)}
