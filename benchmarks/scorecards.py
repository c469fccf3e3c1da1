"""`exact` on a scorecard of nine binned features, beside the last release: time and costs.

The time is that of one call for all the people, and includes reading the bins from the model.
"""

import time
import warnings

import numpy as np
import pandas as pd
from release import beside


def model(library, names):
    from sklearn.linear_model import LogisticRegression

    if library == "optbinning":
        from optbinning import BinningProcess, Scorecard

        return Scorecard(BinningProcess(names, max_n_bins=6), LogisticRegression())
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import KBinsDiscretizer

    return make_pipeline(KBinsDiscretizer(6, strategy="uniform"), LogisticRegression())


def problem(library, people, rules):
    import abm_recourse as ar
    from abm_recourse.generators.problem import Problem, Reference
    from abm_recourse.streams import Streams

    try:
        from abm_recourse.data.features.encoding import Encoding
    except ImportError:  # where the release has it
        from abm_recourse.data.encoding import Encoding

    random = np.random.default_rng(0)
    values = random.uniform(0, 100, (5_000, 9))
    frame = pd.DataFrame(values, columns=[f"x{at}" for at in range(9)])
    frame = frame.astype(dict.fromkeys(frame.columns[::2], int))
    good = (values - 50) @ np.linspace(0.01, 0.04, 9) + random.logistic(size=len(frame)) > 0
    dataset = ar.data.from_frame(frame.assign(y=good), target="y", favourable=True, **rules).build()
    rows, labels = dataset.people.rows, dataset.people.labels
    training = ar.classifiers.Training(rows, labels, dataset, Encoding.fit(dataset.schema, rows), 0)
    fitted = ar.classifiers.Estimator(model=model(library, list(frame))).fit(training)
    declined = np.flatnonzero(fitted.score(rows) <= 0)[:people]
    return Problem(rows[declined], declined, fitted, 0.0, Reference(rows, good), Streams(0))


def advice(library, people, rules):
    """Processor time for each person, and their costs."""
    from abm_recourse.generators import Exact
    from abm_recourse.generators.base import advise

    warnings.simplefilter("ignore")
    advise(Exact(), problem("scikit-learn", 2, rules))  # loads the compiled loops
    posed = problem(library, people, rules)
    began = time.process_time()
    costs = advise(Exact(), posed).costs[:, 0]
    return (time.process_time() - began) / len(costs), costs.tolist()


CASES = {
    "optbinning's Scorecard": ("optbinning", 1_000, {}),
    "scikit-learn's bins": ("scikit-learn", 1_000, {}),
    "with a link, and three changes at most": (
        "scikit-learn",
        300,
        {"rises_with": {"x0": "x8"}, "max_features": 3},
    ),
}

if __name__ == "__main__":
    for title, (library, people, rules) in CASES.items():
        ((then, before),), ((now, after),) = beside(
            advice, library=library, people=people, rules=rules
        )
        same = np.isclose(after, before, rtol=1e-4).sum()  # the release's solver is exact to that
        dearer = np.greater(after, np.multiply(before, 1 + 1e-9)).sum()
        print(f"{title}: {then / now:.0f} times as fast as the release (at least 20)")
        print(f"  {1e3 * now:.3f} ms a person against {1e3 * then:.2f} ms")
        print(
            f"  the same cost for {same:,} of {len(after):,} people, and a higher one for {dearer}"
        )
