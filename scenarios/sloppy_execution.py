"""Does PROBE's advice survive when people carry it out imprecisely?"""

from _common import options, plot, run, span

import abm_recourse as ar

given = options(__doc__)
metrics = ["success", "cost"]
probe = ar.generators.Probe(invalidation_rate=0.1, noise=0.3, noise_units="scaled")
generators = [ar.generators.Wachter(), probe]
results = run(
    given,
    "sloppy_execution",
    {"behaviour.noise": [0, 0.15, 0.3, 0.6], "generator": generators},
    institution=ar.Policy(retrain_every=0),  # so that only execution can fail
    metrics=metrics,
)
plot(results, metrics, given.out / "sloppy_execution.png")

success, cost = (results.summary(name).query("`behaviour.noise` == 0.3") for name in metrics)
print(
    f"Under the noise that PROBE expects, {span(success.iloc[1])} of its movers are accepted, "
    f"against {span(success.iloc[0])} of Wachter's, at "
    f"{cost['mean'].iloc[1] / cost['mean'].iloc[0]:.2f} times the cost."
)
