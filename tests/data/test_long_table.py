"""A long table, as people save it, gives the same pairs or is refused by cause."""

import numpy as np
import pandas as pd
import panels
import pytest
from refusing import refused

import abm_recourse as ar

BY_PERIOD = panels.frames(30, 4)
TABLE = panels.long_table(BY_PERIOD)
DATASET = panels.data(BY_PERIOD[-1]).build(0)
ENDS = pd.date_range("2023-11-01", periods=4, freq="MS") + pd.offsets.MonthEnd()


def read(table, folder=None, period="step", **saving):
    natural = panels.natural(table)
    if folder:
        table.to_csv(folder / "long.csv", index=False, **saving)
        natural = {"path": folder / "long.csv", "person": "id", "time": "month"}
    return ar.Population(natural=natural).timelines(DATASET, period)


def dated(times):
    return TABLE.assign(month=TABLE.month.map(dict(enumerate(times, 1))))


def pairs(timelines):
    """Each change of income, in order."""
    income = timelines.values[:, timelines.features == DATASET.schema.index("income")].ravel()
    firsts = np.flatnonzero(timelines.continued())
    return sorted(zip(income[firsts], income[firsts + 1], strict=True))


def expected(left_out=()):
    return sorted(
        (BY_PERIOD[at].income[person], BY_PERIOD[at + 1].income[person])
        for at in range(3)
        for person in range(30)
        if not {(person, at), (person, at + 1)} & {*left_out}
    )


FORMS = "%Y-%m-%d|%d/%m/%Y|%m/%d/%Y|%d.%m.%y|%Y%m|%Y%m%d|%Y-%m|%m/%Y|%b-%y|%B %Y|%d%b%Y|%B %d, %Y"


@pytest.mark.parametrize(
    "times",
    [
        *(ENDS.strftime(form) for form in FORMS.split("|")),
        ENDS.strftime("%Y-%m-%dT00:00:00Z"),
        ["01/11/2023", "01/12/2023", "01/01/2024", "01/02/2024"],
        ["11/1/2023", "12/1/2023", "1/1/2024", "2/1/2024"],
        ["2023-11-30", "2023-12-29", "2024-01-31", "2024-02-29"],  # last working days
        ["2023Q3", "2023Q4", "2024Q1", "2024Q2"],
        ["2023-W51", "2023-W52", "2024-W01", "2024-W02"],
        [45260, 45291, 45322, 45351],  # as a spreadsheet counts days
        [2018, 2020, 2022, 2024],
        ["wave 8", "wave 9", "wave 10", "wave 11"],
        [-3, -2, -1, 0],
    ],
    ids=lambda times: str(times[0]),
)
def test_times_in_any_usual_spelling(times, tmp_path):
    assert pairs(read(dated(times).sample(frac=1, random_state=0), tmp_path)) == expected()


@pytest.mark.parametrize("times", [ENDS, ENDS.to_period("M"), ENDS.date, ENDS.tz_localize("CET")])
def test_times_as_pandas_holds_them(times):
    assert pairs(read(dated(times), period="month")) == expected()


def test_names_in_another_case_are_those_of_the_data(tmp_path):
    assert pairs(read(TABLE.rename(columns=str.upper), tmp_path)) == expected()


def test_no_pair_spans_a_gap_and_a_repeated_row_counts_once(tmp_path):
    table = dated(ENDS).drop(index=[30, 61])  # person 0's second month, and person 1's third
    found = read(pd.concat([table, table.iloc[:5]]), tmp_path, sep=";", decimal=",")
    assert pairs(found) == expected(left_out=[(0, 1), (1, 2)])
    assert [note.cause for note in found.notes] == ["repeated_rows"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (pd.concat([TABLE, TABLE[:1].assign(income=1)]), ["", "line 2 ", "line 122"]),
        (dated(["2024-01", "2024-02", "soon", "2024-04"]), [".time", "soon", "line 62"]),
        (dated(["2024-01-01", "2024-01-08", "2024-01-18", "2024-02-20"]), [".time", "month"]),
        (dated(["2024-01", "2024-02", "2024-03", "now"]), [".time", "now"]),
        (dated(["Jan", "Feb", "Nov", "Dec"]), [".time", "Jan"]),
        (TABLE.assign(id=TABLE.id.where(TABLE.index != 3)), [".person", "line 5"]),
        (TABLE.replace("north", "nord"), ["", "nord", "north"]),
        (TABLE.rename(columns={"month": "months"}), [".time", "months"]),
        (TABLE[["id", "month"]].assign(pay=1), ["", "income"]),
        (TABLE.assign(id=TABLE.index), ["", "20"]),
        (dated(["2023Q3", "2023Q4", "2024Q1", "2024Q2"]), ["", "91", "month"]),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_mistakes_are_refused_by_cause(table, cause, tmp_path):
    with refused(f"population.natural{cause[0]}", *cause[1:]):
        read(table, tmp_path, period="month")


def test_a_study_reads_the_file_as_the_frame(tmp_path):
    TABLE.assign(note="unread").to_csv(tmp_path / "long.csv", index=False)
    natural = {"path": tmp_path / "long.csv", "person": "id", "time": "month"}
    held = ar.Population(natural=natural).natural.in_memory(DATASET.schema)
    (tmp_path / "long.csv").unlink()
    assert pairs(held.timelines(DATASET.schema)) == expected()
