"""Letters: the numbers as printed are permitted and accepted, and mistakes are named."""

import re

import numpy as np
import pandas as pd
import pytest
from refusing import refused
from scipy.special import expit
from typer.testing import CliRunner

import abm_recourse as ar
from abm_recourse.cli import app

pytestmark = pytest.mark.slow

PAY = "[b]pay[/b] <i>"
NEW = {PAY: 31_234.56, "owed": 7_654.3, "age": 30, "home": "rent"}


def chance(people):
    owns = people.home == "own"
    return expit(people[PAY] / 8_000 - people.owed / 3_000 + people.age / 50 + owns - 4)


def table():
    draw = np.random.default_rng(0)
    people = pd.DataFrame(
        {
            "customer_id": [f"C{number}" for number in range(1000, 1300)],
            PAY: draw.uniform(10_000, 70_000, 300),
            "owed": draw.uniform(0, 9_000, 300),
            "age": draw.integers(20, 70, 300),
            "home": draw.choice(["own", "rent", "none"], 300),
        }
    )
    return people.assign(y=(draw.random(300) < chance(people)).astype(int))


def lender(generator="growing_spheres", **policy):
    rates = {PAY: 1_234.5, "owed": 333}
    data = ar.data.from_frame(
        table(),
        target="y",
        favourable=1,
        identifier="customer_id",
        immutable=["age", "home"],
        protected=[],
        max_change_per_step=rates,
    )
    return ar.Scenario(
        data=data,
        classifier=chance,
        generator=generator,
        period="month",
        institution={"horizon": 12} | policy,
        metrics=["reliability"],
        steps=8,
    )


def flat(letter):
    return " ".join(str(letter).split())


@pytest.mark.parametrize("generator", ["growing_spheres", "dice_random"])
def test_the_printed_numbers_are_round_permitted_and_accepted(generator):
    people = table().head(80)
    letters = ar.advise(lender(generator, margin=0.1), people.customer_id)
    assert [x.accepted for x in letters] == (chance(people) > 0.5).tolist()
    targets = []
    for at, letter in enumerate(letters):
        for months, told in zip(letter.steps, letter.options, strict=True):
            assert told.keys() <= {PAY, "owed"} and f" {months} month" in letter.text
            assert all(f" {x:.15g}." in letter.text.replace(",", "") for x in told.values())
            after = people.iloc[[at]].assign(**told)
            assert chance(after).item() > 0.6
            moved = (after[[PAY, "owed"]] - people.iloc[[at]][[PAY, "owed"]]).abs()
            assert months == np.ceil((moved / [1_234.5, 333]).max(axis=None) - 1e-9) <= 12
            assert 0 <= after.owed.item() <= 9_000
            targets += told.values()
    assert len(targets) > 30 and np.mean(np.array(targets) % 10 == 0) > 0.9
    assert generator != "dice_random" or any(len(x.options) > 1 for x in letters)


def test_a_new_applicant_in_any_form_gets_one_letter(tmp_path):
    frame = pd.DataFrame([NEW])
    frame.to_csv(tmp_path / "new.csv", index=False, sep=";", decimal=",")
    forms = [NEW, [NEW], frame, frame.iloc[0], frame.to_dict("list"), str(tmp_path / "new.csv")]
    (letter,) = {flat(ar.advise(lender(), form)) for form in forms}
    assert PAY in letter and "31,235" in letter


def test_the_datas_own_rows_can_be_given_whole():
    own = ar.advise(lender(), table().customer_id[:20])
    new = ar.advise(lender(), table().head(20))
    assert own[0].applicant == "customer_id C1000"
    for ours, theirs in zip(own, new, strict=True):
        assert (ours.applicant, ours.accepted) == (theirs.applicant, theirs.accepted)
        assert ours.reasons == theirs.reasons and bool(ours.reasons) != ours.accepted


@pytest.mark.parametrize(
    ("applicants", "cause"),
    [
        ({PAY: 1, "age": 30}, ["applicants", "owed", "home"]),
        (NEW | {"owes": 1}, ["applicants", "owes", "owed"]),
        (NEW | {"home": "boat"}, ["applicants", "home", "boat"]),
        (NEW | {"owed": "lots"}, ["applicants", "owed", "lots"]),
        (NEW | {"owed": None}, ["applicants", "applicant 1", "owed"]),
        (NEW | {"owed": np.inf}, ["applicants", "applicant 1", "owed"]),
        (
            {"age": [1, 2], "owed": [1]},
            [
                "applicants",
            ],
        ),
        (
            pd.DataFrame(columns=list(NEW)),
            [
                "applicants",
            ],
        ),
        ("absent.csv", ["applicants", "absent.csv"]),
        (7, ["person", "customer_id", "C1000"]),
        (
            [],
            [
                "applicants",
            ],
        ),
    ],
)
def test_mistakes_are_named(applicants, cause):
    with refused(*cause):
        ar.advise(lender(), applicants)


def test_what_is_not_disclosed_is_never_named():
    (letter,) = ar.advise(lender(disclose=["owed"]), NEW)
    assert letter.reasons == ("owed",) and PAY not in letter.text and not letter.options


def test_a_guarantee_is_given_only_if_it_lasts():
    assert "17 months" in flat(ar.advise(lender(guarantee=17), NEW))
    with pytest.warns(UserWarning, match="guarantee"):
        assert " 2 months" not in flat(ar.advise(lender(guarantee=2), NEW))


def test_a_control_character_is_spelt_out():
    assert "\\x1b[2J" in ar.advise(lender(), NEW | {"name": "\x1b[2J"})[0].text


def test_a_spreadsheet_with_an_index_and_numbers_for_names_is_read(tmp_path):
    pd.DataFrame([NEW | {"ID": 7}]).to_excel(tmp_path / "new.xlsx")
    assert ar.advise(lender(), tmp_path / "new.xlsx")[0].applicant == "ID 7"


def test_a_lone_applicant_may_have_a_level_that_is_spelt_like_missing(tmp_path):
    table().replace({"none": "NA", "rent": "EU", "own": "AS"}).to_csv(tmp_path / "loans.csv")
    data = ar.data.read(tmp_path / "loans.csv", target="y", favourable=1)
    scenario = ar.Scenario(data=data, classifier=lambda x: np.where(x.home == "NA", 0.9, 0.1))
    pd.DataFrame([NEW | {"home": "NA"}]).to_csv(tmp_path / "new.csv")
    assert ar.advise(scenario, tmp_path / "new.csv")[0].accepted


def test_a_history_is_told_with_its_pace():
    late = ["now", "before"]
    people = pd.DataFrame([[3, 3], [0, 0], [1, 0]], columns=late).assign(y=[0, 1, 1])
    rules = {"history": {"late": late}, "max_change_per_step": {"late": 1}, "holdout": 0}
    scenario = ar.Scenario(
        data=ar.data.from_frame(people, target="y", favourable=1, **rules),
        classifier=lambda x: expit(1.5 - x[late].sum(axis=1)),
        period="month",
        institution={"horizon": 3},
    )
    (letter,) = ar.advise(scenario, 0)
    assert (letter.options, letter.steps) == (({"now": 0},), (3,))
    assert " 1 " in flat(letter).partition("3 months")[2]  # its pace


def test_someone_who_need_only_wait_is_told_so():
    late = ["now", "before"]
    people = pd.DataFrame([[0, 4], [3, 3], [0, 0], [1, 0]], columns=late).assign(y=[0, 0, 1, 1])
    data = ar.data.from_frame(people, target="y", favourable=1, holdout=0, history={"late": late})
    scenario = ar.Scenario(
        data=data, classifier=lambda x: expit(2.5 - x[late].sum(axis=1)), period="month"
    )
    (letter,) = ar.advise(scenario, 0)
    assert letter.reasons == ("late",) and letter.options == ({},)
    assert letter.steps == (1,) and "0 / 4" in letter.text


def test_the_command_says_how_often_such_advice_held(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table().to_csv("loans.csv", index=False)
    study = 'seeds = 1\nsteps = 3\nclassifier = "logistic"\n[metrics]\nnames = ["cost"]\n'
    study += '[data]\npath = "loans.csv"\ntarget = "y"\nfavourable = 1\n'
    study += 'identifier = "customer_id"\n[vary]\n'
    (tmp_path / "loans.toml").write_text(study + 'generator = ["wachter", "reasons"]\n')
    person = table().customer_id[chance(table()).idxmin()]
    command = ["advise", "loans.toml", "--person", person]
    before = CliRunner().invoke(app, command)
    assert before.exit_code == 0 and PAY in before.output and "%" not in before.output

    loans = ar.Study.from_file("loans.toml")
    results = loans.run("results/loans")
    ledger = results.ledger
    done = ledger[ledger.outcome.isin(["kept", "model_changed", "bar_raised"])]
    after = CliRunner().invoke(app, command).output
    assert f"{(done.outcome == 'kept').mean():.0%}" in after and f"({len(done)}" in after

    followed = ledger.accepted[ledger.outcome == "reasons_followed"]
    letter = flat(ar.advise(loans.scenario.updated({"generator": "reasons"}), person, results))
    assert f"{followed.mean():.0%}" in letter
    with pytest.warns(UserWarning, match="institution"):
        other = ar.advise(loans.scenario.updated({"institution.margin": 0.1}), person, results)
    assert "%" not in flat(other)
    assert CliRunner().invoke(app, command[:2]).exit_code == 2


def test_germans_codes_are_words_for_readers_and_stay_codes_in_tables(public_data, tmp_path):
    scenario = ar.Scenario(data=ar.data.load("german"), classifier="logistic", steps=2)
    results = ar.Study(scenario.updated({"metrics": ["cost"]}), seeds=1).run()
    assert "A14" in set(results.advice.advised_level)
    report = results.report(tmp_path / "report.html").read_text("utf-8")
    stories = report[report.index('id="stories"') : report.rindex("Every measure")]
    for text in (str(ar.advise(scenario, list(range(20)))), stories):
        assert "no account" in text and not re.search(r"\bA\d\d\b", text)


def counts(**rules):
    """Two counts that go together, of which the first seems to help once the second is known."""
    draw = np.random.default_rng(0)
    grave, use = draw.poisson(0.5, 1_500), draw.uniform(0, 100, 1_500).round()
    people = pd.DataFrame({"use": use, "late": grave + draw.poisson(0.3, 1_500), "grave": grave})
    people["y"] = draw.random(1_500) < perverse(people)
    clean = people.index[(people.late == 0) & (people.use > 85)][:10]
    return ar.data.from_frame(people, target="y", favourable=True, **rules), list(clean)


def perverse(people):
    return expit(2.5 - 0.04 * people.use - 1.6 * people.grave + 0.8 * people.late)


@pytest.mark.parametrize("rules", [{}, {"decrease_only": ["use", "late", "grave"]}])
def test_a_clean_record_is_no_reason_and_a_users_model_that_makes_it_one_is_withheld(rules):
    data, clean = counts(**rules)
    ours = ar.advise(ar.Scenario(data=data, classifier="logistic"), clean)
    assert {(x.reasons, x.withheld) for x in ours} == {(("use",), None)}
    theirs = ar.advise(ar.Scenario(data=data, classifier=perverse), clean)
    assert {(x.reasons, x.options, x.withheld) for x in theirs} == {((), (), "late")}


def test_a_letter_that_would_give_a_protected_trait_as_a_reason_is_withheld():
    scenario = lender().updated({"data.protected": None})
    with pytest.warns(UserWarning, match="'age'"):
        (letter,) = ar.advise(scenario, NEW | {PAY: 33_000, "owed": 4_000, "age": 20})
    assert letter.withheld == "age"


def test_what_ages_is_waited_for_and_titles_are_used():
    draw = np.random.default_rng(0)
    people = pd.DataFrame({"m": draw.integers(0, 60, 200), "owed": draw.uniform(0, 900, 200)})
    people.loc[:1] = [[25, 100], [2, 100]]
    rules = {
        "ages": {"m": 1},
        "titles": {"m": "months on file"},
        "max_change_per_step": {"owed": 1},
    }
    scenario = ar.Scenario(
        data=ar.data.from_frame(people.assign(y=people.m > 30), target="y", favourable=1, **rules),
        classifier=lambda x: expit(x.m - 30.5 - x.owed / 100),
        period="month",
        institution={"horizon": 12},
    )
    soon, late = ar.advise(scenario, [0, 1])
    assert (soon.options, soon.steps, late.options) == (({},), (7,), ())
    assert soon.reasons == ("m",) and "months on file" in soon.text
