"""What a worker does: run worlds, and turn what happened in them into tables."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from abm_recourse.arrays import Floats
from abm_recourse.classifiers.base import Fitted
from abm_recourse.data.features.schema import Feature
from abm_recourse.simulation import twins
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.measures import twin
from abm_recourse.simulation.measures.groups import by_group
from abm_recourse.simulation.model import RecourseModel
from abm_recourse.simulation.people.individual import STATES
from abm_recourse.simulation.start import Start, limited_threads
from abm_recourse.studies.folder import Tables, pack

PANEL_STEPS = 100  # a longer run keeps its panel at evenly spaced steps
_BINS = 10

World = tuple[Scenario, bool]  # and whether it is a control


def run_worlds(worlds: Sequence[World], seed: int, start: Start) -> bytes:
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


class _Recorder:
    """Keeps what the DataCollector does not."""

    def __init__(self, model: RecourseModel) -> None:
        self._model = model
        self._rows: dict[str, list[dict[str, Any]]] = {"groups": [], "decisions": []}
        self._features: list[dict[str, Any]] = []
        self._panel: list[dict[str, Any]] = []
        self._version = -1
        self._scored: dict[str, tuple[Fitted, Floats, Floats]] = {}

    def record(self) -> None:
        model = self._model
        step = model.now
        snapshot = model.observer.snapshot
        for group, values in by_group(snapshot).items():
            self._rows["groups"].append({"step": step, "group": group, **values})
        self._rows["decisions"].append(twin.trace(snapshot))
        if model.running and model.dataset.resampled:  # which only sets the width of intervals
            return
        if model.people.version != self._version:
            self._version = model.people.version
            self._moments = _moments(model)
        self._features.append({"step": np.full(len(self._moments["mean"]), step)} | self._moments)
        if not model.running or step % math.ceil(model.config.steps / PANEL_STEPS) == 0:
            self._panel.append(_panel(model, self._chances))

    def _chances(self, column: str, classifier: Fitted, rows: Floats) -> Floats:
        """In a control, the same classifier often meets the same rows at every step."""
        if column in self._scored:
            scorer, scored, chances = self._scored[column]
            if scorer is classifier and np.array_equal(scored, rows, equal_nan=True):
                return chances
        chances = expit(classifier.score(rows)) if len(rows) else np.zeros(0)
        self._scored[column] = classifier, rows, chances
        return chances

    def tables(self, seconds: float) -> Tables:
        model = self._model
        metrics = model.datacollector.get_model_vars_dataframe()
        metrics = metrics.astype({name: float for name in metrics if metrics[name].dtype != int})
        metrics = metrics.copy()  # in one block, or pandas warns once there are a hundred columns
        metrics.insert(0, "step", np.arange(len(metrics)))
        panel = _stacked(self._panel)
        features = model.dataset.schema.frame(panel.pop("rows")).add_prefix("x.")
        panel["state"] = pd.Categorical.from_codes(panel["state"], pd.Index(STATES))
        advising, requests = model.institution.seconds_advising, len(model.ledger)
        timings = {
            "seconds": seconds,
            "seconds_advising": advising,
            "requests": requests,
            "seconds_per_counterfactual": advising / requests if requests else np.nan,
        }
        tables = {
            "metrics": metrics,
            "features": pd.DataFrame(_stacked(self._features)).astype({"level": "string"}),
            "timings": pd.DataFrame([timings]),
            "calibration": _calibration(model),
            "panel": _storable(pd.concat([pd.DataFrame(panel), features], axis=1)),
            **{name: pd.DataFrame(rows) for name, rows in self._rows.items()},
        }
        if not model.control:
            tables["ledger"] = _storable(_ledger(model))
        return tables


def _ledger(model: RecourseModel) -> pd.DataFrame:
    with_features = model.config.metrics.ledger_features and not model.dataset.resampled
    ledger = model.ledger.frame(with_features)
    identifiers = model.dataset.identifiers
    if with_features and identifiers is not None:  # an entrant has none
        ledger[f"id.{identifiers.name}"] = identifiers.reindex(ledger["person"]).array
    return ledger


def _stacked(steps: list[dict[str, Any]]) -> dict[str, Any]:
    return {name: np.concatenate([step[name] for step in steps]) for name in steps[0]}


def _is_plain(levels: pd.Index) -> bool:
    kind = pd.api.types.infer_dtype(levels)
    if kind == "integer":
        return levels.dtype != object  # they fit in 64 bits
    return not kind.startswith(("mixed", "interval", "period", "complex", "bytes"))


def _storable(frame: pd.DataFrame) -> pd.DataFrame:
    """Levels that Arrow cannot store as a category, such as intervals or a mix, become text."""
    for name, column in frame.select_dtypes("category").items():
        if not _is_plain(column.cat.categories):
            frame[name] = column.map(str, na_action="ignore").astype("category")
    return frame


def _spread(feature: Feature, values: Floats) -> list[tuple[str | None, float, float]]:
    """A number's mean and standard deviation, or those of having each level of a category."""
    values = values[~np.isnan(values)]
    count = len(values)
    if not feature.levels:
        mean = values.mean() if count else np.nan
        return [(None, mean, values.std(ddof=1) if count > 1 else np.nan)]
    shares = np.bincount(values.astype(int), minlength=len(feature.levels)) / (count or np.nan)
    deviations = np.sqrt(shares * (1 - shares) * (count / (count - 1) if count > 1 else np.nan))
    rows = list(zip(map(str, feature.levels), shares, deviations, strict=True))
    return list(rows[-1:] if feature.kind == "binary" else rows)


def _moments(model: RecourseModel) -> dict[str, Any]:
    people, dataset, rows = model.people, model.dataset, []
    for code, label in enumerate(dataset.classes):
        members = people.rows.compress(people.present & (people.labels == code), axis=0)
        members = dataset.schema.without_codes(members)
        about = str(label), bool(dataset.favourable[code]), len(members)
        for feature, values in zip(dataset.schema.features, members.T, strict=True):
            rows += [(*about, feature.name, *spread) for spread in _spread(feature, values)]
    types = {"class": object, "favourable": bool, "people": int, "feature": object}
    types |= {"level": object, "mean": float, "sd": float}
    columns = zip(types.items(), zip(*rows, strict=True), strict=True)
    return {name: np.array(values, dtype=kind) for (name, kind), values in columns}


def _panel(
    model: RecourseModel, chances: Callable[[str, Fitted, Floats], Floats]
) -> dict[str, Any]:
    people, members = model.people, model.observer.panel.members()
    rows = people.rows.take(members, axis=0)
    classifiers = {
        "probability": model.institution.classifier,
        "first_probability": model.start.classifier,
    }
    # Retraining has moved the scores since the decision, and with them a threshold set by rank.
    scores = model.institution.scores_of(np.flatnonzero(people.present))
    _, threshold = model.institution.rule_for(scores)
    return {
        "step": np.full(len(members), model.now),
        "person": members,
        "state": model.states(members),
        "favourable": model.dataset.favourable[people.labels[members]],
        "threshold": np.full(len(members), expit(threshold)),
        **{name: chances(name, classifier, rows) for name, classifier in classifiers.items()},
        "rows": rows,
    }


def _calibration(model: RecourseModel) -> pd.DataFrame:
    people = model.people
    tested = np.flatnonzero(model.institution.unseen() & people.present)
    score = model.institution.classifier.score
    predicted = expit(score(people.rows[tested])) if len(tested) else np.empty(0)
    observed = model.dataset.favourable[people.labels[tested]]
    bins = np.minimum(predicted * _BINS, _BINS - 1).astype(int)
    used, counts = np.unique(bins, return_counts=True)
    sums = {"predicted": np.bincount(bins, predicted), "observed": np.bincount(bins, observed)}
    means = {name: total[used] / counts for name, total in sums.items()}
    return pd.DataFrame({"bin": used, **means, "people": counts})
