"""What if 10%, 30% or 60% of rejected applicants act on their advice?"""

import _common

import abm_recourse as ar

LIMIT = 0.05  # the share of decisions that the lender can bear to see changed

options = _common.options(__doc__)
scenario = ar.Scenario(
    data=ar.data.load("lending", size=1_000 if options.quick else 2_000),
    steps=4 if options.quick else 15,
)
study = ar.Study(scenario, vary={"behaviour.uptake": [0, 0.1, 0.3, 0.6]}, seeds=options.seeds)
results = study.run(options.out / "uptake", workers=options.workers)
print(results.findings())

print("\nUptake 0.6 less uptake 0.1, at the last step:")
comparison = results.compare({"behaviour.uptake": 0.6}, {"behaviour.uptake": 0.1})
shown = comparison["metric"].isin(["accept_rate", "bad_rate", "auc", "twin_disagreement"])
print(comparison[shown].to_string(index=False, float_format="{:.3f}".format))

if options.seeds > 1:
    uptake = results.largest_within("twin_disagreement", LIMIT)
    print(
        f"\nThe largest uptake tried that surely changes at most {LIMIT:.0%} of decisions: {uptake}"
    )

_common.save(ar.plots.effect_curve(results, "twin_disagreement").figure, options.out / "uptake.png")
if not options.quick:
    print(f"Saved {results.report(results.path / 'report.html')}")
