import pytest

from abm_recourse.views import words
from abm_recourse.views.names import told
from abm_recourse.views.period import Period
from abm_recourse.views.words import about


@pytest.mark.parametrize(
    ("cell", "name"),
    [
        ({"behaviour.uptake.f": 0.9, "changes.0.step": 3}, "uptake 90% for f and change at step 3"),
        ({"changes.1.institution.guarantee": 2}, "guarantee 2 months after change 2"),
        ({"behaviour.types.keen.share": 0.2}, "share 0.2 of type keen"),
        ({"population.drift.a.b": 1, "data.name": "german"}, "drift 1 for a.b and data german"),
        ({"generator.noise": 1, "behaviour.noise": 2}, "generator noise 1 and noise 2"),
        ({"metrics.noise": 1, "behaviour.noise": 2}, "metrics.noise 1 and behaviour.noise 2"),
    ],
)
def test_a_cell_has_a_name_that_can_be_read(cell, name):
    assert told(cell, Period("month")) == name


def test_numbers_keep_what_tells_them_apart():
    assert words.values(41250.2, 41250.4, None) == ["41,250.2", "41,250.4", "missing"]
    assert words.values(0.000012341, 100) == ["0.00001234", "100"]
    assert words.share(0.00002) == "0.002%"
    wide = {"mean": 0.9, "low": 0.3, "high": 1.5, "seeds": 2}
    assert words.estimate(wide, about("reliability"))[:2] == ("90.0%", "30.0% to 100.0%")
    row = {"effect": -0.031, "low": -0.07, "high": 0.008, "seeds": 5}
    found = words.estimate(row, about("accept_rate"))
    assert found == ("−3.1 points", "−7.0 to +0.8", -0.031, 5, False)


def test_a_year_has_no_comma():
    assert words.values(2014, 2016.0) == ["2014", "2016"]
    assert words.span([1990.0, "inf"]) == "1990 to ∞"
    assert words.values(9500, 12500, "a,b") == ["9,500", "12,500", "a,b"]


@pytest.mark.parametrize(
    ("metric", "low", "high", "interval", "clear"),
    [
        (about("accept_rate"), 0.01, 0.03, "+1.0 to +3.0", True),
        (about("accept_rate"), 0.02, 0.02, "", False),
        (about("twin_disagreement"), -0.01, 0.05, "0% to 5.0%", False),
        (about("twin_disagreement"), 0.01, 0.03, "1.0% to 3.0%", False),
        (about("domain_mmd_unfavourable"), 0.01, 0.03, "+0.0100 to +0.0300", False),
        (about("accept_rate", own=["accept_rate"]), 0.01, 0.03, "+0.0100 to +0.0300", True),
    ],
)
def test_only_a_signed_effect_with_an_interval_can_be_clear(metric, low, high, interval, clear):
    found = words.estimate({"effect": 0.02, "low": low, "high": high, "seeds": 5}, metric)
    assert (found.interval, found.clear) == (interval, clear)
