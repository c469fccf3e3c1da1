"""Rates, the horizon, histories and disclosure: on paper, and for every generator."""

import numpy as np
import pandas as pd
import pytest
from paper import GoTo, lending, metrics, outcomes, run, scenario, xs
from scipy.special import expit

import abm_recourse as ar


def slow(horizon, **settings):
    rules = {"max_change_per_step": {"x": 15}}
    return scenario(rules=rules, institution={"horizon": horizon}, **settings)


def test_advice_asks_for_no_more_than_the_horizon_allows():
    # GoTo asks for x = 60. That is cut to x + 30, which passes 50 only from 30 and from 40.
    ledger = run(slow(2, steps=1)).ledger.frame()
    assert ledger.status.tolist() == ["not_found"] * 3 + ["found"] * 2


def test_a_move_takes_as_long_as_its_slowest_feature():
    config = slow(4, columns={"z": [0.0] * 9 + [9.5]}, generator=GoTo(options=((60, 4),)), steps=5)
    model = ar.RecourseModel(config.updated({"data.max_change_per_step.z": 3}), 0)
    path = []
    while model.running:
        model.step()
        path.append(model.people.rows[0].tolist())
    assert path == [[15, 3], [30, 4], [45, 4], [60, 4], [60, 4]]
    assert model.ledger.frame().set_index("person").loc[0, ["outcome", "settled"]].tolist() == [
        "kept",
        5,
    ]


def test_the_slower_of_pace_and_rate_holds():
    assert xs(run(slow(4, behaviour={"pace": 0.1}, steps=2)))[0] == 20
    assert xs(run(slow(4, behaviour={"pace": 0.2}, steps=2)))[0] == 30


def test_a_whole_unit_arrives_when_its_time_has_passed():
    config = slow(4, columns={"n": [0] * 9 + [5]}, generator=GoTo(options=((60, 5),)), steps=4)
    model = ar.RecourseModel(config.updated({"data.max_change_per_step.n": 1 / 3}), 0)
    units = [model.step() or model.people.rows[0, 1] for _ in range(4)]
    assert units == [0, 0, 1, 1] and model.ledger.frame()["advised.n"][0] == 1


LATE = ["late_now", "late_1", "late_2"]


def punctual(people):
    """Accepts up to 2.5 months late in all."""
    return expit(2.5 - people[LATE].sum(axis=1))


def payers(horizon, **rules):
    months = [[3, 3, 3], [0, 4, 4], [0, 0, 0], [1, 0, 0]]
    frame = pd.DataFrame(months, columns=LATE).assign(y=[0, 0, 1, 1])
    data = ar.data.from_frame(
        frame, target="y", favourable=1, holdout=0, history={"late": LATE}, **rules
    )
    return ar.Scenario(
        data=data,
        classifier=punctual,
        generator=GoTo(options=((0, 0, 0),)),
        behaviour={"request": 1, "uptake": 1},
        institution={"horizon": horizon},
        metrics=["reliability", "redundancy", "features_changed", "share_circumstances_changed"],
        steps=horizon + 1,
    )


def test_history_rolls_back_in_the_control_too():
    model = ar.RecourseModel(payers(1), 0, control=True)
    model.step()
    assert model.people.rows.tolist() == [[3, 3, 3], [0, 0, 4], [0, 0, 0], [1, 1, 0]]


@pytest.mark.parametrize(("horizon", "found"), [(1, []), (2, [1]), (3, [0, 1])])
def test_nobody_is_told_to_change_the_past(horizon, found):
    ledger = run(payers(horizon)).ledger.frame().query("step == 1 and status == 'found'")
    assert ledger.person.tolist() == found
    for older in LATE[1:]:
        assert ledger[f"advised.{older}"].equals(ledger[f"before.{older}"])


def test_advice_is_judged_on_the_row_at_the_horizon_and_held_until_then():
    model = run(payers(3))
    first, second = model.ledger.frame().query("step == 1").itertuples()
    assert (first.probability, first.outcome, first.settled) == (
        pytest.approx(expit(2.5)),
        "kept",
        4,
    )
    # The second need only wait, and is accepted as soon as the past has gone.
    assert (second.cost, second.outcome, second.settled) == (0, "accepted_early", 3)
    assert metrics(model).features_changed[1] == 0.5 and metrics(model).redundancy[1] == 0


def test_a_history_that_changes_slowly_remembers_the_way():
    slowly = {"max_change_per_step": {"late": 1}}
    assert outcomes(run(payers(3, **slowly)))[0] == "no_advice"  # 0 + 1 + 2 months
    first = next(run(payers(4, **slowly)).ledger.frame().itertuples())
    assert (first.probability, first.outcome) == (pytest.approx(expit(2.5 - 1)), "kept")


def test_a_history_of_text_has_the_same_levels_in_every_period():
    frame = pd.DataFrame({"now": list("bbcc"), "then": list("aabb"), "y": [0, 1, 0, 1]})
    data = ar.data.from_frame(frame, target="y", favourable=1, history={"grade": ["now", "then"]})
    model = run(
        ar.Scenario(data=data, classifier="logistic", steps=1, metrics=["people"]), control=True
    )
    assert model.frame().then.tolist() == list("bbcc")


def test_a_move_that_was_whole_and_is_undone_is_no_broken_promise():
    config = payers(3).updated({"changes": [{"step": 3, "population.drift": {"late": 1}}]})
    model = run(config)
    assert outcomes(model)[0] == "circumstances_changed"
    assert metrics(model).share_circumstances_changed[4] == 1
    assert np.isnan(metrics(model).reliability[4])
    assert outcomes(run(config.updated({"behaviour.effort": 0.6})))[0] == "fell_short"


def test_advice_names_only_what_is_disclosed_but_people_can_change_more():
    config = lending(200, 2, institution={"disclose": ["income"]}, behaviour={"noise": 0.5})
    ledger = run(config).ledger.frame().query("status == 'found'")
    named = [
        x
        for x in ("income", "debt", "app_logins")
        if ledger[f"before.{x}"].ne(ledger[f"advised.{x}"]).any()
    ]
    assert named == ["income"] and ledger["after.debt"].ne(ledger["before.debt"]).any()


def test_cells_that_differ_in_horizon_or_disclosure_share_a_control():
    advising = slow(3).updated({"institution.disclose": ["x"]})
    assert advising.control() == slow(1).control()


def test_a_guarantee_that_ends_too_soon_is_warned_of():
    config = slow(3).updated({"institution.guarantee": 2, "steps": 0})
    with pytest.warns(UserWarning, match="runs out before the horizon"):
        ar.RecourseModel(config, 0)
    with pytest.warns(UserWarning, match="runs out before the horizon"):
        assert "runs out" in ar.Study(config, seeds=1).run().findings()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"data.history.late": ["late_now"]}, "two columns or more"),
        ({"data.history.late": ["late_now", "late_3"]}, "unknown column 'late_3'"),
        ({"data.history.other": ["late_1", "late_2"]}, "listed twice"),
        ({"data.decrease_only": ["late_1"]}, "is the past of 'late'"),
        ({"population.drift": {"late_1": 1}}, "follows other features"),
        ({"institution.disclose": ["late_1"]}, "no feature that people can change"),
        ({"institution.disclose": ["lat"]}, "disclose: unknown feature"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(ar.InputError, match=message):
        ar.RecourseModel(payers(2).updated(settings), 0)


@pytest.fixture(scope="module")
def cards():
    random, count = np.random.default_rng(0), 160
    habit = random.integers(0, 4, count)
    frame = pd.DataFrame({x: (habit + random.integers(-1, 2, count)).clip(0) for x in LATE})
    frame["bill"], frame["limit"] = random.uniform(100, 900, count), random.uniform(1e3, 2e3, count)
    frame["use"], frame["savings"] = frame.bill / frame.limit, random.integers(0, 40, count) * 50
    frame["grade"] = random.choice(list("abcd"), count)
    odds = 4 - frame[LATE].sum(axis=1) / 2 - 6 * frame.use + frame.savings / 2000
    return ar.data.from_frame(
        frame.assign(y=random.random(count) < expit(odds + frame.grade.map(ord) / 3 - 33)),
        target="y",
        favourable=True,
        holdout=0,
        history={"late": LATE},
        ratio={"use": ("bill", "limit")},
        step={"savings": 50},
        ordered={"grade": list("abcd")},
        max_change_per_step={"late": 1, "bill": 90, "savings": 80, "grade": 0.5},
    )


KINDS = {x: kind for x, kind in ar.generators.Generator.kinds().items() if "abm" in kind.__module__}


CAUSES = {"savings": ["bill"], "y": ["late_now", "bill", "savings", "grade"]}


def test_what_exact_cannot_follow_is_refused_by_name(cards):
    config = ar.Scenario(data=cards, classifier="logistic", generator="exact")
    with pytest.raises(ar.InputError, match="exact cannot follow 'use'"):
        ar.RecourseModel(config, 0)
    with pytest.raises(ar.InputError, match=r"exact cannot follow 'late_1'.*horizon of 1"):
        ar.RecourseModel(config.updated({"data.ratio": {}, "institution.horizon": 2}), 0)


@pytest.mark.parametrize("kind", sorted(KINDS))
@pytest.mark.parametrize("horizon", [2, 4])
def test_every_generator_obeys_rates_history_and_disclosure(cards, kind, horizon):
    disclosed = ["late", "bill", "savings", "grade"]
    if kind == "exact":  # it takes no ratio, and a history only if that is hidden or due at once
        cards = cards.updated({"ratio": {}, "immutable": ["use"]})
        disclosed, horizon = (disclosed, 1) if horizon == 2 else (disclosed[1:], horizon)
    if KINDS[kind].knows_causes:
        cards = cards.updated({"causes": CAUSES})
    config = ar.Scenario(
        data=cards,
        classifier="boosting" if kind == "trees" else "logistic",
        generator={"kind": kind, "confidence": 0.6} if kind == "improvement" else kind,
        behaviour={"request": 1, "uptake": 1},
        institution={"horizon": horizon, "disclose": disclosed, "retrain_every": 0},
        changes=[{"step": 2, "behaviour.request": 0}],
        metrics=["success_rate"],
        steps=horizon + 1,
    )
    model = ar.RecourseModel(config, 0)
    rates = np.array([1, 9, 9, 90, 0, 1, 100, 1])  # a whole unit may hold the rest of the last step
    if KINDS[kind].knows_causes:
        rates[6] = 1e9  # a rate limits what one does to savings, and not what the bill does
    while model.running:
        before = model.people.rows.copy()
        model.step()
        assert (np.abs(model.people.rows - before) <= rates + 1e-9).all()
        assert (model.people.rows[:, 1:3] == before[:, :2]).all()

    found = model.ledger["reason"] == 0
    asked = np.abs(model.ledger["advised"][:] - model.ledger["before"])[found]
    assert (asked <= horizon * np.array([1, 0, 0, 90, 0, 1, 80, 0.5]) + 1e-9).all()
    ledger = model.ledger.frame()[found]
    assert "late" in disclosed or not asked[:, 0].any()
    ending = "kept" if KINDS[kind].promises else "reasons_followed"
    assert (ledger.cost > 0).any() and set(ledger.outcome) <= {ending, "accepted_early"}
    # Held for the whole horizon, a move ends on the very row that the lender foresaw.
    kept = ledger[ledger.outcome == ending]
    scores = model.institution.classifier.score(model.ledger["after"][kept.index])
    np.testing.assert_allclose(expit(scores), kept.probability, atol=1e-5)
    assert (kept.settled == horizon + 1).all()
    # Improvement aims so far past the bar that, given time, everyone is accepted on the way.
    assert len(kept) or (kind, horizon) == ("improvement", 4)


@pytest.mark.parametrize("loans", [None, {"amount": 1, "term": 12, "rate": 0.2}])
def test_people_age_with_or_without_advice(loans):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": random.normal(size=400), "months": random.integers(99, size=400) + 0.5}
    )
    frame["years"] = random.integers(40, size=400)
    frame["y"] = frame.x + random.normal(size=400) > 0
    ages = {"months": 1, "years": 1 / 12}
    config = ar.Scenario(
        data=ar.data.from_frame(frame, target="y", favourable=True, ages=ages),
        classifier="logistic",
        loans=loans,
        behaviour={"uptake": 0.3},
        metrics=["accept_rate"],
        steps=7,
    )
    for control in (False, True):
        model = ar.RecourseModel(config, 0, control)
        model.step()
        first = model.frame()
        model.run_model()
        gained = (model.frame() - first).dropna()
        assert len(gained) > 20 and np.allclose(gained.months, 6)
        assert set(gained.years) == {0, 1}
        assert abs(gained.years.mean() - 0.5) < 4 * 0.5 / np.sqrt(len(gained))
