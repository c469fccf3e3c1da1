"""What a worker does: run worlds, and turn what happened in them into tables.

The tables go from numpy straight to Arrow, as pandas would take as long as a small run does.
"""

import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit

from abm_recourse.arrays import Floats
from abm_recourse.data.features.schema import Feature
from abm_recourse.simulation import twins
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.measures import twin
from abm_recourse.simulation.measures.groups import by_group
from abm_recourse.simulation.model import RecourseModel
from abm_recourse.simulation.people.individual import STATES
from abm_recourse.simulation.start import Start, limited_threads
from abm_recourse.studies.folder import Tables, arrow_table, pack

PANEL_STEPS = 100  # a longer run keeps its panel at evenly spaced steps
_BINS = 10

World = tuple[Scenario, bool]  # and whether it is a control


def record_every_step(worlds: Sequence[World], seed: int, start: Start) -> bytes:
    """Run one world, or a matched set, to the end."""
    began = time.perf_counter()
    models = [RecourseModel(scenario, seed, control, start) for scenario, control in worlds]
    recorders = [_Recorder(model) for model in models]
    with limited_threads(models[0].config.threads):
        for _ in twins.run(models, matched=len(models) > 1):
            for recorder in recorders:
                recorder.record()
        seconds = (time.perf_counter() - began) / len(models)
        return pack([recorder.tables(seconds) for recorder in recorders])


def record_end(traced: bool, worlds: Sequence[World], seed: int, start: Start) -> bytes:
    """Run one world, and keep only its last metrics. A trace serves those that compare twins."""
    ((scenario, control),) = worlds
    model = RecourseModel(scenario, seed, control, start)
    # A user's metric may look back at the others.
    model.observer.every_step = bool(scenario.metrics.custom)
    while model.running:
        model.step()
    names = (*model.observer.columns, *scenario.metrics.custom)
    tables = {"end": pa.table({name: [float(model.observer.values[name])] for name in names})}
    if traced:
        with limited_threads(scenario.threads):
            tables["trace"] = _from_rows([twin.trace(model.observer.snapshot)])
    return pack([tables])


def only(scenario: Scenario, metrics: Sequence[str]) -> Scenario:
    """The scenario with no other metrics than these, built in or the user's own."""
    custom = {name: own for name, own in scenario.metrics.custom.items() if name in metrics}
    names = [name for name in metrics if name not in custom] or ["people"]
    return scenario.updated(
        {"metrics.names": names, "metrics.custom": custom, "metrics.agents": False}
    )


class _Recorder:
    """Keeps what the DataCollector does not."""

    def __init__(self, model: RecourseModel) -> None:
        self._model = model
        self._groups: list[dict[str, Any]] = []
        self._decisions: list[twin.Trace] = []
        self._features: dict[int, Floats] = {}  # by step, from `_moments`
        self._panel = _PanelRecorder(model)
        self._version = -1

    def record(self) -> None:
        model = self._model
        step = model.now
        snapshot = model.observer.snapshot
        for group, values in by_group(snapshot).items():
            self._groups.append({"step": step, "group": group, **values})
        self._decisions.append(twin.trace(snapshot))
        if model.running and model.dataset.resampled:  # which only sets the width of intervals
            return
        if model.people.version != self._version:
            self._version = model.people.version
            self._moments = _moments(model)
        self._features[step] = self._moments
        if not model.running or step % math.ceil(model.config.steps / PANEL_STEPS) == 0:
            self._panel.record()

    def tables(self, seconds: float) -> Tables:
        model = self._model
        metrics = {name: np.array(x) for name, x in model.datacollector.model_vars.items()}
        metrics = {name: x if x.dtype == int else x.astype(float) for name, x in metrics.items()}
        steps = np.arange(len(next(iter(metrics.values()))))
        advising, requests = model.institution.seconds_advising, len(model.ledger)
        timings = {
            "seconds": seconds,
            "seconds_advising": advising,
            "requests": requests,
            "seconds_per_counterfactual": advising / requests if requests else np.nan,
        }
        tables = {
            "metrics": arrow_table({"step": steps} | metrics),
            "features": _features(model, self._features),
            "timings": pa.Table.from_pylist([timings]),
            "calibration": _calibration(model),
            "panel": self._panel.table(),
            "groups": _from_rows(self._groups),
            "decisions": _from_rows(self._decisions),
        }
        if not model.control:
            tables["ledger"] = _ledger(model)
        return tables


def _from_rows(rows: list[dict[str, Any]]) -> pa.Table:
    columns = {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}
    # As an array, a column that is all NaN still has a type.
    return arrow_table(
        {k: np.array(x) if isinstance(x[0], float) else x for k, x in columns.items()}
    )


def _ledger(model: RecourseModel) -> pa.Table:
    with_features = model.config.metrics.ledger_features and not model.dataset.resampled
    ledger = model.ledger.frame(with_features)
    identifiers = model.dataset.identifiers
    if with_features and identifiers is not None:  # an entrant has none
        ledger[f"id.{identifiers.name}"] = identifiers.reindex(ledger["person"]).array
    for name, kind in ledger.dtypes.items():
        if isinstance(kind, pd.CategoricalDtype) and not _is_plain(kind.categories):
            ledger[name] = ledger[name].map(str, na_action="ignore").astype("category")
    return pa.Table.from_pandas(ledger, preserve_index=False, nthreads=1)


def _is_plain(levels: pd.Index) -> bool:
    """Levels that Arrow cannot store as a category, such as intervals or a mix, become text."""
    kind = pd.api.types.infer_dtype(levels)
    if kind == "integer":
        return levels.dtype != object  # they fit in 64 bits
    return not kind.startswith(("mixed", "interval", "period", "complex", "bytes"))


def _levels_told(feature: Feature) -> Sequence[str | None]:
    """Those with a row in `features`. A number has one row, and so has a binary feature."""
    levels = [*map(str, feature.levels)]
    return (levels[-1:] if feature.kind == "binary" else levels) or [None]


def _moments(model: RecourseModel) -> Floats:
    """People, mean and standard deviation, by class and then number or level of a category."""
    people, schema = model.people, model.dataset.schema
    rows: list[tuple[int, float, float]] = []
    seen, labels = people.as_observed(people.observed)
    for code in range(len(model.dataset.classes)):
        members = seen.compress(labels == code, axis=0)
        columns = np.ascontiguousarray(schema.without_codes(members).T)
        missing = np.isnan(columns)
        counts = len(members) - np.array([*map(np.count_nonzero, missing)])
        with np.errstate(divide="ignore", invalid="ignore"):
            freedom = np.where(counts > 1, counts - 1, np.nan)
            known = np.where(missing, 0, columns) if missing.any() else columns
            means = known.sum(axis=1) / counts
            gaps = known - means[:, None]
            gaps[missing] = 0
            deviations = np.sqrt((gaps * gaps).sum(axis=1) / freedom)
            for at, feature in enumerate(schema.features):
                if not feature.levels:
                    rows.append((len(members), means[at], deviations[at]))
                    continue
                codes = columns[at][~missing[at]].astype(int)
                shares = np.bincount(codes, minlength=len(feature.levels)) / counts[at]
                shares = shares[-1:] if feature.kind == "binary" else shares
                spreads = np.sqrt(shares * (1 - shares) * (counts[at] / freedom[at]))
                rows += [(len(members), *x) for x in zip(shares, spreads, strict=True)]
    return np.array(rows)


def _features(model: RecourseModel, by_step: dict[int, Floats]) -> pa.Table:
    dataset = model.dataset
    about = [
        (str(label), bool(favourable), feature.name, level)
        for label, favourable in zip(dataset.classes, dataset.favourable, strict=True)
        for feature in dataset.schema.features
        for level in _levels_told(feature)
    ]
    labels, favoured, names, levels = (x * len(by_step) for x in zip(*about, strict=True))
    people, means, deviations = np.concatenate([*by_step.values()]).T
    columns = {"step": np.repeat([*by_step], len(about)), "class": labels, "favourable": favoured}
    columns |= {"people": people.astype(np.int64), "feature": names}
    level = pa.array(levels, pa.string())
    return arrow_table(columns | {"level": level, "mean": means, "sd": deviations})


class _PanelRecorder:
    """Most people keep their row from step to step, so only new rows are scored and converted."""

    def __init__(self, model: RecourseModel) -> None:
        self._model = model
        self._steps: list[dict[str, Any]] = []
        self._new_rows: list[Floats] = []
        self._rows: Floats = np.empty((0, 0))  # at the latest step

    def record(self) -> None:
        model = self._model
        people, members = model.people, model.observer.panel.members()
        rows, labels = people.as_observed(members)
        source, new = np.empty(len(rows), dtype=int), np.arange(len(rows))
        if rows.shape == self._rows.shape:
            source = self._steps[-1]["source"].copy()
            new = np.unique(np.flatnonzero(rows != self._rows) // rows.shape[1])
        source[new] = sum(map(len, self._new_rows)) + np.arange(len(new))
        self._new_rows.append(rows[new])
        self._rows = rows
        present, lender = people.observed, model.institution
        if model.config.loans:  # an applicant is shown as they were judged
            scores, threshold = lender.decisions.scores[members], lender.bars(members)
        else:  # retraining has moved the scores since, and with them a threshold set by rank
            scores = lender.scores_of(present)
            threshold = np.full(len(present), lender.rule_for(scores, present)[1])
            if len(members) < len(present):
                places = np.searchsorted(present, members)
                scores, threshold = scores[places], threshold[places]
        self._steps.append(
            {
                "step": np.full(len(members), model.now),
                "person": members,
                "state": model.states(members).astype(np.int8),
                "favourable": model.dataset.favourable[labels],
                "threshold": expit(threshold),
                "probability": expit(scores),
                "source": source,  # each row's position among the new ones
            }
        )

    def table(self) -> pa.Table:
        model, steps, rows = self._model, self._steps, np.concatenate(self._new_rows)
        columns: dict[str, Any] = {x: np.concatenate([step[x] for step in steps]) for x in steps[0]}
        columns["state"] = pa.DictionaryArray.from_arrays(columns["state"], STATES)
        first = model.start.classifier.score(rows) if len(rows) else np.empty(0)
        by_row = {"first_probability": expit(first)}
        for feature, values in zip(model.dataset.schema.features, rows.T, strict=True):
            by_row[f"x.{feature.name}"] = _in_users_terms(feature, values)
        repeated = arrow_table(by_row).take(columns.pop("source"))
        return arrow_table(columns | {name: repeated[name].combine_chunks() for name in by_row})


def _in_users_terms(feature: Feature, values: Floats) -> Any:
    if not feature.levels and feature.kind != "integer":
        return values
    whole = pa.array(values, from_pandas=True).cast(pa.int32() if feature.levels else pa.int64())
    if not feature.levels:
        return whole
    if _is_plain(levels := pd.Index(feature.levels)):
        return pa.DictionaryArray.from_arrays(whole, pa.array(levels))
    return pa.array([*map(str, feature.levels)]).take(whole).dictionary_encode()


def _calibration(model: RecourseModel) -> pa.Table:
    people = model.people
    tested = people.observed[model.institution.unseen()[people.observed]]
    rows, labels = people.as_observed(tested)
    predicted = expit(model.institution.classifier.score(rows)) if len(tested) else np.empty(0)
    observed = model.dataset.favourable[labels]
    bins = np.minimum(predicted * _BINS, _BINS - 1).astype(int)
    used, counts = np.unique(bins, return_counts=True)
    sums = {"predicted": np.bincount(bins, predicted), "observed": np.bincount(bins, observed)}
    means = {name: total[used] / counts for name, total in sums.items()}
    return arrow_table({"bin": used, **means, "people": counts})
