"""Every setting of every generator changes the advice, or warns that it cannot."""

import warnings
from functools import cache

import numpy as np
import pytest
from generators.asking import lending

import abm_recourse as ar
from abm_recourse.generators import Dice, Generator, Probe, Wachter

pytestmark = pytest.mark.slow

KINDS = {
    name: kind
    for name, kind in Generator.kinds().items()
    if kind.__module__.startswith("abm_recourse.")
}
SETTINGS = [(name, setting) for name, kind in KINDS.items() for setting in kind.model_fields]
# For each setting, a value that is no generator's default.
OTHER = {
    "confidence": 0.6,
    "copies": 2,
    "count": 2,
    "distance": 3.0,
    "diversity": 5.0,
    "invalidation_rate": 0.001,
    "iterations": 2,
    "loss": "hinge",
    "margin": 1.5,
    "model_weight": 1.0,
    "neighbours": 3,
    "noise": 3.0,
    "noise_units": "range",
    "optimiser": "sgd",
    "outliers": 0.8,
    "patience": 1,
    "proximity": 5.0,
    "radius": 0.25,
    "rate": 0.9,
    "realism": 5.0,
    "samples": 6,
    "shape": "ball",
    "share": 0.8,
    "sparsity": 0.9,
    "weight": 0.05,
}
# What a setting that is idle by default needs, which its warning must name.
NEEDS = {
    "distance": {"optimiser": "adam"},
    "iterations": {"optimiser": "adam"},
    "rate": {"optimiser": "adam"},
    "noise": {"invalidation_rate": 0.001},
    "noise_units": {"invalidation_rate": 0.001},
}


def brief(kind):
    """Settings for a short search, which still reaches the boundary."""
    if kind == "thesis_wachter":
        return {"iterations": 12, "rate": 0.3}
    return {"iterations": 6} if getattr(KINDS[kind](), "optimiser", "path") != "path" else {}


@cache
def proposed(generator):
    if generator.kind == "trees":  # few searches need a second start
        return generator.propose(lending("forest"))
    return generator.propose(lending("mlp").subset(slice(10)))


def same_advice(first, second):
    return np.array_equal(proposed(first), proposed(second))


@pytest.mark.parametrize(("kind", "setting"), SETTINGS)
def test_a_setting_changes_the_advice_or_says_what_it_needs(kind, setting):
    plain = KINDS[kind](**brief(kind))
    value = not plain.latent if setting == "latent" else OTHER[setting]
    value = "scaled" if (kind, setting) == ("probe", "noise_units") else value
    with warnings.catch_warnings(record=True, action="always") as caught:
        changed = plain.updated({setting: value})
    assert same_advice(plain, changed) == bool(caught)
    if caught:
        needs = NEEDS[setting]
        assert all(word in str(caught[0].message) for word in (kind, setting, *needs))
        with warnings.catch_warnings(action="error"):
            enabled = plain.updated(needs)
            changed = enabled.updated({setting: value})
        assert not same_advice(enabled, changed)


def test_diversity_needs_several_options():
    with pytest.warns(UserWarning, match="diversity .* count = 1"):
        idle = Dice(count=1, diversity=5)
    assert same_advice(idle, Dice(count=1))


def test_the_warning_points_at_the_users_line():
    with pytest.warns(UserWarning, match="optimiser") as caught:
        Probe(distance=50)
    assert [warning.filename for warning in caught] == [__file__]


def test_the_warning_reaches_whoever_sweeps_the_setting(tmp_path):
    with pytest.warns(UserWarning, match="distance .* optimiser"):
        ar.Study(vary={"generator.distance": [0.5, 50]})
    file = tmp_path / "study.toml"
    file.write_text('generator = "roar"\n[vary]\n"generator.rate" = [0.01, 1]\n')
    with pytest.warns(UserWarning, match="roar: rate .* optimiser"):
        ar.Study.from_file(file)


@pytest.mark.filterwarnings("error")
def test_settings_that_are_in_use_or_at_their_defaults_give_no_warning():
    Wachter(distance=50, latent=True)
    for kind in KINDS.values():
        ar.Scenario(generator=kind().to_dict())
