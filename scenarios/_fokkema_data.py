"""The data of Fokkema and others (2024), their chances of the favourable label, and their figures.

Those chances are the ones from which they draw new labels, and are not quite the data's own.
"""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.datasets import make_circles, make_moons

# Error rates before and after recourse, from HiddeFok/consequences-of-recourse at e0f2788.
PUBLISHED = {
    ("moons", "logistic"): (0.13, 0.33),
    ("moons", "boosting"): (0.08, 0.30),
    ("moons", "network"): (0.04, 0.26),
    ("circles", "logistic"): (0.51, 0.34),
    ("circles", "boosting"): (0.19, 0.26),
    ("circles", "network"): (0.16, 0.18),
    ("gaussians", "logistic"): (0.14, 0.32),
    ("gaussians", "boosting"): (0.13, 0.33),
    ("gaussians", "network"): (0.11, 0.35),
}
_GAUSSIANS = [multivariate_normal([x, 0], [[1, r], [r, 1]]) for x, r in ((-1, 0.8), (1, -0.3))]


def _arc(turns):
    angles = np.linspace(0, 2 * np.pi * turns, 200)
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _nearer(people, curves):
    bad, good = (np.exp(-cdist(people, curve) / 0.08).sum(axis=1) for curve in curves)
    return good / (good + bad)


def moons(people):
    return _nearer(people, (_arc(0.5), [1, 0.5] - _arc(0.5)))


def circles(people):
    return _nearer(people, (_arc(1), 0.8 * _arc(1)))


def gaussians(people):
    bad, good = (x.pdf(people) / np.sqrt(np.linalg.det(x.cov)) for x in _GAUSSIANS)
    return np.atleast_1d(good / (good + bad))


SETS = {chance.__name__: chance for chance in (moons, circles, gaussians)}


def sample(name, seed):
    """4,000 rows to train on, and 1,000 to test."""
    if name == "moons":
        rows, labels = make_moons(5_000, noise=0.2, random_state=seed)
    elif name == "circles":
        rows, labels = make_circles(5_000, noise=0.2, factor=0.6, random_state=seed)
    else:
        random, labels = np.random.default_rng(seed), np.arange(5_000) % 2
        bad, good = (x.rvs(5_000, random) for x in _GAUSSIANS)
        rows = np.where(labels[:, None], good, bad)
    return pd.DataFrame(rows, columns=["u", "v"]).assign(y=labels, test=np.arange(5_000) >= 4_000)
