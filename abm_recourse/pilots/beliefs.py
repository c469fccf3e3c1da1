"""From a log to what is believed of the unknowns, and to whether the pilot should go on."""

from typing import Any

import numpy as np
from scipy.stats import binomtest, chi2

from abm_recourse.arrays import Floats, Ints
from abm_recourse.pilots import designs, effects
from abm_recourse.pilots.forecast import Forecast, StoredRuns, spread_out
from abm_recourse.pilots.log import ARMS, OUTCOMES, Log
from abm_recourse.streams import Streams
from abm_recourse.studies import intervals

_POINTS, _ZOOMS = 8_192, 5
_SAMPLE, _KEPT = 4_096, 512  # draws from the posterior, and those of them that are stored
_NEGLIGIBLE = 12  # below the best log-likelihood
_COUNTS = 7  # that are compared
_MISFIT, _UNEVEN = 0.01, 0.001  # p-values, of the fit and of the arms' sizes

Row = dict[str, Any]


def learn(runs: StoredRuns, question: Row, planned: Row, log: Log) -> Row:
    """As the manifest has it: counts and estimates, and nothing about any one person."""
    people = np.sum(log.arms, axis=1).tolist()
    longest = min(log.steps, runs.ages) - 1  # the runs go no further
    forecast, counts = _within(runs, log, longest)
    sample, distance = _posterior(forecast, counts, runs.points.shape[1], question["seed"])
    kept = sample[:: _SAMPLE // _KEPT]
    compared = _beside(forecast, counts, kept, longest)
    # The right totals may come at the wrong times, as when people need a second try to get a loan.
    early = {x: _within(runs, log, x) for x in (2 ** np.arange(16)).tolist() if x < longest}
    distances = {x: own.weigh(kept, seen)[1].min() for x, (own, seen) in early.items()}
    if distances:
        worst = max(distances, key=distances.__getitem__)
        compared += _beside(*early[worst], kept, worst)
    fit = min(float(chi2.sf(max([distance, *distances.values()]), _COUNTS)) * (len(early) + 1), 1.0)
    found = {
        "people": dict(zip(ARMS, people, strict=True)),
        "steps": log.steps,
        "planned": {name: planned[name] for name in ("people", "steps")},
        "arms_as_planned": bool(
            binomtest(people[0], sum(people), question["share"]).pvalue > _UNEVEN
        ),
        "effects": effects.table(log, runs.timing),
        "break_even": runs.terms.break_even,
        "shows_effect": effects.shows_effect(log, planned["steps"]),
        "fit_p_value": fit,
        "fit": compared,
    }
    if fit < _MISFIT:
        nothing: Row = {"unknowns": {}, "draws": {}, "gain": None, "until": None}
        return found | nothing | {"verdict": "misfit"}

    values = {}
    for (key, ends), column in zip(question["unknowns"].items(), sample.T, strict=True):
        width = ends["high"] - ends["low"]
        values[key] = (ends["low"] + column * width).round(5 - round(np.log10(width)))
    gain = runs.about_gain(sample)
    end = _best_end(runs, question, planned, log, sample, forecast)
    return found | {
        "unknowns": {key: intervals.of_sample(x) for key, x in values.items()},
        "draws": {key: x[:: _SAMPLE // _KEPT].tolist() for key, x in values.items()},
        "gain": gain,
        "verdict": "carry_on" if end else "launch" if gain["mean"] > 0 else "stop",
        "until": end and log.in_own_terms(end),
    }


def _within(runs: StoredRuns, log: Log, steps: int) -> tuple[Forecast, Ints]:
    """The simulation's counts and the log's, of what happens within so many steps of a decline."""
    cut = log.as_of(log.declined + steps)
    return Forecast(runs, cut.by_age(cut.declined, runs.ages)), cut.counts()


def _beside(forecast: Forecast, counts: Ints, sample: Floats, steps: int) -> list[Row]:
    simulated = forecast.draw(sample, Streams(0).generator("fit"))[1]
    return [
        {"within": steps, "arm": ARMS[arm], "outcome": OUTCOMES[at], "log": int(counts[arm, at])}
        | intervals.of_sample(simulated[:, arm, at])
        for arm, at in np.ndindex(2, 4)
        if (arm, at) != (1, 0)
    ]


def _posterior(forecast: Forecast, counts: Ints, unknowns: int, seed: int) -> tuple[Floats, float]:
    """A sample, and the least chi-square. A large log leaves few points, so they close in on it."""
    # Shuffled, as evenly spaced picks would fall in with the sequence's own rhythm.
    unit = Streams(seed).generator("order").permutation(spread_out(_POINTS, unknowns, seed, "fit"))
    low, high, least = np.zeros(unknowns), np.ones(unknowns), np.inf
    for _ in range(_ZOOMS):
        points = low + unit * (high - low)
        likelihood, distance = forecast.weigh(points, counts)
        least = min(least, distance.min())
        near = points[likelihood >= min(likelihood.max() - _NEGLIGIBLE, np.sort(likelihood)[-50])]
        margin, before = np.ptp(near, axis=0) / 10, high - low
        low, high = (near.min(axis=0) - margin).clip(0), (near.max(axis=0) + margin).clip(max=1)
        if np.prod((high - low) / before) > 0.5:
            break
    weights = np.exp(likelihood - likelihood.max()).cumsum()
    return points[weights.searchsorted((np.arange(_SAMPLE) + 0.5) / _SAMPLE * weights[-1])], least


def _best_end(
    runs: StoredRuns, question: Row, planned: Row, log: Log, sample: Floats, so_far: Forecast
) -> int | None:
    """The step at which to read the log again, if what it would add is worth its cost.

    Each end is valued by its own counts alone, so the draws for two ends need not agree.
    """
    gains, expected = runs.gains(sample), so_far.expected(sample)
    enrolling = log.declined.max() > log.steps - 1
    to_come = max(planned["people"] - len(log.offered), 0) if enrolling else 0
    random = Streams(question["seed"]).generator("later")
    nets: dict[int | None, float] = {None: 0.0}
    ends = {planned["steps"], *np.linspace(log.steps, runs.ages, 5).round().astype(int).tolist()}
    for end in sorted(x for x in ends if log.steps < x <= runs.ages):
        more = end - log.steps
        new = designs.by_age(to_come, runs.terms.flow, more, question["share"], runs.ages)
        later = Forecast(runs, log.by_age(log.declined - more, runs.ages)).expected(sample)
        events = _further_events(log.counts(), expected, later, random)
        if new.any(axis=1).all():  # drawn person by person, so that nobody is evidence twice
            events += Forecast(runs, new).draw(sample, random)[0]
        value = designs.worth(gains, designs.inferred(events * 1.0, gains[:, None])[:, 0])
        at_stake = value + max(gains.mean(), 0)
        nets[end] = value - designs.cost(runs.terms, question, new.sum(), more, at_stake)["cost"]
    return max(nets, key=nets.__getitem__)


def _further_events(counts: Ints, now: Floats, later: Floats, random: np.random.Generator) -> Ints:
    """Of those in the log, as their expected counts rise. Only a running loan can default."""
    booked, defaulted = effects.BOOKED, effects.DEFAULTED
    rise = (later - now).clip(min=0)
    events = random.poisson(rise)
    running = counts[:, booked] - counts[:, defaulted] + events[..., booked]
    chance = rise[..., defaulted] / (later[..., booked] - now[..., defaulted]).clip(min=1e-9)
    events[..., defaulted] = random.binomial(running, chance.clip(max=1))
    return events
