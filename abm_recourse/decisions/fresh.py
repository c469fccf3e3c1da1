"""The winner and its rivals on unknowns and seeds that the search never saw."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from abm_recourse.arrays import Floats
from abm_recourse.decisions import draws, sensitivity
from abm_recourse.decisions.evaluator import Candidate, Evaluator, PolicyRun
from abm_recourse.decisions.question import Question
from abm_recourse.studies import grid, intervals

Row = dict[str, Any]


def judge(
    evaluator: Evaluator, best: Candidate, rival: Candidate | None, pairs: int, seed: int
) -> tuple[Row, list[float]]:
    """Every reported figure, for the manifest; and each draw's gain on a resample of the table."""
    question = evaluator.question
    design = draws.fresh(question.unknowns, pairs, seed)
    sample = [draw for pair in design for draw in (pair.first, pair.second)]
    # A mean of paired differences needs fewer draws than a tail does.
    for_levers = sample if question.by == "worst" else sample[::2]
    control = Candidate({key: best.positions[key] for key in question.control_levers}, False)
    policies = {"chosen": best, "control": control, "no_advice": rival, "as_given": Candidate({})}
    moved = dict(_with_one_lever_moved(evaluator, best, for_levers))

    groups = {
        name: [PolicyRun(candidate, draw, candidate != control) for draw in sample]
        for name, candidate in policies.items()
        if candidate and (name != "no_advice" or candidate != control)
    }
    groups |= {
        f"lever {key}": [PolicyRun(x, draw) for draw in for_levers] for key, x in moved.items()
    }
    crossing = [draw for pair in design for draw in pair.crossed]
    crossed_runs = {"crossed": [PolicyRun(best, draw) for draw in crossing]}
    if rival:  # like controls, these come on top; most are runs that the rival has made anyway
        crossed_runs["crossed rival"] = [PolicyRun(rival, draw, False) for draw in crossing]
    every = groups | crossed_runs
    values = _by_group(every, evaluator.run(_flat(every), "fresh").values)
    resampled = any(x.data.seeds_share_rows(len(sample)) for x in question.probes())
    again = _on_resamples(evaluator, groups, values, resampled)
    if rival == control:
        values["no_advice"], again["no_advice"] = values["control"], again["control"]

    chosen = values["chosen"]

    def figures(name: str) -> Iterator[Row]:
        step = len(chosen) // len(values[name])  # a lever may have only every other draw
        gaps_again = again["chosen"][::step] - again[name]
        return _figures(question, values[name], chosen[::step], again[name], gaps_again)

    compared = {name: values[name] for name in policies if name in values}
    levers = []
    for key, candidate in moved.items():
        about = {"lever": key, "instead": _label(question, candidate, key)}
        about["as_given"] = key not in candidate.positions
        levers += [about | row for row in figures(f"lever {key}")]
    regions = []
    gains, crossed, gains_again = chosen[:, 0], values["crossed"][:, 0], np.empty(0)
    if rival:
        gains, gains_again = (x["chosen"][:, 0] - x["no_advice"][:, 0] for x in (values, again))
        crossed = crossed - values["crossed rival"][:, 0]
        regions = sensitivity.regions(question, sample, gains, gains_again)
    found = {
        "draws": [{"seed": x.seed, "unknowns": question.labels(x.positions)} for x in sample],
        "values": {
            name: dict(zip(question.goals, table.T.tolist(), strict=True))
            for name, table in compared.items()
        },
        "comparison": [{"policy": name} | row for name in compared for row in figures(name)],
        "levers": levers,
        "sensitivity": sensitivity.indices(question, gains, crossed, seed),
        "regions": regions,
        "resampled": resampled,
    }
    return found, gains_again.tolist() if resampled else []


def _flat(groups: dict[str, list[PolicyRun]]) -> list[PolicyRun]:
    return [trial for trials in groups.values() for trial in trials]


def _by_group(groups: dict[str, list[PolicyRun]], values: Floats) -> dict[str, Floats]:
    ends = np.cumsum([len(trials) for trials in groups.values()])
    return dict(zip(groups, np.split(values, ends[:-1]), strict=True))


def _on_resamples(
    evaluator: Evaluator,
    groups: dict[str, list[PolicyRun]],
    values: dict[str, Floats],
    wanted: bool,
) -> dict[str, Floats]:
    """Each trial that gave a value, again on a bootstrap sample of the table. Else NaN."""
    first = np.concatenate([values[name] for name in groups])
    again = np.full(first.shape, np.nan)
    repeated = np.flatnonzero(np.isfinite(first).any(axis=1) & wanted)
    trials = _flat(groups)
    repeats = [trials[at]._replace(counted=False, resampled=True) for at in repeated]
    again[repeated] = evaluator.run(repeats, "resampled").values
    return _by_group(groups, again)


def _with_one_lever_moved(
    evaluator: Evaluator, best: Candidate, on: list[draws.Draw]
) -> Iterator[tuple[str, Candidate]]:
    """Back to the scenario's own value; or, if it is there, as far from it as it can go."""
    question = evaluator.question
    for key, at in best.positions.items():
        others = [x for x in question.levers[key].probes if x != at]
        options = [best.positions | {key: x} for x in sorted(others, key=lambda x: -abs(x - at))]
        if question.given_positions.get(key) != at:
            options.insert(0, {k: x for k, x in best.positions.items() if k != key})
        sound = (x for x in map(Candidate, options) if not evaluator.refusal(x, on[:1]))
        yield from ((key, candidate) for candidate in islice(sound, 1))


def _label(question: Question, candidate: Candidate, key: str) -> grid.Label | None:
    if key in candidate.positions:
        return question.levers[key].label(candidate.positions[key])
    return question.given_label(key)


def _figures(
    question: Question, values: Floats, chosen: Floats, again: Floats, gaps_again: Floats
) -> Iterator[Row]:
    """For each goal: a policy's own figure, and how far the winner's is above it.

    `again` and `gaps_again` have the same two, run by run, from resamples of the table.
    """
    for at, name in enumerate(question.goals):
        ours = question.counted(name, values[:, at])
        both = ours & question.counted(name, chosen[:, at])
        for by in ("mean", "worst") if name == question.objective else ("mean",):
            own = intervals.of_score(values[ours, at], by, question.sign, resampled=again[ours, at])
            gap = intervals.of_score(
                chosen[both, at], by, question.sign, values[both, at], gaps_again[both, at]
            )
            yield {
                "metric": name,
                "by": by,
                **dict(zip(("value", "low", "high"), own, strict=True)),
                **dict(zip(("difference", "difference_low", "difference_high"), gap, strict=True)),
                "draws": len(values),
                "missing": int(np.isnan(values[:, at]).sum()),
            }
