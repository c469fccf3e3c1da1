"""A world small enough to work out on paper.

Ten people have x = 0, 10, 20, 30, 40, 60, 70, 80.5, 90, 100, so a unit of cost is 100 of x. The
classifier accepts x > 50, everyone rejected asks and acts, and the advice is "go to x = 60".
Labels agree with the classifier, but for a defaulter at x = 90, who keeps both labels in the data.
"""

import numpy as np
import pandas as pd

import abm_recourse as ar
from abm_recourse.classifiers import Classifier, Fitted
from abm_recourse.generators import Generator

X = [0.0, 10.0, 20.0, 30.0, 40.0, 60.0, 70.0, 80.5, 90.0, 100.0]
Y = [0, 0, 0, 0, 0, 1, 1, 1, 0, 1]


class _FittedLine(Fitted):
    def __init__(self, training, cut, slope):
        super().__init__(training)
        self.cut, self.slope = cut, slope
        self.trained_on = sorted(zip(training.rows[:, 0], training.labels, strict=True))

    def logits(self, rows):
        return np.column_stack([np.zeros(len(rows)), (rows[:, 0] - self.cut) * self.slope])


class Line(Classifier):
    """Accepts x > 50 at first, and x > `later_cut` once retrained."""

    later_cut: float = 50.0
    later_slope: float = 0.1

    def fit(self, training, previous=None):
        if training.step:
            return _FittedLine(training, self.later_cut, self.later_slope)
        return _FittedLine(training, 50.0, 0.1)


class GoTo(Generator):
    """Each option sets the first features to the given values."""

    options: tuple[tuple[float, ...], ...] = ((60.0,),)

    def propose(self, problem):
        rows = np.repeat(problem.rows[:, None], len(self.options), axis=1)
        for option, values in enumerate(self.options):
            rows[:, option, : len(values)] = values
        return rows


def scenario(behaviour=None, institution=None, columns=None, rules=None, **settings):
    frame = pd.DataFrame({"x": X, **(columns or {}), "g": ["a", "b"] * 5})
    frame["y"] = Y
    layout = {"target": "y", "favourable": 1, "group": "g", "ignore": ["g"]}
    data = ar.data.from_frame(
        frame, **{**layout, "scaling": "minmax", "holdout": 0, **(rules or {})}
    )
    defaults = {"classifier": Line(), "generator": GoTo(), "steps": 3}
    asks = {} if "requests_per_step" in (behaviour or {}) else {"request": 1}
    return ar.Scenario(
        data=data,
        behaviour={**asks, "uptake": 1, **(behaviour or {})},
        institution=institution or {},
        **{**defaults, "metrics": {"permutations": 0}, **settings},
    )


def run(config, seed=0, **arguments):
    model = ar.RecourseModel(config, seed, **arguments)
    model.run_model()
    return model


def world(*arguments, **settings):
    return run(scenario(*arguments, **settings))


def metrics(model):
    return model.datacollector.get_model_vars_dataframe()


def xs(model):
    """Where the five who were rejected at first now stand."""
    return model.people.rows[:5, 0].round(9).tolist()


def outcomes(model, step=1):
    return model.ledger.frame().query("step == @step").outcome.tolist()


def lending(size=600, steps=6, metrics=("reliability", "share_acted", "disagreement"), **settings):
    """A quick world of realistic people."""
    settings.setdefault("classifier", "logistic")
    data = ar.data.load("lending", size=size)
    return ar.Scenario(data=data, steps=steps, metrics=metrics, **settings)
