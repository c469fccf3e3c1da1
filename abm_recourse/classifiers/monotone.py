"""Inputs for trees whose score must never fall as a feature moves in its permitted direction."""

import numpy as np

from abm_recourse.arrays import Floats, Ints, spaced
from abm_recourse.data.features.encoding import Encoding
from abm_recourse.data.features.links import consequences

_TRIED = 20_000  # people on whom a link is tried, to see which way it goes
_NUDGE = 1e-3  # in scaled units


class MonotoneInputs:
    """Encodes rows. The score must rise with a column whose sign is 1, and fall if it is -1.

    The flags of missing values and special codes have no sign, as nobody moves from or to those.
    """

    def __init__(self, encoding: Encoding, people: Floats) -> None:
        self._encoding = encoding
        signs, torn = _directions(encoding, people[spaced(len(people), _TRIED)])
        self._torn = encoding.first[torn]
        self.signs = np.append(signs[encoding.owner], np.zeros(len(encoding.gaps), dtype=int))
        self._ladders: list[Ints] = []  # for each ordered category, its columns from the top down
        for f in np.flatnonzero(signs * encoding.schema.rules.levels):
            levels = np.arange(encoding.schema.rules.levels[f])
            is_code = np.isin(levels, encoding.schema.features[f].codes)
            self.signs[encoding.first[f] + levels[is_code]] = 0
            self._ladders.append(encoding.first[f] + levels[~is_code][::-1])

    def __call__(self, rows: Floats) -> Floats:
        inputs = self._encoding.encode(rows)
        for columns in self._ladders:  # "this level" becomes "this level or a higher one"
            inputs[:, columns] = inputs[:, columns].cumsum(axis=1)
        inputs[:, self._torn] = 0
        return inputs


def _directions(encoding: Encoding, people: Floats) -> tuple[Ints, Ints]:
    """Each feature's sign, and the derived features that permitted moves take either way.

    The trees must not read those, or a move for the better could lower the score through them.
    """
    schema = encoding.schema
    signs = schema.merits
    rises, falls = signs > 0, signs < 0
    known = schema.known(people)
    sources = {source for link in schema.links for source in link.sources}
    with np.errstate(divide="ignore", invalid="ignore"):
        before = consequences(schema.links, people, people, known, smooth=True)
        for f in sources.intersection(np.flatnonzero(signs).tolist()):
            moved = people.copy()
            moved[:, f] += _NUDGE * signs[f] * encoding.scale[f]
            after = consequences(schema.links, people, moved, known, smooth=True)
            for derived, values in after.items():
                change = np.nan_to_num(values - before[derived], posinf=0, neginf=0)
                rises[derived] |= (change > 0).any()
                falls[derived] |= (change < 0).any()
    return rises.astype(int) - falls, np.flatnonzero(rises & falls)
