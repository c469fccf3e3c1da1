"""The tables of docs/evidence/replication.md and replication-tables.md.

Each stands between <!-- NAME --> and <!-- end -->.
"""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from _thesis_tables import FIGURES, ROW, compared, half_width, published, replication, usable

NAMES = {"mmd": "MMD", "pp_mmd": "PP MMD", "success_rate": "success rate"}
SHIFTS = ("mmd", "pp_mmd", "disagreement")
CAUSES = {  # by table and data set; the page explains each
    (1, "linearly_separable"): "stalls",
    (2, "categorical"): "one-hot columns",
    (4, "german_binarised"): "noisy networks",
    (5, "overlapping"): "the thesis disagrees with itself",
    (6, "overlapping"): "time-outs",
}


def redraw(page: Path, seeds: pd.DataFrame) -> None:
    numbered = seeds[seeds.table.isin(range(1, 7))].astype({"table": int})
    cells, means, runs = compared(numbered), replication(numbered), usable(seeds)
    blocks = {f"table {n}": _beside_published(cells, means, n) for n in range(1, 7)} | {
        "misses": _misses(cells),
        "runs": _runs(numbered),
        "conclusions": _conclusions(runs),
        "remains": _remains(usable(numbered)),
        "history": _history(runs),
        "clusters": _clusters(runs),
        "decisiveness": _decisiveness(runs),
        "causes": _causes(runs),
    }
    for file in filter(Path.is_file, (page, page.with_stem(f"{page.stem}-tables"))):
        _fill(file, blocks)


def _fill(page: Path, blocks: dict[str, list[dict]]) -> None:
    text = page.read_text("utf-8")
    for name, rows in blocks.items():
        lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
        table = "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
        block = f"<!-- {name} -->\n\n{table}\n<!-- end -->"
        text = re.sub(f"(?s)<!-- {name} -->.*?<!-- end -->", block, text)
    page.write_text(text, "utf-8")


def _name(figure: str) -> str:
    return NAMES.get(figure, figure.replace("_", " "))


def _label(table, dataset, classifier, generator, variant, round_) -> str:
    when = f", round {round_}" if table in (3, 4) else ""
    return f"{dataset} {classifier} {variant or generator}{when}".replace("round last", "last")


def _figure(mean: float, half: float = np.nan, digits: int = 3) -> str:
    numbers = (f"{round(x, digits) + 0.0:.{digits}f}" for x in (mean, half) if not np.isnan(x))
    return " ± ".join(numbers) or "–"


def _mean(values: pd.Series, digits: int = 3) -> str:
    return _figure(values.mean(), half_width(values), digits)


def _stars(count: float) -> str:
    return "" if pd.isna(count) else "★" * int(count) or " ns"


def _pick(runs: pd.DataFrame, table: int | str, **where: str) -> pd.DataFrame:
    """The last reading of each seed, indexed so that differences are paired."""
    chosen = runs[runs.table == table]
    for column, value in where.items():
        chosen = chosen[chosen[column] == value]
    return chosen.groupby(["classifier", "seed"]).tail(1).set_index(["classifier", "seed"])


def _unstalled(runs: pd.DataFrame) -> pd.DataFrame:
    """The matched sets in which every generator advised at least 90% of those who asked."""
    worst = runs.groupby(["table", "dataset", "classifier", "seed"], sort=False).success_rate
    return runs[worst.transform("min") >= 0.9]


def _beside_published(cells: pd.DataFrame, means: pd.DataFrame, table: int) -> list[dict]:
    cells, means, rows = cells[cells.table == table], means.set_index(ROW), []
    shown = [name for name in FIGURES if name in set(cells.figure[cells.published.notna()])]
    for place, figures in cells.groupby(ROW, sort=False):
        rows.append({"set-up": _label(*place)})
        for name, cell in figures.set_index("figure").loc[shown].iterrows():
            digits = 1 if name == "clusters" else 3
            text = _figure(cell.measured, cell.half, digits)
            text += _stars(means.loc[place].get(f"{name}_stars"))
            if not np.isnan(cell.published):
                text += f" ({_figure(cell.published, digits=digits)}{_stars(cell.published_stars)})"
            rows[-1][_name(name)] = f"**{text}**" if cell.outside else text
    return rows


def _misses(cells: pd.DataFrame) -> list[dict]:
    judged = cells.dropna(subset=["tolerance"])
    return [
        {
            f"table ({judged.outside.sum()} of {len(judged)} figures)": cell.table,
            "set-up": _label(*(getattr(cell, key) for key in ROW)),
            "figure": _name(cell.figure),
            "measured less published": f"{cell.measured - cell.published:+.3f}",
            "cause": CAUSES.get((cell.table, cell.dataset), "not established"),
        }
        for cell in judged[judged.outside].sort_values("table", kind="stable").itertuples()
    ] or [{"figures outside the tolerances": "none"}]


def _runs(seeds: pd.DataFrame) -> list[dict]:
    rows = []
    for (dataset, classifier), runs in seeds[seeds.table < 5].groupby(ROW[1:3], sort=False):
        first, kept = runs.groupby("seed").first_accept_rate.first(), usable(runs).groupby("seed")
        rows.append(
            {
                "set-up": f"{dataset} {classifier}",
                "seeds": len(first),
                "first network rejects nobody": (first == 1).sum(),
                "rejects everybody": (first == 0).sum(),
                "a later network rejects nobody": (kept.accept_rate.max() == 1).sum(),
                "mean rounds": f"{kept.rounds_advised.max().mean():.1f}",
            }
        )
    return rows


def _conclusions(runs: pd.DataFrame) -> list[dict]:
    def more(table, dataset, generator, *figures, among=runs):
        other = "wachter" if generator == "dice_random" else "dice_random"
        a, b = (_pick(among, table, dataset=dataset, generator=g) for g in (generator, other))
        gaps = {name: (a[name] - b[name]).groupby("seed").mean() for name in figures}
        evidence = "; ".join(f"{_name(name)} {_mean(gap)}" for name, gap in gaps.items())
        holds = all(gap.mean() > half_width(gap) for gap in gaps.values())
        return holds, f"{generator} less {other}: {evidence}"

    def little(table, across, disagreement, among=runs):
        limits = pd.Series([0.04, 0.12, disagreement], SHIFTS)
        rows = among[among.table == table].groupby(["dataset", "generator", across])
        means = rows[list(SHIFTS)].mean().groupby(["dataset", "generator"])
        spread = (means.max() - means.min()).max()
        evidence = "; ".join(f"{_name(name)} {spread[name]:.3f}" for name in SHIFTS)
        return (spread <= limits).all(), f"widest range of the means: {evidence}"

    theirs = _pick(runs, 2, dataset="categorical", generator="wachter").success_rate.mean()
    ours = _pick(runs, "our_wachter").success_rate.mean()
    separable, unstalled = (1, "linearly_separable", "wachter"), _unstalled(runs)
    gmsc, quality = (3, "gmsc_balanced", "dice_random"), ("probability", "redundancy")
    verdicts = {
        "On separable data, Wachter shifts the domain more": more(*separable, "mmd"),
        "… and the model, by disagreement": more(*separable, "disagreement"),
        "… and by PP MMD": more(*separable, "pp_mmd"),
        "… by PP MMD, without stalls": more(*separable, "pp_mmd", among=unstalled),
        "On Give Me Some Credit, DiCE shifts the domain more": more(*gmsc, "mmd"),
        "… and asks for far larger changes": more(*gmsc, "euclidean"),
        "The classifier's complexity matters little": little(1, "classifier", 0.10),
        "… without stalls": little(1, "classifier", 0.10, among=unstalled),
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
    return [
        {"conclusion": claim, "verdict": "holds" if holds else "**does not hold**", "evidence": why}
        for claim, (holds, why) in verdicts.items()
    ]


def _remains(runs: pd.DataFrame) -> list[dict]:
    figures, rows = published().pivot(index=ROW, columns="figure", values="published"), []
    for place, seeds in runs.groupby(ROW, sort=False):
        if place not in figures.index or np.isnan(figures.mmd[place]):
            continue
        rows.append({"table": place[0], "set-up": _label(*place)})
        for name in SHIFTS:
            control = seeds[f"control_{name}"]
            effect = _mean(seeds[name] - control)
            rows[-1][_name(name)] = f"{_figure(figures[name][place])} → {effect}"
            if name != "mmd":
                unmoved = seeds[f"{name}_unmoved"]
                effect = _mean(unmoved - control)
                rows[-1][f"{_name(name)}, step-0 rows"] = f"{_figure(unmoved.mean())} → {effect}"
    return rows


def _twins(runs: pd.DataFrame, extra: str):
    """Each set-up that was run with something changed: its name, as in the tables, and changed."""
    for dataset, generator in runs[runs.table == extra].groupby(["dataset", "generator"]).groups:
        table = {"gmsc_balanced": 3, "german_binarised": 4}.get(dataset, 2)
        where = {"dataset": dataset, "classifier": "C2", "generator": generator}
        yield f"{dataset} {generator}", _pick(runs, table, **where), _pick(runs, extra, **where)


def _history(runs: pd.DataFrame) -> list[dict]:
    figures = {name: _name(name) for name in SHIFTS} | {"disagreement_unmoved": "on step-0 rows"}
    return [
        {"set-up": label}
        | {
            title: f"{plain[name].mean():.3f} ({_mean(kept[name] - plain[name])})"
            for name, title in figures.items()
        }
        for label, plain, kept in _twins(runs, "history")
    ]


def _clusters(runs: pd.DataFrame) -> list[dict]:
    return [
        {
            "set-up": label,
            "elbow": f"{_mean(elbow.control_clusters, 1)} → {_mean(elbow.clusters, 1)}",
            "gap statistic": f"{_mean(gap.control_clusters, 1)} → {_mean(gap.clusters, 1)}",
            "seeds in which the gap gives no count": gap.clusters.isna().sum(),
        }
        for label, elbow, gap in _twins(runs, "gap")
    ]


def _decisiveness(runs: pd.DataFrame) -> list[dict]:
    figures = published().query("figure == 'decisiveness_change'").set_index(ROW).published
    return [
        {
            "set-up": _label(*place),
            "published": _figure(figures[place], digits=4),
            "favourable": _mean(seeds.decisiveness_change, 4),
            "unfavourable": _mean(seeds.decisiveness_unfavourable_change, 4),
        }
        for place, seeds in runs[runs.table == 1].groupby(ROW, sort=False)
    ]


def _causes(runs: pd.DataFrame) -> list[dict]:
    where = {"dataset": "linearly_separable", "classifier": "C3", "generator": "wachter"}
    sets = {
        "linearly_separable C3 wachter, without stalls": _pick(_unstalled(runs), 1, **where),
        "categorical C2 dice_random, one-hot columns": _pick(runs, "one_hot"),
    }
    for classifier in ("C1", "C2"):
        twins = _pick(runs, 4, classifier=classifier, generator="wachter")
        controls = twins.filter(like="control_").rename(
            columns=lambda x: x.removeprefix("control_")
        )
        sets[f"german_binarised {classifier}, last, no recourse"] = controls
    return [
        {"set-up": label, "seeds": len(seeds)} | {_name(x): _mean(seeds[x]) for x in SHIFTS}
        for label, seeds in sets.items()
    ]
