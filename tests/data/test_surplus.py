"""Copies of columns, captions and totals change nothing, and no person is taken for one."""

import numpy as np
import pandas as pd
import pytest
from refusing import causes, refused

from abm_recourse.data import from_frame, read

random = np.random.default_rng(0)
LOANS = pd.DataFrame(
    {
        "loan_id": range(101, 141),
        "branch": ["North", "South"] * 20,
        "income": random.integers(20, 90, 40) * 1000,
        "rate": random.uniform(1, 9, 40).round(2),
        "y": random.integers(0, 2, 40),
    }
)
SUMS = LOANS[["income", "rate", "y"]].sum().to_dict()


@pytest.fixture(params=["frame", "csv", "xlsx"])
def build(request, tmp_path):
    def build(table, **settings):
        settings = {"target": "y", "favourable": 1, **settings}
        if request.param == "frame":
            return from_frame(table, **settings).build()
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.{request.param}"
        (table.to_csv if request.param == "csv" else table.to_excel)(path, index=False)
        return read(path, **settings).build()

    return build


def assert_same(found, expected):
    assert (found.schema, found.classes) == (expected.schema, expected.classes)
    np.testing.assert_array_equal(found.people.rows, expected.people.rows)
    np.testing.assert_array_equal(found.people.labels, expected.people.labels)


def with_rows(at, *rows, table=LOANS):
    records = table.to_dict("records")
    return pd.DataFrame([*records[:at], *rows, *records[at:]], columns=table.columns)


TOTALS = {
    "labelled": with_rows(40, {"loan_id": "Total", **SUMS}),
    "bare": with_rows(40, SUMS),
    "on top": with_rows(0, SUMS),
    "no outcome": with_rows(40, {"branch": "Grand Total:", "income": SUMS["income"]}),
    "and a mean": with_rows(40, {"branch": "SUM", **SUMS}, {"branch": "Average", "y": 0.45}),
    "subtotals": with_rows(20, {"branch": "North Total", "y": 9}, {"branch": "Subtotal", "y": 9}),
}


@pytest.mark.parametrize("form", TOTALS)
def test_a_row_of_totals_is_no_person(form, build):
    dataset = build(TOTALS[form])
    assert_same(dataset, build(LOANS))
    assert dataset.notes[0].cause == "totals"


@pytest.mark.parametrize(
    "person", [{"branch": "Total", "y": 1}, {"branch": "South", "income": SUMS["income"], "y": 2}]
)
def test_a_person_who_looks_a_little_like_a_total_stays(person, build):
    table = with_rows(40, {"loan_id": 141, "income": 5, "rate": 2.5} | person)
    assert len(build(table).people.rows) == 41


LABELS = dict(
    zip(LOANS, ["Loan no.", "Office", "Income in 2024", "Interest", "Repaid"], strict=True)
)
UNITS = {"income": "EUR", "rate": "%"}


@pytest.mark.parametrize("rows", [[LABELS], [UNITS], [LABELS, UNITS], [{x: x for x in LOANS}]])
def test_labels_and_units_below_the_names_are_no_person(rows, build):
    dataset = build(with_rows(0, *rows))
    assert_same(dataset, build(LOANS))
    assert [note.cause for note in dataset.notes].count("captions") == len(rows)


def test_a_first_person_with_no_number_is_no_caption(build):
    table = with_rows(0, {"branch": "East", "y": "no"}, table=LOANS.assign(y=["no", "yes"] * 20))
    assert len(build(table, favourable="yes").people.rows) == 41


def test_a_repeated_column_counts_once_unless_its_copies_differ(build):
    dataset = build(pd.concat([LOANS, LOANS[["rate", "y"]]], axis=1))
    assert_same(dataset, build(LOANS))
    assert causes(dataset.notes[:2]) == [("copies", "rate"), ("copies", "y")]
    differing = pd.concat([LOANS, LOANS.rate + 1], axis=1)
    with refused("", "'rate'"):
        build(differing)
    assert_same(build(differing, ignore=["rate"]), build(LOANS.drop(columns="rate")))


@pytest.mark.parametrize("count", [60, 30_000])
def test_the_declined_are_no_totals_and_hide_none(count):
    rating = np.resize(["good", "average", "poor"], count)
    table = pd.DataFrame({"rating": rating, "income": random.integers(20, 90, count)})
    table["y"] = np.resize(["paid", None, "default", None], count)
    total = pd.DataFrame([{"rating": "Total", "income": table.income.sum()}])
    data = from_frame(
        pd.concat([table, total]), target="y", favourable="paid", unknown_outcomes=True
    )
    assert data.rows().income.tolist() == table.income.tolist()
