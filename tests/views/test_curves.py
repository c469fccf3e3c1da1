import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import abm_recourse as ar

UPTAKES, KINDS = [1.0, 0.0, 0.5], ["wachter", "dice_random"]
CAUSES = ["kept", "model_changed", "bar_raised", "fell_short"]
SMALL = ar.Scenario(
    data=ar.data.load("overlapping", size=80),
    classifier="logistic",
    behaviour=ar.Behaviour(request=0.4, noise=0.05),
    metrics=["accept_rate", "cost", "probability", *(f"share_{cause}" for cause in CAUSES)],
    steps=3,
)


@pytest.fixture(scope="module")
def results():
    return ar.Study(SMALL, {"behaviour.uptake": UPTAKES, "generator.kind": KINDS}, seeds=3).run()


def axes():
    return Figure().subplots()


def by_seed(results, metric, uptake, kind, world="recourse", step=3):
    table = results.metrics
    cell = (table["behaviour.uptake"] == uptake) & (table["generator.kind"] == kind)
    return table[metric][cell & (table.world == world) & (table.step == step)].to_numpy()


def lines(ax):
    return {line.get_label(): line for line in ax.lines}


def test_effect_curves_are_paired_means_with_t_intervals_in_order_of_the_key(results):
    ax = ar.plots.effect_curve(results, "accept_rate", axes())
    for kind, band in zip(KINDS, ax.collections, strict=True):
        gaps = [
            by_seed(results, "accept_rate", uptake, kind)
            - by_seed(results, "accept_rate", uptake, kind, "control")
            for uptake in (0, 0.5, 1)
        ]
        x, y = lines(ax)[f"generator {kind}"].get_data()
        assert list(x) == [0, 0.5, 1]
        assert y == pytest.approx(np.mean(gaps, axis=1))
        corners = band.get_paths()[0].vertices
        at_one = corners[corners[:, 0] == 1, 1]
        expected = stats.ttest_1samp(gaps[2], 0).confidence_interval()
        assert (at_one.min(), at_one.max()) == pytest.approx(tuple(expected))


def test_a_metric_curve_is_the_metric_itself(results):
    line = lines(ar.plots.metric_curve(results, "cost", axes()))["generator dice_random"]
    expected = [by_seed(results, "cost", uptake, "dice_random").mean() for uptake in (0, 0.5, 1)]
    assert line.get_ydata() == pytest.approx(expected)


def test_advice_quality_has_bars_by_generator_whichever_key_came_first(results):
    _, ax = ar.plots.advice_quality(results, ax=Figure().subplots(1, 2))
    assert [tick.get_text() for tick in ax.get_xticklabels()] == KINDS
    for uptake, bars in zip(UPTAKES, ax.containers, strict=True):
        assert bars.get_label() == f"uptake {uptake:.0%}"
        assert [round(bar.get_center()[0]) for bar in bars] == [0, 1]
        expected = [by_seed(results, "cost", uptake, kind).mean() for kind in KINDS]
        assert bars.datavalues == pytest.approx(expected)


def test_cells_that_share_a_control_have_one_line_for_it(results):
    drawn = lines(ar.plots.over_time(results, "accept_rate", axes()))
    assert len(drawn) == 7
    worlds = {"uptake 100% and generator wachter": "recourse", "no recourse": "control"}
    for name, world in worlds.items():
        course = [by_seed(results, "accept_rate", 1, "wachter", world, t).mean() for t in range(4)]
        assert drawn[name].get_ydata() == pytest.approx(course)


def test_cells_with_controls_of_their_own_show_each():
    results = ar.Study(SMALL, {"institution.accept_rate": [0.25, 0.75]}, seeds=1).run()
    ax = ar.plots.over_time(results, "accept_rate", axes())
    dashed = [line.get_ydata() for line in ax.lines if line.get_linestyle() == "--"]
    assert [y[-1] for y in dashed if len(y)] == [0.25, 0.75]


def test_promises_match_the_ledger(results):
    ax, ledger = ar.plots.promises(results, axes()), results.ledger
    ended = ledger[ledger.outcome.isin(CAUSES)].query("`behaviour.uptake` == 1")
    ended = ended[ended["generator.kind"] == "wachter"]
    expected = [(ended.outcome == cause).groupby(ended.seed).mean().mean() for cause in CAUSES]
    assert np.count_nonzero(expected) > 1
    assert [bars[0].get_width() for bars in ax.containers] == pytest.approx(expected)
    assert [bars[0].get_x() for bars in ax.containers[1:]] == pytest.approx(np.cumsum(expected)[:3])
    assert sum(not any(bars[at].get_width() for bars in ax.containers) for at in range(6)) == 2


def test_nothing_varied_is_one_bar_and_nothing_measured_says_so():
    results = ar.Study(SMALL, seeds=1).run()
    (bar,) = ar.plots.metric_curve(results, "cost", axes()).patches
    assert bar.get_height() == results.metrics.query("world == 'recourse'")["cost"].iloc[-1]
    empty = ar.plots.effect_curve(results, "cost", axes())  # a control gives no advice
    assert len(empty.texts) == 1 and not len(empty.get_yticks())


@pytest.mark.parametrize("plot", ["effect_curve", "metric_curve", "over_time"])
def test_a_misspelt_metric_is_named(results, plot):
    with pytest.raises(ar.InputError, match="accept_rate"):
        getattr(ar.plots, plot)(results, "acept_rate", axes())


@pytest.mark.parametrize("plot", ["metric_curve", "over_time"])
def test_the_band_of_a_share_stays_within_0_and_100_percent(results, plot):
    summary = results.summary("share_kept")
    assert summary["high"].max() > 1 or summary["low"].min() < 0
    bands = getattr(ar.plots, plot)(results, "share_kept", axes()).collections
    heights = np.concatenate([path.vertices[:, 1] for x in bands for path in x.get_paths()])
    assert heights.min() >= 0 and heights.max() <= 1


@pytest.mark.parametrize("layout", [None, "constrained"])
@pytest.mark.parametrize("plot", ["effect_curve", "metric_curve", "over_time"])
def test_a_legend_is_on_the_page_and_covers_no_curve(results, plot, layout):
    figure = Figure(layout=layout)
    ax = getattr(ar.plots, plot)(results, "accept_rate", figure.subplots())
    figure.draw_without_rendering()
    box = ax.get_legend().get_window_extent()
    assert ax.get_window_extent().x1 <= box.x0 and box.x1 <= figure.bbox.x1


def test_a_key_that_was_narrowed_to_one_value_is_no_axis(results):
    ax = ar.plots.metric_curve(results.select({"behaviour.uptake": 0.5}), "cost", axes())
    assert [tick.get_text() for tick in ax.get_xticklabels()] == KINDS
    means = [by_seed(results, "cost", 0.5, kind).mean() for kind in KINDS]
    assert [bar.get_height() for bar in ax.patches] == pytest.approx(means)
