import gc
import json

import numpy as np
import pandas as pd
import pytest
from studies import tiny
from studies.tiny import UPTAKE

import abm_recourse as ar
from abm_recourse.classifiers import Logistic
from abm_recourse.generators import DiceRandom, Probe, Wachter
from abm_recourse.studies import grid, toml_file


def test_a_cell_and_its_shared_control_equal_models_run_by_hand():
    policy = {"institution.margin": [0.0, 0.1], "institution.retrain_every": [1, 2]}
    results = ar.Study(tiny.scenario(), {UPTAKE: [1.0], **policy}, seeds=[7]).run()
    for cell in results.cells:
        for world in ("recourse", "control"):
            model = ar.RecourseModel(tiny.scenario().updated(cell), 7, control=world == "control")
            model.run_model()
            expected = model.datacollector.get_model_vars_dataframe()
            rows = results.metrics.merge(pd.DataFrame([cell | {"world": world}]))
            np.testing.assert_array_equal(rows[expected.columns], expected)


def test_the_first_classifier_and_the_control_are_done_once(monkeypatch):
    fits, fit = [], Logistic.fit

    def counting(self, training, previous=None):
        fits.append(training.step)
        return fit(self, training, previous)

    monkeypatch.setattr(Logistic, "fit", counting)
    tiny.study([0.2, 0.5, 1], seeds=2, steps=1).run()
    assert (fits.count(0), fits.count(1)) == (2, 2 * (3 + 1))


def test_a_matched_set_advises_the_same_people_and_stops_together(tmp_path):
    scenario = tiny.scenario(behaviour=ar.Behaviour(requests_per_step=15, uptake=1), steps=30)
    scenario = scenario.updated({"institution.retrain_every": 0})
    study = ar.Study(scenario, {"generator": ["wachter", "dice_random"]}, 3, matched=True)
    results, jobs = tiny.run_counting(study, tmp_path)
    assert jobs == 3 and tiny.run_counting(study, tmp_path)[1] == 0
    first, second = (x[["seed", "step", "person"]] for _, x in results.ledger.groupby("generator"))
    assert len(first) and first.to_numpy().tolist() == second.to_numpy().tolist()

    ends = results.metrics.groupby(["seed", "generator", "world"])["step"].max().groupby("seed")
    assert (ends.nunique() == 1).all() and ends.max().min() < 30
    last = results.metrics.query("generator == 'wachter' and world == 'recourse'").groupby("seed")
    curve = results.curve("domain_mmd").iloc[0]
    assert curve["seeds"] == 3
    assert curve["effect"] == pytest.approx(last["domain_mmd"].last().mean())

    fewer = ar.Study(scenario, {"generator": ["wachter"]}, 3, matched=True)
    assert tiny.run_counting(fewer, tmp_path)[1] == 3


@pytest.mark.parametrize(
    ("key", "values", "labels"),
    [
        ("generator", [Wachter(), Probe(noise=0.5)], ["wachter", "probe(noise=0.5)"]),
        ("generator", [{"kind": "probe", "noise": 0.5}, "dice"], ["probe(noise=0.5)", "dice"]),
        ("generator", [DiceRandom(), "dice_random"], ["dice_random #1", "dice_random #2"]),
        ("classifier.hidden", [[4], [8, 4]], ["[4]", "[8, 4]"]),
        ("behaviour.patience", [None, 3], ["none", "3"]),
        ("institution", [ar.Policy(), {"capacity": 5}], ["default", "capacity=5"]),
        (UPTAKE, np.linspace(0, 1, 3), [0.0, 0.5, 1.0]),
        (UPTAKE, [lambda me, advice: 0, lambda me, advice: 1], ["lambda #1", "lambda #2"]),
    ],
)
def test_values_get_short_unique_labels(key, values, labels):
    cells = grid.cells(ar.Scenario(), grid.read_vary({key: values}))
    assert [cell.labels[key] for cell in cells] == labels


@pytest.mark.parametrize(
    ("arguments", "key", "name"),
    [
        ({"vary": {"behaviour.uptak": [1]}}, "behaviour", "'uptake'"),
        ({"vary": {UPTAKE: [0.5, 1.5]}}, UPTAKE, "1.5"),
        ({"vary": {UPTAKE: 0.5}}, f"vary.{UPTAKE}", "0.5"),
        ({"vary": {UPTAKE: []}}, f"vary.{UPTAKE}", ""),
        ({"vary": {UPTAKE: [1, 1.0]}}, f"vary.{UPTAKE}", "1"),
        ({"vary": {UPTAKE: [1], "behaviour": {"uptake": [0]}}}, f"vary.{UPTAKE}", ""),
        ({"seeds": 0}, "seeds", ""),
        ({"seeds": 2.5}, "seeds", "2.5"),
        ({"seeds": [1, -1]}, "seeds", "-1"),
        ({"seeds": [1, 1]}, "seeds", ""),
        ({"seeds": 10**12}, "", "1,000,000,000,000"),
        ({"vary": {UPTAKE: range(10**9)}}, f"vary.{UPTAKE}", "1,000,000,000"),
        ({"vary": {"steps": range(5000), "data.size": range(5000)}}, "", "250,000,000"),
    ],
)
def test_a_bad_study_is_refused(arguments, key, name):
    with tiny.refused(key, name):
        ar.Study(**arguments)


def test_the_last_cell_is_checked_before_the_first_runs(tmp_path):
    study = ar.Study(tiny.scenario(), {"population.drift": [{"income": 1}, {"incom": 1}]})
    with pytest.raises(ar.InputError, match="'income'"):
        study.run(tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_file_takes_dotted_keys_a_bom_and_paths_relative_to_itself(tmp_path):
    tiny.write_loans(tmp_path / "a.csv")
    tiny.write_loans(tmp_path / "b.csv", size=90)
    text = """seeds = [3]
        steps = 0
        classifier = "logistic"
        metrics = ["people"]
        data = { path = "a.csv", target = "repaid", favourable = 1 }
        [vary]
        data.path = ["a.csv", "b.csv"]
    """
    (tmp_path / "study.toml").write_text(text, encoding="utf-8-sig")
    results = ar.Study.from_file(tmp_path / "study.toml").run()
    summary = results.summary("people")
    assert summary[["data.path", "mean"]].to_numpy().tolist() == [["a.csv", 120], ["b.csv", 90]]


def test_toml_round_trips_or_names_the_python_object(tmp_path):
    scenario = tiny.scenario(
        behaviour=ar.Behaviour(effort={"B": 0.8}, types={"keen": {"share": 0.3, "uptake": 1}}),
        institution=ar.Policy(accept_rate=0.4),
        changes=[{"step": 2, "behaviour.request": 0.4}],
    )
    vary = {"generator": [Wachter(), Probe(noise=0.5)], UPTAKE: [0, 0.5]}
    study = ar.Study(scenario, vary, seeds=[4, 2], matched=True)
    (tmp_path / "study.toml").write_text(study.to_toml())
    again = ar.Study.from_file(tmp_path / "study.toml")
    assert (again.seeds, again.matched) == ((4, 2), True)
    assert [vars(cell) for cell in again._cells] == [vars(cell) for cell in study._cells]
    with tiny.refused("individual"):
        tiny.study(individual=ar.Individual).to_toml()


def test_none_survives_a_file_and_the_word_stays_a_word(tmp_path):
    scenario = tiny.scenario(
        data=ar.data.Data(path=tmp_path / "a.csv", target="none", favourable=1, missing=["none"]),
        classifier=Logistic(max_rows=None),
        behaviour=ar.Behaviour(
            budget=2, effort={"none": 1}, types={"rich": {"share": 0.3, "budget": None}}
        ),
        changes=[{"step": 2, "behaviour.budget": None}],
    )
    vary = {
        "classifier": [Logistic(max_rows=None), Logistic()],
        "behaviour.patience": [None, 3],
        "data.group": ["sex", None],
    }
    study = ar.Study(scenario, vary)
    assert "\nmax_rows = { none = true }\n" in study.to_toml()
    (tmp_path / "study.toml").write_text(study.to_toml())
    again = ar.Study.from_file(tmp_path / "study.toml")
    assert again.scenario == scenario
    assert [vars(cell) for cell in again._cells] == [vars(cell) for cell in study._cells]


@pytest.mark.parametrize("names", [("a.csv", "b.csv"), ("2023/a.csv", "2024/a.csv")])
def test_a_study_for_other_people_runs_beside_the_data(tmp_path, names):
    paths = [tmp_path / "author" / name for name in names]
    for size, path in enumerate(paths, 60):
        path.parent.mkdir(parents=True, exist_ok=True)
        tiny.write_loans(path, size)
    data = ar.data.Data(path=paths[0], target="repaid", favourable=1)
    results = ar.Study(tiny.scenario(data=data, steps=0), {"data.path": paths}, 1).run()
    shared = toml_file.beside_data(results.manifest)
    assert "author" in results.manifest["toml"] and "author" not in json.dumps(shared)

    elsewhere = (tmp_path / "author").rename(tmp_path / "reader")
    (elsewhere / "study.toml").write_text(shared["toml"])
    again, jobs = tiny.run_counting(ar.Study.from_file(elsewhere / "study.toml"), results.path)
    assert jobs == 0 and again.cells == results.cells


def test_a_temporary_folder_lives_as_long_as_its_results():
    results = tiny.study([1], seeds=1, steps=0).run()
    path = results.path
    gc.collect()
    assert len(results.metrics) == 2
    del results
    gc.collect()
    assert not path.exists()


def test_the_manifest_spells_out_what_was_left_to_defaults():
    results = ar.Study(tiny.scenario(steps=0), seeds=1).run()
    manifest = json.loads((results.path / "manifest.json").read_text())
    cell = manifest["cells"][0]
    assert manifest == results.manifest and manifest["format"] == 1
    assert cell["label_rule"] == cell["settings"]["labels"] == "truth"
    assert cell["settings"]["data"]["target"] == "repaid" and not cell["data"]["fixed"]
    assert not {x["name"]: x["mutable"] for x in cell["data"]["features"]}["group"]
    assert ar.Study(ar.Scenario(**cell["settings"]), seeds=1).run().metrics.equals(results.metrics)
