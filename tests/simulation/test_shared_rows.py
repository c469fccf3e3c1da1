"""Rows that are stored once read back as a plain array would give them."""

import numpy as np

from abm_recourse.simulation.per_person import RepeatedRows


def test_repeated_rows_read_back_and_take_less_room():
    random = np.random.default_rng(0)
    patterns = random.normal(size=(6, 3))
    patterns[[0, 1], 0] = np.nan
    patterns[2, 1:] = patterns[0, 1:]  # which differs from the first only where that has no value
    stored, plain = RepeatedRows(3), np.empty((0, 3))
    for _ in range(5):
        kinds = random.integers(6, size=40)
        rows = patterns[np.where(random.random(40) < 0.2, (kinds + 2) % 6, kinds)]
        stored.append(rows, kinds)
        plain = np.vstack([plain, rows])
        some = random.choice(len(plain), 3, replace=False)
        plain[some] = random.normal(size=(3, 3))
        stored.replace(some, plain[some])
    np.testing.assert_array_equal(stored[:], plain)
    assert len(stored._distinct) < len(plain) * 0.7
