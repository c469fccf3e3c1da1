"""Stata, SAS and ARFF files give the people that the same DataFrame gives."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from refusing import refused

from abm_recourse.data import from_frame, limits, read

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
    assert_loans(path)


def test_each_format_has_the_same_limits(path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 3)
    with refused("", "3 rows"):
        read(path, target="y", favourable=0)


def test_an_arff_file_from_windows_keeps_its_numbered_levels_as_levels(tmp_path):
    text = ARFF.replace("'own'", "1").replace("'for rent'", "2").replace("'free'", "10")
    (tmp_path / "loans.arff").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert_loans(tmp_path / "loans.arff", LOANS.assign(home=pd.Categorical([1, 2, None, 10])))


def test_an_arff_file_may_quote_any_value_in_either_way(tmp_path):
    text = r"""@relation r
        @attribute "the home" {own, 'for rent', "Zoë's, 50%", '?', NA}
        @attribute note string
        @attribute opened date "yyyyMMdd"
        @attribute y{0,1}
        @data
        own, a, 20240131, 0 % a comment, with a comma
        'for rent','b',20240229,'1'
        % another
        "Zoë's, 50%",a,?,0
        'Zoë\'s, 50%',"b",20240131,1
        '?',a,20240131,0
        NA,?,20240131,1
    """
    (tmp_path / "loans.arff").write_text(text, "utf-8")
    homes = ["own", "for rent", "Zoë's, 50%", "Zoë's, 50%", "?", "NA"]
    expected = {"the home": pd.Categorical(homes), "note": [*"ababa", None], "y": [0, 1] * 3}
    assert_loans(tmp_path / "loans.arff", pd.DataFrame(expected))


def test_a_stata_number_with_one_labelled_value_is_no_category(tmp_path):
    path, labels = tmp_path / "loans.dta", {"income": {-1: "refused"}}
    LOANS.fillna({"income": -1, "home": ""}).to_stata(path, write_index=False, value_labels=labels)
    with refused("", "income", "refused", "row 2"):
        read(path, target="y", favourable=0)
    assert_loans(path, missing=["refused"])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("loans.dta", b"", ["path"]),
        ("loans.xpt", b"x,y\n" * 99, ["path"]),
        ("loans.sas7bdat", b"x,y\n" * 99, ["path"]),
        ("loans.arff", (ARFF + "{0 5, 3 1}").encode(), ["path", "line 13"]),
        ("loans.arff", ARFF.replace("4.5", "high").encode(), ["path", "high"]),
        ("loans.arff", b"x,y\n1,2\n", ["path"]),
        ("loans.sav", b"$FL2\xff\0\0", ["encoding"]),
    ],
    ids=lambda value: value[:14] if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_told_so(name, content, cause, tmp_path):
    (tmp_path / name).write_bytes(content)
    with refused(*cause):
        read(tmp_path / name, target="y", favourable=0)
