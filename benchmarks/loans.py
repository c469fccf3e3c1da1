"""The lender's world: beside the last release's recipe for it, over many steps, and at scale.

Arguments name the parts to run; by default, all. Times are processor times, without step 0.
"""

import resource
import sys
import time

from release import ROOT, released, under

METRICS = ["accept_rate", "bad_rate", "profit", "reliability", "domain_excess", "disagreement"]


def world(recipe, applications, steps, retrain_every, window=None):
    """Seconds by step, the peak in GB, and the requests. Both worlds have the same behaviour."""
    import pandas as pd

    import abm_recourse as ar

    drawn = ar.data.load("lending", size=10_000).build()
    table = drawn.schema.frame(drawn.people.rows).assign(repaid=drawn.people.labels)
    rules = {"target": "repaid", "favourable": 1, "immutable": ["age", "group"]}
    policy = {"threshold": 0.5, "retrain_every": retrain_every, "window": window}
    scenario = ar.Scenario(
        data=ar.data.from_frame(pd.DataFrame(table), holdout_acts=True, **rules),
        classifier="boosting",
        generator="trees",
        truth={"real": 0.5},
        behaviour={"uptake": 0.2},
        institution=policy | {"label_delay": 12, "labels_for": "accepted"},
        population={"entrants": applications, "leave_accepted": 1, "leave_rejected": 0.05},
        metrics=METRICS,
        period="month",
        steps=steps,
        **{"money": {"amount": 10_000, "gain": 0.15, "loss": 0.3}}
        if recipe
        else {"loans": {"amount": 10_000, "term": 36, "rate": 0.18}},
    )
    ar.RecourseModel(scenario.updated({"steps": 2, "population.entrants": 100}), 0).run_model()
    model = ar.RecourseModel(scenario, 0)
    seconds = []
    while model.running:
        began = time.process_time()
        model.step()
        seconds.append(time.process_time() - began)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return seconds, peak, len(model.ledger)


def beside_the_recipe():
    for every in (1, 6):
        terms = {"applications": 2_000, "steps": 24, "retrain_every": every}
        then, _, asked_then = under(released(), world, recipe=True, **terms)
        now, _, asked_now = under(ROOT, world, recipe=False, **terms)
        print(f"retrained every {every}: {sum(then) / sum(now):.1f} times as fast (3; aim 10)")
        print(f"  {sum(now):.1f} s, {asked_now:,} requests; then {sum(then):.1f} s, {asked_then:,}")


def many_steps():
    cases = {"never retrained": (0, None), "retrained yearly on 24 months": (12, 24)}
    cases["retrained yearly on all loans"] = (12, None)
    for title, (every, window) in cases.items():
        terms = {"recipe": False, "applications": 2_000, "retrain_every": every, "window": window}
        short, long = (under(ROOT, world, steps=steps, **terms)[0] for steps in (36, 360))
        print(f"360 steps, {title}: {sum(long) / sum(short):.1f} times as long as 36 (12)")
        late = sum(long[-36:]) / sum(long[36:72])
        print(f"  {sum(long):.1f} s; the last 36 take {late:.2f} times as long as steps 37 to 72")


def large():
    seconds, peak, _ = under(
        ROOT, world, recipe=False, applications=100_000, steps=36, retrain_every=6
    )
    print(f"100,000 applications a month for 36 months: {peak:.2f} GB (2), {sum(seconds):.0f} s")


if __name__ == "__main__":
    for part in (beside_the_recipe, many_steps, large):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
