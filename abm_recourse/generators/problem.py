"""What a generator is asked, and what it may know."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

import numpy as np
from scipy.special import ndtri

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.classifiers.base import Fitted
from abm_recourse.data.features.encoding import Encoding
from abm_recourse.data.features.schema import Schema
from abm_recourse.streams import Streams

# In log-odds. Advice must clear the bar by MARGIN, far above rounding error; searches stop at
# SAFE, so that the last check cannot undo their work.
MARGIN = 1e-3
SAFE = 2 * MARGIN

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class Reference:
    """Step-0 training rows (a sample, in a large population), and what was derived from them."""

    rows: Floats
    favourable: Mask
    _derived: dict[str, Any] = field(default_factory=dict)

    def once(self, name: str, build: Callable[[], Value]) -> Value:
        """Build something slow, such as an autoencoder, once for the whole run."""
        if name not in self._derived:
            self._derived[name] = build()
        return cast(Value, self._derived[name])


@dataclass(frozen=True, eq=False)
class Problem:
    """A batch of rejected people. Rows are in the user's units, with categories as positions."""

    rows: Floats
    people: Ints  # their numbers, which key their random draws
    classifier: Fitted
    bar: float  # the score, in log-odds, that advice must beat
    reference: Reference
    streams: Streams
    step: int = 0
    movers: Floats | None = None  # where earlier movers now stand (a sample, if they are many)
    rules: Encoding | None = None  # the classifier's encoding, with the lender's rules for advice
    disclosed: Mask | bool = True  # the features that may be named, frozen ones included

    @property
    def encoding(self) -> Encoding:
        return self.rules or self.classifier.encoding

    @property
    def schema(self) -> Schema:
        return self.encoding.schema

    @property
    def known(self) -> Mask:
        """Which of `rows` are neither missing nor a special code."""
        return self.schema.known(self.rows)

    def subset(self, which: Ints | slice) -> "Problem":
        """The same question for some of the people, by their positions."""
        rows = self.rows[which] if isinstance(which, slice) else self.rows.take(which, axis=0)
        return replace(self, rows=rows, people=self.people[which])

    def margin(self, rows: Floats) -> Floats:
        """f, the score less the bar, for rows of any leading shape."""
        flat = rows.reshape(-1, rows.shape[-1])
        scores = self.classifier.score(flat) if len(flat) else np.empty(0)
        return (scores - self.bar).reshape(rows.shape[:-1])

    def enforce(self, wanted: Floats) -> Floats:
        """The nearest permitted rows, for (person, feature) or (person, option, feature)."""
        return self.encoding.enforce(self.rows if wanted.ndim == 2 else self.rows[:, None], wanted)

    def uniform(self, name: str, *shape: int) -> Floats:
        """Keyed draws with shape (person, *shape)."""
        # The prefix keeps whatever name a user chooses apart from the world's own draws.
        return self.streams.uniform(f"generator: {name}", self.people, self.step, shape)

    def normal(self, name: str, *shape: int) -> Floats:
        return ndtri(self.uniform(name, *shape))
