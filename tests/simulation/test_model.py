import gc
import pickle
import random
import weakref

import mesa
import numpy as np
import pandas as pd
import pytest
import torch
from paper import Line, lending, metrics, run, scenario, world, xs

import abm_recourse as ar
from abm_recourse.simulation import twins


def test_the_default_scenario_runs_and_touches_no_global_state():
    def state():
        numpy_state = np.random.get_state()[1].tolist()  # noqa: NPY002
        return (
            random.getstate(),
            numpy_state,
            torch.get_rng_state().tolist(),
            torch.get_num_threads(),
        )

    before = state()
    model = ar.RecourseModel(ar.Scenario(), seed=1)
    model.step()
    assert isinstance(model, mesa.Model) and state() == before
    assert len(model.agents_by_type[ar.Individual]) == 2000
    assert metrics(model).applied[1] > 0


def test_the_same_seed_gives_the_same_run_and_a_shared_start_changes_nothing():
    config = lending(classifier="mlp", steps=3)
    first = run(config, 3)
    for second in (run(config, 3), run(config, 3, start=first.start)):
        assert first.ledger.frame().equals(second.ledger.frame())
    assert not first.ledger.frame().equals(run(config, 4).ledger.frame())


@pytest.mark.parametrize(
    ("other", "named"),
    [
        ({"classifier": "forest"}, "classifier"),
        ({"classifier.penalty": 2}, "classifier"),
        ({"data.size": 61}, "data"),
        ({"data.immutable": ["debt"]}, "data"),
        ({"data.holdout": 0.5}, "data"),
        ({"data.scaling": "minmax", "classifier": "mlp"}, "data and classifier"),
    ],
)
def test_a_start_from_another_scenario_is_refused(other, named):
    start = ar.RecourseModel(lending(60), 0).start
    with pytest.raises(ar.InputError, match=f"start: .* other settings of {named}\\."):
        ar.RecourseModel(lending(60).updated(other), 0, start=start)


def test_a_start_fits_the_same_data_in_other_words():
    first = run(lending(60, 1))
    written_out = lending(60, 1).updated({"data.immutable": ["age", "group"], "steps": 2})
    assert ar.RecourseModel(written_out, 0, start=first.start).start is first.start


def test_batch_run_drives_the_model():
    config = lending(200, 2, ["share_acted", "auc"])
    if "rng" in mesa.batch_run.__code__.co_varnames:  # Mesa 3.5 hands out the seeds itself
        rows = mesa.batch_run(ar.RecourseModel, {"config": [config]}, rng=[1, 2, 3])
    else:
        rows = mesa.batch_run(ar.RecourseModel, {"config": [config], "seed": [1, 2, 3]})
    for seed, row in zip((1, 2, 3), rows, strict=True):
        assert row["auc"] == metrics(run(config, seed)).auc[row["Step"]]
    assert len({row["auc"] for row in rows}) == 3
    assert ar.RecourseModel(config).seed != ar.RecourseModel(config).seed  # unseeded replicates


def test_overriding_apply_changes_the_run():
    class Overshooter(ar.Individual):
        def apply(self, advice):
            assert advice.changes == {"x": 60} and advice.costs == {"x": advice.cost}
            if self.group == "a":
                self.follow(advice, effort=1.5)

    assert xs(world(individual=Overshooter)) == [90, 10, 80, 30, 70]


def test_a_model_that_failed_keeps_failing():
    model = ar.RecourseModel(scenario({"uptake": lambda person, advice: 2}), 0)
    with pytest.raises(ar.InputError, match="no chance"):
        model.step()
    with pytest.raises(RuntimeError, match="earlier step"):
        model.step()


def test_finished_models_are_freed():
    reference = weakref.ref(world(population={"entrants": 1}))
    gc.collect()
    assert reference() is None


def test_a_pickled_model_goes_on_as_the_original_does():
    model = ar.RecourseModel(lending(population={"entrants": 5}), 0)
    model.step()
    copy = pickle.loads(pickle.dumps(model))
    for each in (model, copy):
        each.run_model()
    pd.testing.assert_frame_equal(metrics(copy), metrics(model), check_exact=True)


def test_a_change_by_hand_takes_effect_at_the_next_step():
    model = ar.RecourseModel(scenario({"uptake": 0}), 0)
    model.step()
    with pytest.raises(ar.InputError, match="unknown group"):
        model.change({"behaviour.uptake": {"z": 1}})
    model.change({"behaviour.uptake": 1})
    model.step()
    assert metrics(model).applied.tolist() == [0, 0, 5]


def test_a_missing_gpu_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    with pytest.raises(ar.InputError, match="no GPU"):
        ar.RecourseModel(ar.Scenario(device="cuda"))


@pytest.mark.parametrize("value", ["1.5", [1.0], np.ones(2), pd.Series([1.0]), {"a": 1}])
def test_a_metric_that_gives_no_number_is_refused_at_step_0(value):
    with pytest.raises(ar.InputError, match=r"metrics\.custom\.mine: should return one number"):
        ar.RecourseModel(scenario(metrics={"names": [], "custom": {"mine": lambda model: value}}))


def test_a_metric_may_be_missing_or_a_truth_value():
    values = [None, pd.NA, np.True_, torch.tensor(2)]
    model = world(metrics={"names": [], "custom": {"mine": lambda model: values[model.now]}})
    np.testing.assert_array_equal(metrics(model).mine.to_numpy(), [np.nan, np.nan, 1, 2])


def test_matched_worlds_wait_for_a_guarantee_to_run_out():
    config = scenario({}, {"guarantee": 2}, classifier=Line(later_cut=57), steps=4)
    config = config.updated({"generator.options": [[55]]})
    worlds = [ar.RecourseModel(config, 0)]
    while worlds[0].running:
        twins.advance(worlds, matched=True)
    assert metrics(worlds[0]).honoured.tolist() == [0, 0, 5, 5, 0]
