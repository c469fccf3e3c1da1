"""The speed and memory of studies and of the command. Run it alone, on two cores or more.

The last part needs cs-training.csv.gz and adult.csv.gz in the folder ABM_RECOURSE_DATA.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

COMMAND = ("-m", "abm_recourse.cli")
FILES = {"cs-training.csv.gz": ("SeriousDlqin2yrs", "0"), "adult.csv.gz": ("income", ">50K")}

TINY_RUNS = """
import sys
import abm_recourse as ar

data = ar.data.load("linearly_separable")
scenario = ar.Scenario(data=data, classifier="logistic", steps=1, metrics=["domain_mmd"])
vary = {"behaviour.uptake": [n / 10 for n in range(1, 11)]}
results = ar.Study(scenario, vary, seeds=int(sys.argv[1]) // 10).run(workers=2)
assert results.failures.empty
# Its own peak: the kernel's figure for a finished process includes its children.
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""

SPEED_UP = """
import sys, time
import abm_recourse as ar

scenario = ar.Scenario(data=ar.data.load("lending", size=2_000), steps=int(sys.argv[2]))
study = ar.Study(scenario, {"behaviour.uptake": [0.25, 0.5, 1]}, seeds=int(sys.argv[1]))
for workers in map(int, sys.argv[3:]):
    began = time.perf_counter()
    ar.Study(scenario.updated({"steps": 1}), seeds=4).run(workers=workers)
    warm = time.perf_counter()
    assert study.run(workers=workers).failures.empty
    print(warm - began, time.perf_counter() - warm)
"""


def python(folder, *arguments):
    """A fresh process's seconds, peak memory in MB, and output."""
    began = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        output.seek(0)
        errors.seek(0)
        if status:
            sys.exit(f"{arguments} failed:\n{output.read()}{errors.read()}")
        return seconds, usage.ru_maxrss / 1024, output.read()


def help_time(folder, quick):
    seconds = statistics.median(python(folder, *COMMAND, "--help")[0] for _ in range(5))
    yield f"--help, median of 5: {seconds:.2f} s (under 0.5 s)"


def demo(folder, quick):
    seconds, _, _ = python(folder, *COMMAND, "demo", *(["--seeds", 1] if quick else []))
    yield f"the demo, with its report: {seconds:.0f} s (under 90 s)"


def speed_up(folder, quick):
    seeds, steps = (2, 1) if quick else (6, 15)
    output = python(folder, "-c", SPEED_UP, seeds, steps, 1, 2)[2]
    first, one, start, two = map(float, output.split())
    yield (
        f"two workers against one, once started: {one / two:.2f}x, {two:.0f} s against {one:.0f} s "
        "(at least 1.7x)"
    )
    cold = (first + one) / (start + two)
    yield f"the same, counting their start and a first small study: {cold:.2f}x (at least 1.7x)"
    # What the two cores can do at all: two unrelated processes, each with half of the seeds.
    with ThreadPoolExecutor(2) as both:
        halves = [both.submit(python, folder, "-c", SPEED_UP, seeds // 2, steps, 1) for _ in "ab"]
    apart = statistics.mean(float(half.result()[2].split()[1]) for half in halves)
    yield f"the machine's own limit, from two unrelated processes: {one / apart:.2f}x"


def coordinator(folder, quick):
    sizes = (10, 20) if quick else (100, 1_000)
    few, many = (int(python(folder, "-c", TINY_RUNS, runs)[2]) / 1024 for runs in sizes)
    yield (
        f"the coordinator's peak memory at {sizes[0]:,} and {sizes[1]:,} runs: "
        f"{few:.0f} MB and {many:.0f} MB, {many / few:.2f}x (flat)"
    )


def raw_files(folder, quick):
    for name, (target, favourable) in FILES.items():
        path = Path(os.environ.get("ABM_RECOURSE_DATA", ""), name).absolute()
        if not path.is_file():
            yield f"{name}: not measured, as ABM_RECOURSE_DATA has no such file"
            continue
        study = Path(folder, f"{name}.toml")
        options = ("--target", target, "--favourable", favourable, "--out", study)
        init = python(folder, *COMMAND, "init", path, *options)
        if quick:
            study.write_text(study.read_text().replace("steps = 24", "steps = 1"))
        run = python(folder, *COMMAND, "run", study, "--seeds", 1)
        yield (
            f"{name} through init and run --seeds 1: {init[0] + run[0]:.0f} s, "
            f"{max(init[1], run[1]):.0f} MB (under 120 s and 2,048 MB)"
        )


PARTS = {part.__name__: part for part in (help_time, demo, speed_up, coordinator, raw_files)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--quick", action="store_true", help="a small size, only to see it work")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in options.only:
            for line in PARTS[name](folder, options.quick):
                print(line, flush=True)


if __name__ == "__main__":
    main()
