"""What arithmetic leaves behind in a computed column is no scale."""

import numpy as np
import pandas as pd
import pytest

from abm_recourse.data import from_frame
from abm_recourse.data.features.encoding import Encoding

random = np.random.default_rng(1)
BILLED, PAID = random.uniform(100, 900, (2, 200)).round(2)
OWED = np.where(random.random(200) < 0.2, random.lognormal(8, 1, 200).round(2), 0)


def fitted(column, scaling):
    table = pd.DataFrame({"x": column, "billed": BILLED, "y": [0, 1] * 100})
    dataset = from_frame(table, target="y", favourable=1, codes={}).build()
    return Encoding.fit(dataset.schema, dataset.people.rows, scaling).scale[0], dataset.notes


@pytest.mark.parametrize("scaling", ["robust", "minmax"])
@pytest.mark.parametrize("exact", [OWED, OWED + 99.9, 0 * OWED, 0 * OWED + 99.9])
@pytest.mark.parametrize("size", [1, 1000])
def test_a_computed_column_is_scaled_as_the_exact_one(exact, size, scaling):
    computed = (BILLED * size + PAID + 0.1 + exact * size) - BILLED * size - PAID - 0.1
    assert (computed != exact * size).mean() > 0.5
    scale, notes = fitted(exact * size, scaling)
    assert fitted(computed, scaling) == (pytest.approx(scale), notes)


@pytest.mark.parametrize(
    "column", [PAID * 1e-15, PAID / 1000 + 1e9, np.append(PAID[1:] / 1000, 999_999_999_999)]
)
def test_tiny_units_an_offset_and_an_outlier_are_no_residue(column):
    assert fitted(column, "robust") == (np.median(np.abs(column - np.median(column))), ())
