"""How time and memory grow with the width of a table, inside the stated limits.

Usage: python benchmarks/growth.py [CASE ...]. Each case sets up a world and takes one step, at a
small and a large size, in a process of its own whose memory and time are capped. It needs Linux.
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import psutil

import abm_recourse as ar

MOST_GB, MOST_SECONDS = 4, 300
QUICK = {"kind": "mlp", "iterations": 20}


def table(rows, numbers, categories=0, levels=0, classes=2, max_change=None):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, numbers))).add_prefix("x")
    merit = frame @ random.normal(size=numbers) * 2 / numbers**0.5 + random.logistic(size=rows)
    rules = {"max_change": dict.fromkeys(frame, max_change)} if max_change else {}
    for category in range(categories):
        level = random.permutation(rows) % levels
        merit += random.normal(size=levels)[level] / 2
        frame[f"c{category}"] = [f"L{x}" for x in level]
    frame = frame.assign(y=pd.qcut(merit, classes, labels=False))
    favourable = list(range(classes // 2, classes))
    return ar.data.from_frame(frame, target="y", favourable=favourable, **rules)


def redundancy(columns):
    advice = {"generator": "revise", "behaviour": {"request": 1}}
    return {"data": table(3000, columns - 1), "metrics": ["redundancy"], **advice}


def probe(columns):
    return {"data": table(2000, columns - 1), "generator": "probe", "behaviour": {"request": 1}}


def many_levels(levels):
    return {"data": table(72_000, 3, 10, levels), "metrics": ["auc"]}


def many_classes(levels):
    classifier = {"kind": "logistic", "max_rows": 60}
    return {"data": table(2100, 5, 1, levels, classes=50), "classifier": classifier}


def descent(levels):
    advice = {"generator": "gravitational", "behaviour": {"requests_per_step": 100}}
    return {"data": table(2500, 5, 5, levels), **advice}


def hopeless(columns):
    advice = {"generator": "dice_random", "behaviour": {"requests_per_step": 1}}
    return {"data": table(400, columns - 1, max_change=1e-4), "classifier": "logistic", **advice}


# Each with its smaller size. The larger is 1,000, the limit for both columns and levels.
CASES = {
    redundancy: 200,
    probe: 200,
    many_levels: 100,
    many_classes: 100,
    descent: 100,
    hopeless: 200,
}


def seconds(settings):
    scenario = ar.Scenario(**{"classifier": QUICK, "metrics": ["cost"]} | settings)
    began = time.process_time()
    ar.RecourseModel(scenario, 0).step()
    return time.process_time() - began


def measure(case):
    cap = psutil.Process().memory_info().vms + MOST_GB * 2**30
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))
    seconds(case(5))  # loads the compiled loops
    small, large = (seconds(case(size)) for size in (CASES[case], 1000))
    return small, large, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


if __name__ == "__main__":
    for case, size in CASES.items():
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                small, large, peak = process.submit(measure, case).result()
            print(
                f"{case.__name__}: {small:.2f} s at {size} and {large:.2f} s at 1,000, which is "
                f"{large / small:.1f} times for {1000 // size}; peak {peak:.2f} GB (at most 2)",
                flush=True,
            )
