"""What can be asked, and what is refused before anything runs."""

import math

import pytest
from decisions.planted import (
    GUARANTEE,
    MARGIN,
    THRESHOLD,
    UNIT,
    UPTAKE,
    scenario,
    unsimulated,  # noqa: F401
)
from studies import tiny

import abm_recourse as ar

LEVER = f"levers.{MARGIN}"
SOUND = {"levers": {MARGIN: [0, 0.1]}, "maximise": "accept_rate"}


@pytest.mark.parametrize(
    ("changes", "key", "name"),
    [
        ({"unknowns": {MARGIN: UNIT}}, MARGIN, ""),
        ({"unknowns": {"institution": [{}]}}, "unknowns", MARGIN),
        ({"levers": {}}, "levers", ""),
        ({"levers": {MARGIN: {"low": 0.1, "high": 0.1}}}, LEVER, "0.1"),
        ({"levers": {MARGIN: []}}, LEVER, ""),
        ({"levers": {MARGIN: 0.1}}, LEVER, "0.1"),
        ({"levers": {MARGIN: {"low": 0}}}, LEVER, "high"),
        ({"levers": {MARGIN: {"low": 0, "hihg": 1}}}, LEVER, "'high'"),
        ({"levers": {MARGIN: {"low": 0, "high": math.inf}}}, f"{LEVER}.high", "inf"),
        ({"levers": {MARGIN: {"low": 0, "high": 0.1, "step": 0}}}, f"{LEVER}.step", ""),
        ({"levers": {MARGIN: [0.1, 0.1]}}, LEVER, "0.1"),
        ({"levers": {"institution.margn": [0]}}, "institution", "'margin'"),
        ({"levers": {"institution.disclose": [["incom"]]}}, "institution.disclose", "'income'"),
        ({"unknowns": {UPTAKE: {"low": 0, "high": 2}}}, UPTAKE, f"{UPTAKE} = 2"),
        ({"unknowns": {"metrics.names": [["auc"]]}}, "unknowns.metrics.names", ""),
        ({"runs": 20}, "runs", "46"),
        ({"runs": 10**6}, "runs", "20,000"),
        ({"by": "median"}, "by", "'median'"),
        ({"by": "worst", "draws": 5}, "draws", "10"),
        ({"maximise": None}, "maximise", ""),
        ({"minimise": "cost"}, "", "minimise"),
        ({"maximise": "acept_rate"}, "maximise", "'accept_rate'"),
        ({"maximise": "profit"}, "maximise", "[money]"),
        ({"maximise": lambda model: 1}, "maximise", "custom"),
        ({"limits": {"reliabilty": {"low": 0.9}}}, "limits", "'reliability'"),
        ({"limits": {"cost": 2}}, "limits.cost", ""),
        ({"limits": {"cost": {"low": 2, "high": 1}}}, "limits.cost", ""),
        ({"limits": {"effect.domain_p": {"low": 0}}}, "limits", "domain_p"),
        ({"levers": {THRESHOLD: [0.4, 0.6]}, "maximise": "effect.auc"}, "maximise", THRESHOLD),
        (
            {"levers": {"classifier": ["logistic", "mlp"]}, "maximise": "swap_in"},
            "maximise",
            "classifier",
        ),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(changes, key, name, tmp_path):
    with tiny.refused(key, name):
        ar.Decision(scenario(), **SOUND | changes).run(tmp_path / "out")
    assert not (tmp_path / "out").exists()


def seen(model):
    return model.config.institution.margin + model.config.institution.threshold


@pytest.mark.usefixtures("unsimulated")
def test_ranges_are_whole_where_their_setting_is():
    levers = {GUARANTEE: {"low": 0, "high": 3}, MARGIN: {"low": 0, "high": 0.25}}
    unknowns = {"truth.real": UNIT, "behaviour.delay": {"low": 0, "high": 2}}
    chosen = ar.Decision(
        scenario(), levers=levers, unknowns=unknowns, maximise=seen, runs=200
    ).run()
    assert set(chosen.policies.query("advice")[GUARANTEE]) <= {0, 1, 2, 3}
    assert type(chosen.best[GUARANTEE]) is int
    assert chosen.best[MARGIN] == round(chosen.best[MARGIN], 3)
    assert set(chosen.fresh["behaviour.delay"]) == {0, 1, 2}
    assert chosen.fresh["truth.real"].nunique() == chosen.fresh.seed.nunique()


@pytest.mark.usefixtures("unsimulated")
def test_levers_that_contradict_each_other_cost_no_runs_and_never_win():
    levers = {THRESHOLD: [0.5, 0.9], MARGIN: [0, 0.3]}
    chosen = ar.Decision(scenario(), levers=levers, maximise=seen, runs=120).run()
    assert chosen.best_with_advice == {THRESHOLD: 0.9, MARGIN: 0} and chosen.failures.empty
    (refused,) = chosen.policies.dropna(subset="refused").itertuples()
    assert refused.refused and refused.draws == 0


FILE = """
steps = 1
classifier = "logistic"
seeds = 3
[data]
name = "lending"
size = 60
[decide]
minimise = "cost"
runs = 70
draws = 1
limits = { effect.accept_rate = { low = -1 } }
unknowns = { behaviour.request = { low = 0.8, high = 1 } }
[decide.levers]
generator = ["dice_random", { kind = "growing_spheres" }]
institution.disclose = [["savings"], ["income", "debt"], { none = true }]
"""


def test_a_file_may_choose_among_generators_and_sets_of_features(tmp_path):
    (tmp_path / "decision.toml").write_text(FILE)
    decision = ar.Decision.from_file(tmp_path / "decision.toml")
    chosen = decision.run()
    assert len(chosen.policies.query("advice")) == 6 and chosen.failures.empty
    assert chosen.best["institution.disclose"] != ["savings"]  # more freedom is never dearer
    assert chosen.manifest["chosen"]["no_advice"] is None and chosen.regions.empty

    (tmp_path / "again.toml").write_text(decision.to_toml())
    assert ar.Decision.from_file(tmp_path / "again.toml").to_toml() == decision.to_toml()
    (tmp_path / "chosen.toml").write_text(chosen.manifest["chosen"]["toml"])
    assert ar.Study.from_file(tmp_path / "chosen.toml").scenario == decision.scenario.updated(
        chosen.best
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [("steps = 1", r"\[decide\]"), ("[decide]\nmaximize = 'auc'", "'maximise'")],
)
def test_a_file_with_a_mistake(text, message, tmp_path):
    (tmp_path / "decision.toml").write_text(text)
    with pytest.raises(ar.InputError, match=message):
        ar.Decision.from_file(tmp_path / "decision.toml")
