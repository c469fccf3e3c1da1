import gzip
import resource
import tomllib
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from credit_files import FILES
from refusing import refused
from typer.testing import CliRunner

import abm_recourse as ar
from abm_recourse.cli import app
from abm_recourse.data import Data
from abm_recourse.drafting.draft import drafted
from abm_recourse.studies.manifest import placeholders
from abm_recourse.views.advice import first_world
from abm_recourse.views.starter import starter


def data_of(text, folder):
    table = tomllib.loads(text)["data"]
    return Data(**table | {"path": folder / table["path"]})


def mutable(data):
    schema = data.build(0).schema
    return [name for name, free in zip(schema.names, schema.mutable, strict=True) if free]


def test_traits_are_known_by_whole_words_and_what_is_not_recognised_is_fixed(tmp_path):
    fixed = ['a"\\ ]#\x7f\x1b.b', "mortgage", "percentage", "Sussex", "original_amount"]
    traits = ["ApplicantAge", "MARITAL_STATUS", 'race"\x7f steps = 1', "NumberOfDependents"]
    frame = pd.DataFrame({name: [15.5, 40, 20] for name in [*fixed, *traits, "savings"]})
    frame = frame.assign(Gender=["f", "m", "f"], loan_id=[5, 6, 9], debt=[1, 2, "?!"], y=[0, 1, 1])
    frame.to_csv(tmp_path / "loans.csv", index=False, sep=";")
    (folder := tmp_path / "study").mkdir()
    summary, text = starter(tmp_path / "loans.csv", "y", "1", folder / "s.toml", decimal=".")

    data = data_of(text, folder)
    assert tomllib.loads(text)["data"]["path"] == "../loans.csv"
    assert (data.group, data.favourable, data.decimal) == ("Gender", (1,), ".")
    assert (mutable(data), data.increase_only) == (["savings"], ("savings",))
    assert (data.protected, data.ignore) == ((*traits, "Gender"), ("loan_id", "debt"))
    assert "'?!'" in summary.set_index("column").why["debt"]


@pytest.mark.parametrize(
    ("file", "target", "favourable", "frozen"),
    [
        ("cs-training.csv.gz", "SeriousDlqin2yrs", "0", "age NumberOfDependents"),
        (
            "adult.csv.gz",
            "income",
            ">50K",
            "age marital-status relationship race sex native-country",
        ),
    ],
)
def test_the_start_of_a_raw_public_file_reads_as_in_pandas(
    file, target, favourable, frozen, public_data, tmp_path
):
    with gzip.open(public_data / file) as whole:
        (tmp_path / file).write_bytes(gzip.compress(b"".join(islice(whole, 6000))))
    summary, text = starter(tmp_path / file, target, favourable, tmp_path / "s.toml")
    data = data_of(text, tmp_path)
    assert data.protected == tuple(frozen.split())
    assert len(mutable(data)) == 1
    raw = pd.read_csv(tmp_path / file, skipinitialspace=True, na_values="?")
    assert summary.missing.tolist() == raw.isna().sum().tolist()
    dataset = data.build(0)
    for name, column in dataset.schema.frame(dataset.people.rows).items():
        assert column.dropna().tolist() == pytest.approx(raw[name].dropna().tolist())


def draft(tmp_path, columns, outcome, **options):
    """What the draft says of each column, and its text."""
    pd.DataFrame(columns).assign(y=outcome).to_csv(tmp_path / "loans.csv", index=False)
    summary, text = starter(tmp_path / "loans.csv", "y", "1", tmp_path / "s.toml", **options)
    (tmp_path / "s.toml").write_text(text)
    return summary.set_index("column"), text


def roles(tmp_path):
    """What the draft makes of each column of that file."""
    return drafted(Data(path=tmp_path / "loans.csv", target="y", favourable=1)).roles


def scenario_of(tmp_path):
    return ar.Study.from_file(tmp_path / "s.toml").scenario


def test_with_nothing_that_a_person_can_do_it_asks(tmp_path):
    columns = {"loan_id": range(30), "debt": [*range(29), "lots"], "sex": ["f", "m"] * 15, "k": 1}
    columns["zeal"] = np.arange(30) % 7
    with refused("mutable", *map(repr, columns), "lots", "line 31"):
        draft(tmp_path, columns, [0, 1, 1] * 10)
    draft(tmp_path, columns, [0, 1, 1] * 10, mutable=["zeal:up"])
    data = scenario_of(tmp_path).data
    assert data.mutable == data.increase_only == ("zeal",) and data.max_change_per_step


def test_the_names_of_well_known_files_are_known_and_their_lookalikes_are_not(tmp_path):
    random = np.random.default_rng(0)

    def between(low, high):
        return random.integers(low, high, 300)

    left_out = {
        **{name: between(10**5, 10**6) for name in ("SK_ID_CURR", "custid", "AccountNumber")},
        **{"id_client": between(1, 150), "zip": between(10**4, 10**5)},
        "Surname": [f"Name{at}" for at in between(0, 140)],
        **{"issue_d": between(201801, 201813), "booked": between(20240101, 20240129)},
        **{"orig_year": between(1999, 2020), "created_at": between(1.6e9, 1.7e9)},
        "WEEKDAY_APPR_PROCESS_START": between(0, 7),
        "LoanNr_ChkDgt": between(10**9, 10**10),
        "ApprovalFY": between(1995, 2013),
    }
    traits = "NAME_FAMILY_STATUS Single CNT_FAM_MEMBERS civilstatus YOB DAYS_BIRTH Widowed Hispanic"
    frozen = {name: between(0, 4) for name in traits.split()}
    frozen["year_of_birth"] = between(1950, 2000)
    free = {name: between(0, 9) for name in ("single_family", "white_collar", "month")}
    free |= {name: between(0, 3000) for name in ("days_since_phone", "paid", "year_income")}
    free |= {"years_employed": between(0, 40), "loan_amount": between(200_000, 203_000)}
    draft(tmp_path, left_out | frozen | free, between(0, 2))
    data = scenario_of(tmp_path).data
    assert (data.ignore, data.protected) == (tuple(left_out), tuple(frozen))
    assert (data.mutable, data.ages) == (("loan_amount",), {"years_employed": 0.0834})


@pytest.mark.parametrize("bad_share", [0.5, 0.1])
def test_a_column_that_all_but_repeats_the_target_is_left_out(bad_share, tmp_path):
    random = np.random.default_rng(0)
    score = random.normal(size=1000)
    risk = random.logistic(size=1000) - 3 * score  # an AUC of about 0.92
    bad = risk > np.quantile(risk, 1 - bad_share)
    amount = random.uniform(1, 900, 1000).round(2)
    leaks = {
        "written_off": bad ^ (random.random(1000) < 0.04 * bad_share),
        "regained": bad * amount,
        "settled": np.where(bad, amount, np.nan),
        "status": np.where(bad, "lost", random.choice(["paid", "current"], 1000)),
    }
    honest = {"score": score, "amount": amount, "shop": [f"T{at % 300}" for at in range(1000)]}
    draft(tmp_path, leaks | honest | {"risk": risk}, 1 - bad)
    found = {name: role.cause for name, role in roles(tmp_path).items()}
    assert [name for name in found if found[name] == "repeats"] == list(leaks)
    assert scenario_of(tmp_path).data.ignore == (*leaks, "shop")
    assert (found["risk"], found["shop"]) == ("settles", "no_bearing")


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize("good_share", [0.98, 0.7, 0.1])
def test_the_draft_declines_a_sensible_share_however_rare_an_outcome(good_share, closed, tmp_path):
    debt, luck = np.random.default_rng(0).normal(size=(2, 1_000))
    outcome = luck - debt > np.quantile(luck - debt, 1 - good_share)
    draft(tmp_path, {"debt": 500 + 100 * debt}, outcome.astype(int), closed=closed)
    scenario = scenario_of(tmp_path)
    assert (scenario.loans is None) == closed
    assert 0.15 < first_world(scenario, 0).institution.decisions.accepted.mean() < 0.95
    ar.Decision.from_file(tmp_path / "s.toml")


def test_terms_come_from_columns_and_the_rest_are_placeholders_until_edited(tmp_path):
    frame, target, _ = FILES["lending_club"](600)
    declined = frame.fico_range_low < 665
    frame["int_rate"] = frame.int_rate.mask(declined)
    draft(tmp_path, frame.drop(columns=target), (frame[target] == "Fully Paid").mask(declined) * 1)
    scenario = scenario_of(tmp_path)
    assert scenario.data.unknown_outcomes and scenario.classifier.monotone
    assert (scenario.loans.amount, scenario.loans.term) == ("loan_amnt", "term")
    assert placeholders(scenario) == ["loans.rate", "loans.funding", "money.advice_cost"]
    edited = scenario.updated({"loans.rate": 0.123, "money": None})
    assert placeholders(edited) == ["loans.funding"]


def test_a_model_file_says_what_the_features_are_and_is_read_the_right_way_round(tmp_path):
    from xgboost import XGBClassifier

    frame, target, _ = FILES["hmeq"](500)
    read = ["DELINQ", "DEBTINC", "CLAGE"]
    XGBClassifier(n_estimators=5).fit(frame[read], frame[target]).save_model(tmp_path / "m.json")
    draft(tmp_path, frame.drop(columns=target), 1 - frame[target], model=tmp_path / "m.json")
    scenario = scenario_of(tmp_path)
    assert set(scenario.data.build().schema.names) == set(read)
    assert scenario.classifier.predicts == 0 and scenario.loans.amount == "LOAN"
    assert ar.check(scenario, people=20).advised


MAY_FALL = {
    "heloc": "NumInqLast6M NumInqLast6Mexcl7days NetFractionRevolvingBurden "
    "NumRevolvingTradesWBalance NumBank2NatlTradesWHighUtilization",
    "lending_club": "loan_amnt dti inq_last_6mths revol_bal revol_util acc_now_delinq",
    "home_credit": "AMT_CREDIT AMT_REQ_CREDIT_BUREAU_YEAR",
    "hmeq": "LOAN DELINQ NINQ DEBTINC",
    "credit_risk": "loan_amnt",
    "lookalikes": "requested_amount card_utilisation_pct hard_inquiries_6m",
}
MAY_RISE = {"lookalikes": ("savings_balance",)}


@pytest.mark.parametrize("name", FILES)
def test_an_unedited_draft_asks_only_for_what_a_person_can_do(name, tmp_path):
    frame, target, favourable = FILES[name](1_200)
    draft(tmp_path, frame.drop(columns=target), (frame[target] == favourable) * 1)
    scenario = scenario_of(tmp_path)
    falling, rising = tuple(MAY_FALL[name].split()), MAY_RISE.get(name, ())
    assert (scenario.data.decrease_only, scenario.data.increase_only or ()) == (falling, rising)
    assert {*scenario.data.mutable} == {*falling, *rising}
    assert scenario.data.codes or name not in ("heloc", "home_credit")
    letters = ar.advise(scenario, list(range(60)))
    told = [(at, x) for at, letter in enumerate(letters) for x in letter.options if x]
    assert told and not any(letter.withheld for letter in letters)
    for at, option in told:
        assert option.keys() <= {*scenario.data.mutable}
        assert all(x >= 0 and (x > frame[f][at]) == (f in rising) for f, x in option.items())


def test_lookalikes_neither_age_nor_give_backward_reasons(tmp_path):
    frame, target, favourable = FILES["lookalikes"](1_200)
    draft(tmp_path, frame.drop(columns=target), (frame[target] == favourable) * 1)
    data = scenario_of(tmp_path).data
    assert data.ages == {"months_since_last_late_payment": 1}
    assert {"liquid_assets", "has_checking_account", "peer_group_dti"} <= {*data.ignore}
    assert data.better["months_since_last_inquiry"] == data.better["is_homeowner"] == "higher"


def test_a_ratio_follows_though_its_divisor_says_nothing_and_so_does_a_named_series(tmp_path):
    random = np.random.default_rng(0)
    size, use, habit = random.uniform(1, 9, (3, 1_200))
    columns = {"debt": 100 * use * size, "size": 100 * size, "use": use}
    columns |= {f"zeal_{x}": habit + x * random.normal(size=1_200) for x in (1, 2, 3)}
    good = columns["zeal_1"] - use + random.logistic(size=1_200) > 0
    draft(tmp_path, columns, good * 1, mutable=["debt", "zeal_1:up"])
    data = scenario_of(tmp_path).data
    assert data.history == {"zeal_1": ("zeal_1", "zeal_2", "zeal_3")}
    assert not data.ignore and roles(tmp_path)["use"].name == "derived"


def test_a_full_disk_leaves_nothing_that_blocks_the_next_try(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loans.data").write_text("300,30,0\n500,40,1\n400,50,1\n")
    init = "init loans.data --columns savings,age,y --target y --favourable 1"
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, before[1]))
    try:
        failed = CliRunner().invoke(app, init)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert failed.exit_code == 1
    assert [path.name for path in tmp_path.iterdir()] == ["loans.data"]
    assert CliRunner().invoke(app, init).exit_code == 0
    assert mutable(ar.Study.from_file("loans.toml").scenario.data) == ["savings"]


def test_codes_and_one_hot_groups_are_written_and_a_trait_freezes_its_group(tmp_path):
    random = np.random.default_rng(0)
    levels = {"race": ["a", "b"], "loan.purpose": ["car", "marriage", "tv"], "shop": ["x", "y"]}
    frame = pd.DataFrame({name: random.choice(levels[name], 200) for name in levels})
    frame["late.days"] = random.choice([-9, 0, 1, 2, 3, 999], 200)
    frame["y"] = random.integers(0, 2, 200)
    pd.get_dummies(frame).drop(columns="loan.purpose_car").to_csv(tmp_path / "a.csv", index=False)
    asked = ["late.days", "loan.purpose_tv"]
    summary, text = starter(tmp_path / "a.csv", "y", 1, tmp_path / "a.toml", mutable=asked)
    data = data_of(text, tmp_path)
    assert data.codes == {"late.days": (-9, 999)}
    assert data.one_hot == {
        "race": ("race_a", "race_b"),
        "loan.purpose": ("loan.purpose_marriage", "loan.purpose_tv"),
        "shop": ("shop_x", "shop_y"),
    }
    assert mutable(data) == ["late.days", "loan.purpose"] and data.protected == ("race",)
    described = summary.set_index("column").loc["late.days"]
    assert described["values"] == "0 to 3" and "-9, 999" in described.why


def test_a_console_that_lacks_a_letter_still_gets_the_summary(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loans.csv").write_text("shop,debt,y\nŁódź,90,0\nBern,20,1\n", encoding="utf-8")
    done = CliRunner(charset="cp1252").invoke(app, "init loans.csv --target y --favourable 1")
    assert done.exit_code == 0 and r"Bern, \u0141ód\u017a" in done.stdout


def test_no_control_character_reaches_the_terminal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    odd, zeal = "a\x1b[31mRED", np.random.default_rng(0).normal(size=120)
    pd.DataFrame({odd: zeal, "y": 1 * (zeal > 0)}).to_csv("d.csv", index=False)
    init = ["init", "d.csv", "--target", "y", "--favourable", "1"]
    for command in (init, [*init, "--mutable", odd], ["check", "d.toml", "--people", "9"]):
        printed = CliRunner().invoke(app, command, color=True).output
        assert r"a\x1b[31mRED" in printed and odd not in printed
