import numpy as np
import pandas as pd
import pytest
from paper import X, lending, metrics, run, scenario

import abm_recourse as ar

MONEY = {"amount": 100, "gain": 0.1, "loss": 0.5, "advice_cost": 2}


# Those at x = 10, 70, 90 and 100 are held out. Of them, only 70 and 100 repay.
TESTED = {
    "columns": {"test": [x in (10, 70, 90, 100) for x in X]},
    "rules": {"holdout": "test"},
}


def test_without_a_truth_the_held_out_stand_for_everyone():
    # Step 1: five are accepted, three of them held out, and five advised. Step 2: all ten are.
    honest, gamed = (
        metrics(run(scenario(money=MONEY, labels=rule, steps=2, **TESTED)))
        for rule in ("assumed", "unchanged")
    )
    assert honest.bad_rate.tolist() == pytest.approx([1 / 3, 1 / 3, 1 / 4])
    assert gamed.bad_rate[2] == pytest.approx(2 / 4)
    first = 5 / 3 * (2 * 10 - 50) - 5 * 2
    assert honest.profit.tolist() == pytest.approx([0, first, 15 / 7 * (5 * 10 - 2 * 50) - 5 * 2])
    assert gamed.profit.tolist() == pytest.approx([0, first, 15 / 7 * (4 * 10 - 3 * 50) - 5 * 2])
    assert gamed.expected_loss[1] == pytest.approx(5 / 3 * 50)
    # Group a has x = 70 and the defaulter at 90, and three of the advised.
    assert honest["profit.a"][1] == pytest.approx(5 / 3 * (10 - 50) - 3 * 2)
    np.testing.assert_allclose(honest["profit.a"] + honest["profit.b"], honest.profit)


def test_a_step_in_which_no_held_out_person_is_accepted_does_not_spoil_the_total():
    tested = {"columns": {"test": [x == 10 for x in X]}, "rules": {"holdout": "test"}}
    profit = metrics(run(scenario(money=MONEY, steps=2, **tested))).profit
    assert np.isnan(profit[1]) and profit[2] == pytest.approx(15 * 10 - 5 * 2)


def test_with_no_truth_and_nobody_held_out_there_is_no_bad_rate_or_profit():
    with pytest.warns(UserWarning, match="data.holdout"):
        last = metrics(run(scenario(money=MONEY, steps=1))).iloc[-1]
    assert last[["bad_rate", "profit", "expected_loss"]].isna().all()


def test_with_a_truth_profit_goes_by_the_chance_and_a_column_as_it_stands():
    truth = {"chance": lambda x: x.x / 200, "real": 1}
    config = scenario(money=MONEY | {"amount": "x"}, truth=truth, steps=2)
    x = np.array([*X[5:], *[60] * 5, *X[5:]])
    expected = (x * (0.1 * x / 200 - 0.5 * (1 - x / 200))).sum() - 5 * 2
    assert metrics(run(config)).profit[2] == pytest.approx(expected)


def test_an_amount_need_not_be_a_feature_and_one_off_loans_count_once():
    config = scenario(
        {"request": 0},
        columns={"loan": np.arange(10.0)},
        rules={"ignore": ["g", "loan"]},
        population={"leave_accepted": 1},
        truth={"chance": lambda x: 0 * x.x + 0.5},
        money={"amount": "loan", "gain": 1, "loss": 0},
    )
    assert metrics(run(config)).profit.tolist() == pytest.approx(
        [0, *[(5 + 6 + 7 + 8 + 9) / 2] * 3]
    )


def test_outcomes_count_as_they_were_at_the_decision():
    # Once time has passed, the true chance of the only one accepted is 0.9.
    frame = pd.DataFrame({"now": [9.0, 0.5], "then": [2.0, 0.5], "y": [1, 0]})
    data = ar.data.from_frame(frame, target="y", favourable=1, history={"x": ["now", "then"]})
    config = ar.Scenario(
        data=data,
        classifier=lambda x: x.now / 10,
        truth={"chance": lambda x: x.then / 10},
        money={"gain": 1, "loss": 0},
        metrics=["profit", "bad_rate"],
        steps=1,
    )
    assert metrics(run(config, control=True)).iloc[1].tolist() == pytest.approx([0.2, 0.8])


def test_money_changes_no_run_and_the_cost_of_advice_no_control():
    config = lending(200, 2)
    priced = config.updated({"money": MONEY})
    assert run(config).ledger.frame().equals(run(priced).ledger.frame())
    assert priced.control() == priced.updated({"money.advice_cost": 9}).control()


def test_a_users_own_profit_wins():
    own = {"custom": {"profit": lambda model: 7}, "permutations": 0}
    table = metrics(run(scenario(money=MONEY, metrics=own, steps=1, **TESTED)))
    assert table.profit.tolist() == [7, 7] and table.expected_loss[1] == pytest.approx(250 / 3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"money": {"gain": 1}}, "money.loss: is required"),
        ({"money": MONEY | {"amount": "xx"}}, "money.amount: .*'xx'"),
        ({"money": MONEY | {"amount": "g"}}, "missing or negative in 10 rows"),
        ({"data.bands": {"x": [50]}}, "bands: is for a column under group"),
        ({"data.bands": {"g": [1]}}, "are for numbers"),
        ({"data.group": "x", "data.bands": {"x": [5, 5]}}, "should rise"),
        ({"data.reference_group": "c"}, "reference_group: unknown group 'c'"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(ar.InputError, match=message):
        ar.RecourseModel(scenario().updated(settings), 0)


def test_groups_are_crossed_banded_and_compared_with_the_reference():
    rules = {
        "group": ["g", "x"],
        "bands": {"x": [30, 70]},
        "reference_group": "b, x 30 to under 70",
    }
    model = run(scenario(rules=rules, steps=2))
    low, middle, high = "x under 30", "x 30 to under 70", "x 70 and over"
    bands = [low] * 3 + [middle] * 3 + [high] * 4
    groups = [person.group for person in model.individuals.values()]
    assert groups == [f"{g}, {band}" for g, band in zip("ab" * 5, bands, strict=True)]
    table = metrics(model)  # the reference has x = 30 and x = 60
    assert table[f"accept_ratio.a, {high}"].tolist() == [2, 2, 1]
    assert table[f"accept_rate_gap.a, {low}"].tolist() == [-0.5, -0.5, 0]


def test_a_study_gives_the_effect_of_recourse_on_the_ratio():
    config = scenario({"uptake": {"a": 1, "b": 0}}, steps=2)
    effect = ar.Study(config, seeds=1).run().curve("accept_ratio.b").effect[0]
    assert effect == pytest.approx((3 / 5) / 1 - (3 / 5) / (2 / 5))


def test_drawn_people_and_entrants_fall_in_the_same_bands():
    config = lending(100, 1, population={"entrants": 30})
    model = run(config.updated({"data.group": ["group", "age"], "data.bands": {"age": [40]}}))
    for person in model.individuals.values():
        band = "under 40" if person.features["age"] < 40 else "40 and over"
        assert person.group == f"{person.features['group']}, age {band}"


def test_too_many_groups_are_refused():
    with pytest.raises(ar.InputError, match="makes 24 groups, and the limit is 20"):
        ar.data.load("lending", group=["group", "housing", "age"], bands={"age": [30, 40, 50]})
