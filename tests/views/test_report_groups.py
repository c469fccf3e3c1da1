import numpy as np
import pytest
from scipy import stats

from abm_recourse.views.report import groups


def test_a_gap_is_one_mean_less_the_other_even_if_a_group_is_seen_in_one_seed():
    first = np.array([1, 2 / 3, 1])
    lone = groups.gap(np.array([0.5, np.nan, np.nan]), first)
    assert lone["effect"] == pytest.approx(0.5 - 8 / 9)
    assert lone["seeds"] == 1 and np.isnan(lone["low"])

    other = np.array([0.5, 0.4, 0.7])
    paired = groups.gap(other, first)
    expected = stats.ttest_rel(other, first).confidence_interval()
    assert (paired["low"], paired["high"]) == pytest.approx(expected)
