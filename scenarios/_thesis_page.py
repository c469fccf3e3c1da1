"""The table of conclusions in docs/evidence/replication.md."""

import re
from pathlib import Path

import pandas as pd
from _thesis_tables import SHIFTS, half_width, unstalled, usable


def redraw(page: Path, seeds: pd.DataFrame) -> None:
    table = "| conclusion | verdict | evidence |\n| --- | --- | --- |\n"
    for claim, (holds, evidence) in conclusions(usable(seeds)).items():
        table += f"| {claim} | {'holds' if holds else '**does not hold**'} | {evidence} |\n"
    block = f"<!-- conclusions -->\n\n{table}\n<!-- end -->"
    text = re.sub("(?s)<!-- conclusions -->.*?<!-- end -->", block, page.read_text("utf-8"))
    page.write_text(text, "utf-8")


def _name(figure: str) -> str:
    return {"mmd": "MMD", "pp_mmd": "PP MMD"}.get(figure, figure)


def _mean(values: pd.Series) -> str:
    return f"{values.mean():z.3f} ± {half_width(values):.3f}"


def _pick(runs: pd.DataFrame, table: int | str, **where: str) -> pd.DataFrame:
    """The last reading of each seed, indexed so that differences are paired."""
    chosen = runs[runs.table == str(table)]
    for column, value in where.items():
        chosen = chosen[chosen[column] == value]
    return chosen.groupby(["classifier", "seed"]).tail(1).set_index(["classifier", "seed"])


def conclusions(runs: pd.DataFrame) -> dict[str, tuple[bool, str]]:
    """By claim of the thesis, whether it holds and the figures that say so."""

    def more(table, dataset, generator, *figures, among=runs):
        other = "wachter" if generator == "dice_random" else "dice_random"
        a, b = (_pick(among, table, dataset=dataset, generator=g) for g in (generator, other))
        gaps = {name: (a[name] - b[name]).groupby("seed").mean() for name in figures}
        evidence = "; ".join(f"{_name(name)} {_mean(gap)}" for name, gap in gaps.items())
        holds = all(gap.mean() > half_width(gap) for gap in gaps.values())
        return holds, f"{generator} less {other}: {evidence}"

    def little(table, across, disagreement, among=runs):
        limits = pd.Series([0.04, 0.12, disagreement], SHIFTS)
        rows = among[among.table == str(table)].groupby(["dataset", "generator", across])
        means = rows[SHIFTS].mean().groupby(["dataset", "generator"])
        spread = (means.max() - means.min()).max()
        evidence = "; ".join(f"{_name(name)} {spread[name]:.3f}" for name in SHIFTS)
        return (spread <= limits).all(), f"widest range of the means: {evidence}"

    theirs = _pick(runs, 2, dataset="categorical", generator="wachter").success_rate.mean()
    ours = _pick(runs, "our_wachter").success_rate.mean()
    separable, steady = (1, "linearly_separable", "wachter"), unstalled(runs)
    gmsc, quality = (3, "gmsc_balanced", "dice_random"), ("probability", "redundancy")
    return {
        "On separable data, Wachter shifts the domain more": more(*separable, "mmd"),
        "… and the model, by disagreement": more(*separable, "disagreement"),
        "… and by PP MMD": more(*separable, "pp_mmd"),
        "… by PP MMD, without stalls": more(*separable, "pp_mmd", among=steady),
        "On Give Me Some Credit, DiCE shifts the domain more": more(*gmsc, "mmd"),
        "… and asks for far larger changes": more(*gmsc, "euclidean"),
        "The classifier's complexity matters little": little(1, "classifier", 0.10),
        "… without stalls": little(1, "classifier", 0.10, among=steady),
        "The number of counterfactuals matters little": little(5, "variant", 0.05),
        "DiCE's advice is more confident but more redundant, on `overlapping`": more(
            2, "overlapping", "dice_random", *quality
        ),
        "… on `linearly_separable`": more(2, "linearly_separable", "dice_random", *quality),
        "… on `plus_shaped`": more(2, "plus_shaped", "dice_random", *quality),
        "… on Give Me Some Credit": more(*gmsc, *quality),
        "… on German Credit": more(4, "german_binarised", "dice_random", *quality),
        "Its Wachter finds nothing on categorical data": (
            theirs == 0,
            f"success rate {theirs:.3f}; with `Wachter()`, {ours:.3f}",
        ),
    }
