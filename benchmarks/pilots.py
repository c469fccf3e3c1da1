"""Whether a pilot's intervals, power, tests and check of fit hold, in real runs of the model.

The lender has natural change, so that the control gets loans too, and near misses are likelier to
act. Arguments are the number of rehearsals, and a folder in which to keep the plan.
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from statsmodels.stats.proportion import confint_proportions_2indep, power_proportions_2indep

import abm_recourse as ar
from abm_recourse.pilots import designs, effects
from abm_recourse.pilots.forecast import spread_out
from abm_recourse.pilots.log import read

UPTAKE, REAL = "behaviour.uptake", "truth.real"
UNKNOWNS = {UPTAKE: {"low": 0.05, "high": 0.6}, REAL: {"low": 0, "high": 1}}
STEPS, PEOPLE, SMALL = 12, 8_000, 400


def lender():
    data = ar.data.load("lending", size=2_000, immutable=["age", "group", "housing", "app_logins"])
    drawn = data.build()
    debts = drawn.schema.frame(drawn.people.rows)["debt"].to_numpy()[:, None]
    debts = debts * np.random.default_rng(0).lognormal(0, 0.15, (len(debts), 3)).cumprod(axis=1)
    person, month = np.indices(debts.shape).reshape(2, -1)
    past = pd.DataFrame({"person": person, "month": month, "debt": debts.ravel().round()})
    return ar.Scenario(
        data=data,
        classifier="logistic",
        loans=ar.Loans(amount=5_000, term=12, rate=0.3),
        steps=STEPS,
        behaviour={"halving_cost": 1.0, "reapply": 0.1},
        institution={"margin": 0.12, "offer_within": 0.3},
        population={"natural": {"frame": past, "person": "person", "time": "month"}},
        money={"advice_cost": 2, "fixed_cost": 100},
    )


def percent(hits):
    return f"{np.mean(hits):.1%} of {len(hits):,}"


def planted(plan, count):
    """Each log also serves at half its length, and as a small pilot of its first people."""
    random, rows = np.random.default_rng(1), []
    for seed in range(count):
        values = {key: random.uniform(x["low"], x["high"]) for key, x in UNKNOWNS.items()}
        log = plan.rehearse(values, PEOPLE, STEPS, seed)
        early = read(log, "month").as_of(STEPS // 2).frame()
        row = {}
        for name, part in (("", log), (", halfway", early), (f", {SMALL} people", log[:SMALL])):
            learned = plan.fit(part)
            row[f"flagged{name} (at most 5%)"] = learned.verdict == "misfit"
            for key, value in values.items():
                ends = learned.unknowns.reindex([key]).iloc[0]
                row[f"{key} covered{name} (90% to 99%)"] = ends.low <= value <= ends.high
        rows.append(row)
    for name, hits in pd.DataFrame(rows).items():
        print(f"{name}: {percent(hits)}")


def power(plan, count):
    values, even = {UPTAKE: 0.5, REAL: 0.0}, plan.manifest["terms"]["break_even"]
    cases = {
        "power_booked": (SMALL, "booked", 0),
        "power_bad_rate": (4_000, "extra_bad_rate", even),
    }
    for column, (people, outcome, null) in cases.items():
        logs = (plan.rehearse(values, people, STEPS, 1_000 + seed) for seed in range(2 * count))
        rows = [row for x in logs for row in effects.table(read(x, "month"), plan._runs.timing)]
        rows = pd.DataFrame(rows).set_index("outcome").loc[outcome]
        found = (rows.low > null) | (rows.high < null)
        predicted = plan.power(values, people, STEPS)[column]
        print(f"{column}, {people:,} people: predicted {predicted:.1%}, found in {percent(found)}")
        if outcome == "booked":
            plain = power_proportions_2indep(rows.effect.mean(), rows.control.mean(), people / 2)
            print(f"  statsmodels: {plain.power:.1%}")


def without_effect(plan, count):
    """Nobody acts, so the arms can be drawn anew. A twin shows who would have acted."""
    random, once, ever, placebos = np.random.default_rng(2), [], [], []
    for seed in range(2_000, 2_000 + count // 5):
        idle, twin = (plan.rehearse({UPTAKE: x, REAL: 1}, PEOPLE, STEPS, seed) for x in (0, 0.6))
        placebos.append(idle.assign(acts=twin.enrolled.notna(), lent=idle.booked.notna()))
        null = read(idle, "month")
        for _ in range(100):
            null = null._replace(offered=random.permutation(null.offered))
            looks = [effects.shows_effect(null.as_of(x), 9) for x in range(2, STEPS + 1)]
            once.append(looks[9 - 2])
            ever.append(any(looks))
    print(f"no effect, shown at the planned look: {percent(once)}; at any of 11: {percent(ever)}")
    pooled = pd.concat(placebos)
    for name, people in (("acts", pooled[pooled.offered]), ("offered", pooled)):
        ours, theirs = people.lent[people[name]], people.lent[~people[name]]
        low, high = confint_proportions_2indep(ours.sum(), len(ours), theirs.sum(), len(theirs))
        print(f"  all those logs by who {name}: {low:+.2%} to {high:+.2%} in loans, for a true 0")


def misfits(plan):
    others = {UPTAKE: 0.9, "behaviour.reapply": 0.15, "behaviour.effort": 0.5, "behaviour.delay": 6}
    for key, value in others.items():
        values = {UPTAKE: 0.3, REAL: 0.5, key: value}
        logs = (plan.rehearse(values, PEOPLE, STEPS, seed) for seed in range(3_000, 3_020))
        found = [plan.fit(x) for x in logs]
        print(f"{key} = {value}: flagged {percent([x.verdict == 'misfit' for x in found])}")
        for passed in (x for x in found if x.verdict != "misfit"):
            print(f"  one that passed, for a real share of 0.5: {passed.unknowns.loc[REAL].values}")


def worth(plan):
    """Without the plan's own rule that a design is worth at least any part of itself."""
    runs, points = plan._runs, spread_out(designs.LOGS, 2, 0, "designs")
    gains, found = runs.gains(points), []
    for people in (100, 300, 1_000, 3_000, 10_000, 30_000):
        logs = designs.forecast(runs, people, STEPS, 0.5).draw(points, np.random.default_rng(3))[1]
        found.append(designs.worth(gains, designs.inferred(logs, gains[:, None])[:, 0]))
    print(f"worth from 100 to 30,000 people: {np.round(found)}; of all {plan.worth_of_knowing:.0f}")


def reading(plan, scenario, folder):
    log = plan.rehearse({UPTAKE: 0.3, REAL: 0.5}, 100_000, STEPS)
    for name in log.columns[2:]:
        log[name] = pd.Timestamp("2025-01-15") + pd.to_timedelta((log[name] * 30.44).round(), "D")
    log.to_csv(folder / "log.csv", index=False)
    began = time.process_time()
    learned = ar.load(plan.path).fit(folder / "log.csv")
    middle = time.process_time()
    for seed in range(10):
        ar.RecourseModel(scenario.updated({"metrics": ["profit"]}), seed).run_model()
    ratio = 10 * (middle - began) / (time.process_time() - middle)
    print(f"{len(log):,} dated rows: {middle - began:.1f} s, or {ratio:.1f} lean runs (10)")
    print(learned.unknowns)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    count = int(sys.argv[1]) if sys.argv[1:] else 200
    with tempfile.TemporaryDirectory() as temporary:
        scenario = lender()
        plan = ar.Pilot(scenario, UNKNOWNS).run(*sys.argv[2:3])
        print(plan.findings())
        worth(plan)
        reading(plan, scenario, Path(temporary))
        misfits(plan)
        planted(plan, count)
        power(plan, count)
        without_effect(plan, count)
