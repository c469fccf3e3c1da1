"""What natural change adds to a step. Each world runs on one thread in a new process."""

import json
import resource
import subprocess
import sys
import time

import numpy as np
import pandas as pd
from scale import bare

import abm_recourse as ar

STEPS = 5
OBSERVED = 30_000  # people in the long table


def long_table():
    """Five months of `lending`'s people, in which four features wander about their own level."""
    dataset = ar.data.load("lending", size=OBSERVED).build(1)
    usual = dataset.schema.frame(dataset.people.rows)
    random = np.random.default_rng(0)
    amounts = ["income", "savings", "debt"]
    swing = np.zeros((OBSERVED, len(amounts)))
    months = []
    for month in range(5):
        swing = 0.7 * swing + random.normal(0, 0.1, swing.shape)
        now = usual.assign(id=usual.index, month=month)
        now[amounts] = (usual[amounts].astype(float) * np.exp(swing)).round()
        now["app_logins"] = random.poisson(usual["app_logins"].astype(float))
        months.append(now)
    return {"frame": pd.concat(months, ignore_index=True), "person": "id", "time": "month"}


def lending(size, as_table):
    """As a user's table it has no equation, so `[truth]` has to fit one."""
    data = ar.data.load("lending", size=size)
    if not as_table:
        return data
    dataset = data.build(0)
    table = dataset.schema.frame(dataset.people.rows).assign(repaid=dataset.people.labels)
    rules = {"immutable": ["age", "group"], "increase_only": ["years_employed"]}
    return ar.data.from_frame(table, target="repaid", favourable=1, group="group", **rules)


def model(size, natural=False, rich=False):
    settings = {"population": {"natural": long_table()}} if natural else {}
    if rich:
        settings["truth"] = ar.Truth(real=0.5)
        settings["money"] = ar.Money(amount=5_000, gain=0.01, loss=0.02, advice_cost=2)
    return ar.RecourseModel(ar.Scenario(data=lending(size, as_table=rich), **settings), 0)


def timed(size, **kind):
    """The first two steps load the compiled loops and index the pairs, which is done once."""
    world = model(size, **kind)
    times = []
    for _ in range(2 + STEPS):
        began = time.perf_counter()
        world.step()
        times.append(time.perf_counter() - began)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return {"first": sum(times[:2]), "step": np.mean(times[2:]), "peak": peak}


def apart(function, **arguments):
    command = [sys.executable, __file__, function.__name__, json.dumps(arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def main():
    plain = apart(timed, size=10**5)
    natural = apart(timed, size=10**5, natural=True)
    ratio = natural["step"] / plain["step"]
    print(f"a step for 100,000 with natural change: {ratio:.2f} times the plain one (3)")
    print(f"  {natural['step']:.2f} s against {plain['step']:.2f} s")
    print(f"  the first two steps: {natural['first']:.2f} s against {plain['first']:.2f} s")
    rich = apart(timed, size=10**6, natural=True, rich=True)
    empty = apart(bare, size=10**6)
    print("a step for 1,000,000 with natural change, a fitted truth and money:")
    print(f"  {rich['step'] / empty:.2f} times shuffle_do (3), in {rich['peak']:.2f} GB (3)")
    print(f"  {rich['step']:.2f} s against {empty:.2f} s")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
    else:
        main()
