"""The graph of causes, fitted to the data and turned into links."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit
from threadpoolctl import threadpool_limits

from abm_recourse.arrays import Floats, Mask
from abm_recourse.data.causes.carrying import Causes, TargetModel
from abm_recourse.data.causes.graph import Entry, Given, Levels, as_written, causal_order, parents
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.links import Cause, Equation, Link
from abm_recourse.data.features.schema import Feature
from abm_recourse.settings import InputError, unknown
from abm_recourse.user_objects import UserObject

_FITTED_ROWS = 50_000
_NUDGE = 0.05  # in standard deviations: wide enough to see the slope of a forest


@dataclass(frozen=True)
class _Linear:
    intercept: float
    terms: tuple[float | Floats, ...]  # a number's slope, or the effect of each level

    def __call__(self, *columns: Floats) -> Floats:
        total = np.full(len(columns[0]), self.intercept)
        for term, column in zip(self.terms, columns, strict=True):
            total += term[column.astype(int)] if isinstance(term, np.ndarray) else term * column
        return total


@dataclass(frozen=True)
class _Function:
    """A user's function, which sees categories as their levels."""

    function: UserObject
    levels: tuple[Levels, ...]

    def __call__(self, *columns: Floats) -> Floats:
        values = self.function.value(*map(as_written, self.levels, columns))
        return np.broadcast_to(np.asarray(values, dtype=float), len(columns[0])).copy()


@dataclass(frozen=True)
class _Estimator:
    fitted: Any
    levels: tuple[Levels, ...]
    gives_chances: bool

    def __call__(self, *columns: Floats) -> Floats:
        design = _design(self.levels, columns)
        if self.gives_chances:
            return np.asarray(self.fitted.predict_proba(design)[:, 1], dtype=float)
        return np.asarray(self.fitted.predict(design), dtype=float)


@dataclass(frozen=True)
class _LogOdds:
    """Of the favourable label, from the chance of the second label."""

    chance: Callable[..., Floats]
    sign: float

    def __call__(self, *columns: Floats) -> Floats:
        return np.asarray(self.sign * logit(self.chance(*columns).clip(1e-12, 1 - 1e-12)))


def _design(levels: Sequence[Levels], columns: Sequence[Floats]) -> Floats:
    """A column for each number, and for each level of a category."""
    blocks = [
        column[:, None] == np.arange(len(own)) if own else column[:, None]
        for own, column in zip(levels, columns, strict=True)
    ]
    return np.hstack(blocks, dtype=float)


def _fit_linear(levels: Sequence[Levels], columns: Floats, y: Floats, logistic: bool) -> _Linear:
    design = _design(levels, list(columns))
    centre = design.mean(axis=0)
    spread = np.where(np.ptp(design, axis=0) > 0, design.std(axis=0), 1.0)
    standard = (design - centre) / spread
    if logistic:
        from sklearn.linear_model import LogisticRegression

        fitted = LogisticRegression(max_iter=1000).fit(standard, y)
        weights = fitted.coef_[0] / spread
        at_centre = fitted.intercept_[0]
    else:
        weights = np.linalg.lstsq(standard, y - y.mean(), rcond=1e-10)[0] / spread
        at_centre = y.mean()
    blocks = np.split(weights, np.cumsum([len(own) or 1 for own in levels])[:-1])
    terms = tuple(x if own else float(x[0]) for own, x in zip(levels, blocks, strict=True))
    return _Linear(float(at_centre - weights @ centre), terms)


class _Nodes:
    """The features and then the target, with a sample of their values to fit equations to."""

    def __init__(self, dataset: Dataset) -> None:
        schema = dataset.schema
        target = Feature(dataset.target, "categorical", (0, 1), dataset.classes)
        self.features = (*schema.features, target)
        self.names = [feature.name for feature in self.features]
        self.favourable = dataset.favourable
        count = len(dataset.people.rows)
        some = np.random.default_rng(0).permutation(count)[:_FITTED_ROWS]
        rows = schema.without_codes(dataset.people.rows[np.sort(some)])
        labels = np.where(dataset.has_outcome, dataset.people.labels, np.nan)
        columns = np.vstack([rows.T, labels[np.sort(some)]])
        self.known: Mask = ~np.isnan(columns)
        self.typical = np.array(list(map(_typical, self.features, columns)))
        self.typical[-1] = dataset.favourable.argmin()
        self.columns = np.where(self.known, columns, self.typical[:, None])

    def index(self, name: str) -> int:
        if name not in self.names:
            raise unknown("feature", name, self.names)
        at = self.names.index(name)
        if at == len(self.names) - 1 and len(self.favourable) > 2:
            raise InputError(f"{name!r} has more than two classes, so it cannot be in the graph")
        return at

    def levels(self, sources: Sequence[int]) -> tuple[Levels, ...]:
        return tuple(self.features[at].levels for at in sources)

    def equation(self, function: Callable[..., Floats], sources: Sequence[int]) -> Equation:
        spreads = [0.0 if self.features[at].levels else self.columns[at].std() for at in sources]
        return Equation(function, tuple(float(_NUDGE * spread) for spread in spreads))

    def sloped(self, slopes: Mapping[str, float]) -> _Linear:
        terms: list[float | Floats] = []
        for name, slope in slopes.items():
            levels = self.features[self.index(name)].levels
            if not all(isinstance(level, int | float) for level in levels):
                raise InputError(f"{name!r} is not a number, so it has no slope; list the parents")
            terms.append(slope * np.array(levels, dtype=float) if levels else slope)
        return _Linear(0.0, tuple(terms))

    def complete(self, child: int, sources: Sequence[int]) -> tuple[Floats, Floats]:
        """The parents' columns and the child's, for those who have all of them."""
        has_all = self.known[[child, *sources]].all(axis=0)
        if has_all.sum() <= len(sources) + 1:
            raise InputError("too few rows have it and all of its parents to fit an equation")
        return self.columns[list(sources)][:, has_all], self.columns[child, has_all]

    def given(
        self, equation: UserObject, child: int, sources: Sequence[int]
    ) -> Callable[..., Floats]:
        """A user's function or estimator, tried on the data. For the target it gives chances."""
        is_target = child == len(self.names) - 1
        levels = self.levels(sources)
        function: Callable[..., Floats] = _Function(equation, levels)
        try:
            if hasattr(equation.value, "fit"):
                from sklearn.base import clone

                columns, y = self.complete(child, sources)
                estimator = clone(equation.value)
                seeds = estimator.get_params().items()
                unset = [key for key, x in seeds if key.endswith("random_state") and x is None]
                estimator.set_params(**dict.fromkeys(unset, 0))
                estimator.fit(_design(levels, list(columns)), y)
                function = _Estimator(estimator, levels, is_target)
            with np.errstate(all="ignore"):
                values = function(*self.columns[list(sources)])
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"its equation, which is given an array for each parent, raised "
                f"{type(error).__name__}: {error}"
            ) from error
        if not np.isfinite(values).all():
            raise InputError("its equation is not a finite number for everyone in the data")
        if is_target and not (0 <= values.min() <= values.max() <= 1):
            raise InputError("its equation should give a chance, from 0 to 1")
        return function


def _typical(feature: Feature, column: Floats) -> float:
    values = column[~np.isnan(column)]
    if not len(values):
        return 0.0
    return float(np.bincount(values.astype(int)).argmax() if feature.levels else np.median(values))


def _cause(nodes: _Nodes, child: int, sources: tuple[int, ...], entry: Entry) -> Cause:
    feature = nodes.features[child]
    function: Callable[..., Floats]
    if isinstance(entry, Given):
        function = nodes.given(entry.equation, child, sources)
    elif isinstance(entry, Mapping):
        function = nodes.sloped(entry)
    else:
        columns, values = nodes.complete(child, sources)
        function = _fit_linear(nodes.levels(sources), columns, values, logistic=False)
    return Cause(
        child,
        sources,
        whole=feature.kind == "integer",
        equation=nodes.equation(function, sources),
        bounds=feature.bounds or feature.span,
    )


def _target_model(nodes: _Nodes, causes: Causes, entry: Entry) -> TargetModel:
    sources = causes.target_parents or ()
    sign = 1.0 if nodes.favourable[1] else -1.0
    columns = nodes.columns[:, nodes.known[-1]]  # the declined have no outcome
    favourable = nodes.favourable[columns[-1].astype(int)]
    function: Callable[..., Floats]
    if isinstance(entry, Given):
        function = _LogOdds(nodes.given(entry.equation, causes.target, sources), sign)
    elif isinstance(entry, Mapping):
        sloped = nodes.sloped({name: sign * slope for name, slope in entry.items()})
        scores = sloped(*columns[list(sources)])
        far = np.abs(scores).max() + 40
        shift = brentq(lambda x: expit(scores + x).mean() - favourable.mean(), -far, far)
        function = replace(sloped, intercept=shift)
    else:
        # Features that cause nothing are fitted too, as they may stand in for a hidden cause.
        sources = tuple(np.flatnonzero(~causes.descendants_of_target).tolist())
        inputs = columns[list(sources)]
        function = _fit_linear(nodes.levels(sources), inputs, favourable, logistic=True)
    features = [nodes.features[at] for at in sources]
    return TargetModel(
        sources,
        nodes.equation(function, sources),
        is_given=not isinstance(entry, tuple),
        stand_ins=nodes.typical[list(sources)],
        codes=tuple(() if feature.levels else feature.codes for feature in features),
    )


def with_causes(dataset: Dataset, graph: Mapping[str, Entry]) -> Dataset:
    """The same data, with a schema that carries out actions along `graph`."""
    schema = dataset.schema
    nodes = _Nodes(dataset)
    others = {schema.names[link.feature]: link for link in schema.links}
    linked = {name: [schema.names[at] for at in link.sources] for name, link in others.items()}
    can_change = np.append(schema.mutable, True)
    links: list[Link] = []
    target_parents = None
    with threadpool_limits(1):  # threads change rounding
        try:
            for name in causal_order(graph, linked):
                key = f"causes.{name}"
                if name in others:
                    links.append(others[name])
                    can_change[links[-1].feature] = can_change[list(links[-1].sources)].any()
                    continue
                child = nodes.index(name)
                sources = tuple(map(nodes.index, parents(graph[name])))
                moves = bool(can_change[list(sources)].any())
                can_change[child] |= moves
                if name == dataset.target:
                    target_parents = sources
                elif sources and any(child in history[1:] for history in schema.histories):
                    raise InputError(f"{name!r} is a past value under history, and cannot change")
                elif nodes.features[child].levels:
                    _check_category(name, moves)
                elif sources:
                    links.append(_cause(nodes, child, sources, graph[name]))
            if any(dataset.target in parents(entry) for entry in graph.values()):
                target_parents = target_parents or ()
            causes = Causes(tuple(links), nodes.typical, target_parents)
            if target_parents:
                key = f"causes.{dataset.target}"
                model = _target_model(nodes, causes, graph[dataset.target])
                causes = replace(causes, target_model=model)
        except InputError as error:
            raise (error if error.key else error.under(key)) from error.__cause__
    return replace(dataset, schema=replace(schema, causes=causes))


def _check_category(name: str, parents_can_change: bool) -> None:
    if parents_can_change:
        raise InputError(
            f"{name!r} is a category, and only a number can follow its parents. Give it an empty "
            "list of parents, so that it changes only when it is acted on"
        )
