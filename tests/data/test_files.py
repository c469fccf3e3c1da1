import io
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from refusing import causes, refused

from abm_recourse.data import from_frame, limits, read

CLEAN = """\
income,rate,city,owner,phone,default
52000,3.25,Zürich,Yes,True,0
,4.5,Bern,No,False,1
1230000,-0.125,Bern,Yes,True,0
9500,12.75,,Yes,,1
"""
FRAME = pd.read_csv(io.StringIO(CLEAN))
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def build(path, **settings):
    return read(path, **{"target": "default", "favourable": 0, **settings}).build(0)


def assert_clean(dataset):
    expected = from_frame(FRAME, target="default", favourable=0).build(0)
    assert dataset.schema == expected.schema
    np.testing.assert_array_equal(dataset.people.rows, expected.people.rows)
    assert dataset.people.labels.tolist() == [0, 1, 0, 1]


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8", name="loans.csv"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r").rstrip(),
    "spaces": CLEAN.replace(",", " , "),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,\n  \n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "title": "Loans, March\nTarget,default\n\n" + CLEAN,
    "padded title": "Loans;;;;;\n" + SEMICOLONS,
    "capitals": CLEAN.replace("default", "DEFAULT"),
    "markers": CLEAN.replace("\n,", "\nNA,").replace(",,", ",?,"),
    "case": CLEAN.replace("Yes", "YES", 1).replace("True", "TRUE", 1),
    "thousands": CLEAN.replace("1230000", '"1,230,000"').replace("9500", '"9,500"'),
    "decimal commas": SEMICOLONS.replace("52000", "52.000").replace("9500", "9\u00a0500"),
    "units": CLEAN.replace("52000", "$52000").replace("1230", "$1230").replace("9500", "$9500"),
}


@pytest.mark.parametrize("form", FORMS)
def test_text_as_people_save_it_reads_like_the_clean_file(form, saved):
    assert_clean(build(saved(FORMS[form])))


PACKED = ["csv.gz", "CSV.GZ", "csv.bz2", "csv.xz", "zip", "tar", "tar.gz", "tar.xz", "csv.zst"]


@pytest.mark.parametrize("suffix", [*PACKED, "parquet", "XLSX"])
def test_other_formats_read_like_the_clean_file(suffix, tmp_path):
    path = tmp_path / f"loans [1].{suffix}"
    if suffix == "parquet":
        FRAME.to_parquet(path)
    elif suffix == "XLSX":
        with path.open("wb") as file:
            FRAME.to_excel(file, engine="openpyxl", index=False, startrow=2, startcol=1)
    elif suffix == "csv.zst":
        path.write_bytes(pa.compress(CLEAN.encode(), "zstd", asbytes=True))
    else:
        FRAME.to_csv(path, index=False)
    assert_clean(build(path))


def test_an_archive_holds_one_file_besides_those_of_the_finder(tmp_path):
    path = tmp_path / "loans.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.mkdir("march")
        archive.writestr("__MACOSX/march/._loans.csv", "resources")
        archive.writestr("march/loans.csv", CLEAN)
    assert_clean(build(path))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("april.csv", CLEAN)
    with refused("path"):
        build(path)


def test_a_workbook_may_mix_numbers_with_text_and_have_several_sheets(tmp_path):
    with pd.ExcelWriter(tmp_path / "loans.xlsx") as book:
        pd.DataFrame({"about": ["loans"]}).to_excel(book, sheet_name="notes")
        typed = FRAME.assign(rate=[3.25, "4,5", -0.125, 12.75], income=[52000, "?", 1230000, 9500])
        typed.to_excel(book, sheet_name="new", index=False)
        FRAME.head(2).to_excel(book, sheet_name="old", index=False)
    with refused("sheet", "new", "old"):
        build(tmp_path / "loans.xlsx")
    assert_clean(build(tmp_path / "loans.xlsx", sheet="new"))


@pytest.mark.parametrize("settings", [{}, {"encoding": "UTF-8"}])
def test_a_byte_order_mark_is_no_part_of_a_quoted_name(settings, saved):
    assert_clean(build(saved(CLEAN.replace("income", '\ufeff"income"')), **settings))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(CLEAN, "cp1252"), (CLEAN, "utf-16"), (CLEAN.replace("ü", "u"), "utf-16-le")],
)
def test_another_encoding_needs_its_setting(text, encoding, saved):
    with refused("encoding", "cp1252", "utf-16"):
        build(saved(text, encoding))
    with refused("encoding", "ansi-1"):
        build(saved(text, encoding), encoding="ansi-1")
    assert_clean(build(saved(CLEAN, encoding), encoding=encoding))


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [("x;default\n1.234;0\n7;1\n", 1.234, 1234), ('x,default\n"1,234",0\n7,1\n', 1234, 1.234)],
)
def test_an_ambiguous_number_needs_the_decimal_mark(text, point, comma, saved):
    with refused("decimal", "'x'", "line 2"):
        build(saved(text))
    assert build(saved(text), decimal=".").people.rows[0, 0] == point
    assert build(saved(text), decimal=",").people.rows[0, 0] == comma


def test_settings_settle_the_rest(saved):
    odd = CLEAN.replace("\n,", "\n-999.0,").replace(",,", ",-,").replace(",", " ")
    assert_clean(build(saved("a b\n" + odd), separator=" ", missing=[-999, "-"], header_row=2))
    codes = build(saved("x,z,default\n007,3+,0\n7,1,1\n8,2,1\n"), categorical=["x", "z"])
    assert [f.levels for f in codes.schema.features] == [("007", "7", "8"), ("1", "2", "3+")]


def test_a_file_without_a_header_takes_names_or_numbers(saved, tmp_path):
    path, names = saved(CLEAN.partition("\n")[2].replace("\n", ",\n")), list(FRAME)
    with refused("target", "columns", "header_row"):
        build(path)
    assert_clean(build(path, columns=names))
    numbered = build(path, header_row=0, target="column_6")
    assert numbered.schema.names == tuple(f"column_{at}" for at in range(1, 6))
    np.testing.assert_array_equal(numbered.people.rows, build(path, columns=names).people.rows)
    with refused("columns"):
        build(path, columns=names[1:])
    with refused("path", "line 2"):
        build(saved("1,2,0\n1,2\n"), columns=["a", "b", "default"])
    assert_clean(build(saved(CLEAN.upper()[:36] + CLEAN[36:]), columns=names, header_row=1))
    FRAME.to_excel(tmp_path / "loans.xlsx", header=False, index=False, startrow=1)
    assert_clean(build(tmp_path / "loans.xlsx", columns=names))


def test_a_comma_on_every_line_is_not_taken_for_the_separator(saved):
    text = "pay, net;rate, yearly;default\n1,5;2,5;0\n3,5;4,5;1\n"
    assert build(saved(text)).people.rows.tolist() == [[1.5, 2.5], [3.5, 4.5]]
    headless = build(saved(text.partition("\n")[2]), columns=["pay", "rate", "default"])
    assert headless.people.rows.tolist() == [[1.5, 2.5], [3.5, 4.5]]


@pytest.mark.parametrize(
    "amounts",
    [
        ["-$1,200.50", "$30.00", "$0.00"],
        ["$1,200.50-", "+$30", "$0"],
        ["$-1,200.50", "$30", "$-"],
        ["($1,200.50)", "$30.00 ", "$0.00"],
        [" $ (1,200.50)", " $ 30.00 ", " $ -   "],
        ["(1,200.50)", "30", "0"],
        ["1200.50-", "30", "0"],
        ["−1.200,50 €", "30,00 €", "- €"],
        ["(1.200,50 €)", "30 €", "0 €"],
        ["-R$ 1.200,50", "R$ 30,00", "R$ 0,00"],
        ["CHF -1'200.50", "CHF 30.00", "CHF 0.00"],
        ["-1200.5 months", "30 months", "0 months"],
        ["(1200.5%)", "30%", "0%"],
    ],
    ids=lambda amounts: amounts[0],
)
@pytest.mark.parametrize("order", [1, -1])
def test_negative_amounts_as_accountants_write_them(amounts, order, saved):
    rows = "".join(f"{amount};{at % 2}\n" for at, amount in enumerate(amounts[::order]))
    dataset = build(saved("balance;default\n" + rows))
    assert dataset.people.rows[::order, 0].tolist() == [-1200.5, 30, 0]


def test_two_currencies_are_not_one_number(saved):
    with refused("", "balance"):
        build(saved("balance,default\n$5,0\n€7,1\n"))


@pytest.mark.parametrize(
    ("others", "settings", "levels"),
    [
        (["EU", "APAC"], {}, ("APAC", "EU", "NA")),
        (["DE", "FR"], {"categorical": ["x"]}, ("DE", "FR", "NA")),
        (["east", "west"], {"ordered": {"x": ["NA", "east", "west"]}}, ("NA", "east", "west")),
        (["east", "west"], {"missing": []}, ("east", "NA", "west")),
        (["EU", "APAC"], {"missing": ["NA"]}, ("APAC", "EU")),
        (["east", "west"], {}, ("east", "west")),
        (["YES", "NO"], {}, ("NO", "YES")),
        (["F", "M"], {}, ("F", "M")),
    ],
)
def test_na_is_a_level_among_its_like_and_any_guess_is_noted(others, settings, levels, saved):
    rows = "".join(f"{level},{at % 2}\n" for at, level in enumerate(["NA", *others]))
    dataset = build(saved("x,default\n" + rows), **settings)
    assert dataset.schema.features[0].levels == levels
    guessed = not settings.keys() & {"missing", "ordered"}
    assert causes(dataset.notes) == [("like_missing", "x")] * guessed


def test_na_is_never_guessed_to_be_an_outcome(saved):
    with refused("target", "line 4"):
        build(saved("x,default\n1,OK\n5,KO\n7,NA\n"), favourable="OK")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("4.5", "about 4"), ["", "'rate'", "about 4", "line 3"]),
        (CLEAN.replace("4.5", "4%"), ["", "4%", "line 3"]),
        (CLEAN.replace("4.5", "inf"), ["", "'rate'", "line 3"]),
        (CLEAN.replace("4.5", "4,5"), ["path", "line 3"]),
        (CLEAN + "Total 4\n", ["path", "line 6"]),
        (CLEAN.replace("Bern", '"Bern', 1), ["path", "line 3"]),
        (CLEAN.replace("False,1", "False,"), ["target", "line 3"]),
        (CLEAN.replace("rate", "city"), ["", "'city'"]),
        (CLEAN.replace("default", "defaults"), ["target", "'defaults'"]),
        (CLEAN.splitlines()[0], [""]),
        ("", ["path"]),
        (CLEAN[:-2] + '"1\n2,3,Bern,No,True,0\n', ["path", "line 5"]),
        ("x," * limits.MAX_COLUMNS + "default\n", ["", "1,000"]),
        (CLEAN.replace("Bern", "x" * 140_000), ["path", "131,072"]),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_broken_file_gets_a_message_that_names_the_cause(text, cause, saved):
    with refused(*cause):
        build(saved(text))


@pytest.mark.parametrize("suffix", ["csv.gz", "csv.xz", "zip", "tar", "parquet", "xlsx"])
def test_a_damaged_file_is_no_crash(suffix, saved):
    with refused("path"):
        build(saved(CLEAN, name=f"loans.{suffix}"))
