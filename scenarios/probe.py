"""What does advice cost if it must survive being carried out imprecisely?

PROBE sends people further past the boundary the lower the invalidation rate that it is asked for.
"""

import _common
import matplotlib.pyplot as plt

import abm_recourse as ar

options = _common.options(__doc__, seeds=5)
RATES = [0.05, 0.5] if options.quick else [0.05, 0.2, 0.35, 0.5]
KINDS = ["logistic"] if options.quick else ["logistic", "mlp", "ensemble"]
RATE, NOISE = "generator.invalidation_rate", 0.1  # the noise is a share of each range

scenario = ar.Scenario(
    data=ar.data.load("overlapping"),
    classifier=KINDS[0] if options.quick else "mlp",
    generator=ar.generators.Probe(noise=NOISE),
    behaviour=ar.Behaviour(request=1, uptake=0),
    institution=ar.Policy(retrain_every=0),
    metrics=["cost", "invalidation_rate", "success_rate"],
    steps=1,
)

probes = [ar.generators.Probe(invalidation_rate=rate, noise=NOISE) for rate in RATES]
for rate, ax in zip(RATES, ar.plots.advice_by_generator(scenario, probes), strict=True):
    ax.set_title(ax.get_title().replace("probe", f"rate {rate}"))
_common.save(ax.figure, options.out / "probe_advice.png")

study = ar.Study(scenario, {"classifier.kind": KINDS, RATE: RATES}, options.seeds)
results = study.run(workers=options.workers)
cost, simulated = results.summary("cost"), results.summary("invalidation_rate")
table = cost[results.varied].assign(
    invalidation_rate=simulated["mean"],
    cost=cost["mean"],
    success_rate=results.summary("success_rate")["mean"],
)
print(table.round(3).to_string(index=False))
table.to_csv(options.out / "probe.csv", index=False)

figure, ax = plt.subplots(figsize=(6, 4), layout="constrained")
for (kind, rows), form in zip(table.groupby("classifier.kind"), ["o-", "s--", "^:"], strict=False):
    x, y = (each["high"][rows.index] - each["mean"][rows.index] for each in (simulated, cost))
    ax.errorbar(rows["invalidation_rate"], rows["cost"], y, x, form, mfc="none", lw=1, label=kind)
ax.set(xlabel="simulated invalidation rate", ylabel="mean cost of advice")
ax.set_title("Cost against robustness, with 95% intervals")
ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
_common.save(figure, options.out / "probe_cost.png")
