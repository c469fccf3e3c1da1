"""Finding a column that is the ratio of two others."""

from itertools import permutations

import numpy as np

from abm_recourse.arrays import Floats
from abm_recourse.data.dataset import Dataset


def is_ratio(own: Floats, above: Floats, below: Floats) -> bool:
    """Whether most rows have `own` = `above` / `below`, but for rounding."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = above / below
    known = np.isfinite(ratio + own) & (ratio != 0)
    own, ratio = own[known], ratio[known]
    near = np.isclose(own, ratio, rtol=0.02, atol=0)
    near |= np.any([np.isclose(own, ratio.round(places)) for places in range(4)], axis=0)
    return bool(2 * near.sum() >= len(near))


def likely_ratio(dataset: Dataset) -> dict[str, list[str]]:
    """A feature that is the ratio of two others, if one is found among the first few numbers."""
    schema, rows = dataset.schema, dataset.schema.without_codes(dataset.people.rows[:200])
    varied = [at for at in np.flatnonzero(schema.numeric) if len(set(rows[:, at])) > 20][:12]
    # If a = b / c, then c = b / a too. The ratio is likelier the one with the smaller values.
    varied.sort(key=lambda at: np.abs(schema.features[at].span).max())
    for own, *sources in permutations(varied, 3):
        values = rows[:, [own, *sources]]
        values = values[(np.abs(values) > 0).all(axis=1)]
        if schema.mutable[own] and len(set(values[:, 0])) > 10 and is_ratio(*values.T):
            return {schema.names[own]: [schema.names[at] for at in sources]}
    return {}
