"""Stata, SAS and ARFF files give the people that the same DataFrame gives."""

import csv

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from abm_recourse.data import from_frame, limits, read
from abm_recourse.settings import InputError

LOANS = pd.DataFrame(
    {
        "income": [52_000, np.nan, 0, 9_500],
        "rate": [3.1, 4.5, -0.125, 0],
        "home": ["own", "for rent", None, "free"],
        "y": [0, 1, 0, 1],
    }
)
ARFF = """% loans of March
@RELATION loans
@ATTRIBUTE income NUMERIC
@ATTRIBUTE 'rate' REAL
@ATTRIBUTE home {'own','for rent','free'}
@ATTRIBUTE y {0,1}

@DATA
52000,3.1,'own',0
?,4.5,'for rent',1
0,-0.125,?,0
9500,0,'free',1
"""


def assert_loans(path, expected=LOANS, **settings):
    found = read(path, target="y", favourable=0, **settings).build()
    expected = from_frame(expected, target="y", favourable=0).build()
    assert (found.schema, found.classes) == (expected.schema, expected.classes)
    np.testing.assert_array_equal(found.people.rows, expected.people.rows)
    np.testing.assert_array_equal(found.people.labels, expected.people.labels)


@pytest.fixture(params=["dta", "xpt", "arff"])
def path(request, tmp_path):
    path = tmp_path / f"loans.{request.param}"
    if request.param == "dta":
        LOANS.astype({"rate": "float32", "home": "category"}).to_stata(path, write_index=False)
    elif request.param == "xpt":
        pyreadstat.write_xport(LOANS, str(path), file_format_version=5)
    else:
        path.write_text(ARFF)
    return path


def test_each_format_reads_like_the_frame(path):
    longest_cell = csv.field_size_limit()
    assert_loans(path)
    assert csv.field_size_limit() == longest_cell


def test_each_format_has_the_same_limits(path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 3)
    with pytest.raises(InputError, match="more than 3 rows"):
        read(path, target="y", favourable=0)


def test_an_arff_file_from_windows_keeps_its_numbered_levels_as_levels(tmp_path):
    text = ARFF.replace("'own'", "1").replace("'for rent'", "2").replace("'free'", "10")
    (tmp_path / "loans.arff").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert_loans(tmp_path / "loans.arff", LOANS.assign(home=pd.Categorical([1, 2, None, 10])))


def test_a_stata_number_with_one_labelled_value_is_no_category(tmp_path):
    path, labels = tmp_path / "loans.dta", {"income": {-1: "refused"}}
    LOANS.fillna({"income": -1, "home": ""}).to_stata(path, write_index=False, value_labels=labels)
    with pytest.raises(InputError, match="'income' holds numbers, but also 'refused' in row 2"):
        read(path, target="y", favourable=0)
    assert_loans(path, missing=["refused"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("loans.dta", b"", "cannot read"),
        ("loans.xpt", b"x,y\n" * 99, "cannot read"),
        ("loans.sas7bdat", b"x,y\n" * 99, "cannot read"),
        ("loans.arff", ARFF.replace("NUMERIC", "STRING").encode(), "save it as CSV"),
        ("loans.sav", b"$FL2\xff\0\0", "CSV, Excel, .* or ARFF"),
    ],
    ids=lambda value: value[:14] if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_told_so(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / name, target="y", favourable=0)
