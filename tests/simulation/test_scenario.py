import pickle
import tomllib

import pytest
import tomlkit
from paper import metrics, run

import abm_recourse as ar

EVERYTHING = """
steps = 4
labels = "assumed"
metrics = ["domain_mmd", "reliability", "copied", "people", "requested"]
data = { name = "lending", size = 300 }
classifier = { kind = "logistic" }
generator = { kind = "dice_random", count = 2 }

[behaviour]
request = 0.5
uptake = { A = 0.8, B = 0.6 }
halving_cost = 20
willingness = "each_request"
choice = "preferred"
preferences = { debt = 2 }
budget = 30
effort = 0.9
pace = 5
delay = 1
noise = 0.1
patience = 6
reconsider = 0.2
memory = 2
copy_peers = 0.2
types.keen = { share = 0.3, delay = 0 }

[institution]
accept_rate = 0.5
margin = 0.05
retrain_on_drift = 0.01
retrain_on_accuracy_loss = 0.01
warm = false
window = 3
label_delay = 1
labels_for = "accepted"

[population]
entrants = 10
leave_accepted = 0.05
leave_rejected = 0.01
drift = { income = 200 }
network = "scale_free"
degree = 4

[[changes]]
step = 3
institution.guarantee = 2
"institution.capacity" = 140
"""


@pytest.fixture
def everything():
    return ar.Scenario(**tomllib.loads(EVERYTHING))


def test_everything_can_be_set_in_toml_and_survives_a_round_trip(everything):
    again = ar.Scenario(**tomllib.loads(tomlkit.dumps(everything.to_dict())))
    assert again == everything == pickle.loads(pickle.dumps(everything))
    assert hash(again) == hash(everything) and again != ar.Scenario()
    model = run(again)
    assert (
        metrics(model).copied.sum() > 0
        and model.institution.decisions.accepted[model.people.present].any()
    )
    assert len(model.ledger) == metrics(model).requested.sum()
    assert model.config_now.institution.capacity == 140


def leaves(table, prefix=""):
    for key, value in table.items():
        if isinstance(value, dict):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def test_every_number_can_be_swept(everything):
    numbers = {k: v for k, v in leaves(everything.to_dict()) if type(v) in (int, float)}
    del numbers["behaviour.reapply"]  # it needs loans
    assert len(numbers) > 35
    for key, value in numbers.items():
        new = value + 2 if type(value) is int else value + (0.01 if value != 1 else -0.01)
        assert dict(leaves(everything.updated({key: new}).to_dict()))[key] == new
    later = everything.updated({"changes.0.step": 2, "changes.0.institution.guarantee": 9})
    assert later.changes_at(2)["institution.guarantee"] == 9


def test_a_new_kind_keeps_the_settings_that_it_shares(everything):
    assert everything.updated({"generator.kind": "dice"}).generator == ar.generators.Dice(count=2)
    assert everything.updated({"generator.kind": "wachter"}).generator == ar.generators.Wachter()


def test_cells_that_differ_only_in_advice_share_a_control(everything):
    other = {"behaviour.request": 0.1, "generator": "probe", "institution.margin": 0.1}
    assert everything.updated(other).control() == everything.control()
    assert everything.updated({"institution.window": 2}).control() != everything.control()
    twins = [metrics(run(config, control=True)) for config in (everything, everything.control())]
    assert twins[0].equals(twins[1])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"behaviour": {"uptake": 1.5}}, "behaviour.uptake: should be less than or equal to 1"),
        ({"behaviour": {"uptake": {"A": 1.5}}}, "behaviour.uptake.A: should be less"),
        ({"behaviour": {"uptake": float("nan")}}, "behaviour.uptake"),
        ({"behaviour": {"uptak": 1}}, "behaviour: unknown key 'uptak'. Did you mean 'uptake'"),
        ({"generator": {"kind": "wachtr"}}, "Did you mean 'wachter'"),
        ({"classifier": {"hiden": [3]}}, "Did you mean 'hidden'"),
        ({"institution": {"threshold": 0.5, "capacity": 9}}, "threshold and capacity"),
        ({"institution": {"accept_rate": 0.5, "capacity": 9}}, "accept_rate and capacity"),
        ({"institution": {"retrain_every": 2, "retrain_on_drift": 1}}, "every and retrain_on_d"),
        ({"institution": {"train_on": "history", "window": 2}}, "train_on and window"),
        ({"institution": {"threshold": 0.8, "margin": 0.3}}, "threshold and margin"),
        ({"institution": {"learns": "at_once", "label_delay": 1}}, "learns.*label_delay"),
        ({"behaviour": {"request": 0.2, "requests_per_step": 5}}, "request and requests_per_step"),
        ({"behaviour": {"preferences": {"debt": 2}}}, "preferences contradicts choice"),
        ({"behaviour": {"types": {"a": {"share": 0.7}, "b": {"share": 0.7}}}}, "add up to 1.4"),
        ({"changes": [{"behaviour.uptake": 1}]}, "changes.0.step: is required"),
        ({"changes": [{"step": 2, "behaviour.uptake": 3}]}, "step 2: behaviour.uptake"),
        ({"changes": [{"step": 2, "generator.kind": "dice"}]}, "cannot change during a run"),
        ({"institution": dict}, "subclass of Institution"),
        ({"data": "loans.csv"}, r"data: should come from .*ar.data.read"),
    ],
)
def test_bad_settings_are_refused_at_once(settings, message):
    with pytest.raises(ar.InputError, match=message):
        ar.Scenario(**settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"behaviour": {"uptake": {"A": 1}}}, "no value for the group 'B'"),
        ({"changes": [{"step": 9, "behaviour.effort": {"C": 1}}]}, "unknown group 'C'"),
        ({"population": {"drift": {"incom": 1}}}, "Did you mean 'income'"),
        ({"population": {"drift": {"housing": 1}}}, "not a number"),
        ({"data": {"name": "overlapping"}, "behaviour": {"effort": {"A": 1}}}, "data.group"),
    ],
)
def test_settings_that_do_not_fit_the_data_are_refused(settings, message):
    with pytest.raises(ar.InputError, match=message):
        ar.RecourseModel(ar.Scenario(**settings))


def test_a_classifier_that_cannot_be_retrained_does_not_freeze_the_next_one():
    frozen = ar.Scenario(
        classifier=lambda people: people.income * 0,
        institution={"threshold": 0.6},
        changes=[{"step": 2, "institution.margin": 0.1}],
    )
    assert [stage.institution.retrain_every for stage in frozen.stages()] == [0, 0]
    assert frozen.control().institution.retrain_every == 0
    assert frozen.updated({"classifier": "mlp"}).institution.retrain_every == 1
    never = frozen.updated({"institution.retrain_every": 0})
    assert never.updated({"classifier": "mlp"}).institution.retrain_every == 0


def test_switching_a_rule_off_displaces_nothing():
    config = ar.Scenario(institution={"threshold": 0.7, "retrain_every": 5})
    changes = {"institution.capacity": None, "institution.retrain_on_drift": None}
    assert config.changed(changes).institution == config.institution


def test_people_have_the_same_type_in_the_control(everything):
    twins = ar.RecourseModel(everything, 0), ar.RecourseModel(everything.control(), 0, True)
    types = [[who.behaviour.type for who in twin.individuals.values()] for twin in twins]
    assert types[0] == types[1] and "keen" in types[1]
