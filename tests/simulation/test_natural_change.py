"""People change without advice, as those who were observed did."""

import numpy as np
import pandas as pd
import panels
import pytest
from scipy.spatial.distance import cdist

import abm_recourse as ar
from abm_recourse.simulation.people.neighbours import Index

FROZEN = {"retrain_every": 0}


def run(scenario, control=False, seed=0):
    model = ar.RecourseModel(scenario, seed, control)
    frames = [model.frame()]
    while model.running:
        model.step()
        frames.append(model.frame())
    return model, frames


def changed_by(first, second, rules=None, now=None, steps=1):
    """Rows after some steps, in a world that has seen `first` become `second`."""
    now = first if now is None else now
    now = now.assign(y=np.arange(len(now)) % 2)
    data = ar.data.from_frame(now, target="y", favourable=1, **rules or {})
    population = {"natural": panels.natural(panels.long_table([first, second]))}
    scenario = ar.Scenario(
        data=data, classifier="logistic", population=population, steps=steps, metrics=["auc"]
    )
    return run(scenario, control=True)[1][-1]


def exact_ranks(count):
    """The ranks that were asked for, and those of the points found, by brute force."""
    random = np.random.default_rng(0)
    points, queries = random.normal(size=(count, 3)), random.normal(size=(500, 3))
    ranks = random.integers(20, size=500)
    found = Index.of(points).nearest(queries, ranks)
    return ranks, cdist(queries, points).argsort(axis=1).argsort(axis=1)[np.arange(500), found]


def test_the_search_is_exact_among_few_points_and_close_among_many():
    assert np.array_equal(*exact_ranks(100))
    exact = exact_ranks(5_000)[1]
    assert (exact < 20).mean() > 0.9 and exact.max() < 100


def test_recovery_is_that_of_the_known_process():
    seen = panels.long_table(panels.frames(5_000, 6))
    others = panels.frames(8_000, 1, seed=1)[0]
    scenario = ar.Scenario(
        data=panels.data(others),
        classifier="logistic",
        institution=FROZEN,
        population={"natural": panels.natural(seen)},
        metrics=["auc"],
        steps=5,
    )
    # One run's own sampling error is 0.01, a third of the tolerance.
    runs = [run(scenario, control=True, seed=seed)[1] for seed in range(4)]
    rejected = (panels.log_odds(others) < 0.5).to_numpy()
    true = pd.concat([others[rejected]] * 20)
    random = np.random.default_rng(2)
    for step in range(1, 6):
        true = panels.advanced(true, random)
        simulated = pd.concat(frames[step][rejected] for frames in runs)
        recovered = (panels.log_odds(simulated) >= 0.5).mean()
        assert recovered == pytest.approx((panels.log_odds(true) >= 0.5).mean(), abs=0.03)
    assert runs[0][5][["region", "shoe"]].equals(runs[0][0][["region", "shoe"]])


def test_people_who_are_alike_draw_on_all_their_equals():
    first = pd.DataFrame({"late": np.arange(6_000) % 2 * 2})
    second = pd.DataFrame({"late": np.where(np.arange(6_000) < 1_800, 0, first.late)})
    assert (changed_by(first, second).late[first.late == 2] == 0).mean() == pytest.approx(
        0.3, abs=0.03
    )


def test_the_period_before_counts():
    """Everyone keeps going in their own direction, which one period cannot tell."""
    random = np.random.default_rng(0)
    start, way = random.normal(0, 10, 600), random.choice([-1.0, 1.0], 600)
    columns = {f"x{ago}": start - ago * way for ago in range(4)}
    frame = pd.DataFrame(columns).assign(y=start > 0)
    data = ar.data.from_frame(frame, target="y", favourable=True, history={"x": list(columns)})
    scenario = ar.Scenario(data=data, classifier="logistic", population={"natural": "history"})
    frames = run(scenario.updated({"steps": 2, "metrics": ["auc"]}), control=True)[1]
    assert np.isclose(frames[1].x0, start + way).mean() > 0.6
    assert frames[2].x1.equals(frames[1].x0) and frames[2].x2.equals(frames[0].x0)


def test_ratios_codes_gaps_and_bounds_stay_right():
    random = np.random.default_rng(0)

    def period():
        frame = pd.DataFrame(random.uniform(1, 9, (500, 2)), columns=["debt", "income"])
        frame["calls"] = np.where(random.random(500) < 0.2, -9, random.integers(0, 40, 500))
        frame["savings"] = np.where(random.random(500) < 0.2, np.nan, random.random(500))
        return frame.assign(burden=frame.debt / frame.income)

    first, second = period(), period()
    second.loc[:100, "income"] = np.nan  # never in the data, so a model may not take it
    rules = {"ratio": {"burden": ["debt", "income"]}, "codes": {"calls": [-9]}}
    later = changed_by(first, second, rules | {"bounds": {"debt": [3, 6]}}, steps=3)
    assert np.allclose(later.burden, later.debt / later.income)
    assert later.debt.between(np.minimum(first.debt, 3), np.maximum(first.debt, 6)).all()
    assert later.income.between(1, 9).all() and (later.income != first.income).mean() > 0.9
    assert (later.calls.between(0, 39) | (later.calls == -9)).all()
    for was, now in (
        (first.calls == -9, later.calls == -9),
        (first.savings.isna(), later.savings.isna()),
    ):
        assert 0.1 < now[was].mean() < 0.35 and 0.1 < now[~was].mean() < 0.35


def test_a_count_takes_differences_and_a_steady_category_stays():
    random = np.random.default_rng(0)
    first = pd.DataFrame({"years": random.integers(0, 9, 60), "town": [*"abcdef"] * 10})
    second = first.assign(years=first.years + 1)
    second.loc[0, "town"] = "b"
    later = changed_by(first, second)
    assert (later.years == first.years + 1).all()
    assert (later.town != first.town).sum() < 5


def test_twins_are_identical_at_no_uptake():
    scenario = panels.scenario(
        behaviour={"uptake": 0},
        truth={"real": 0.5},
        population={"entrants": 10, "leave_accepted": 0.1},
    )
    (world, ours), (control, theirs) = run(scenario), run(scenario.control(), control=True)
    assert len(world.ledger) and not ours[0].income.equals(ours[1].income[:300])
    for frame, twin in zip(ours, theirs, strict=True):
        pd.testing.assert_frame_equal(frame, twin, check_exact=True)
    assert world.outcomes().equals(control.outcomes())


def test_without_real_effect_everyone_has_the_fate_of_their_twin():
    scenario = panels.scenario(truth={"real": 0}, behaviour={"uptake": 0.5})
    world, control = run(scenario)[0], run(scenario.control(), control=True)[0]
    acted = world.outcomes().acted
    assert acted.any() and not world.frame()[acted].equals(control.frame()[acted])
    assert world.frame()[~acted].equals(control.frame()[~acted])
    assert np.array_equal(world.people.unadvised, control.people.rows)
    assert np.allclose(world.outcomes().true_chance, control.outcomes().true_chance)


def test_advised_features_are_exempt_and_others_can_spoil_the_promise():
    rules = {"immutable": ["region", "shoe", "late"]}
    scenario = panels.scenario(rules=rules, steps=2, institution=FROZEN, behaviour={"uptake": 1})
    model, frames = run(scenario)
    ledger = model.ledger.frame().query("step == 1").dropna(subset="advised.income")
    before, after = (frame.loc[ledger.person] for frame in frames[:2])
    assert np.allclose(after.income, ledger["advised.income"])
    worse = (after.late > before.late).to_numpy(dtype=bool)
    assert set(ledger.outcome[worse]) == {"circumstances_changed"}
    assert set(ledger.outcome[~worse]) == {"kept"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"population": {"natural": "history"}}, "population.natural: .* needs data.history"),
        ({"population": {"natural": "panel.csv"}}, "population.natural: .* person and time"),
        ({"population": {"natural": {"path": "a.csv", "person": "id"}}}, "natural.time: is req"),
        ({"changes": [{"step": 1, "population.natural": "history"}]}, "cannot change during"),
        ({"changes": [{"step": 1, "population.natural.time": "day"}]}, "cannot change during"),
    ],
)
def test_mistakes_are_refused(settings, message):
    with pytest.raises(ar.InputError, match=message):
        ar.RecourseModel(ar.Scenario(data=ar.data.load("lending", size=50), **settings), 0)


@pytest.mark.filterwarnings("ignore:The long table has no column")
def test_a_child_that_was_not_observed_responds_to_its_parents():
    by_period = [x.assign(tax=x.income / 4, rent=x.income / 2) for x in panels.frames(200, 3)]
    causes = {"tax": {"income": 0.25}, "rent": {"income": 3.0}}
    scenario = ar.Scenario(
        data=panels.data(by_period[-1], causes=causes, bounds={"tax": [0, 100]}),
        classifier="logistic",
        population={"natural": panels.natural(panels.long_table(by_period).drop(columns="tax"))},
        metrics=["auc"],
        steps=2,
    )
    first, _, last = run(scenario, control=True)[1]
    assert (last.income != first.income).mean() > 0.9 and np.allclose(last.tax, last.income / 4)
    assert np.allclose(last.rent, last.income / 2)  # as observed, and not as the graph has it


def test_twins_are_identical_where_a_symptom_follows_the_outcome():
    by_period = panels.frames(300, 3)
    now = by_period[-1].assign(income_1=by_period[1].income, income_2=by_period[0].income)
    now["repaid"] = panels.log_odds(now) + np.random.default_rng(0).logistic(size=300) > 0
    now["calls"] = 3 * now.repaid + now.shoe + (now.income - now.income_1) / 5
    data = ar.data.from_frame(
        now,
        target="repaid",
        favourable=True,
        history={"income": ["income", "income_1", "income_2"]},
        causes={"calls": ["repaid"], "repaid": ["income", "late"]},
    )
    scenario = ar.Scenario(
        data=data,
        classifier="logistic",
        truth={"real": 0.5},
        behaviour={"request": 0},
        population={"natural": "history"},
        metrics=["auc"],
        steps=4,
    )
    (world, ours), (control, theirs) = run(scenario), run(scenario.control(), control=True)
    assert not ours[0].calls.equals(ours[-1].calls) and ours[-1].equals(theirs[-1])
    assert np.array_equal(world.people.unadvised, world.people.rows)
    assert world.outcomes().equals(control.outcomes())


def test_people_change_alike_in_blocks_of_any_size(monkeypatch):
    scenario = panels.scenario(truth={"real": 0.5}, metrics=["auc"], steps=3)
    whole = run(scenario)[0]
    monkeypatch.setattr("abm_recourse.simulation.people.people._BLOCK", 70)
    blocked = run(scenario)[0]
    assert blocked.frame().equals(whole.frame()) and blocked.outcomes().equals(whole.outcomes())
