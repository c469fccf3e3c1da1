"""This code beside the first release. Arguments name the parts to run; by default, all.

`beside` runs a function of any benchmark under both, in turns and in new processes. It needs the
project's git history.
"""

import inspect
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

RELEASE = "0ae2216"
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
    model = ar.RecourseModel(ar.Scenario(data=ar.data.load("lending", size=size)), 0)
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


def uptake_study(data, seeds, out):
    """Run the release's demo, or its study of German Credit. Gives the folder of the tables."""
    import abm_recourse as ar

    scenario = ar.Scenario(data=ar.data.load(**data), steps=15)
    results = ar.Study(scenario, {"behaviour.uptake": [0, 0.25, 0.5, 1]}, seeds).run()
    folder = Path(out) / Path(ar.__file__).parents[1].name
    folder.mkdir()
    for name in ("metrics", "ledger", "differences"):
        results._read(name).to_parquet(folder / name)  # the release has no `differences`
    return str(folder)


def numbers():
    studies = {"demo": ({"name": "lending", "size": 2_000}, 5), "german": ({"name": "german"}, 10)}
    for title, (data, seeds) in studies.items():
        with tempfile.TemporaryDirectory() as out:
            (then,), (now,) = beside(uptake_study, data=data, seeds=seeds, out=out)
            for name in ("metrics", "ledger", "differences"):
                old, new = (pd.read_parquet(Path(folder) / name) for folder in (then, now))
                new = new[old.columns]
                pd.testing.assert_frame_equal(
                    new, old, check_categorical=False, check_dtype=False, rtol=1e-6, atol=1e-9
                )
                gap = (
                    (new.select_dtypes("number") - old.select_dtypes("number")).abs().max(axis=None)
                )
                print(f"{title}: {len(old):,} rows of {name} differ by at most {gap:.1g}")


def study_seconds(seeds, **settings):
    """Processor time for each seed of a study in this process, with its control and its tables."""
    import abm_recourse as ar

    data = ar.data.load("lending", size=2_000)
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


PARTS = [studies, million, numbers]

if __name__ == "__main__":
    for part in PARTS:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
