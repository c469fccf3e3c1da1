"""Beyond the span that was observed, people go on changing and the population keeps its level."""

from functools import cache

import numpy as np
import pandas as pd
import panels
import pytest

import abm_recourse as ar

PEOPLE, SPAN, STEPS = 3_000, 3, 20
RISE = 5  # in the mean balance, each period


@cache
def scenario():
    """Balances rise, renters buy for good, pay goes missing, and everyone gets older."""
    random = np.random.default_rng(0)
    now = pd.DataFrame(
        {
            "balance": random.normal(100, 30, PEOPLE),
            "home": "rent",
            "pay": random.normal(size=PEOPLE),
            "months": random.integers(0, 100, PEOPLE),
        }
    )
    now = now.assign(years=now.months // 12, loans=0, wage=random.normal(3_000, 100, PEOPLE))
    by_period = []
    for _ in range(SPAN + 1):
        now = now.assign(
            balance=now.balance + random.normal(RISE, 10, PEOPLE),
            home=now.home.mask(random.random(PEOPLE) < 0.05, "own"),
            pay=now.pay.mask(random.random(PEOPLE) < 0.05),
            months=now.months + 1,
            years=(now.months + 1) // 12,
            loans=now.loans + (random.random(PEOPLE) < 0.15),
            wage=now.wage * 1.01,
        )
        by_period.append(now)
    repaid = now.balance + random.normal(0, 30, PEOPLE) < 130
    wide = {
        "balance": (-1e3, 1e3),
        "months": (0, 1e3),
        "years": (0, 99),
        "loans": (0, 99),
        "wage": (0, 1e4),
    }
    return ar.Scenario(
        data=ar.data.from_frame(
            now.assign(y=repaid),
            target="y",
            favourable=True,
            bounds=wide,
            sums={},  # or years would follow months
            immutable=["home", "pay", "years", "loans", "wage"],
        ),
        classifier="logistic",
        labels="unchanged",
        institution={"retrain_every": 0},
        population={"natural": panels.natural(panels.long_table(by_period))},
        metrics=["people"],
        steps=STEPS,
    )


@cache
def course(control):
    model = ar.RecourseModel(scenario(), 0, control)
    frames = [model.frame()]
    while model.running:
        model.step()
        frames.append(model.frame())
    return frames, model.moves.acted


def test_a_trend_runs_for_as_long_as_it_was_seen_and_no_further():
    frames, _ = course(control=True)
    means = [frame.balance.mean() for frame in frames]
    assert means[SPAN] - means[0] == pytest.approx(SPAN * RISE, abs=1.5)
    assert means[STEPS] == pytest.approx(means[SPAN], abs=RISE / 2)
    assert (frames[STEPS].balance != frames[STEPS - 1].balance).mean() > 0.4


def test_so_do_the_shares_of_a_level_and_of_missing_values():
    frames, _ = course(control=True)
    for share in (lambda x: (x.home == "own").mean(), lambda x: x.pay.isna().mean()):
        assert share(frames[SPAN]) > share(frames[0]) + 0.05
        assert share(frames[STEPS]) == pytest.approx(share(frames[SPAN]), abs=0.02)


def test_what_only_ages_goes_on():
    frames, _ = course(control=True)
    assert (frames[STEPS].months - frames[0].months == STEPS).all()
    assert (frames[STEPS].years - frames[SPAN].years).mean() > 1


@pytest.mark.parametrize("name", ["loans", "wage"])
def test_what_only_rises_is_not_taken_to_age(name):
    first, seen, last = (course(control=True)[0][at][name].mean() for at in (0, SPAN, STEPS))
    assert abs(last - seen) < (seen - first) / 3


def test_advice_still_moves_the_level_and_nobody_else():
    (ours, acted), (control, _) = course(control=False), course(control=True)
    assert ours[STEPS][~acted].equals(control[STEPS][~acted])
    assert ours[STEPS].balance.mean() < control[STEPS].balance.mean() - RISE / 2


@pytest.mark.slow
def test_taiwans_balances_do_not_double(public_data):
    config = scenario().updated({"data": {"name": "taiwan"}, "population.natural": "history"})
    model = ar.RecourseModel(config.updated({"steps": 24}), 0, control=True)
    newest, means = model.dataset.schema.index("balance"), []
    while model.running:
        model.step()
        means.append(model.people.rows[:, newest].mean())
    assert means[-1] == pytest.approx(means[4], rel=0.05)
