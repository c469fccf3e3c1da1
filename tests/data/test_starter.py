import gzip
import re
import resource
import tomllib
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from refusing import refused
from typer.testing import CliRunner

import abm_recourse as ar
from abm_recourse.cli import app
from abm_recourse.data import Data
from abm_recourse.drafting.draft import drafted
from abm_recourse.views.starter import starter


def data_of(text, folder):
    table = tomllib.loads(text)["data"]
    return Data(**table | {"path": folder / table["path"]})


def mutable(data):
    schema = data.build(0).schema
    return [name for name, free in zip(schema.names, schema.mutable, strict=True) if free]


def test_traits_are_frozen_by_whole_words_and_the_file_runs_as_it_is(tmp_path):
    free = ['a"\\ ]#\x7f\x1b.b', "mortgage", "percentage", "Sussex", "original_amount"]
    traits = ["ApplicantAge", "MARITAL_STATUS", 'race"\x7f\nsteps = 1', "NumberOfDependents"]
    frame = pd.DataFrame({name: [1.5, 4, 2] for name in free + traits})
    frame = frame.assign(Gender=["f", "m", "f"], loan_id=[5, 6, 9], debt=[1, 2, "?!"], y=[0, 1, 1])
    frame.to_csv(tmp_path / "loans.csv", index=False, sep=";")
    (folder := tmp_path / "study").mkdir()
    summary, text = starter(tmp_path / "loans.csv", "y", "1", folder / "s.toml", decimal=".")

    scenario, data = tomllib.loads(text), data_of(text, folder)
    assert scenario.pop("data")["path"] == "../loans.csv"
    vary = {"behaviour.uptake": [0.1, 0.3, 0.6]}
    assert scenario.pop("institution") == {"accept_rate": 0.67}
    assert scenario == {"steps": 10, "seeds": 5, "behaviour": {"request": 0.2}, "vary": vary}
    assert data.holdout_acts
    assert (data.group, data.favourable, data.decimal) == ("Gender", (1,), ".")
    assert (mutable(data), data.ignore) == (free, ("loan_id", "debt"))
    assert summary.rule.tolist() == ["may change"] * 5 + ["frozen"] * 5 + ["left out"] * 2 + [""]
    assert "'?!'" in summary.set_index("column").note["debt"]

    uncommented = data_of(re.sub(r"(?m)^# (\w+ = )", r"\1", text), folder)
    assert uncommented.build(0).schema.features[0].direction == "up"
    (folder / "s.toml").write_text(re.sub(r"(?m)^# (\w+ = |\[\w+\]$)", r"\1", text), "utf-8")
    whole = ar.Study.from_file(folder / "s.toml").scenario
    assert (whole.period, whole.truth.real, whole.money.amount) == ("month", 0.5, 1000)
    assert whole.data.max_change_per_step and whole.institution.horizon == 12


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
    assert data.immutable == tuple(frozen.split())
    assert len(mutable(data)) == 8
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


def reasons(tmp_path):
    """Why the draft treats each column of that file as it does."""
    found = drafted(Data(path=tmp_path / "loans.csv", target="y", favourable=1)).reasons
    return {name: reason.cause for name, reason in found.items()}


def test_with_no_column_to_use_it_says_why_for_each(tmp_path):
    columns = {"loan_id": range(30), "debt": [*range(29), "lots"], "sex": ["f", "m"] * 15, "k": 1}
    with refused("", *map(repr, columns), "lots", "line 31"):
        draft(tmp_path, columns, [0, 1, 1] * 10)
    assert reasons(tmp_path) == {
        "loan_id": "unusable",
        "debt": "stray",
        "sex": "trait",
        "k": "unusable",
    }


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
    }
    traits = "NAME_FAMILY_STATUS Single CNT_FAM_MEMBERS civilstatus YOB DAYS_BIRTH Widowed Hispanic"
    frozen = {name: between(0, 4) for name in traits.split()}
    frozen["year_of_birth"] = between(1950, 2000)
    free = {name: between(0, 9) for name in ("single_family", "white_collar", "has_phone", "month")}
    free |= {name: between(0, 3000) for name in ("DAYS_ID_PUBLISH", "paid", "year_income")}
    free |= {"years_employed": between(0, 40), "loan_amount": between(200_000, 203_000)}
    summary, _ = draft(tmp_path, left_out | frozen | free, between(0, 2))
    expected = {"left out": left_out, "frozen": frozen, "may change": free, "": ["y"]}
    assert summary.rule.to_dict() == {x: rule for rule in expected for x in expected[rule]}
    assert [name for name, cause in reasons(tmp_path).items() if cause == "trait"] == list(frozen)
    assert all(name in summary.attrs["warnings"][-1] for name in frozen)


@pytest.mark.parametrize("bad_share", [0.5, 0.1])
def test_a_column_that_all_but_repeats_the_target_is_left_out(bad_share, tmp_path):
    random = np.random.default_rng(0)
    score = random.normal(size=1000)
    risk = random.logistic(size=1000) - 3 * score  # an AUC of about 0.92
    bad = risk > np.quantile(risk, 1 - bad_share)
    amount = random.uniform(1, 900, 1000).round(2)
    leaks = {
        "written_off": bad ^ (random.random(1000) < 0.04 * bad_share),
        "recoveries": bad * amount,
        "settled": np.where(bad, amount, np.nan),
        "status": np.where(bad, "lost", random.choice(["paid", "current"], 1000)),
    }
    honest = {"score": score, "amount": amount, "town": [f"T{at % 300}" for at in range(1000)]}
    summary, _ = draft(tmp_path, leaks | honest | {"risk": risk}, 1 - bad)
    assert reasons(tmp_path) == dict.fromkeys(leaks, "repeats") | {"risk": "settles"}
    assert summary.index[summary.rule == "left out"].tolist() == list(leaks)
    summary, _ = draft(tmp_path, {"recoveries": leaks["recoveries"]}, 1 - bad)
    assert summary.rule["recoveries"] == "may change"  # as nothing else is left


@pytest.mark.parametrize(("good_share", "rejected"), [(0.98, 0.2), (0.6, 0.4), (0.05, 0.8)])
def test_the_draft_rejects_a_sensible_share_however_rare_an_outcome(good_share, rejected, tmp_path):
    income, luck = np.random.default_rng(0).normal(size=(2, 300))
    outcome = income + 3 * luck > np.quantile(income + 3 * luck, 1 - good_share)
    draft(tmp_path, {"income": income}, outcome.astype(int))
    scenario = ar.Study.from_file(tmp_path / "s.toml").scenario
    quick = {"classifier": "logistic", "metrics": ["accept_rate"], "behaviour.request": 0}
    model = ar.RecourseModel(scenario.updated(quick), seed=0)
    model.step()
    accepted = model.datacollector.get_model_vars_dataframe().accept_rate.iloc[-1]
    assert 1 - accepted == pytest.approx(rejected)


def test_a_full_disk_leaves_nothing_that_blocks_the_next_try(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loans.data").write_text("3,30,0\n5,40,1\n4,50,1\n")
    init = "init loans.data --columns income,age,y --target y --favourable 1"
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, before[1]))
    try:
        failed = CliRunner().invoke(app, init)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert failed.exit_code == 1
    assert [path.name for path in tmp_path.iterdir()] == ["loans.data"]
    assert "'age'" in CliRunner().invoke(app, init).stdout
    assert mutable(ar.Study.from_file("loans.toml").scenario.data) == ["income"]


def test_codes_and_one_hot_groups_are_written_and_a_trait_freezes_its_group(tmp_path):
    random = np.random.default_rng(0)
    levels = {"race": ["a", "b"], "loan.purpose": ["car", "marriage", "tv"], "town": ["x", "y"]}
    frame = pd.DataFrame({name: random.choice(levels[name], 200) for name in levels})
    frame["late.days"] = random.choice([-9, 0, 1, 2, 3, 999], 200)
    frame["y"] = random.integers(0, 2, 200)
    pd.get_dummies(frame).drop(columns="loan.purpose_car").to_csv(tmp_path / "a.csv", index=False)
    summary, text = starter(tmp_path / "a.csv", "y", 1, tmp_path / "a.toml", immutable=["town_x"])
    data = data_of(text, tmp_path)
    assert data.codes == {"late.days": (-9, 999)}
    assert data.one_hot == {
        "race": ("race_a", "race_b"),
        "loan.purpose": ("loan.purpose_marriage", "loan.purpose_tv"),
        "town": ("town_x", "town_y"),
    }
    assert mutable(data) == ["late.days", "loan.purpose"] and data.build().notes == ()
    described = summary.set_index("column").loc["late.days"]
    assert described["values"] == "0 to 3" and "-9, 999" in described.note


def test_a_console_that_lacks_a_letter_still_gets_the_summary(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loans.csv").write_text("city,y\nŁódź,0\nBern,1\n", encoding="utf-8")
    done = CliRunner(charset="cp1252").invoke(app, "init loans.csv --target y --favourable 1")
    assert done.exit_code == 0 and r"Bern, \u0141ód\u017a" in done.stdout
