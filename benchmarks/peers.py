"""Against jax-relax, dice-ml, frouros and dowhy: the same job, on the same single core, in one run.

Each peer is installed from its package into an environment of its own, under `.peers`.
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
import venv
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist

import abm_recourse as ar
from abm_recourse.generators.base import advise
from abm_recourse.generators.problem import Problem, Reference
from abm_recourse.metrics.kernel import mmd_test
from abm_recourse.simulation.start import Start, limited_threads
from abm_recourse.streams import Streams

HERE = Path(__file__).parent
PACKAGES = {
    "jax_relax": ["jax-relax==0.2.9", "nbdev==2.3.36", "fastcore==1.7.29"],
    "dice": ["dice-ml==0.12", "torch==2.13.0"],
    "dowhy_gcm": ["dowhy==0.14"],
    "frouros_mmd": ["frouros==0.9.0"],
    "treecf_search": ["treecf==0.3.2"],
}


def rival(name, job, *arguments):
    home = HERE / ".peers" / name
    if not (home / "ready").exists():
        venv.create(home, with_pip=True)
        subprocess.run([home / "bin/pip", "install", "-q", *PACKAGES[name]], check=True)
        (home / "ready").touch()
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/in.npz", **job)
        files = [f"{folder}/in.npz", f"{folder}/out.npz"]
        done = subprocess.run(
            [home / "bin/python", HERE / "rivals" / f"{name}.py", *files, *arguments],
            env=os.environ | {"OMP_NUM_THREADS": "1", "KERAS_BACKEND": "jax"},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            sys.exit(f"{name} failed:\n{done.stderr[-3000:]}")
        return dict(np.load(files[1]))


def fastest(work, repeats=5):
    result, times = work(), []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return result, min(times)


def credit_problem(count):
    """Rejected people of gmsc_balanced, resampled, before a 10-5-1 ReLU network; no rules."""
    data = ar.data.load("gmsc_balanced", scaling="minmax", default_rules=False)
    start = Start.build(
        ar.Scenario(data=data, classifier={"kind": "thesis_network", "hidden": [5]}), 0
    )
    rows, favourable = start.dataset.people.rows, start.dataset.favourable
    rejected = rows[start.classifier.score(rows) <= 0]
    people = rejected[np.random.default_rng(0).integers(len(rejected), size=count)]
    reference = Reference(rows, favourable[start.dataset.people.labels])
    problem = Problem(people, np.arange(count), start.classifier, 0.0, reference, Streams(0))
    (w1, b1), (w2, b2) = ([x[0].numpy() for x in layer] for layer in start.classifier.layers)
    job = {"w1": w1, "b1": b1[:, 0], "w2": w2, "b2": b2[:, 0], "target": favourable * 1.0}
    job |= {"people": start.encoding.encode(people), "rows": start.encoding.encode(rows)}
    return problem, job | {"favourable": reference.favourable}


def judge(problem, advice):
    """Validity, mean L1 cost of the valid, and mean L1 distance between a person's valid ones."""
    before = problem.rows[: len(advice), None]
    valid = problem.margin(advice) > 0
    spreads = [
        pdist(options[good] / problem.encoding.scale, "cityblock").mean()
        for options, good in zip(advice[:1000], valid, strict=False)
        if good.sum() > 1
    ]
    text = (
        f"{valid.mean():.1%} valid, cost {problem.encoding.cost(before, advice)[valid].mean():.3f}"
    )
    return text + (f", diversity {np.mean(spreads):.3f}" if spreads else "")


def unscaled(problem, encoded):
    encoded = encoded.reshape(len(encoded), -1, problem.rows.shape[1])
    return encoded * problem.encoding.scale + problem.encoding.centre


def wachter():
    problem, job = credit_problem(100_000)
    ours, seconds = fastest(lambda: advise(ar.generators.Wachter(), problem))
    theirs = rival("jax_relax", job)
    print(f"wachter: {theirs['seconds'] / seconds:.1f} times as fast as jax-relax (2; aim 5)")
    print(f"  ours {1e5 / seconds:,.0f} a second, {judge(problem, ours.rows)}")
    advice = unscaled(problem, theirs["advice"])
    print(f"  theirs {1e5 / theirs['seconds']:,.0f} a second, {judge(problem, advice)}")


def dice(generator, method, target, limit):
    problem, job = credit_problem(1000)
    fresh = Reference(problem.reference.rows, problem.reference.favourable)
    ours, seconds = fastest(lambda: advise(generator, replace(problem, reference=fresh)))
    theirs = rival("dice", job, method, str(limit))
    count = len(theirs["seconds"])
    each = np.median(theirs["seconds"]) if count else limit
    print(f"{generator.kind}: {each * 1000 / seconds:,.0f} times as fast as dice-ml ({target:,})")
    print(f"  ours {seconds:.3f} ms a person, {judge(problem, ours.rows)}")
    if count:
        print(f"  ours on its {count} people: {judge(problem, ours.rows[:count])}")
        advice = unscaled(problem, theirs["advice"])
        print(f"  theirs a median of {each:.3f} s a person, {judge(problem, advice)}")


def mmd():
    rows = credit_problem(1)[1]["rows"].astype(float)
    x, y = rows[np.random.default_rng(0).permutation(len(rows))[:2000]].reshape(2, 1000, -1)
    (mmd2, p), seconds = fastest(lambda: mmd_test(x, y, 0.5, 1000, 0))
    theirs = rival("frouros_mmd", {"x": x, "y": y})
    print(f"MMD test: {theirs['seconds'] / seconds:,.0f} times as fast as frouros (200)")
    print(f"  ours {seconds:.3f} s, MMD² {mmd2:.8f}, p {p:.3f}")
    print(f"  theirs {theirs['seconds']:.1f} s, MMD² {theirs['mmd2']:.8f}, p {theirs['p']:.3f}")


def causes():
    """Karimi's graph with linear equations, fitted by each side, acted on in every way."""
    graph = {
        "education": ["gender", "age"],
        "loan": ["gender", "age"],
        "duration": ["gender", "age", "loan"],
        "income": ["gender", "age", "education"],
        "savings": ["income"],
    }
    unbounded = dict.fromkeys(graph, (-1e6, 1e6))
    dataset = ar.data.load("karimi", causes=graph, bounds=unbounded, immutable=[]).build()
    rows, schema = dataset.people.rows, dataset.schema
    sets = np.array([(0, *chosen) for chosen in itertools.product((0, 1), repeat=6)][1:])
    changes = sets * rows.std(axis=0) * np.random.default_rng(0).normal(size=sets.shape)
    ours, seconds = fastest(lambda: np.array([schema.carry_out(rows, rows + x) for x in changes]))
    arrows = [(parent, child) for child, parents in graph.items() for parent in parents]
    job = {"rows": rows, "names": schema.names, "arrows": arrows, "changes": changes}
    theirs = rival("dowhy_gcm", job)
    gap = np.abs(ours - theirs["results"]).max()
    followed = np.abs(ours - rows - changes[:, None]).max()
    print(
        f"side effects: at most {gap:.1e} from dowhy's (1e-9), where the largest is {followed:.1f}"
    )
    print(f"  {len(changes)} actions on {len(rows):,} people; ours {seconds:.3f} s")
    print(f"  theirs {theirs['seconds']:.1f} s")


JOBS = {
    "wachter": wachter,
    "dice_random": lambda: dice(ar.generators.DiceRandom(), "random", 200, 20),
    "dice": lambda: dice(ar.generators.Dice(sparsity=0), "gradient", 2000, 90),
    "mmd": mmd,
    "causes": causes,
}


def main():
    # The peers inherit this, and it also binds XLA, which ignores OMP_NUM_THREADS.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with limited_threads(1):
        for name in sys.argv[1:] or JOBS:
            JOBS[name]()


if __name__ == "__main__":
    main()
