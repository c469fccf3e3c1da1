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

import abm_recourse as ar

SOUND = {"levers": {MARGIN: [0, 0.1]}, "maximise": "accept_rate"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"unknowns": {MARGIN: UNIT}}, "institution.margin: is both a lever and an unknown"),
        ({"unknowns": {"institution": [{}]}}, "margin is a part of institution"),
        ({"levers": {}}, "levers: names nothing"),
        ({"levers": {MARGIN: {"low": 0.1, "high": 0.1}}}, "levers.institution.margin: is an empty"),
        ({"levers": {MARGIN: []}}, "levers.institution.margin: is an empty list"),
        ({"levers": {MARGIN: 0.1}}, "should be a list of choices, or a range"),
        ({"levers": {MARGIN: {"low": 0}}}, "needs both low and high"),
        ({"levers": {MARGIN: {"low": 0, "hihg": 1}}}, "Did you mean 'high'"),
        ({"levers": {MARGIN: {"low": 0, "high": math.inf}}}, "high: should be a finite number"),
        ({"levers": {MARGIN: {"low": 0, "high": 0.1, "step": 0}}}, "step: should be above 0"),
        ({"levers": {MARGIN: [0.1, 0.1]}}, "lists 0.1 twice"),
        ({"levers": {"institution.margn": [0]}}, "Did you mean 'margin'"),
        ({"levers": {"institution.disclose": [["incom"]]}}, "Did you mean 'income'"),
        ({"unknowns": {UPTAKE: {"low": 0, "high": 2}}}, r"uptake: .*\(where behaviour.uptake = 2"),
        ({"unknowns": {"metrics.names": [["auc"]]}}, "cannot be varied"),
        ({"runs": 20}, "runs: 20 is too small a budget. It takes 46 "),
        ({"runs": 10**6}, "runs: should be a whole number from 1 to 20,000"),
        ({"by": "median"}, "by: unknown value"),
        ({"by": "worst", "draws": 5}, "draws: should be 10 or more"),
        ({"maximise": None}, "maximise: is required"),
        ({"minimise": "cost"}, "contradict"),
        ({"maximise": "acept_rate"}, "maximise: unknown metric 'acept_rate'. Did you mean"),
        ({"maximise": "profit"}, r"maximise: profit needs a \[money\] table"),
        ({"maximise": lambda model: 1}, "name this function"),
        ({"limits": {"reliabilty": {"low": 0.9}}}, "limits: unknown metric"),
        ({"limits": {"cost": 2}}, "limits.cost: should have a low, a high or both"),
        ({"limits": {"cost": {"low": 2, "high": 1}}}, "limits.cost: is an empty range"),
        ({"limits": {"effect.domain_p": {"low": 0}}}, "p-value"),
        ({"levers": {THRESHOLD: [0.4, 0.6]}, "maximise": "effect.auc"}, "spoiling the control"),
        ({"levers": {"classifier": ["logistic", "mlp"]}, "maximise": "swap_in"}, "spoiling"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(changes, message, tmp_path):
    with pytest.raises(ar.InputError, match=message):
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
    assert chosen.best == {THRESHOLD: 0.9, MARGIN: 0} and chosen.failures.empty
    (refused,) = chosen.policies.dropna(subset="refused").itertuples()
    assert "contradict" in refused.refused and refused.draws == 0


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
    assert "Without advice, cost" in chosen.findings() and chosen.regions.empty

    (tmp_path / "again.toml").write_text(decision.to_toml())
    assert ar.Decision.from_file(tmp_path / "again.toml").to_toml() == decision.to_toml()
    (tmp_path / "chosen.toml").write_text(chosen.manifest["chosen"]["toml"])
    assert ar.Study.from_file(tmp_path / "chosen.toml").scenario == decision.scenario.updated(
        chosen.best
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [("steps = 1", r"has no \[decide\] table"), ("[decide]\nmaximize = 'auc'", "mean 'maximise'")],
)
def test_a_file_with_a_mistake(text, message, tmp_path):
    (tmp_path / "decision.toml").write_text(text)
    with pytest.raises(ar.InputError, match=message):
        ar.Decision.from_file(tmp_path / "decision.toml")
