"""Does advice make people better risks, and does it survive a lender that retrains on them?

Two models of König, Freiesleben and Grosse-Wentrup (2023). In the first, x3 is a cause of the
outcome. In the second it is a symptom, which predicts well and changes nothing. Step 1 is the
paper's experiment. From then on the lender retrains on those who followed its advice, and knows
their outcomes before they apply again.
"""

import _common
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.special import expit
from scipy.stats import median_abs_deviation, norm

import abm_recourse as ar

options = _common.options(__doc__)
SIZE, STEPS = (600, 2) if options.quick else (4000, 4)
CONFIDENCES = [0.9] if options.quick else [0.75, 0.9, 0.95]

BOTH = {"x1": norm(), "x2": (lambda x1: x1, norm())}
MODELS = {
    "cause": BOTH
    | {"x3": (lambda x1, x2: x1 + x2, norm(0, 0.1)), "y": lambda x1, x2, x3: expit(x1 + x2 + x3)},
    "symptom": BOTH
    | {"y": lambda x1, x2: expit(x1 + x2), "x3": (lambda x1, x2, y: x1 + x2 + y, norm())},
}
ADVICE = {"plain": ar.generators.Wachter(), "causal": ar.generators.Causal()}
ADVICE |= {f"improvement {x}": ar.generators.Improvement(confidence=x) for x in CONFIDENCES}


def population(equations):
    """The paper's cost is 1 for a unit of any feature. Ours is in deviations, so weigh it back."""
    crowd = ar.data.from_equations(equations, "y", size=100_000).build()
    deviations = median_abs_deviation(crowd.people.rows).tolist()
    cost = dict(zip(crowd.schema.names, deviations, strict=True))
    return ar.data.from_equations(equations, "y", SIZE, cost=cost, holdout=0.5)


def improved(model):
    """The share of those who have acted whose outcome is favourable."""
    people = model.outcomes()
    return people.favourable[people.acted].mean()


def study(name):
    scenario = ar.Scenario(
        data=population(MODELS[name]),
        classifier="logistic",
        behaviour=ar.Behaviour(request=1, uptake=1),
        institution=ar.Policy(retrain_every=1, learns="at_once"),
        metrics=[improved, "cost", "reliability", "bad_rate"],
        steps=STEPS,
    )
    study = ar.Study(scenario, {"generator": list(ADVICE.values())}, options.seeds)
    results = study.run(options.out / f"improvement_{name}", workers=options.workers)
    return {
        "movers who are favourable": results.summary("improved", step=1),
        "cost": results.summary("cost", step=1),
        "promises kept after one retraining": results.summary("reliability", step=2),
        "bad rate among the accepted, at the end": results.summary("bad_rate"),
        "the same without advice": results.summary("bad_rate", world="control"),
    }


found = {}
for name in MODELS:
    found[name] = {what: table.set_axis(list(ADVICE)) for what, table in study(name).items()}
    print(f"\nWhere x3 is a {name}")
    for what, table in found[name].items():
        print(f"  {what}")
        for advice, row in table.iterrows():
            print(f"    {advice}: {_common.span(row, '.2f' if what == 'cost' else None)}")

improving, cost, kept, *_ = (table["mean"] for table in found["symptom"].values())
ours = "improvement 0.9"
print(
    f"\nWhere x3 is a symptom, {improving['plain']:.0%} of those who follow plain advice end up "
    f"favourable, against {improving[ours]:.0%} under improvement at 0.9. That costs "
    f"{cost[ours] / cost['causal']:.1f} times as much as the cheapest accepted action. "
    "Once the lender retrains on them, it keeps "
    f"{kept['plain']:.0%} of its plain promises and {kept[ours]:.0%} of the others."
)

DRAWN = [what for what in found["cause"] if what not in ("cost", "the same without advice")]
figure = Figure(figsize=(14, 4), layout="constrained")
for ax, what in zip(figure.subplots(1, 3, sharey=True), DRAWN, strict=True):
    places = np.arange(len(ADVICE))
    for shift, (name, tables) in zip((-0.2, 0.2), found.items(), strict=True):
        table = tables[what]
        errors = np.abs([table[end].clip(0, 1) - table["mean"] for end in ("low", "high")])
        ax.bar(places + shift, table["mean"], 0.4, yerr=errors, label=f"x3 is a {name}")
    ax.set_xticks(places, list(ADVICE), rotation=25, ha="right")
    ax.set_title(what.capitalize())
    ax.yaxis.set_major_formatter(PercentFormatter(1))
ax.legend(title="with 95% intervals", loc="upper left", bbox_to_anchor=(1, 1))
_common.save(figure, options.out / "improvement.png")
