"""How often should the lender retrain, if it wants both accuracy and kept promises?"""

from _common import options, plot, run, span

given = options(__doc__)
metrics = ["reliability", "bad_rate", "auc"]
periods = [1, 2, 5] if given.quick else [1, 2, 3, 5, 10]  # a quick run ends before step 10
results = run(given, "retraining", {"institution.retrain_every": periods}, metrics=metrics)
plot(results, metrics, given.out / "retraining.png")

kept, defaults = results.summary("reliability"), results.summary("bad_rate")["mean"]
print(
    f"Retraining at every step keeps {span(kept.iloc[0])} of promises, with defaults at "
    f"{defaults.iloc[0]:.1%}. Once in {periods[-1]} steps keeps {span(kept.iloc[-1])}, with "
    f"defaults at {defaults.iloc[-1]:.1%}."
)
