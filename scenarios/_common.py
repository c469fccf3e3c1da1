"""What the scenario scripts share: their command line, and the way in which they end."""

import argparse
import math
from pathlib import Path

from matplotlib.figure import Figure

import abm_recourse as ar


def parser(question: str | None, seeds: int = 10) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=question)
    parser.add_argument("--out", type=Path, default=Path("results"), help="folder for the output")
    parser.add_argument("--seeds", type=int, default=seeds)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--quick", action="store_true", help="a small run, for a rough answer")
    return parser


def parse(parser: argparse.ArgumentParser) -> argparse.Namespace:
    options = parser.parse_args()
    if options.quick:
        options.seeds, options.workers = min(options.seeds, 2), 1
    options.out.mkdir(parents=True, exist_ok=True)
    return options


def options(question: str | None, seeds: int = 10) -> argparse.Namespace:
    return parse(parser(question, seeds))


def save(figure, path: Path) -> None:
    figure.savefig(path, dpi=130, bbox_inches="tight")
    print(f"Saved {path}")


def run(options: argparse.Namespace, name: str, vary: dict, **settings):
    """A study of the built-in population, stored in a folder of its own so that it can resume."""
    size, steps = (1000, 6) if options.quick else (2000, 15)
    scenario = ar.Scenario(data=ar.data.load("lending", size=size), steps=steps, **settings)
    study = ar.Study(scenario, vary, options.seeds)
    return study.run(options.out / name, workers=options.workers)


def plot(results, metrics: list[str], path: Path) -> None:
    """Each metric against what was varied."""
    figure = Figure(figsize=(4.8 * len(metrics), 3.8), layout="constrained")
    for ax, metric in zip(figure.subplots(1, len(metrics), squeeze=False)[0], metrics, strict=True):
        ar.plots.metric_curve(results, metric, ax)
    save(figure, path)


def span(row, form: str | None = None) -> str:
    """A row of `Results.summary` or `Results.curve` in words. Without a `form`, it is a share."""
    value = row["mean"] if "mean" in row else row["effect"]
    low, high = row["low"], row["high"]
    if form is None:  # few seeds can give an interval that no share could reach
        low, high = max(low, 0), min(high, 1)
        form = ".0%"
    if math.isnan(low):
        return f"{value:{form}}"
    return f"{value:{form}} (95% interval {low:{form}} to {high:{form}})"
