"""What do the thesis' experiments look like? Draws each kind of picture that it has.

The maps of real data need the public data sets; --quick leaves those out.
"""

import _common
import matplotlib.pyplot as plt

import abm_recourse as ar
from abm_recourse.data.sets.synthetic import SETS
from abm_recourse.studies import thesis

options = _common.options(__doc__, seeds=5)
GENERATORS = ["thesis_wachter", "dice_random"]
SYNTHETIC = ["overlapping"] if options.quick else list(SETS)
REAL = [] if options.quick else ["gmsc_balanced", "german_binarised"]
SHORT = {"steps": 1} if options.quick else {}
QUALITY = ["success_rate", "probability", "thesis_euclidean", "redundancy"]


def grid(rows, columns):
    size = (3.9 * columns, 3.9 * rows)
    return plt.subplots(rows, columns, figsize=size, layout="constrained", squeeze=False)


def save(figure, name):
    _common.save(figure, options.out / f"{name}.png")
    plt.close(figure)


def matched_run(data):
    """Both generators advise the same people, starting from the same classifier."""
    kind = "C1" if data == "german_binarised" else "C2"  # there C2 soon accepts everyone
    scenarios = [thesis.scenario(data, kind, g, metrics=["people"], **SHORT) for g in GENERATORS]
    # The thesis' recipe sometimes gives a network that rejects nobody, and so nothing to draw.
    for seed in range(20):
        worlds = [ar.RecourseModel(scenario, seed) for scenario in scenarios]
        if len(worlds[0].outcomes().query("not accepted and not held_out")):
            break
    return f"{data}, {kind}, seed {seed}", ar.plots.record(worlds)


def rounds(data, heading, recordings):
    last = max(recordings[0].frames)
    steps = [last] if options.quick else [0, last // 2, last]
    figure, axes = grid(len(recordings), len(steps))
    for generator, recording, row in zip(GENERATORS, recordings, axes, strict=True):
        for step, ax in zip(steps, row, strict=True):
            ar.plots.boundary(recording, step, ax).set_title(f"{generator}, round {step}")
    figure.suptitle(heading, fontweight="bold")
    save(figure, f"rounds_{data}")


figure, axes = grid(1, 1) if options.quick else grid(2, 3)
for name, ax in zip(SYNTHETIC, axes.flat, strict=True):
    ar.plots.dataset(ar.data.load(name), ax=ax)
save(figure, "data_sets")

for name in SYNTHETIC + REAL:
    heading, recordings = matched_run(name)
    rounds(name, heading, recordings)
    if name == "overlapping":
        figure, axes = grid(1, 1)
        path = options.out / "run_overlapping.gif"
        ar.plots.animation(recordings[0], axes[0, 0]).save(path, writer="pillow")
        print(f"Saved {path}")

panels = ar.plots.advice_by_generator(ar.Scenario(data=ar.data.load("overlapping")))
save(panels[0].figure, "objective_or_sampler")

scenario = thesis.scenario("overlapping", metrics=QUALITY, **SHORT)
vary = {"generator": GENERATORS} | ({} if options.quick else {"data.name": SYNTHETIC})
results = ar.Study(scenario, vary, options.seeds, matched=True).run(workers=options.workers)
save(ar.plots.advice_quality(results, QUALITY, grid(1, 4)[1])[0].figure, "advice_quality")
