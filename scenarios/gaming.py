"""Do people improve, or game the score? App logins predict repaying, but do not cause it."""

from _common import options, plot, run, span

given = options(__doc__)
metrics = ["score_gain", "true_gain", "bad_rate"]
results = run(given, "gaming", {"data.cost.app_logins": [0.1, 0.5, 1, 2, 4]}, metrics=metrics)
plot(results, metrics, given.out / "gaming.png")

score, truth = (results.summary(name) for name in metrics[:2])
defaults = results.curve("bad_rate")
for row, words in ((0, "When logging in is nearly free"), (-1, "When it is costly")):
    print(
        f"{words}, movers' scores rise by {100 * score['mean'].iloc[row]:.0f} points and their "
        f"true chance by {100 * truth['mean'].iloc[row]:.0f}. Recourse changes the default rate "
        f"by {span(defaults.iloc[row], '+.1%')}."
    )
