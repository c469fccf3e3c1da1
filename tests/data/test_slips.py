"""What a lender's analyst gets wrong, or would not think to say."""

import numpy as np
import pandas as pd
import pytest
from refusing import causes, refused

import abm_recourse as ar
from abm_recourse.drafting.doubts import doubts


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
    with refused("favourable", "YES"):
        data(loans)
    assert data(loans, ["yes", "YES"]).build().favourable.sum() == 2


@pytest.mark.parametrize(
    ("columns", "rules", "note"),
    [
        ({}, {"ratio": {"burden": ["income", "debt"]}}, ("ratio", "burden")),
        (
            {"burden": lambda x: 100 * x.burden},
            {"ratio": {"burden": ["debt", "income"]}},
            ("ratio", "burden"),
        ),
        ({}, {"bounds": {"debt": [0, 90]}}, ("bounds", "debt")),
        ({}, {"step": {"burden": 5}, "ratio": {}}, ("step", "burden")),
        ({"owner": ["Yes", "yes", "no"] * 40}, {}, ("alike_levels", "owner")),
        ({"term": ["1 year", "2 years"] * 60}, {}, ("worded", "term")),
        ({}, {"codes": {"region": [-9]}}, ("unused_codes", "region")),
    ],
)
def test_a_likely_slip_gets_a_note(loans, columns, rules, note):
    given = data(loans.assign(**columns), **rules)
    assert causes(doubts(given, given.build())) == [note]


def test_a_doubt_reaches_whoever_runs_a_study_a_check_or_a_letter(loans):
    given = data(loans, bounds={"debt": [0, 90]})
    scenario = ar.Scenario(data=given, classifier="logistic", metrics=["cost"], steps=1)
    with pytest.warns(UserWarning, match="'debt'"):
        ar.Study(scenario, seeds=1).run()
    with pytest.warns(UserWarning, match="'debt'"):
        ar.advise(scenario, 0)
    assert ("bounds", "debt") in causes(ar.check(scenario, people=5).notes)


def test_a_sample_is_judged_by_the_whole_table(public_data):
    sample = ar.data.load("gmsc", size=100)  # in which hardly anyone has a special code
    assert doubts(sample, sample.build()) == []


@pytest.mark.parametrize(
    "rule", [{"bounds": {"debt": [0]}}, {"ratio": {"burden": "debt / income"}}]
)
def test_a_rule_that_takes_a_pair_says_so(loans, rule):
    with refused(next(f"{key}.{name}" for key in rule for name in rule[key])):
        data(loans, **rule)


@pytest.mark.parametrize(
    ("function", "cause"),
    [(lambda x: x.salary, ["classifier", "salary"]), (lambda x: ["yes"] * len(x), ["classifier"])],
)
def test_a_scoring_function_that_misreads_or_gives_labels_is_told_so(loans, function, cause):
    with refused(*cause):
        ar.RecourseModel(ar.Scenario(data=data(loans), classifier=function), seed=0)


def test_a_table_that_comes_in_the_wrong_way_is_shown_the_right_one(loans):
    with refused("name", "path"):
        ar.data.load("loans.csv")
    with refused("", "'debt'", "data.read"):
        data(loans.assign(debt=loans.debt.map("{:.2f}".format).str.replace(".", ",")))
