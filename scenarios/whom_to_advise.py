"""Should a lender advise only its near misses, or everyone whom it declines?

The applicants are the card holders of `taiwan`, who also change without advice as the real ones
did. The loans' terms, the costs and the uptake are assumptions, and so is `truth.real`, which is
tried at both ends.
"""

import _common
from matplotlib.figure import Figure

import abm_recourse as ar

options = _common.options(__doc__, seeds=5)
SIZE, MONTHS, APPLICATIONS = (4000, 8, 500) if options.quick else (None, 24, 1000)
WHOM = {0.05: "near misses", 1.0: "everyone"}

scenario = ar.Scenario(
    data=ar.data.load("taiwan", size=SIZE),
    classifier="logistic",
    loans=ar.Loans(amount=100_000, term=36, rate=0.16),  # in New Taiwan dollars
    institution=ar.Policy(horizon=3, margin=0.03, retrain_every=6),
    population=ar.Population(entrants=APPLICATIONS),
    money=ar.Money(advice_cost=50, fixed_cost=10_000),
    metrics=["profit", "book_bad_rate"],
    steps=MONTHS,
)
vary = {"truth.real": [0.0, 1.0], "institution.offer_within": list(WHOM)}
study = ar.Study(scenario, vary, options.seeds)
results = study.run(options.out / "whom_to_advise", workers=options.workers)
results = results.rename("institution.offer_within", WHOM)

funnel = results.funnel().set_index([*vary, "stage"])
bad, profit = (results.curve(x).set_index(list(vary)) for x in ("extra_bad_rate", "profit"))
for cell in profit.index:
    real, whom = cell
    offered, extra = (funnel.loc[*cell, stage] for stage in ("offered", "extra"))
    print(
        f"If {real:.0%} of the change is real, advice for {whom} ({offered['mean']:,.0f} people) "
        f"brings {_common.span(extra, ',.0f')} extra loans. Their bad rate is "
        f"{_common.span(bad.loc[cell])}, and profit changes by "
        f"NT${_common.span(profit.loc[cell], '+,.0f')}."
    )

figure = Figure(figsize=(9.6, 3.8), layout="constrained")
for ax, metric in zip(figure.subplots(1, 2), ("booked", "profit"), strict=True):
    ar.plots.effect_curve(results, metric, ax)
_common.save(figure, options.out / "whom_to_advise.png")
