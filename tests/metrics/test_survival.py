import numpy as np
import pytest
from scipy.stats import CensoredData, ecdf

from abm_recourse.metrics import survival


def time_to_event(durations, observed, horizon):
    counts = (np.bincount(durations, x, horizon + 1) for x in (observed, ~observed))
    return survival.time_to_event(*counts, horizon)


pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("horizon", [0, 1, 7, 11, 30])
def test_censored_times_match_scipy(horizon):
    generator = np.random.default_rng(0)
    durations, observed = generator.integers(0, 12, 500), generator.random(500) < 0.6
    curve = ecdf(CensoredData.right_censored(durations, ~observed)).sf
    expected = curve.evaluate(np.arange(horizon) + 0.5).sum(), float(curve.evaluate(horizon))
    assert time_to_event(durations, observed, horizon) == pytest.approx(expected, abs=1e-12)


def test_without_censoring_it_is_the_mean_of_capped_times():
    result = time_to_event(np.array([0, 1, 4, 9]), np.ones(4, bool), 4)
    assert result == pytest.approx(((0 + 1 + 4 + 4) / 4, 1 / 4))


def test_people_who_never_finish_wait_for_the_whole_horizon():
    assert time_to_event(np.array([2, 5]), np.zeros(2, bool), 5) == (5, 1)


def test_nobody_gives_nan():
    assert np.isnan(time_to_event(np.empty(0, int), np.empty(0, bool), 5)).all()
