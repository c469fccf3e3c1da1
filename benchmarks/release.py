"""This code beside the last release. Arguments name the parts to run; by default, all.

`beside` runs a function of any benchmark under both, in turns and in new processes. It needs the
project's git history. Held-out people act in both, which that release had to be told.
"""

import inspect
import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

RELEASE = "6f26dcd"
ROOT = Path(__file__).resolve().parents[1]
CALL = """
import json, runpy, sys
if __name__ == "__main__":
    print(json.dumps(runpy.run_path(sys.argv[1])[sys.argv[2]](**json.loads(sys.argv[3]))))
"""


def released():
    """A folder with the release's package. It is kept, with the loops compiled in it."""
    folder = ROOT / "benchmarks" / ".peers" / RELEASE
    if not (folder / "abm_recourse").exists():
        folder.mkdir(parents=True, exist_ok=True)
        archive = subprocess.check_output(["git", "archive", RELEASE, "abm_recourse"], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder


def under(folder, function, **arguments):
    """What a function returns in a new process that imports the package from `folder`."""
    script = Path(inspect.getfile(function)).resolve()
    command = [sys.executable, "-c", CALL, script, function.__name__, json.dumps(arguments)]
    environment = os.environ | {"PYTHONPATH": f"{folder}{os.pathsep}{script.parent}"}
    return json.loads(subprocess.check_output(command, cwd=folder, env=environment))


def beside(function, rounds=1, **arguments):
    """Its answers under the release and under this code, as two lists with one for each round."""
    turns = [
        [under(folder, function, **arguments) for folder in (released(), ROOT)]
        for _ in range(rounds)
    ]
    return zip(*turns, strict=True)


def large_world(size):
    import abm_recourse as ar

    ar.RecourseModel(ar.Scenario(), 0).step()  # loads the compiled loops
    model = ar.RecourseModel(
        ar.Scenario(data=ar.data.load("lending", size=size, holdout_acts=True)), 0
    )
    began = time.perf_counter()
    for _ in range(5):
        model.step()
    seconds = (time.perf_counter() - began) / 5
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def million():
    then, now = (np.median(turns, axis=0) for turns in beside(large_world, 3, size=10**6))
    print(f"a step for 1,000,000: {now[0] / then[0]:.2f} times the release's (at most 1)")
    print(f"  {now[0]:.2f} s against {then[0]:.2f} s")
    print(f"  peak memory {now[1]:.3f} GB against {then[1]:.3f} GB: {now[1] / then[1]:.3f} times")


def study_seconds(seeds, **settings):
    """Processor time for each seed of a study in this process, with its control and its tables."""
    import abm_recourse as ar

    data = ar.data.load("lending", size=2_000, holdout_acts=True)
    ar.Study(ar.Scenario(data=data, steps=2, **settings), seeds=1).run()  # loads the compiled loops
    began = time.process_time()
    ar.Study(ar.Scenario(data=data, steps=15, **settings), seeds=seeds).run()
    return (time.process_time() - began) / seeds


def studies():
    two = ["accept_rate", "reliability"]
    cases = {
        "a default study": {"seeds": 5},
        "with logistic and two metrics": {"seeds": 20, "classifier": "logistic", "metrics": two},
        "with the MLP and two metrics": {"seeds": 10, "metrics": two},
    }
    for title, settings in cases.items():
        then, now = map(min, beside(study_seconds, 3, **settings))
        print(f"{title}: {then / now:.2f} times as fast as the release")
        print(f"  {now:.3f} s a seed against {then:.3f} s")


PARTS = [studies, million]

if __name__ == "__main__":
    for part in PARTS:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
