"""The demo's picture: four of a report's leading figures, against the first varied key."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from abm_recourse.studies.results import Results
from abm_recourse.views.plots.canvas import canvas, say
from abm_recourse.views.plots.curves import draw_effects, effect_curve
from abm_recourse.views.report import people
from abm_recourse.views.report.outline import Outline

_UNKNOWN = {"effect": np.nan, "low": np.nan, "high": np.nan, "seeds": 0}


def summary_picture(results: Results) -> Figure:
    figure = Figure(figsize=(10, 7), layout="constrained")
    loans, profit, in_people, in_model = figure.subplots(2, 2).flat
    effect_curve(results, "booked", loans)
    effect_curve(results, "profit", profit)
    _shift_in_people(results, in_people)
    effect_curve(results, "twin_disagreement", in_model)
    return figure


def _shift_in_people(results: Results, ax: Axes) -> Axes:
    """Of the feature that the report names as moving most, in its own units."""
    outline = Outline.of(results)
    moved = people.moved(outline.focus) if outline else []
    if not moved:
        return say(canvas(ax), "No feature moved")
    rows = []
    for values, cell in zip(results.cells, results.paired.by_cell, strict=True):
        found = {x.name: x.row for x in people.moved(cell)} if cell.runs else {}
        rows.append(values | found.get(moved[0].name, _UNKNOWN))
    return draw_effects(results, pd.DataFrame(rows), moved[0].metric, ax)
