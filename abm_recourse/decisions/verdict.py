"""A decision's verdict, from its manifest: the best policy with advice against the best without."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations, product
from typing import Any

import numpy as np

from abm_recourse.arrays import Floats
from abm_recourse.decisions.question import excess, needs_advice
from abm_recourse.studies import intervals
from abm_recourse.studies.verdict import Gain, Kind, Values, Verdict, weigh

Row = Mapping[str, Any]

_MOST_COMBINATIONS = 81  # of the unknowns' values, beyond which a range has only its ends
_DRAWS_A_TERM = (3, 10)  # before the fit has products of two unknowns, and then squares


def real(value: float | None) -> float:
    """JSON holds a missing figure as null."""
    return math.nan if value is None else value


def row(manifest: Row, policy: str, metric: str = "", by: str = "") -> Row | None:
    """Of the comparison on fresh runs; by default for the objective, as it was asked."""
    question = manifest["question"]
    wanted = policy, metric or question["objective"], by or ("mean" if metric else question["by"])
    rows = manifest["fresh"]["comparison"] if manifest["fresh"] else []
    return next((x for x in rows if (x["policy"], x["metric"], x["by"]) == wanted), None)


def applies(manifest: Row, figure: Row) -> bool:
    """Whether a limit does. Who makes no promise breaks none."""
    if figure["missing"] < figure["draws"]:
        return True
    if figure.get("policy") in ("control", "no_advice"):
        advised = row(manifest, "chosen", figure["metric"])
        if advised and advised["missing"] < advised["draws"]:
            return False
    return not needs_advice(figure["metric"], manifest["question"]["own_metrics"])


def breaks(manifest: Row, figure: Row) -> bool:
    limit = manifest["question"]["limits"].get(figure["metric"])
    return bool(limit) and applies(manifest, figure) and excess(real(figure["value"]), limit) != 0


def stands(manifest: Row, policy: str) -> bool:
    """Whether it was scored on every fresh run, and is within the limits there."""
    scored = row(manifest, policy)
    if scored is None or scored["missing"]:
        return False
    if (
        policy == "chosen"
        and not manifest["policies"][manifest["chosen"]["policy"]]["meets_limits"]
    ):
        return False
    figures = (row(manifest, policy, name) for name in manifest["question"]["limits"])
    return not any(figure and breaks(manifest, figure) for figure in figures)


def _better(manifest: Row) -> int:
    return 1 if manifest["question"]["direction"] == "maximise" else -1


def no_advice_wins(manifest: Row) -> bool:
    """It does in a tie, as it is the simpler."""
    gap = row(manifest, "no_advice")
    if gap is None or not stands(manifest, "no_advice") or math.isnan(real(gap["difference"])):
        return False
    return not stands(manifest, "chosen") or _better(manifest) * gap["difference"] <= 0


def levels(unknowns: Mapping[str, Row]) -> dict[str, list[Any]]:
    """The values at which the verdict must hold: each choice, and a range's ends and middle."""
    many = math.prod(len(x.get("choices", "123")) for x in unknowns.values()) > _MOST_COMBINATIONS

    def of(unknown: Row) -> list[Any]:
        if "choices" in unknown:
            return list(unknown["choices"])
        low, high, step = unknown["low"], unknown["high"], unknown["step"]
        middle = round(low + step * round((high - low) / step / 2), 12)
        return sorted({low, high} if many else {low, middle, high})

    return {key: of(unknown) for key, unknown in unknowns.items()}


def _design(tried: dict[str, list[Any]], points: list[Values], draws: int) -> Floats:
    """The terms of a fit of the gain to the unknowns: as many kinds as the draws can bear."""
    straight, squares = [], []
    for key, values in tried.items():
        if all(type(x) in (int, float) for x in values) and len(values) > 1:
            column = np.interp([x[key] for x in points], [values[0], values[-1]], [-1, 1])
            straight.append((key, column))
            squares += [column**2] * (len(values) > 2)
        else:
            straight += [
                (key, np.array([x[key] == one for x in points]) * 1.0) for one in values[1:]
            ]
    terms = [np.ones(len(points)), *(column for _, column in straight)]
    products = [a * b for (one, a), (other, b) in combinations(straight, 2) if one != other]
    for more, each in zip((products, squares), _DRAWS_A_TERM, strict=True):
        if draws >= each * (len(terms) + len(more)):
            terms += more
    return np.column_stack(terms)


def _across_unknowns(manifest: Row, gap: Row) -> Verdict:
    question, fresh, chosen = manifest["question"], manifest["fresh"], manifest["chosen"]
    ours, theirs = (fresh["values"][x][question["objective"]] for x in ("chosen", "no_advice"))
    gains = np.array(ours, dtype=float) - np.array(theirs, dtype=float)
    again = np.array(chosen.get("resampled_gains") or gains * np.nan, dtype=float)
    tried = levels(question["unknowns"])
    where = [dict(zip(tried, values, strict=True)) for values in product(*tried.values())]
    design = _design(tried, [*(x["unknowns"] for x in fresh["draws"]), *where], len(gains))
    fitted = intervals.as_runs_at(design[: len(gains)], gains, design[len(gains) :])
    better = _better(manifest)
    found = weigh(where, fitted, fitted + (again - gains)[:, None], better)

    value, low, high = (real(gap[f"difference{end}"]) for end in ("", "_low", "_high"))
    sign = better * ((low > 0) - (high < 0))
    kind: Kind = found.kind
    if not gains.any() or (better * value <= 0 and not chosen.get("anyone_acted", True)):
        kind = "does_nothing"
    elif kind != "depends" and question["by"] == "worst":  # then the question is not about means
        kind = "pays" if sign > 0 else "loses" if sign < 0 else "too_few_runs"
    elif kind in ("pays", "loses"):  # a smooth fit may miss a corner that the regions' tree finds
        ends = [(real(x["difference_low"]), real(x["difference_high"])) for x in fresh["regions"]]
        if -sign in [better * ((below > 0) - (above < 0)) for below, above in ends]:
            kind = "too_few_runs"
    return replace(found, kind=kind, gain=Gain({}, value, low, high, sign))


def of_decision(manifest: Row) -> Verdict:
    chosen, advised = manifest["chosen"], row(manifest, "chosen")
    metric, assumed = manifest["question"]["objective"], manifest["scenario"].get("assumed", {})
    if not chosen or not advised:
        return Verdict("no_policy", metric, assumed=assumed)
    gap = row(manifest, "no_advice")
    compared = gap and not math.isnan(real(gap["difference"]))
    found = _across_unknowns(manifest, gap) if gap and compared else Verdict("too_few_runs")
    kind = found.kind
    if not advised["missing"] and (compared or not gap):  # or else runs failed
        if not stands(manifest, "chosen"):
            kind = "only_no_advice" if stands(manifest, "no_advice") else "no_policy"
        elif not stands(manifest, "no_advice"):
            kind = "only_advice"
    policy = manifest["policies"][chosen["policy"]]["levers"]
    rival = manifest["policies"][chosen["no_advice"]]["levers"] if gap else {}
    return replace(found, kind=kind, metric=metric, policy=policy, rival=rival, assumed=assumed)
