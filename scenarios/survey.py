"""Which generator shifts the world least for its cost? A scenario file asks it of your data."""

from pathlib import Path

import _survey_output as output
import numpy as np
import pandas as pd
from _common import parse, parser
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

import abm_recourse as ar

SETS = ["lending", "german", "gmsc", "adult", "overlapping", "balanced_clusters"]
KINDS = [
    *("wachter", "exact", "thesis_wachter", "growing_spheres", "cem", "probe", "roar", "dice"),
    *("dice_random", "gravitational", "claproar", "revise", "clue", "face", "collective"),
]
WITH_MODEL_TERM = "collective + model term"
# The setting by which each one buys its benefit. Wachter has none, so the lender adds a margin.
SWEEPS = {
    "wachter": ("institution.margin", [0, 0.1, 0.2, 0.3, 0.4]),
    "probe": ("generator.invalidation_rate", [0.45, 0.35, 0.2, 0.05, 0.005]),
    "roar": ("generator.radius", [0.03, 0.06, 0.1, 0.15, 0.22]),
    "dice": ("generator.proximity", [8, 3, 0.5, 0.1]),
    "gravitational": ("generator.distance", [0.6, 0.4, 0.3, 0.2, 0.1]),
    "claproar": ("generator.distance", [0.4, 0.2, 0.1, 0.05]),
    "revise": ("generator.distance", [2, 0.5, 0.2, 0.05]),
    "clue": ("generator.weight", [0.1, 1, 4]),
    "cem": ("generator.weight", [5, 1, 0.3, 0.1]),
    "face": ("generator.margin", [0.01, 0.5, 1, 1.5]),
    "collective": ("generator.weight", [0.3, 1.5, 5, 20, 60]),
    WITH_MODEL_TERM: ("generator.weight", [1.5, 5, 20, 60]),
}
# These are read in the world with recourse, and the effects beside its control.
LEVELS = ["success_rate", "cost", "reliability", "true_gain", "detectability"]
EFFECTS = ["bad_rate", "domain_excess", "domain_mmd"]
TWINS = ["swap_in", "swap_out", "twin_tightening", "twin_disagreement"]


def detectability(model):
    """A classifier two-sample test: a forest's out-of-bag AUC at telling accepted movers from
    the step-0 favourable rows of those who never moved. 0.5 means that it cannot."""
    if model.running:
        return np.nan
    people = model.outcomes()
    movers = people.acted & people.accepted
    natives = ~people.acted & people.favourable
    if min(movers.sum(), natives.sum()) < 5:
        return np.nan
    rows = model.encoding.encode(model.people.rows[people.index[movers | natives]])
    forest = RandomForestClassifier(50, min_samples_leaf=3, oob_score=True, random_state=model.seed)
    moved = movers[movers | natives]
    return roc_auc_score(moved, forest.fit(rows, moved).oob_decision_function_[:, 1])


def measured(scenario):
    names = ["success_rate", "cost", "reliability", "refit_disagreement", *EFFECTS]
    names += ["true_gain"] * (scenario.label_rule(scenario.data.build()) == "truth")
    custom = {"detectability": detectability}
    return scenario.updated(
        {"metrics.names": names, "metrics.custom": custom, "metrics.ledger_features": False}
    )


def built_in(name, classifier, quick):
    size = 150 if quick else 1000 if name in ("lending", "gmsc", "adult") else None
    # One in fifteen defaults in Give Me Some Credit, so a threshold of 0.5 rejects almost nobody.
    policy = ar.Policy(threshold=0.9 if name == "gmsc" else 0.5)
    data = ar.data.load(name, size=size, protected=[])
    return ar.Scenario(
        data=data, classifier=classifier, institution=policy, steps=3 if quick else 10
    )


def run(scenario, vary, folder, given):
    results = ar.Study(measured(scenario), vary, given.seeds).run(folder, workers=given.workers)
    if len(results.failures):  # the generators would no longer be compared on the same seeds
        raise ar.InputError(f"some runs failed. The first: {results.failures.cause.iloc[0]}")
    return results


def last_step(results):
    """A row for each cell and seed, and a column for each measure."""
    keys = [*results.varied, "seed"]

    def last(rows, names):
        return rows.drop_duplicates(keys, keep="last").set_index(keys).filter(names)

    times = results.timings.query("world == 'recourse'").set_index(keys)
    columns = [
        last(results.metrics.query("world == 'recourse'"), LEVELS),
        last(results.metrics.query("world == 'control'"), ["refit_disagreement"]),
        last(results.differences, EFFECTS + TWINS),
        # How far past the bar advice lands matters as much to model shift as where it comes from.
        results.ledger.eval("overshoot = probability - threshold").groupby(keys).overshoot.mean(),
        (1000 * times.seconds_per_counterfactual).rename("ms"),
    ]
    return pd.concat(columns, axis=1)


def with_resamples(results, measures):
    """The measures of each run, beside those of the same run on a resample of the table."""
    own = measures(results)
    again = measures(results.resamples) if results.resamples else own[:0]
    return own.join(again.add_suffix(output.RESAMPLED))


def common_costs(ledger):
    """The cost of the first step's requests that every generator answered.

    Until somebody acts, all worlds have the same people, requests and classifier. A generator that
    answers only the easy requests would look cheap on its own.
    """
    answered = ledger.query("step == 1 and status == 'found'")
    costs = answered.pivot(index=["seed", "person"], columns="generator", values="cost").dropna()
    by_run = costs.melt(ignore_index=False).groupby(["generator", "seed"]).value
    return pd.DataFrame({"common_mean": by_run.mean(), "common_median": by_run.median()})


def compare(scenario, folder, given):
    """Every generator that can work in this scenario. Each one that cannot is named."""
    dataset = scenario.data.build()
    working = []
    for generator in KINDS:
        try:
            scenario.updated({"generator": generator}).check(dataset)
            working.append(generator)
        except ar.InputError as error:
            print(f"Left out: {error}")
    results = run(scenario, {"generator": working}, folder, given)
    return with_resamples(results, lambda x: last_step(x).join(common_costs(x.ledger)))


def survey(given):
    sets = SETS[:1] if given.quick else SETS
    classifiers = ["logistic"] if given.quick else ["logistic", "ensemble"]
    tables = {}
    for classifier in classifiers:
        for name in sets:
            scenario = built_in(name, classifier, given.quick)
            tables[name, classifier] = compare(scenario, given.out / f"{name}-{classifier}", given)
    return pd.concat(tables, names=["data", "classifier"])


def sweep(given):
    tables = {}
    for name in ("lending", "german"):
        for kind, (key, values) in SWEEPS.items():
            damped = kind == WITH_MODEL_TERM
            generator = ar.generators.Collective(model_weight=0.5) if damped else kind
            scenario = built_in(name, "logistic", given.quick).updated({"generator": generator})
            results = run(scenario, {key: values}, given.out / f"{name}-sweep", given)
            tables[name, kind, key] = with_resamples(results, last_step).rename_axis(
                ["value", "seed"]
            )
    return pd.concat(tables, names=["data", "generator", "setting"])


def main():
    arguments = parser(__doc__, seeds=5)
    arguments.add_argument("file", nargs="?", type=Path, help="a scenario file of your own")
    arguments.add_argument("--sweep", action="store_true", help="compare at equal cost instead")
    given = parse(arguments)
    try:
        if given.sweep:
            return output.report_sweep(sweep(given), given.out)
        if given.file:
            table = compare(ar.Study.from_file(given.file).scenario, given.out / "own", given)
            table = pd.concat(
                {(given.file.stem, "your classifier"): table}, names=["data", "classifier"]
            )
        else:
            table = survey(given)
    except ar.InputError as error:
        arguments.error(str(error))
    output.report_survey(table, given.out)


if __name__ == "__main__":
    main()
