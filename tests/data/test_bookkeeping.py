"""The columns that say who people are, and who is held out."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from refusing import refused

import abm_recourse as ar
from abm_recourse.views.starter import starter

ROWS = 80


def table():
    random = np.random.default_rng(0)
    x = random.normal(size=ROWS).round(2)
    order = random.permutation(ROWS)
    return pd.DataFrame(
        {
            "email": [f"person{at}@example.org" for at in order],
            "customer_id": 77_000_000 + 13 * order,
            "loan_no": [f"L{at + 300}" for at in order],
            "x": x,
            "y": (x + random.normal(size=ROWS) > 0) * 1,
        }
    )


def as_file(frame, folder, **settings):
    frame.to_csv(folder / "loans.csv", index=False)
    return ar.data.read(folder / "loans.csv", target="y", favourable=1, **settings)


def as_workbook(frame, folder, **settings):
    frame.to_excel(folder / "loans.xlsx", index=False)
    return ar.data.read(folder / "loans.xlsx", target="y", favourable=1, **settings)


def as_frame(frame, folder, **settings):
    return ar.data.from_frame(frame, target="y", favourable=1, **settings)


@pytest.mark.parametrize("source", [as_file, as_frame])
@pytest.mark.parametrize("settings", [{}, {"ignore": ["email"], "identifier": "loan_no"}])
def test_only_the_named_identifier_leaves_the_table(source, settings, tmp_path):
    data = source(table(), tmp_path, **settings)
    scenario = ar.Scenario(data=data, classifier="logistic", metrics=["cost"], steps=1)
    results = ar.Study(scenario.updated({"behaviour.request": 1}), seeds=1).run()
    assert [x for x in results.ledger if x.startswith("id.")] == ["id.loan_no"] * bool(settings)
    assert data.build().schema.names == ("x",)
    shown = [results.report(tmp_path / "page.html").read_text("utf-8"), str(ar.check(scenario))]
    shown += [frame.round(2).to_csv() for frame in (results.ledger, results.panel())]
    people = [*table().email, *map(str, table().customer_id)]
    assert [name for name in people if any(name in text for text in shown)] == []
    if settings:
        assert (
            results.ledger["id.loan_no"].tolist() == table().loan_no[results.ledger.person].tolist()
        )


@pytest.mark.parametrize("source", [as_file, as_workbook, as_frame])
def test_a_number_that_is_an_identifier_is_written_whole(source, tmp_path):
    found = source(table(), tmp_path, identifier="customer_id").build().identifiers
    assert found.tolist() == list(map(str, table().customer_id))


@pytest.mark.parametrize("name", ["customer_id", "SK_ID_CURR", "ssn", "phone", "account_num"])
def test_a_number_that_names_people_is_no_feature(name):
    frame = table().rename(columns={"customer_id": name})
    assert as_frame(frame, None).build().schema.names == ("x",)


def test_nor_is_it_if_each_has_several_loans_though_a_regions_id_is():
    frame = pd.concat([table()] * 3).drop(columns=["email", "loan_no"])
    frame = frame.assign(region_id=np.arange(3 * ROWS) % 7)
    assert as_frame(frame, None).build().schema.names == ("x", "region_id")


def test_init_takes_a_column_of_train_and_test_for_the_holdout(tmp_path):
    table().assign(split=["Train", "Test"] * 40).to_csv(tmp_path / "loans.csv", index=False)
    _, text = starter(tmp_path / "loans.csv", "y", 1, tmp_path / "loans.toml", mutable=["x"])
    (tmp_path / "loans.toml").write_text(text, "utf-8")
    data = ar.Study.from_file(tmp_path / "loans.toml").scenario.data
    assert data.build().held_out.tolist() == [False, True] * 40


def test_a_model_can_still_be_given_a_number_that_names_people():
    data = as_frame(table(), None, immutable=["customer_id"])
    assert data.build().schema.names == ("customer_id", "x")


@pytest.mark.parametrize(
    ("column", "suggested"),
    [("loan_no", True), ("Application ID", True), ("customer_no", False), ("account_id", False)],
)
def test_init_suggests_the_number_of_a_loan_and_never_that_of_a_person(column, suggested, tmp_path):
    table().rename(columns={"loan_no": column}).to_csv(tmp_path / "loans.csv", index=False)
    _, text = starter(tmp_path / "loans.csv", "y", 1, tmp_path / "loans.toml", mutable=["x"])
    assert tomllib.loads(text)["data"].get("identifier") == (column if suggested else None)


@pytest.mark.parametrize("source", [as_file, as_workbook, as_frame])
@pytest.mark.parametrize(
    "words", [(True, False), (1, 0), (1.0, 0.0), ("Yes", "no "), ("TEST", "train")], ids=str
)
def test_a_column_says_who_is_held_out(source, words, tmp_path):
    chosen = np.arange(ROWS) % 3 == 0
    data = source(table().assign(split=np.where(chosen, *words)), tmp_path, holdout="split")
    assert np.array_equal(data.build().held_out, chosen) and "split" not in data.rows()


@pytest.mark.parametrize(
    ("column", "settings", "key"),
    [
        (["test", "train", None, "train"] * 20, {"holdout": "z"}, "holdout"),
        ([0, 1, 2, 3] * 20, {"holdout": "z"}, "holdout"),
        ([1] * 80, {"holdout": "z"}, "holdout"),
        (0, {"holdout": "absent"}, "holdout"),
        (0, {"holdout": "y"}, "holdout"),
        (0, {"holdout": 1.5}, "holdout"),
        ([*range(79), 5], {"identifier": "z"}, "identifier"),
        (range(80), {"identifier": "z", "increase_only": ["z"]}, "identifier"),
    ],
)
def test_mistakes_are_refused(column, settings, key):
    with pytest.raises(ar.InputError) as refusal:
        as_frame(table().assign(z=column), None, **settings)
    assert refusal.value.key == key


def test_a_named_set_has_no_such_columns():
    with refused("holdout"):
        ar.data.load("lending", holdout="group")
