"""The speed and memory of decisions. Run it alone, on two cores."""

import argparse
import resource
import time

from release import ROOT, under

LEVERS = {
    "institution.margin": {"low": 0, "high": 0.2},
    "institution.guarantee": {"low": 0, "high": 6},
}
UNKNOWNS = {"behaviour.uptake": {"low": 0.05, "high": 0.6}}
METRICS = ["accept_rate", "reliability"]


def world(size, steps, classifier):
    import abm_recourse as ar

    data = ar.data.load("lending", size=size)
    return ar.Scenario(data=data, steps=steps, classifier=classifier, metrics=METRICS)


def decision(scenario, runs):
    import abm_recourse as ar

    limits = {"reliability": {"low": 0.9}}
    return ar.Decision(
        scenario, levers=LEVERS, unknowns=UNKNOWNS, maximise="accept_rate", limits=limits, runs=runs
    )


def peak(runs):
    """In one process, so that it counts the worlds as well as the search."""
    decision(world(500, 2, "logistic"), runs).run()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def memory(runs):
    few, many = (under(ROOT, peak, runs=count) for count in (200, runs))
    print(f"peak memory at 200 and {runs:,} runs: {few:.0f} MB and {many:.0f} MB, ", end="")
    print(f"{many / few:.2f}x (flat)")


def inside_and_outside(runs):
    """CPU seconds in the jobs that a worker would do, and in everything else."""
    from abm_recourse.studies.workers import Pool

    inside = []
    submit = Pool.submit

    def timed(*arguments):
        began = time.process_time()
        future = submit(*arguments)
        inside.append(time.process_time() - began)
        return future

    scenario = world(2_000, 15, "logistic")
    Pool.submit = timed
    began = time.process_time()
    decision(scenario, runs).run()
    return sum(inside), time.process_time() - began - sum(inside)


def search(runs):
    inside, outside = under(ROOT, inside_and_outside, runs=runs // 2)
    print(f"the search adds {outside / inside:.1%} to its {runs // 2:,} runs (at most 10%)")
    print(f"  {outside:.1f} s to {inside:.0f} s of CPU with `logistic`: loading Optuna and SALib,")
    print("  proposing, checking, drawing the people, storing, reading and analysing")


PARTS = {part.__name__: part for part in (memory, search)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--runs", type=int, default=2_000, help="400 or more")
    options = parser.parse_args()
    for name in options.only:
        PARTS[name](options.runs)
