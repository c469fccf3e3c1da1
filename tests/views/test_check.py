from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import abm_recourse as ar
from abm_recourse.cli import app
from abm_recourse.views.advice import asked
from abm_recourse.views.report import people
from abm_recourse.views.report.outline import Outline

pytestmark = pytest.mark.slow

SIZE = 1_500


@cache
def table():
    """People with more pay, fewer arrears, a home and a degree do better."""
    random = np.random.default_rng(0)
    habit = random.normal(size=SIZE)
    frame = pd.DataFrame(
        {
            "pay": random.normal(3_000, 600, SIZE).round(),
            "arrears": random.poisson(2, SIZE),
            "home": random.choice(
                ["own", "rent", "hostel", "castle"], SIZE, p=[0.4, 0.4, 0.195, 0.005]
            ),
            "grade": pd.Categorical(random.choice(list("abcde"), SIZE), ordered=True),
            "sex": random.choice(["f", "m"], SIZE),
        }
    )
    for month in (1, 2, 3):
        frame[f"bill_{month}"] = (habit + random.normal(0, 0.7, SIZE)).round(2)
        frame[f"slip_{30 * month}"] = (habit + random.normal(0, 0.7, SIZE)).round(2)
    signal = (frame.pay - 3_000) / 600 - (frame.arrears - 2) / 2 - frame.bill_1
    signal += frame.home.map({"own": 1, "hostel": -2}).fillna(0)
    return frame.assign(good=signal + random.logistic(size=SIZE) > 0)


def scenario(wish, **rules):
    """Half are rejected, and are told what `wish` says, which is enough if pay reaches 3,000."""

    def lender(people):
        return np.where(people.pay >= 3_000, 0.9, 0.1)

    data = ar.data.Data(frame=table(), target="good", favourable=True, protected=[], **rules)
    return ar.Scenario(data=data, classifier=lender, generator=wish)


def told(**values):
    """An advice function that asks for a sound rise in pay, and for `values` besides."""
    return lambda people, predict: people.assign(**{"pay": 3_100} | values)


@pytest.mark.parametrize(
    ("values", "flag", "rules"),
    [
        (
            {"arrears": lambda x: x.arrears + (x.arrears < 3)},
            ("arrears", "the wrong way"),
            {"decrease_only": ["arrears"]},
        ),
        (
            {"slip_30": lambda x: x.slip_30 - 0.001},
            ("slip_30", "trifling"),
            {"step": {"slip_30": 0.02}},
        ),
        ({"pay": 4_900}, ("pay", "extreme"), None),
        (
            {"home": "hostel"},
            ("home", "against the trend"),
            {"permitted": {"home": ["castle", "own", "rent"]}},
        ),
        (
            {"home": "castle"},
            ("home", "extreme"),
            {"permitted": {"home": ["hostel", "own", "rent"]}},
        ),
        ({"grade": "e"}, ("grade", "extreme"), {"max_change": {"grade": 2}}),
        ({"bill_3": 0}, ("bill_2", "rewrites the past"), {"immutable": ["bill_2", "bill_3"]}),
        ({"sex": "m"}, ("sex", "changes a trait"), {"immutable": ["sex"]}),
    ],
)
def test_each_kind_of_odd_advice_is_flagged_and_its_rule_prevents_it(values, flag, rules):
    found = ar.check(scenario(told(**values)), people=60)
    assert list(zip(found.flags.feature, found.flags.kind, strict=True)) == [flag]
    if rules is None:
        assert found.rules["bounds"]["pay"] == pytest.approx(
            table().pay.quantile([0.01, 0.99]), abs=30
        )
    else:
        assert found.rules == rules
    assert found.advised == found.advised_under_rules == 60
    assert found.flags_under_rules.empty and f"{flag[0]} " in str(found)


def test_sound_advice_is_counted_and_not_flagged():
    found = ar.check(
        scenario(told(arrears=lambda x: (x.arrears - 1).clip(lower=0), home="own")),
        people=SIZE,
    )
    frame = table()
    rejected = frame[frame.pay < 3_000]
    assert found.flags.empty and found.rules == {}
    assert found.rejected == found.asked == found.advised == len(rejected)
    tested = frame[ar.RecourseModel(found.scenario, 0).outcomes().held_out]
    assert found.auc == pytest.approx(roc_auc_score(tested.good, tested.pay >= 3_000))
    features = found.features.set_index("feature")
    assert features.share.to_dict() == pytest.approx(
        {
            "pay": 1,
            "arrears": (rejected.arrears > 0).mean(),
            "home": (rejected.home != "own").mean(),
        }
    )
    assert features.loc["pay", ["up", "rise", "largest"]].tolist() == [
        1,
        3_100 - rejected.pay.median(),
        3_100 - rejected.pay.min(),
    ]
    assert (features.fall["arrears"], features.level["home"]) == (1, "own")
    assert (found.trends["pay"], found.trends["arrears"]) == (1, -1)


def test_shuffled_labels_have_no_trend():
    for seed in range(3):
        frame = table().assign(good=np.random.default_rng(seed).permutation(table().good))
        wild = scenario(told(arrears=2, home="hostel")).updated({"data.frame": frame})
        found = ar.check(wild, people=60)
        assert not any(found.trends.values()) and "against the trend" not in set(found.flags.kind)


def test_a_new_rule_keeps_the_old_ones_that_it_does_not_contradict():
    rules = {
        "immutable": ["sex"],
        "increase_only": ["arrears", "pay"],
        "max_change": {"arrears": 1},
    }
    found = ar.check(scenario(told(arrears=3), **rules), people=60)
    assert found.rules == {
        "immutable": ["sex", "arrears"],
        "increase_only": ["pay"],
        "max_change": {},
    }


def test_the_lenders_own_limits_on_advice_hold():
    wish = scenario(
        told(bill_3=0, sex="m", arrears=0), history={"bill": ["bill_1", "bill_2", "bill_3"]}
    )
    found = ar.check(wish.updated({"institution.disclose": ["pay", "arrears"]}), people=60)
    assert set(found.features.feature) == {"pay", "arrears"} and found.flags.empty


def test_with_nobody_rejected_or_advised_it_says_what_to_change():
    lenient = scenario(told()).updated({"institution.threshold": 0.01})
    assert (found := ar.check(lenient)).rejected == 0 and "accept_rate" in str(found)
    stuck = ar.check(scenario(told(), immutable=["pay"]))
    assert stuck.rejected > stuck.advised == 0 and "generator" in str(stuck)


def test_flags_that_no_rule_can_remove_are_still_shown():
    frozen = [name for name in table() if name not in ("good", "sex")]
    by_sex = scenario(told(sex="m"), immutable=frozen).updated(
        {"classifier": lambda x: 0.1 + 0.8 * (x.sex == "m")}
    )
    found = ar.check(by_sex, people=20)
    assert found.rules == {} and found.flags.kind.tolist() == ["changes a trait"]


def pasted(tmp_path, head):
    """The check before and after the rules that the command prints are pasted below `head`."""
    file = tmp_path / "study.toml"
    file.write_text(head)
    before = ar.check(ar.Study.from_file(file).scenario)
    printed = CliRunner().invoke(app, ["check", str(file)]).output.splitlines(keepends=True)
    file.write_text(head + "".join(x for x in printed if x.partition(" = ")[0] in before.rules))
    return before, ar.check(ar.Study.from_file(file).scenario)


def test_pasting_the_printed_rules_removes_the_flags(tmp_path):
    table().rename(columns={"pay": 'net "pay" [bold].x'}).to_csv(tmp_path / "a.csv", index=False)
    head = 'classifier = "logistic"\ngenerator = "dice_random"\n[data]\npath = "a.csv"\n'
    before, after = pasted(tmp_path, head + 'target = "good"\nfavourable = true\n')
    assert 'net "pay" [bold].x' in str(before) and len(before.rules) >= 3
    assert after.flags.empty and after.advised == before.advised_under_rules


def test_on_the_taiwan_file_it_freezes_the_earlier_months(tmp_path, public_data):
    head = f"[data]\npath = '{public_data}/UCI_Credit_Card.csv'\nfavourable = 0\n"
    before, after = pasted(tmp_path, head + 'target = "default.payment.next.month"\n')
    earlier = {
        f"{name}{month}" for name in ("PAY_", "BILL_AMT", "PAY_AMT") for month in range(2, 7)
    }
    # A payment's size has no better way, and a trend cannot give it one.
    assert {name for name in before.rules["immutable"] if "_" in name} == earlier | {"PAY_AMT1"}
    assert "rewrites the past" in set(before.flags.kind) and after.flags.empty


def test_the_report_has_the_same_table():
    everyone = scenario(told(arrears=1, home="own"), holdout=0).updated(
        {"steps": 1, "behaviour.request": 1, "metrics": ["accept_rate"]}
    )
    rows = asked(ar.check(everyone, people=SIZE).advice)
    assert len(rows) == 3
    assert people.advice(Outline.of(ar.Study(everyone, seeds=1).run())).blocks[1].rows == rows


def test_examples_name_people_as_advise_knows_them():
    frame = table()[["pay", "arrears", "good"]].assign(customer_id=np.arange(SIZE)[::-1] + 9_000)
    data = ar.data.Data(frame=frame, target="good", favourable=True, identifier="customer_id")
    found = ar.check(ar.Scenario(data=data, classifier="logistic"))
    text = str(found)
    named = {x for x in frame.customer_id if f"customer_id {x}" in text}
    assert len(named) >= 2 and named <= set(frame.customer_id[found.advice.person])


def test_advice_to_change_ones_group_is_flagged():
    people = ar.data.load("lending", size=600).rows()
    people["group"] = people.group.mask(people.repaid == 1, "A")
    data = ar.data.from_frame(people, target="repaid", favourable=1, group="group")
    checked = ar.check(ar.Scenario(data=data, classifier="logistic"), people=50)
    assert "group" in checked.rules["immutable"]


@pytest.mark.parametrize(
    ("name", "rules"), [("LOAN", {}), ("size", {"immutable": ["income", "size"]})]
)
def test_a_trend_alone_never_gives_a_direction(name, rules):
    """Large loans go to the rich, who repay. At any one income, a larger loan is riskier."""
    random = np.random.default_rng(0)
    income, zeal = random.normal(60, 15, SIZE), random.normal(size=SIZE)
    loan = 0.3 * income + random.normal(0, 2.5, SIZE)
    good = (
        0.5 + 0.15 * (income - 60) - 0.3 * (loan - 18) + zeal / 2 + random.logistic(size=SIZE) > 0
    )
    frame = pd.DataFrame({"income": income, name: 1_000 * loan, "zeal": zeal, "good": good})
    data = ar.data.from_frame(frame, target="good", favourable=True, immutable=["income"])
    found = ar.check(ar.Scenario(data=data, classifier="logistic"), people=100)
    assert found.trends[name] == 1 and name not in found.rules.get("increase_only", [])
    assert found.rules.get("immutable") == rules.get("immutable")


def test_rules_that_would_leave_no_advice_are_not_offered_as_a_remedy():
    by_sex = scenario(told(sex="m")).updated({"classifier": lambda x: 0.1 + 0.8 * (x.sex == "m")})
    found = ar.check(by_sex, people=20)
    assert found.advised_under_rules == 20 and not found.flags_under_rules.empty
    assert "sex" not in found.rules.get("immutable", [])
