"""What a decision asks, checked before anything runs."""

import math
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import cached_property, partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from abm_recourse.arrays import Floats, Mask
from abm_recourse.decisions import factors
from abm_recourse.decisions.factors import Factor
from abm_recourse.fingerprint import Fingerprints
from abm_recourse.settings import InputError, name_of, unknown
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.measures import promises, quality
from abm_recourse.studies import effects, grid, recording
from abm_recourse.studies.effects import EFFECT

_ROUNDING = 1e-12
_COLUMNS = ("policy", "advice", "draws", "meets_limits", "failed", "refused", "seed")
_NOT_VARIED = ("metrics", "metrics.names", "metrics.custom", "metrics.agents")
_RULES_OF_ADVICE = ("data.max_features", "data.permitted", "data.cost")
_ENDINGS = [x for x in promises.MEASURES if x.compute is promises.endings]
_OF_ADVICE = {
    metric.name for measure in (*_ENDINGS, *quality.MEASURES) for metric in measure.metrics
}
_OF_ADVICE |= {"true_gain", "score_gain", "extra_bad_rate"}
ACTED = "share_acted"  # always recorded, to tell advice that does nothing from advice that loses

Positions = Mapping[str, int]  # of some factors' values, by key
Check = Callable[[Scenario], object]  # raises an InputError


class Goal(NamedTuple):
    """The objective, or what a limit applies to."""

    name: str  # as the user wrote it
    metric: str
    effect: bool  # the difference from the control
    twin: bool  # a metric that exists only as such a difference


class Question:
    """The arguments are those of `Decision`."""

    def __init__(
        self,
        scenario: Scenario,
        levers: Any,
        unknowns: Any,
        maximise: Any,
        minimise: Any,
        by: str,
        limits: Any,
    ) -> None:
        if maximise is not None and minimise is not None:
            raise InputError("maximise and minimise contradict each other; set one")
        if maximise is None and minimise is None:
            raise InputError('is required, or else minimise: a metric such as "profit"', "maximise")
        if by not in ("mean", "worst"):
            raise unknown("value", by, ("mean", "worst"), "by")
        self.scenario = scenario
        self.by = by
        self.direction = "minimise" if maximise is None else "maximise"
        self.sign = -1 if maximise is None else 1
        objective = self._goal(minimise if maximise is None else maximise, self.direction)
        self.objective = objective.name
        self.goals = {objective.name: objective}
        self.limits: dict[str, dict[str, float]] = {}
        for name, table in factors.flattened(limits, "limits").items():
            goal = self._goal(name, "limits")
            self.goals[goal.name] = goal
            self.limits[goal.name] = _limit(table, f"limits.{goal.name}")
        self.of_twins = any(goal.twin for goal in self.goals.values())
        asked = dict.fromkeys(goal.metric for goal in self.goals.values() if not goal.twin)
        self.lean = recording.only(self.scenario, [*asked | {ACTED: None}])

        self._given = {
            "levers": factors.flattened(levers, "levers"),
            "unknowns": factors.flattened(unknowns, "unknowns"),
        }
        self._check_keys()
        self.levers = self._factors("levers")
        self.unknowns = self._factors("unknowns")
        if (
            len({len(x.draws) for x in self.unknowns.values() if isinstance(x, factors.Sampled)})
            > 1
        ):
            raise InputError("have draws that go together, so each needs as many", "unknowns")
        self.factors = self.levers | self.unknowns
        self.probes()
        if objective.effect and self.control_levers:
            raise InputError(
                f"{objective.name} is a difference from the control, which the lever "
                f"{self.control_levers[0]} changes, so the search could win by spoiling the "
                "control. Choose a metric's own value as the objective, or drop that lever.",
                self.direction,
            )

    def _goal(self, given: Any, where: str) -> Goal:
        custom = self.scenario.metrics.custom
        if callable(given):
            name = next((name for name, own in custom.items() if own is given), name_of(given))
            if "<" in name or custom.get(name, given) is not given:
                raise InputError("name this function in Metrics(custom={name: function})", where)
            custom = custom | {name: given}
            self.scenario = self.scenario.updated({"metrics.custom": custom})
            given = name
        if not isinstance(given, str):
            raise InputError(f"should be a metric's name or a function, not {given!r:.80}", where)
        metric = given if given in custom else given.removeprefix(EFFECT)
        twin = metric in effects.twin_metrics(list(custom))
        if given in _COLUMNS:
            raise InputError(f"{given!r} is the name of a column; give the metric another", where)
        if metric != given and metric not in custom and not effects.comparable([metric]):
            raise InputError(f"{metric} is a p-value, which has no effect", where)
        return Goal(given, metric, twin or metric != given, twin)

    def _check_keys(self) -> None:
        if not self._given["levers"]:
            raise InputError("names nothing to choose; give at least one", "levers")
        named = [(table, str(key)) for table, keys in self._given.items() for key in keys]
        for table, key in named:
            if key in _NOT_VARIED:
                problem = "cannot be varied: the objective and limits say what is recorded"
                raise InputError(problem, f"{table}.{key}")
            if key in self.goals:
                raise InputError("is also the name of a metric of your own", f"{table}.{key}")
        for (_, first), (table, second) in combinations(named, 2):
            if first == second:
                raise InputError("is both a lever and an unknown; it can be only one", first)
            whole, part = sorted((first, second), key=len)
            if part.startswith(f"{whole}."):
                problem = f"{part} is a part of {whole}, and only one of them can be varied"
                raise InputError(problem, table)

    def _factors(self, table: str) -> dict[str, Factor]:
        entries = self._given[table].items()
        return {
            key: factors.read(key, x, table, partial(self._is_whole, key)) for key, x in entries
        }

    def _is_whole(self, key: str, low: int, high: int) -> bool:
        """Whether a setting takes an end of its range, but no fraction just inside it.

        It may exist only beside another factor's choice.
        """

        def takes(changes: dict[str, Any]) -> bool:
            with suppress(InputError):
                self.lean.updated(changes, displace=True)
                return True
            return False

        lists = {k: x for table in self._given.values() for k, x in table.items() if k != key}
        others = [{k: x} for k, xs in lists.items() if isinstance(xs, list | tuple) for x in xs]
        return any(
            takes(other | {key: end}) and not takes(other | {key: end + inwards})
            for other in ({}, *others)
            for end, inwards in ((low, 1e-3), (high, -1e-3))
        )

    def counted(self, name: str, values: Floats) -> Mask:
        """The runs that count towards a goal. A limit on promises passes over those with none."""
        return np.isfinite(values) | (not self._may_lack(name))

    def beyond(self, name: str, value: float) -> float:
        """The `excess` over a limit."""
        return (
            0.0 if math.isnan(value) and self._may_lack(name) else excess(value, self.limits[name])
        )

    def _may_lack(self, name: str) -> bool:
        return name != self.objective and needs_advice(name, self.scenario.metrics.custom)

    def values(self, positions: Positions) -> dict[str, Any]:
        return {key: self.factors[key].value(at) for key, at in positions.items()}

    def labels(self, positions: Positions) -> dict[str, grid.Label]:
        return {key: self.factors[key].label(at) for key, at in positions.items()}

    def world(self, positions: Positions, advice: bool = True) -> Scenario:
        """The scenario of a lean run. A key without a position stays as it was given."""
        unused = {} if advice else {"institution.margin": 0}  # it could contradict a threshold
        scenario = self.lean.updated(self.values(positions) | unused, displace=True)
        scenario.check_entrants()
        return scenario if advice else scenario.control()

    def _end(self, of: Mapping[str, Factor], last: bool = False) -> dict[str, int]:
        return {key: (factor.size - 1) * last for key, factor in of.items()}

    @cached_property
    def _surroundings(self) -> list[dict[str, int]]:
        """For trying one lever, whose values may contradict some of the others'."""
        ends: tuple[dict[str, int], ...] = (
            {},
            self._end(self.levers),
            self._end(self.levers, last=True),
        )
        return [self._end(self.unknowns) | levers for levers in ends]

    def _probe(self, key: str, position: int, check: Check | None = None) -> dict[str, int]:
        """Positions among which this value can be run."""
        errors = []
        for others in self._surroundings:
            positions = others | {key: position}
            try:
                scenario = self.world(positions)
                if check:
                    check(scenario)
                return positions
            except InputError as error:
                errors.append(error)
            if key in self.unknowns:  # the scenario as given must meet it too
                break
        where = f" (where {key} = {self.factors[key].label(position)})"
        raise InputError(errors[0].problem + where, errors[0].key)

    def probes(self, check: Check | None = None) -> list[Scenario]:
        """The scenario as given, and one for each choice and each end of a range."""
        found = [self._probe(k, at, check) for k, x in self.factors.items() for at in x.probes]
        return [self.world(positions) for positions in (self._end(self.unknowns), *found)]

    def as_given(self, levers: Positions | None = None) -> Scenario:
        """With the first value of each unknown, which may be what makes a metric exist."""
        return self.world({**self._end(self.unknowns), **(levers or {})})

    @cached_property
    def control_levers(self) -> list[str]:
        """Those that also matter when no advice is given."""
        fingerprints = Fingerprints()

        def matters(key: str, others: Positions) -> bool:
            controls = set()
            for at in self.levers[key].probes:
                with suppress(InputError):
                    controls.add(fingerprints(self.world({**others, key: at}, advice=False)))
            return len(controls) > 1

        shared = [key for key in self.levers if not key.startswith(_RULES_OF_ADVICE)]
        return [key for key in shared if any(matters(key, x) for x in self._surroundings)]

    @cached_property
    def given_positions(self) -> dict[str, int]:
        """Of the levers whose value in the scenario as given is among those to choose from."""
        fingerprints = Fingerprints()
        given = fingerprints(self.as_given())
        found = {}
        for key, lever in self.levers.items():
            nearest = (
                [lever.position(self.scenario.value_at(key))]
                if isinstance(lever, factors.Range)
                else []
            )
            for at in (at for at in nearest or lever.probes if at is not None):
                with suppress(InputError):
                    if fingerprints(self.world(self._end(self.unknowns) | {key: at})) == given:
                        found[key] = at
        return found

    def given_label(self, key: str) -> grid.Label | None:
        if key in self.given_positions:
            return self.levers[key].label(self.given_positions[key])
        value = self.scenario.value_at(key)
        return value if isinstance(value, grid.Label | None) else grid.describe(value)


def needs_advice(name: str, own_metrics: Collection[str]) -> bool:
    """Whether it is a mean over pieces of advice or moves, and so has no value without any."""
    return name not in own_metrics and name.partition(".")[0].removesuffix("_gap") in _OF_ADVICE


def excess(value: float, limit: Mapping[str, float]) -> float:
    """How far a value is beyond a limit, relative to the limit's size. NaN if it is missing."""
    if math.isnan(value):
        return math.nan
    low = limit.get("low", -math.inf)
    high = limit.get("high", math.inf)
    bound = min(max(value, low), high)
    beyond = abs(value - bound) / (abs(bound) or 1)
    return beyond if beyond > _ROUNDING else 0.0


def _limit(table: Any, where: str) -> dict[str, float]:
    if not isinstance(table, Mapping) or not table:
        raise InputError("should have a low, a high or both, such as { low = 0.9 }", where)
    numbers = factors.bounds(table, ("low", "high"), where)
    if len(numbers) == 2 and numbers["low"] > numbers["high"]:
        raise InputError("is an empty range: low is above high", where)
    return numbers
