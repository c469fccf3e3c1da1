"""A log as people save it, and what it shows by itself."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

import abm_recourse as ar
from abm_recourse.pilots import effects
from abm_recourse.pilots.arms import within_bands
from abm_recourse.pilots.log import COLUMNS, TIMES, Log, LogError, read
from abm_recourse.pilots.worlds import BAD_RATES
from abm_recourse.studies import intervals

HEADER = ",".join(COLUMNS)
ROWS = ["a,true,1,1,3,3,7,12", "b,false,2,,5,,,12", "c,true,2,,,,,11", "d,false,3,,4,4,,12"]
LOANS = ar.Loans(amount=1, term=36, rate=0.2)
TIMING = LOANS.defaulted_by(BAD_RATES, np.full(len(BAD_RATES), 36), 40)


@pytest.fixture
def saved(tmp_path):
    def save(rows, encoding="utf-8"):
        (tmp_path / "log.csv").write_text("\n".join(rows), encoding)
        return tmp_path / "log.csv"

    return save


def test_dates_flags_blank_rows_and_encodings_give_the_same_log(saved):
    clean = read(saved([HEADER, *ROWS]), "month")
    assert clean.counts().tolist() == [[1, 1, 1, 1], [0, 2, 1, 0]] and clean.steps == 12
    table = pd.read_csv(saved([HEADER, *ROWS]))
    assert read(table, "month").frame().equals(clean.frame())
    for name in TIMES:
        table[name] = [f"15/{x:02.0f}/2025" if x == x else " " for x in table[name]]
    table["offered"], table["person"] = ["Yes", "0", "1", " no"], list("éèêë")
    header, *rows = table.rename(columns=str.title).to_csv(sep=";", index=False).splitlines()
    for encoding in ("utf-8-sig", "cp1252", "utf-16"):
        messy = read(saved(["Pilot", header, "", *rows, ";;;;;;;"], encoding), "month")
        np.testing.assert_array_equal(messy.events.round(), clean.events)
        assert (
            messy.by_age(messy.declined, 12).tolist() == clean.by_age(clean.declined, 12).tolist()
        )
        assert messy.in_own_terms(13) == "2026-01-15"


def test_a_row_that_ends_with_its_default_makes_no_loan_look_younger(saved):
    ended = [ROWS[0].replace(",7,12", ",7,7"), *ROWS[1:]]
    whole, cut = (read(saved([HEADER, *rows]), "month").frame() for rows in (ROWS, ended))
    assert cut.equals(whole)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("e,true,5,,4,,,12", "order"),
        ("e,true,1,,2,6,5,12", "order"),
        ("e,true,1,,2,,5,12", "order"),
        ("e,true,1,,2,13,,12", "order"),
        (" b,true,1,,,,,12", "twice"),
        ("e,perhaps,1,,,,,12", "flag"),
        ("e,true,,,,,,12", "blank"),
    ],
)
def test_a_fault_names_its_line(saved, row, cause):
    with pytest.raises(LogError) as caught:
        read(saved([HEADER, *ROWS, "", row]), "month")
    assert (caught.value.cause, caught.value.line, caught.value.key) == (cause, 7, "log")


def test_an_empty_arm_and_times_that_cannot_be_read_are_refused(saved):
    with pytest.raises(LogError) as caught:
        read(saved([HEADER, *ROWS[::2]]), "month")
    assert (caught.value.cause, caught.value.line) == ("empty_arm", 2)
    with pytest.raises(ar.InputError, match="line 6"):
        read(saved([HEADER, *ROWS, "e,true,2025-01-01,,,,,12"]), "month")
    either_way = ["a,1,01/02/2025,,,,,03/04/2025", "b,0,01/02/2025,,,,,03/04/2025"]
    with pytest.raises(ar.InputError) as caught:
        read(saved([HEADER, *either_way]), "month")
    assert caught.value.key == "log"


def test_intervals_are_statsmodels():
    found = effects.on_people(np.array([[30], [12]]), np.array([400, 350]), 0)
    assert found[1:] == pytest.approx(confint_proportions_2indep(30, 400, 12, 350, "newcomb"))
    assert intervals.of_rare(3, 40)[1:] == pytest.approx(proportion_confint(3, 40, method="beta"))


def test_the_timing_of_defaults_is_the_one_that_values_a_loan():
    """With no interest or recovery, a defaulter's loss is the instalments that they never pay."""
    loans = ar.Loans(amount=1, term=12, rate=0, funding=0, recovery=0)
    bad, terms = np.array([0.1, 0.6]), np.array([12.0, 12.0])
    chances = np.diff(loans.defaulted_by(bad, terms, 12))
    assert chances.sum(axis=1) == pytest.approx(1)
    loss = loans.values(bad, terms, np.zeros(2), 12).loss
    assert bad * (chances @ (1 - np.arange(12) / 12)) == pytest.approx(loss)


def test_young_loans_are_censored_and_the_extra_are_told_from_the_rest():
    """A tenth get a loan anyway, and a fifth of those go bad. The offer adds as many, at 30%."""
    random, people = np.random.default_rng(0), 200_000
    offered, kind = np.arange(people) % 2 == 0, random.random(people)
    lent = kind < np.where(offered, 0.2, 0.1)
    chance = np.where(kind < 0.1, 0.2, 0.3)
    booked = np.where(lent, random.integers(2, 19, people), np.nan)
    timing = TIMING[np.rint(chance * 20).astype(int)]
    defaulted = booked + (timing < random.random((people, 1))).sum(axis=1)
    defaulted[random.random(people) > chance] = np.nan
    events = np.column_stack([booked, booked, booked, defaulted])
    log = Log(offered, np.ones(people), events, np.full(people, 99.0)).as_of(18)
    found = {row["outcome"]: row for row in effects.table(log, TIMING)}
    assert found["defaulted"]["control"] / found["booked"]["control"] < 0.07
    assert found["bad_rate"]["control"] == pytest.approx(0.2, abs=0.02)
    extra = found["extra_bad_rate"]
    assert 0.24 < extra["low"] < 0.3 < extra["high"] < 0.36


def test_only_the_planned_look_is_held_to_95_percent():
    events = np.full((2_000, 4), np.nan)
    events[:70, 2] = events[1_000:1_045, 2] = 3  # a p-value of about 0.02
    log = Log(np.arange(2_000) < 1_000, np.ones(2_000), events, np.full(2_000, 6.0))
    shown = [effects.shows_effect(log, planned) for planned in (2, 4, 6, 12)]
    assert shown == [False, True, True, False]


def test_each_band_gets_its_share_and_each_person_the_same_chance():
    scores = np.random.default_rng(0).normal(size=200)
    draws = np.array([within_bands(scores, 0.3, seed) for seed in range(400)])
    assert (draws[:, scores.argsort()].reshape(400, 10, 20).sum(axis=2) == 6).all()
    assert np.abs(draws.mean(axis=0) - 0.3).max() < 0.09
    assert (within_bands(scores, 0.3, 7) == draws[7]).all()
