"""How often a 95% interval from one file covers the figure of the population that it came from.

Files of 1,000 people are drawn from `lending`, and each gets a study that knows only its rows. The
figure to cover is the mean over all the files. An interval needs to be as wide as 1.96 standard
deviations of the files' estimates, either way. Arguments: any of the cases; all without one.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd

import abm_recourse as ar

METRICS = ["accept_rate", "bad_rate", "profit"]
EVERYONE = {"behaviour": {"request": 1, "uptake": 1}}


def scenario(file, settings):
    table = ar.data.load("lending", size=1_000).rows(seed=file)
    data = ar.data.from_frame(table, target="repaid", favourable=1, immutable=["age", "group"])
    usual = {"classifier": "logistic", "institution": {"retrain_every": 0}, "steps": 4}
    money = {"amount": 1_000, "gain": 0.1, "loss": 0.2}
    return ar.Scenario(data=data, money=money, metrics=METRICS, **usual | settings)


def study(settings, file):
    """One study of 40 seeds, and its first five as a study of their own."""
    config = scenario(file, settings)
    seeds = range(40 * file, 40 * file + 40)  # or all the files would share their luck
    results = ar.Study(config, seeds=seeds).run()
    few = ar.Study(config, seeds=seeds[:5]).run(results.save(results.path / "few"))
    rows = []
    for each in (few, results):
        for metric in METRICS:
            effect, low, high, count = each.curve(metric).iloc[0]
            alone = ar.interval(each.differences.query("step == 4")[metric])
            rows.append((f"{count:.0f} seeds, {metric}", effect, low, high, alone["high"] - effect))
    return rows


def decision(file):
    """With one policy to choose, so that every file estimates the same figures."""
    chosen = ar.Decision(
        scenario(file, {}),
        levers={"institution.margin": [0.05]},
        unknowns={"behaviour.uptake": {"low": 0.1, "high": 0.6}},
        maximise="profit",
        runs=110,
        draws=1,
        seed=file,
    ).run()
    rows = chosen.comparison.set_index(["policy", "by"])
    gap = ["difference", "difference_low", "difference_high"]
    return [
        ("profit", *rows.loc["chosen", "mean"][["value", "low", "high"]], np.nan),
        ("its worst tenth", *rows.loc["chosen", "worst"][["value", "low", "high"]], np.nan),
        ("gain over no advice", *rows.loc["no_advice", "mean"][gap], np.nan),
    ]


CASES = {
    "usual": partial(study, {}),
    "everyone": partial(study, EVERYONE),
    "retrained": partial(study, {"institution": {"retrain_every": 1}}),
    "decision": decision,
}


def main(files=100):
    for case in sys.argv[1:] or CASES:
        with ProcessPoolExecutor(2) as pool:
            rows = [row for found in pool.map(CASES[case], range(files)) for row in found]
        table = pd.DataFrame(rows, columns=["figure", "value", "low", "high", "of_seeds"])
        for figure, found in table.groupby("figure", sort=False):
            true = found.value.mean()
            covered = ((found.low <= true) & (true <= found.high)).mean()
            width = (found.high - found.low).mean() / (2 * 1.96 * found.value.std())
            text = f"{case}, {figure}: covers {covered:.0%} (90), {width:.2f} times as wide (2)"
            if found.of_seeds.notna().all():
                text += f"; seeds alone {((found.value - true).abs() <= found.of_seeds).mean():.0%}"
            print(text, flush=True)


if __name__ == "__main__":
    main()
