"""What does it cost the lender to honour its advice, from step 3 on, whatever its model says?"""

from _common import options, plot, run, span

given = options(__doc__)
metrics = ["reliability", "accept_rate", "bad_rate"]
length = "changes.0.institution.guarantee"
results = run(
    given,
    "guarantee",
    {length: [0, 1, 3, 6, 12]},
    changes=[{"step": 3, "institution.guarantee": 0}],
    metrics=metrics,
)
plot(results, metrics, given.out / "guarantee.png")

change = results.compare({length: 12}, {length: 0}).rename(columns={"difference": "mean"})
change = change.set_index("metric")
print(
    "Honouring advice for 12 steps changes the share of promises kept by "
    f"{span(change.loc['reliability'], '+.0%')}, and the default rate among the accepted by "
    f"{span(change.loc['bad_rate'], '+.2%')}."
)
