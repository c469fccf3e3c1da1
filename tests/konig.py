"""Two models of König, Freiesleben and Grosse-Wentrup (2023), and the same as plain tables."""

from scipy.special import expit
from scipy.stats import norm

from abm_recourse import data

ROOTS = {"x1": norm(), "x2": (lambda x1: x1, norm())}
EQUATIONS = {
    "causal": ROOTS
    | {"x3": (lambda x1, x2: x1 + x2, norm(0, 0.1)), "y": lambda x1, x2, x3: expit(x1 + x2 + x3)},
    "noncausal": ROOTS
    | {"y": lambda x1, x2: expit(x1 + x2), "x3": (lambda x1, x2, y: x1 + x2 + y, norm())},
}


def model(name, size=2000, **settings):
    return data.from_equations(EQUATIONS[name], "y", size, **settings)


def table(source, seed=0):
    dataset = source.build(seed)
    frame = dataset.schema.frame(dataset.people.rows)
    return frame.assign(**{dataset.target: dataset.people.labels})
