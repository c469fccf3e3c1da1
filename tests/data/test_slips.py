"""What a lender's analyst gets wrong, or would not think to say."""

import tomllib

import numpy as np
import pandas as pd
import pytest

import abm_recourse as ar
from abm_recourse.drafting.starter import starter
from abm_recourse.settings import InputError


@pytest.fixture
def loans():
    random = np.random.default_rng(0)
    income, debt = random.uniform(20, 90, (2, 120)).round(2) * [[1000], [300]]
    columns = {"region": random.choice([10, 20, 41], 120), "income": income, "debt": debt}
    repaid = np.where(income > 3 * debt, "yes", "no")
    return pd.DataFrame(columns).assign(burden=(debt / income).round(2), repaid=repaid)


def data(frame, favourable="yes", **rules):
    return ar.data.from_frame(frame, target="repaid", favourable=favourable, **rules)


def test_no_spelling_of_the_favourable_label_counts_as_unfavourable(loans):
    loans.loc[:9, "repaid"] = "YES"
    with pytest.raises(InputError, match="only some are favourable"):
        data(loans)
    assert data(loans, ["yes", "YES"]).build().favourable.sum() == 2


@pytest.mark.parametrize(
    ("columns", "rules", "note"),
    [
        ({}, {"ratio": {"burden": ["income", "debt"]}}, "is not 'income' / 'debt'"),
        ({"burden": lambda x: 100 * x.burden}, {"ratio": {"burden": ["debt", "income"]}}, "units"),
        ({}, {"bounds": {"debt": [0, 90]}}, "nobody is within"),
        ({}, {"step": {"burden": 5}}, "larger than its range"),
        ({"owner": ["Yes", "yes", "no"] * 40}, {}, "only in spelling"),
    ],
)
def test_a_likely_slip_gets_a_note(loans, columns, rules, note):
    (found,) = data(loans.assign(**columns), **rules).build().notes
    assert note in found


@pytest.mark.parametrize(
    "rule", [{"bounds": {"debt": [0]}}, {"ratio": {"burden": "debt / income"}}]
)
def test_a_rule_that_takes_a_pair_says_so(loans, rule):
    with pytest.raises(InputError, match="a list of two"):
        data(loans, **rule)


def test_the_starter_finds_a_code_and_a_ratio_and_its_examples_fit_together(loans, tmp_path):
    loans.to_csv(tmp_path / "loans.csv", index=False)
    _, text = starter(tmp_path / "loans.csv", "repaid", "yes", tmp_path / "loans.toml")
    lines = [x.removeprefix("# ") if " = " in x else x for x in text.splitlines()]
    keys = tomllib.loads("\n".join(x for x in lines if not x.startswith(("group", "identifier"))))[
        "data"
    ]
    assert keys["categorical"] == ["region"]
    assert keys["ratio"] == {"burden": ["debt", "income"]}
    assert ar.data.Data(**keys | {"path": tmp_path / "loans.csv"}).build().notes == ()


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda x: x.salary, "asked for 'salary'"), (lambda x: ["yes"] * len(x), "not labels")],
)
def test_a_scoring_function_that_misreads_or_gives_labels_is_told_so(loans, function, message):
    with pytest.raises(InputError, match=message):
        ar.RecourseModel(ar.Scenario(data=data(loans), classifier=function), seed=0)


def test_a_table_that_comes_in_the_wrong_way_is_shown_the_right_one(loans):
    with pytest.raises(InputError, match="as path"):
        ar.data.load("loans.csv")
    with pytest.raises(InputError, match="A DataFrame is taken as it is"):
        data(loans.assign(debt=loans.debt.map("{:.2f}".format).str.replace(".", ",")))
