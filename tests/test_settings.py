import numpy as np
import pytest

import abm_recourse as ar
from abm_recourse.classifiers import MLP
from abm_recourse.settings import plain
from abm_recourse.studies.grid import describe


def test_none_is_written_down_only_where_it_is_not_the_default():
    scenario = ar.Scenario(
        classifier=MLP(max_rows=None),
        behaviour={"budget": 2, "pace": None, "types": {"rich": {"share": 0.1, "budget": None}}},
    )
    written = scenario.to_dict()
    assert written["classifier"]["max_rows"] is None and "pace" not in written["behaviour"]
    assert written["behaviour"]["types"] == {"rich": {"share": 0.1, "budget": None}}
    assert ar.Scenario(**written) == ar.Scenario(**plain(scenario, given=True)) == scenario
    assert describe(scenario.classifier) == "mlp(max_rows=none)"


def test_numbers_of_numpy_are_numbers():
    scenario = ar.Scenario(changes=[{"step": 1, "institution.guarantee": np.int64(3)}])
    assert scenario.to_dict()["changes"] == [{"step": 1, "institution.guarantee": 3}]
    assert '"institution.guarantee" = 3' in ar.Study(scenario).to_toml()


RIVALS = [
    (ar.Policy, {"retrain_every": 1}, {"retrain_every": 2}, {"retrain_on_drift": 0.1}),
    (ar.Policy, {"retrain_every": 1}, {"retrain_every": 0}, {"retrain_on_accuracy_loss": 0.1}),
    (ar.Policy, {"threshold": 0.5}, {"threshold": 0.6}, {"accept_rate": 0.3}),
    (ar.Policy, {"threshold": 0.5}, {"threshold": 0.6}, {"capacity": 3}),
    (ar.Policy, {"train_on": "current"}, {"train_on": "history"}, {"window": 3}),
    (ar.Behaviour, {"request": 0.2}, {"request": 0.3}, {"requests_per_step": 3}),
]


@pytest.mark.parametrize(("kind", "default", "chosen", "rival"), RIVALS)
def test_equal_settings_are_updated_alike(kind, default, chosen, rival):
    assert kind(**default) == kind()
    assert kind(**default).updated(rival) == kind().updated(rival) == kind(**rival)
    assert kind(**chosen).updated(rival, displace=True) == kind(**rival)


@pytest.mark.parametrize(("kind", "default", "chosen", "rival"), RIVALS)
def test_a_contradiction_that_is_really_written_is_refused(kind, default, chosen, rival):
    for start, changes in ((chosen, rival), (rival, default), (default, default | rival)):
        with pytest.raises(ar.InputError, match="contradict"):
            kind(**start).updated(changes)


def test_a_scenario_made_from_its_plain_form_can_be_swept_like_the_original():
    written_out = ar.Scenario(**ar.Scenario().to_dict())
    for kind, _, _, rival in RIVALS:
        part = "institution" if kind is ar.Policy else "behaviour"
        changes = {f"{part}.{key}": value for key, value in rival.items()}
        assert written_out.updated(changes) == ar.Scenario().updated(changes)


@pytest.mark.parametrize("family", [ar.generators.Generator, ar.classifiers.Classifier])
def test_a_users_class_takes_the_place_of_a_kind_of_ours(family):
    ours = {
        kind: x for kind, x in family.kinds().items() if x.__module__.startswith("abm_recourse")
    }
    assert "wachter" in ours or "mlp" in ours
    for kind, built_in in ours.items():
        own = type(built_in.__name__, (built_in,), {"__module__": __name__})
        try:
            assert family.kinds()[kind] is own
        finally:
            own.in_files = False  # or it would stay on for other tests
