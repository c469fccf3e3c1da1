import io
import re
from html import unescape

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from PIL import Image
from scipy.spatial.distance import cdist

import abm_recourse as ar
from abm_recourse.views.plots.recording import Atlas
from abm_recourse.views.style import literal

SMALL = ar.Scenario(
    data=ar.data.load("overlapping", size=120),
    classifier="logistic",
    behaviour=ar.Behaviour(request=0.3, uptake=1),
    metrics=["people"],
    steps=3,
)


def axes():
    return Figure().subplots()


def layer(ax, label):
    (found,) = [artist for artist in ax.collections if artist.get_label() == label]
    return np.array(
        found.get_segments() if isinstance(found, LineCollection) else found.get_offsets()
    )


def shaded_accepted(ax, points):
    (filled,) = [x for x in ax.collections if isinstance(x, ContourSet) and x.filled]
    rejected, accepted = filled.get_paths()
    # A path with holes holds a point if an odd number of its outlines do.
    outlines = [type(accepted)(outline) for outline in accepted.to_polygons()]
    assert len(rejected.vertices)
    return sum(outline.contains_points(points).astype(int) for outline in outlines) % 2 == 1


def texts(figure):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg := io.StringIO(), format="svg")
    found = re.findall(r"<text[^>]*>([^<]*)</text>", svg.getvalue())
    return {unescape(text).lstrip("\N{ZERO WIDTH SPACE}") for text in found}


@pytest.fixture(scope="module")
def run():
    model = ar.RecourseModel(SMALL, seed=1)
    return model, ar.plots.record(model)


def test_recording_changes_nothing_in_the_run(run):
    twin = ar.RecourseModel(SMALL, seed=1)
    twin.run_model()
    pd.testing.assert_frame_equal(twin.ledger.frame(), run[0].ledger.frame())
    assert list(run[1].frames) == [0, 1, 2, 3]


def test_boundary_shows_people_paths_and_the_classifier_of_its_step(run):
    model, recording = run
    first, last = (ar.plots.boundary(recording, step, axes()) for step in (0, None))
    start = model.dataset.people
    assert np.array_equal(layer(first, "favourable label"), start.rows[start.labels == 1])
    assert np.array_equal(
        layer(last, "favourable label"), model.people.rows[model.people.labels == 1]
    )

    ledger = model.ledger.frame().query("status == 'found'")
    moves = ledger[[f"{when}.feature{f}" for when in ("before", "advised") for f in (1, 2)]]
    assert len(moves) > 10
    drawn = layer(last, "move").reshape(-1, 4)
    assert np.allclose(sorted(drawn.tolist()), sorted(moves.to_numpy().tolist()))

    assert (first.get_xlim(), first.get_ylim()) == (last.get_xlim(), last.get_ylim())
    for ax, classifier in ((first, model.start.classifier), (last, model.institution.classifier)):
        (line,) = [x for x in ax.collections if isinstance(x, ContourSet) and not x.filled]
        assert np.abs(classifier.score(line.get_paths()[0].vertices)).max() < 1e-3
        assert np.array_equal(shaded_accepted(ax, start.rows), classifier.score(start.rows) > 0)


def test_a_step_that_was_not_recorded_is_refused(run):
    with pytest.raises(ar.InputError, match="the last is 3"):
        ar.plots.boundary(run[1], 4, axes())


def test_matched_worlds_move_the_same_people():
    worlds = [ar.RecourseModel(SMALL.updated({"generator": g}), 1) for g in ("wachter", "dice")]
    one, other = (ar.plots.boundary(r, 1, axes()) for r in ar.plots.record(worlds))
    assert np.array_equal(layer(one, "move")[:, 0], layer(other, "move")[:, 0])
    assert (one.get_xlim(), one.get_ylim()) == (other.get_xlim(), other.get_ylim())
    with pytest.raises(ar.InputError, match="same data and seed"):
        ar.plots.record([ar.RecourseModel(SMALL, seed) for seed in (1, 2)])
    assert not np.allclose(layer(one, "move")[:, 1], layer(other, "move")[:, 1])


def test_one_map_serves_all_steps_and_is_shaded_by_the_nearest_person():
    model = ar.RecourseModel(SMALL.updated({"data": ar.data.load("lending", size=80)}), seed=1)
    recording = ar.plots.record(model)
    ax = ar.plots.boundary(recording, ax=axes())
    then, now = (recording.atlas.mapped[recording.frames[step]] for step in (0, 3))
    assert model.moves.acted.any()
    assert np.array_equal((then != now).any(axis=1), model.moves.acted)

    probes = np.random.default_rng(0).uniform(now.min(axis=0), now.max(axis=0), (500, 2))
    accepted = model.institution.classifier.score(model.people.rows) > 0
    nearest = accepted[cdist(probes, now).argmin(axis=1)]
    assert np.mean(shaded_accepted(ax, probes) == nearest) > 0.95  # the shading is on a grid


def test_a_crowded_map_leaves_out_whole_people(run):
    thinned = Atlas(run[1].atlas.schema, run[1].atlas.frames, mapped_rows=40)
    shown = np.array([np.isfinite(points[:, 0]) for points in thinned.mapped.values()])
    assert (shown == shown[0]).all()
    assert (
        30
        < len(np.unique(np.concatenate(list(thinned.mapped.values()))[shown.ravel()], axis=0))
        <= 40
    )


def test_dice_scatters_by_its_sampler_and_not_by_its_objective():
    panels = ar.plots.advice_by_generator(SMALL, people=20, ax=Figure().subplots(1, 3))
    assert [ax.get_title().split(":")[0] for ax in panels] == ["wachter", "dice", "dice_random"]
    classifier = ar.RecourseModel(SMALL, 0).start.classifier
    wachter, dice, sampled = (classifier.score(layer(ax, "advice")) for ax in panels)
    assert len(wachter) == len(dice) == len(sampled) == 20
    assert min(wachter.min(), dice.min(), sampled.min()) > 0
    assert sampled.std() > 3 * max(dice.std(), wachter.std())


def test_advice_needs_few_features():
    model = ar.RecourseModel(SMALL.updated({"data": ar.data.load("lending", size=60)}), seed=1)
    with pytest.raises(ar.InputError, match="one or two features"):
        ar.plots.advice(model, ax=axes())


def test_an_animation_has_a_frame_for_each_step(run, tmp_path):
    ar.plots.animation(run[1], axes()).save(tmp_path / "run.gif", writer="pillow", dpi=30)
    with Image.open(tmp_path / "run.gif") as gif:
        assert gif.n_frames == 4


def test_users_words_stay_text():
    words = ["<script>", "$x$", "=1+1", "_hidden"]
    table = pd.DataFrame({"$a$": words * 6, "<b>": np.arange(24.0), "y": ["$y$", "_n", "=m"] * 8})
    data = ar.data.from_frame(table, target="y", favourable="$y$")
    ax = ar.plots.dataset(data, ax=axes())
    assert {*words, "$a$", "<b>", "$y$ (favourable)", "_n", "=m"} <= texts(ax.figure)
    assert [len(dots.get_offsets()) for dots in ax.collections] == [8, 8, 8]


@pytest.mark.parametrize("text", ["$", "$$", r"\$a\$", r"$\frac{$", "a$b$c$"])
def test_any_dollars_are_shown_as_written(text):
    figure = Figure()
    figure.text(0, 0, literal(text))
    assert texts(figure) == {text}
