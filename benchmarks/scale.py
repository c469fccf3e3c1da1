"""Time and memory as the population grows. Each world runs on one thread in a new process."""

import json
import resource
import subprocess
import sys
import time

import mesa
import numpy as np
import psutil

import abm_recourse as ar
from abm_recourse.simulation.per_person import RepeatedRows, SharedRows

EVERYTHING = {
    "behaviour": {
        "uptake": {"A": 0.6, "B": 0.5},
        "halving_cost": 10,
        "choice": "preferred",
        "budget": 20,
        "effort": 0.95,
        "pace": 2,
        "delay": 1,
        "noise": 0.1,
        "patience": 30,
        "reconsider": 0.05,
        "copy_peers": 0.05,
        "types": {"keen": {"share": 0.2, "uptake": 0.9, "delay": 0}},
    },
    "institution": {
        "accept_rate": 0.6,
        "margin": 0.05,
        "guarantee": 3,
        "retrain_on_drift": 0.001,
        "retrain_on_accuracy_loss": 0.01,
        "window": 3,
        "label_delay": 1,
        "labels_for": "accepted",
    },
    "population": {
        "entrants": 1000,
        "leave_accepted": 0.01,
        "leave_rejected": 0.01,
        "drift": {"income": 50},
    },
    "changes": [{"step": 3, "institution.guarantee": 4}],
}


def held(model):
    """Megabytes in the arrays that may grow during a run."""

    def size(values):
        parts = (
            y
            for x in values
            for y in (vars(x).values() if isinstance(x, SharedRows | RepeatedRows) else [x])
        )
        return sum(x.nbytes for x in parts if isinstance(x, np.ndarray)) / 1e6

    records = model.institution._records
    folders = [array for folder in (*records._waiting, *records._replaced) for array in folder]
    per_person = (model.people, model.moves, model.institution.decisions)
    return {
        "the ledger": size(model.ledger[name] for name in model.ledger._columns),
        "records": size([*vars(records).values(), *folders]),
        "people's rows": size(x for part in per_person for x in vars(part).values()),
        "rivals of open promises": size(x.rivals for x in model.promises.by_step.values()),
    }


def world(size, steps, seed=0, everything=False, every_row=False):
    ar.RecourseModel(ar.Scenario(**EVERYTHING), 0).step()  # loads the compiled loops
    began = time.perf_counter()
    settings = EVERYTHING if everything else {}
    classifier = ar.classifiers.MLP(max_rows=None) if every_row else ar.classifiers.MLP()
    data = ar.data.load("lending", size=size)
    model = ar.RecourseModel(ar.Scenario(data=data, classifier=classifier, **settings), seed)
    times, resident, kept = [], [], []
    for _ in range(steps):
        before = time.perf_counter()
        model.step()
        times.append(time.perf_counter() - before)
        resident.append(psutil.Process().memory_info().rss / 1e6)
        kept.append(held(model))
    metrics = model.datacollector.get_model_vars_dataframe()
    return {
        "total": time.perf_counter() - began,
        "step": np.mean(times[:5]),
        "all_steps": np.mean(times),
        "peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
        "resident": resident,
        "kept": kept,
        "quality": metrics.loc[5, ["auc", "success_rate", "cost"]].to_dict(),
    }


def bare(size):
    model = mesa.Model(rng=0)
    for _ in range(size):
        mesa.Agent(model)
    began = time.perf_counter()
    for _ in range(5):
        model.agents.shuffle_do("step")
    return (time.perf_counter() - began) / 5


def small_worlds():
    return [world(10_000, 5, seed)["quality"] for seed in range(10)]


def apart(function, **arguments):
    command = [sys.executable, __file__, function.__name__, json.dumps(arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def main():
    million, empty = apart(world, size=10**6, steps=20), apart(bare, size=10**6)
    print(f"a step for 1,000,000: {million['step'] / empty:.2f} times shuffle_do (3; aim 1)")
    print(f"  {million['step']:.2f} s against {empty:.2f} s")
    uncapped = apart(world, size=10**6, steps=5, every_row=True)
    print(
        f"  training on every row: {uncapped['step']:.2f} s, {uncapped['step'] / empty:.2f} times"
    )
    tenth, hundredth = (apart(world, size=size, steps=20) for size in (10**5, 10**4))
    for name, big, small, limits in [
        ("1,000,000", million, tenth, "120 s, 2 GB"),
        ("100,000", tenth, hundredth, "60 s, 1 GB"),
    ]:
        print(f"20 steps for {name}: {big['total']:.1f} s, {big['peak']:.2f} GB ({limits})")
        print(f"  {big['total'] / small['total']:.1f} times as long as a tenth as many (12)")
    small = apart(small_worlds)
    for name, value in million["quality"].items():
        values = [each[name] for each in small]
        print(
            f"{name} at step 5: {value:.4f} for 1,000,000 ({uncapped['quality'][name]:.4f} on every"
            f" row); {np.mean(values):.4f}, s.d. {np.std(values, ddof=1):.4f}, for 10,000"
        )
    rich = apart(world, size=10**5, steps=100, everything=True)
    ratio = rich["all_steps"] / tenth["all_steps"]
    print(f"a step for 100,000 with everything on: {ratio:.2f} times the plain one (3)")
    for first, last in ((10, 50), (50, 100)):
        then, now = rich["kept"][first - 1], rich["kept"][last - 1]
        parts = ", ".join(f"{name} {now[name] - then[name]:+.0f}" for name in now)
        grown = rich["resident"][last - 1] - rich["resident"][first - 1]
        print(f"  memory from step {first} to {last}: {grown:+.0f} MB; {parts}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
    else:
        main()
