"""If a card issuer tells declined clients what to change, what happens over two years, and to whom?

The clients are those of `taiwan`. Each month the issuer decides whose line stays open, and twice a
year it retrains. It sends nothing, principal reasons, or counterfactual advice. People also change
without advice, as the real ones did. A second study leaves that out, for comparison.
The margins and the behaviour are assumptions, and so is `truth.real`, which is swept.
"""

import _common
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

import abm_recourse as ar

options = _common.options(__doc__, seeds=5)
SIZE, MONTHS = (4000, 9) if options.quick else (None, 24)
REAL = [0.0, 0.5, 1.0]
MIDDLE = 0.5
ADVICE = {"reasons": "reasons", "counterfactual advice": "wachter"}
# A month's margin and loss, as shares of the credit limit, and a letter in New Taiwan dollars.
MONEY = ar.Money(amount="limit", gain=0.01, loss=0.02, advice_cost=50)

scenario = ar.Scenario(
    data=ar.data.load("taiwan", size=SIZE, group=["sex", "age"], bands={"age": [30, 45]}),
    classifier="logistic",
    behaviour=ar.Behaviour(request=0.2, uptake=0.5),
    institution=ar.Policy(
        threshold=MONEY.loss / (MONEY.gain + MONEY.loss),  # where an acceptance breaks even
        horizon=3,
        retrain_every=6,
    ),
    truth=ar.Truth(real=MIDDLE),
    money=MONEY,
    metrics=["accept_rate", "bad_rate", "profit"],
    period="month",
    steps=MONTHS,
)


def study(name, natural, real):
    vary = {"generator.kind": list(ADVICE.values()), "truth.real": real}
    changed = scenario.updated({"population.natural": natural})
    return ar.Study(changed, vary, options.seeds).run(options.out / name, workers=options.workers)


def effects(results, metric):
    """In the last month, by generator and `truth.real`."""
    return results.curve(metric).set_index(["generator.kind", "truth.real"])


def scaled(table, factor):
    return table[["effect", "low", "high"]] * factor


def gains_by_group(results):
    """Points of approval in the last month, paired by seed."""

    def by_seed(study):
        rows = study.groups.query(f"step == {MONTHS} and `truth.real` == {MIDDLE}")
        rates = rows.pivot_table("accept_rate", "seed", ["world", "generator.kind", "group"])
        return 100 * (rates["recourse"] - rates["control"])

    gains = by_seed(results)
    resampled = results.resamples and by_seed(results.resamples).reindex_like(gains)
    return pd.DataFrame(ar.interval(gains, resampled=resampled), gains.columns)


changing = study("card_lender", "history", REAL)
still = study("card_lender_still", None, [MIDDLE])
approvals = scaled(effects(changing, "accept_rate"), 100)
bad = scaled(effects(changing, "bad_rate"), 100)
usual = {x: changing.summary(x, world="control")["mean"][0] for x in scenario.metrics.names}
profit = scaled(effects(changing, "profit"), 100 / usual["profit"])
gains = gains_by_group(changing)

print(
    f"With no advice, {usual['accept_rate']:.1%} are approved in month {MONTHS}, their bad rate is "
    f"{usual['bad_rate']:.1%}, and profit so far is NT${usual['profit'] / 1e6:.0f} million."
)
for name, kind in ADVICE.items():
    print(f"\nThe effect of {name}")
    for real in REAL:
        print(f"  if {real:.0%} of the change is real")
        print(f"    approvals, in points: {_common.span(approvals.loc[kind, real], '+.2f')}")
        print(f"    bad rate, in points: {_common.span(bad.loc[kind, real], '+.2f')}")
        print(f"    profit, in percent: {_common.span(profit.loc[kind, real], '+.2f')}")
    print(f"  approvals by group, in points, if {MIDDLE:.0%} is real")
    for group, row in gains.loc[kind].iterrows():
        print(f"    {group}: {_common.span(row, '+.2f')}")

print()
for name, kind in ADVICE.items():
    ours = approvals.loc[kind, MIDDLE]["effect"]
    naive = 100 * effects(still, "accept_rate").loc[kind, MIDDLE]["effect"]
    print(
        f"With {name}, approvals rise by {naive:.1f} points where people change only on advice, "
        f"and by {ours:.1f} once the control can change too: {1 - ours / naive:.0%} of the effect "
        f"goes away. Profit changes by {profit.loc[kind, 0]['effect']:+.1f}% if none of the change "
        f"is real, and by {profit.loc[kind, 1]['effect']:+.1f}% if all of it is."
    )


def errors(table):
    return np.abs([table[end] - table["effect"] for end in ("low", "high")])


figure = Figure(figsize=(11, 7.5), layout="constrained")
(over_time, by_group), by_real = figure.subplots(2, 2)
for results, style, suffix in ((changing, "-", ""), (still, ":", ", no natural change")):
    rows = results.metrics[results.metrics["truth.real"] == MIDDLE]
    rates = rows.groupby(["world", "generator.kind", "step"])["accept_rate"].mean()
    lines = {"no advice": (rates["control", "reasons"], "0.3")}
    lines |= {x: (rates["recourse", kind], f"C{at}") for at, (x, kind) in enumerate(ADVICE.items())}
    for name, (rate, colour) in lines.items():
        over_time.plot(rate, style, color=colour, label=name + suffix)
over_time.set(title=f"Approved, if {MIDDLE:.0%} is real", xlabel="month")
over_time.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
figure.legend(*over_time.get_legend_handles_labels(), loc="outside upper center", ncols=2)

for at, (name, kind) in enumerate(ADVICE.items()):
    table = gains.loc[kind]
    places = np.arange(len(table)) + 0.4 * at - 0.2
    by_group.barh(places, table["effect"], 0.4, xerr=errors(table), color=f"C{at}")
    by_group.set_yticks(range(len(table)), table.index)
    for ax, table in zip(by_real, (bad.loc[kind], profit.loc[kind]), strict=True):
        ax.errorbar(REAL, table["effect"], errors(table), marker="o", color=f"C{at}", label=name)
by_group.set(title=f"Effect on approvals in month {MONTHS}", xlabel="points")
by_real[0].set(title=f"Effect on the bad rate in month {MONTHS}", ylabel="points")
by_real[1].set(title=f"Effect on profit over {MONTHS} months", ylabel="percent")
for ax in by_real:
    ax.axhline(0, color="0.3", linewidth=0.8)
    ax.set_xlabel("share of the change that is real")
figure.supxlabel("Bars are 95% intervals.", fontsize=9)
_common.save(figure, options.out / "card_lender.png")
