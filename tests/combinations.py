"""Small worlds with random combinations of mechanisms."""

import numpy as np
import pandas as pd
from paper import GoTo, Line

import abm_recourse as ar

# A world takes at most one setting from each row.
CHOICES = [
    [{"behaviour.pace": 0.15}, {"behaviour.pace": {"a": 0.05}}],
    [{"behaviour.delay": 1}, {"behaviour.reconsider": 0.6}],
    [{"behaviour.effort": 0.7}, {"behaviour.noise": 0.1}],
    [{"behaviour.patience": 2}, {"behaviour.budget": 1.5}],
    [{"behaviour.copy_peers": 0.7}, {"behaviour.choice": "random"}],
    [{"institution.accept_rate": 0.4}, {"institution.capacity": 9}],
    [{"institution.guarantee": 3}, {"institution.margin": 0.05}],
    [{"institution.retrain_on_drift": 0.02}, {"institution.retrain_on_accuracy_loss": 0.02}],
    [{"institution.window": 2}, {"institution.train_on": "history"}],
    [{"institution.label_delay": 1}, {"institution.labels_for": "accepted"}],
    [{"population.entrants": 3}],
    [{"population.leave_accepted": 0.3}, {"population.leave_rejected": 0.3}],
    [{"population.drift": {"x": 4.5}}, {"population.drift": {"x": -4.5, "n": 0.5}}],
]
NAMES = ["people", "requested", "reliability", "disagreement", "accuracy", "time_to_acceptance"]


def random_scenario(seed):
    random, count = np.random.default_rng(seed), 24
    x, n = random.uniform(1, 100, count), random.integers(1, 9, count).astype(float)
    frame = pd.DataFrame({"x": x, "n": np.where(random.random(count) < 0.2, np.nan, n)})
    frame = frame.assign(level=["u", "v", "w"] * 8, ratio=x / frame.n, g=["a", "b"] * 12)
    frame["y"] = np.digitize(x + random.normal(0, 20, count), [50])
    rules = {"increase_only": ["x"], "decrease_only": ["n"], "ratio": {"ratio": ("x", "n")}}
    data = ar.data.from_frame(
        frame, target="y", favourable=1, group="g", ignore=["g"], scaling="minmax", **rules
    )
    first, later = {}, {"step": 3}
    for row in CHOICES:
        for settings, chance in ((first, 0.6), (later, 0.15)):
            if random.random() < chance:
                settings |= row[random.integers(len(row))]
    return ar.Scenario(
        data=data,
        classifier=Line(later_cut=random.choice([50, 68])),
        generator=GoTo(options=((65, 2), (80, 1, 2))),
        behaviour={"request": 0.7, "uptake": 0.7},
        changes=[later],
        metrics=NAMES,
        steps=6,
    ).updated(first)
