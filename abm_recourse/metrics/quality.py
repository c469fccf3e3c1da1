"""The quality of pieces of advice, one value each."""

import numpy as np

from abm_recourse.arrays import Floats, pieces
from abm_recourse.classifiers.base import Fitted
from abm_recourse.data.features.encoding import Encoding
from abm_recourse.data.features.schema import Schema, changed


def distances(encoding: Encoding, before: Floats, advised: Floats) -> dict[str, Floats]:
    """In scaled units, over the features that people act on. A category is one feature."""
    sizes = np.ascontiguousarray(encoding.changes(before, advised).T[encoding.schema.mutable])
    return {
        "chebyshev": sizes.max(axis=0),
        "taxicab": sizes.sum(axis=0),
        "euclidean": np.sqrt(np.square(sizes).sum(axis=0)),
    }


def redundancy(
    classifier: Fitted, schema: Schema, bars: Floats, before: Floats, advised: Floats
) -> Floats:
    """How many changes could each be undone alone, with the advice still valid."""
    people, features = np.nonzero(changed(before, advised) & schema.mutable)
    valid = np.empty(len(people), dtype=bool)
    for piece in pieces(len(people), before.shape[1]):
        own, undone = before[people[piece]], advised[people[piece]]
        cells = np.arange(len(own)), features[piece]
        undone[cells] = own[cells]
        scores = classifier.score(schema.carry_out(own, schema.follow(own, undone)))
        valid[piece] = scores > bars[people[piece]]
    return np.bincount(people, valid, minlength=len(before)).astype(float)


def invalidation(
    classifier: Fitted, bars: Floats, before: Floats, advised: Floats, noise: Floats
) -> Floats:
    """The share of noisy copies that are rejected. Each draw is used with both signs.

    `noise` is (person, draw, changeable numeric feature), in scaled units.
    """
    parts = pieces(len(before), 2 * noise.shape[1] * before.shape[1])
    if len(parts) > 1:
        shares = [invalidation(classifier, bars[x], before[x], advised[x], noise[x]) for x in parts]
        return np.concatenate(shares)
    encoding = classifier.encoding
    schema = encoding.schema
    noisy = schema.numeric & schema.mutable
    shifts = np.zeros((*noise.shape[:2], advised.shape[1]))
    shifts[..., noisy] = noise
    shifts *= schema.can_slip(before, advised)[:, None]
    copies = encoding.blur(advised[:, None], np.hstack([shifts, -shifts]))
    actions = copies.reshape(-1, advised.shape[1])
    scores = classifier.score(schema.carry_out(before.repeat(copies.shape[1], axis=0), actions))
    return np.asarray((scores.reshape(copies.shape[:2]) <= bars[:, None]).mean(axis=1))
