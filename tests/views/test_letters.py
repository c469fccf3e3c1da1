"""Letters: the numbers as printed are permitted and accepted, and mistakes are named."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from typer.testing import CliRunner

import abm_recourse as ar
from abm_recourse.cli import app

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
        parts = re.split(r"within (\d+) months?:", letter.text)[1:]
        assert len(parts) == 2 * len(letter.options)
        for months, part, option in zip(parts[::2], parts[1::2], letter.options, strict=True):
            told = re.findall(r"- \w+ (.*) from \S+ to (\S+)\.\n", part)
            told = {name: float(value.replace(",", "")) for name, value in told}
            assert told == pytest.approx(option, rel=1e-13) and told.keys() <= {PAY, "owed"}
            after = people.iloc[[at]].assign(**told)
            assert chance(after).item() > 0.6
            moved = (after[[PAY, "owed"]] - people.iloc[[at]][[PAY, "owed"]]).abs()
            assert int(months) == np.ceil((moved / [1_234.5, 333]).max(axis=None) - 1e-9) <= 12
            assert 0 <= after.owed.item() <= 9_000
            targets += told.values()
    assert len(targets) > 30 and np.mean(np.array(targets) % 10 == 0) > 0.9
    assert generator != "dice_random" or any("Option 2" in x.text for x in letters)


def test_a_new_applicant_in_any_form_gets_one_letter(tmp_path):
    frame = pd.DataFrame([NEW])
    frame.to_csv(tmp_path / "new.csv", index=False, sep=";", decimal=",")
    forms = [NEW, [NEW], frame, frame.iloc[0], frame.to_dict("list"), str(tmp_path / "new.csv")]
    (letter,) = {flat(ar.advise(lender(), form)) for form in forms}
    assert f". {PAY}: yours is 31,235" in letter and "no guarantee" in letter


def test_the_datas_own_rows_can_be_given_whole():
    own = ar.advise(lender(), table().customer_id[:20])
    new = ar.advise(lender(), table().head(20))
    assert own[0].applicant == "customer_id C1000"
    for ours, theirs in zip(own, new, strict=True):
        assert (ours.applicant, ours.accepted) == (theirs.applicant, theirs.accepted)
        assert ours.reasons == theirs.reasons and bool(ours.reasons) != ours.accepted


@pytest.mark.parametrize(
    ("applicants", "message"),
    [
        ({PAY: 1, "age": 30}, "no column for 'owed' and 'home'"),
        (NEW | {"owes": 1}, "unknown column 'owes'. Did you mean 'owed'"),
        (NEW | {"home": "boat"}, "unknown level of 'home'"),
        (NEW | {"owed": "lots"}, "'owed' should hold numbers"),
        (NEW | {"owed": None}, "for applicant 1, 'owed' is missing"),
        (NEW | {"owed": np.inf}, "'owed' is infinite"),
        ({"age": [1, 2], "owed": [1]}, "is no table"),
        (pd.DataFrame(columns=list(NEW)), "has no rows"),
        ("absent.csv", "there is no file"),
        (7, "nobody has customer_id '7'; the first is 'C1000'"),
        ([], "names nobody"),
    ],
)
def test_mistakes_are_named(applicants, message):
    with pytest.raises(ar.InputError, match=message):
        ar.advise(lender(), applicants)


def test_what_is_not_disclosed_is_never_named():
    (letter,) = ar.advise(lender(disclose=["owed"]), NEW)
    assert letter.reasons == ("owed",) and PAY not in letter.text and not letter.options
    assert "do not disclose" in flat(letter) and "found no change" in flat(letter)


def test_a_guarantee_is_given_only_if_it_lasts():
    assert "hold to it for 12 months" in flat(ar.advise(lender(guarantee=12), NEW))
    with pytest.warns(UserWarning, match="runs out"):
        assert "no guarantee" in flat(ar.advise(lender(guarantee=2), NEW))


def test_a_control_character_is_spelt_out():
    assert "To name \\x1b[2J" in ar.advise(lender(), NEW | {"name": "\x1b[2J"})[0].text


def test_a_spreadsheet_with_an_index_and_numbers_for_names_is_read(tmp_path):
    pd.DataFrame([NEW | {"ID": 7}]).to_excel(tmp_path / "new.xlsx")
    assert ar.advise(lender(), tmp_path / "new.xlsx")[0].applicant == "ID 7"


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
    told = "within 3 months: - Lower late from 3 to 0. Do so by 1 each month from now"
    assert told in flat(ar.advise(scenario, 0))


def test_someone_who_need_only_wait_is_told_so():
    late = ["now", "before"]
    people = pd.DataFrame([[0, 4], [3, 3], [0, 0], [1, 0]], columns=late).assign(y=[0, 0, 1, 1])
    data = ar.data.from_frame(people, target="y", favourable=1, holdout=0, history={"late": late})
    scenario = ar.Scenario(
        data=data, classifier=lambda x: expit(2.5 - x[late].sum(axis=1)), period="month"
    )
    (letter,) = ar.advise(scenario, 0)
    assert letter.reasons == ("late",) and letter.options == ({},)
    assert "Change nothing for 1 month" in letter.text and "0 / 4" in letter.text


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
    assert before.exit_code == 0 and PAY in before.output and "simulations" not in before.output

    loans = ar.Study.from_file("loans.toml")
    results = loans.run("results/loans")
    ledger = results.ledger
    done = ledger[ledger.outcome.isin(["kept", "model_changed", "bar_raised"])]
    held = f"{(done.outcome == 'kept').mean():.0%} of the time ({len(done)} cases)"
    assert held in flat(CliRunner().invoke(app, command).output)

    followed = ledger.accepted[ledger.outcome == "reasons_followed"]
    letter = flat(ar.advise(loans.scenario.updated({"generator": "reasons"}), person, results))
    assert "no promise" in letter and f"reasons were accepted {followed.mean():.0%}" in letter
    with pytest.warns(UserWarning, match="other settings of institution"):
        other = ar.advise(loans.scenario.updated({"institution.margin": 0.1}), person, results)
    assert "simulations" not in flat(other)
    assert CliRunner().invoke(app, command[:2]).exit_code == 2


def test_germans_codes_are_words_for_readers_and_stay_codes_in_tables(public_data, tmp_path):
    scenario = ar.Scenario(data=ar.data.load("german"), classifier="logistic", steps=2)
    results = ar.Study(scenario.updated({"metrics": ["cost"]}), seeds=1).run()
    assert "A14" in set(results.advice.advised_level)
    report = results.report(tmp_path / "report.html").read_text("utf-8")
    stories = report[report.index("Stories") : report.rindex("Every measure")]
    for text in (str(ar.advise(scenario, list(range(20)))), stories):
        assert "no account" in text and not re.search(r"\bA\d\d\b", text)
