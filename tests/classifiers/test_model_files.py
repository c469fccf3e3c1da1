"""A lender's model in a file decides as in its library, and is never retrained otherwise."""

import pickle
import shutil
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
from classifiers.fitting import chances, printed_advice, records, refused
from scipy.special import expit, logit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import abm_recourse as ar
from abm_recourse.classifiers import ModelFile
from abm_recourse.fingerprint import Fingerprints
from abm_recourse.studies.toml_file import beside_data

pytestmark = pytest.mark.slow

HOMES = ["rent", "own, outright", "parents' home"]


@cache
def applicants():
    random = np.random.default_rng(0)
    people = pd.DataFrame(
        {
            "net income": random.integers(10, 90, 600),
            "use": random.random(600).round(4),
            "home": random.choice(HOMES, 600),
            "inquiries": random.choice([-9, 0, 1, 2, 3, 4], 600),
        }
    )
    people.loc[::9, "use"] = np.nan
    risk = 3 * people.use.fillna(0.9) - people["net income"] / 25 + (people.home == "rent")
    risk += np.where(people.inquiries < 0, 2, people.inquiries / 3) - 1.6
    return people, (risk + random.logistic(0, 0.7, 600) > 0).astype(int)


def coded(people):
    """As the lender gave them to its booster, with levels in an order of its own."""
    return people[applicants()[0].columns].astype({"home": pd.CategoricalDtype(HOMES)})


def source(folder, labels=(0, 1), **rules):
    people, bad = applicants()
    people.assign(bad=np.take(labels, bad)).to_csv(folder / "people.csv", index=False)
    rules = {"codes": {"inquiries": [-9]}} | rules
    return ar.data.read(folder / "people.csv", target="bad", favourable=labels[0], **rules)


# Each saves a model, and gives the library's own chance of default.


def xgboost_file(path):
    from xgboost import XGBClassifier

    people, bad = applicants()
    model = XGBClassifier(max_depth=3, early_stopping_rounds=5, enable_categorical=True, n_jobs=1)
    model.fit(
        coded(people),
        bad,
        eval_set=[(coded(people)[:40], np.roll(bad[:40], 1) | bad[:40])],
        verbose=False,
    )
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    model.save_model(path)
    return lambda people: model.predict_proba(coded(people))[:, 1]


def lightgbm_file(path, **settings):
    from lightgbm import LGBMClassifier

    settings |= {"subsample": 0.8, "subsample_freq": 1, "monotone_constraints": [-1, 1, 0, 0]}
    model = LGBMClassifier(n_estimators=15, num_leaves=6, verbose=-1, n_jobs=1, **settings)
    model.fit(coded(applicants()[0]), applicants()[1]).booster_.save_model(path)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))  # as git leaves it on Windows
    return lambda people: model.predict_proba(coded(people))[:, 1]


def catboost_file(path):
    from catboost import CatBoostClassifier

    people, bad = applicants()
    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    model = CatBoostClassifier(learning_rate=0.3, depth=3, auto_class_weights="Balanced", **quiet)
    model.fit(
        people,
        bad,
        ["home"],
        eval_set=(people[:40], np.roll(bad[:40], 1) | bad[:40]),
        early_stopping_rounds=3,
    )
    model.save_model(str(path), format=path.suffix[1:])
    return lambda others: model.predict_proba(others[people.columns])[:, 1]


def skops_file(path):
    from skops.io import dump

    columns = make_column_transformer((OneHotEncoder(), ["home"]), remainder="passthrough")
    model = make_pipeline(columns, RandomForestClassifier(5, max_depth=4, random_state=0))
    dump(model.fit(*applicants()), path)
    return lambda people: model.predict_proba(people[applicants()[0].columns])[:, 1]


@cache
def scorecard():
    from optbinning import BinningProcess, Scorecard

    people, bad = applicants()
    binning = BinningProcess(
        list(people), categorical_variables=["home"], special_codes=[-9], max_n_prebins=6
    )
    scale = {"scorecard_points": 600, "odds": 50, "pdo": 20}
    card = Scorecard(binning, LogisticRegression(), "pdo_odds", scale)
    return card.fit(people, bad, metric_special="empirical", metric_missing="empirical")


def optbinning_file(path):
    if path.suffix == ".csv":
        scorecard().table("detailed").to_csv(path)
    else:
        scorecard().table().to_excel(path, index=False)
    return lambda people: scorecard().predict_proba(people)[:, 1]


SCALE = {"points": 600, "odds": 50, "pdo": 20}
FILES = {
    "model.json": (xgboost_file, {}, "trees", False),
    "model.ubj": (xgboost_file, {}, "trees", False),
    "model.txt": (lightgbm_file, {}, "trees", True),
    "model.cbm": (catboost_file, {}, "trees", True),
    "cat.json": (catboost_file, {}, "trees", True),
    "model.skops": (skops_file, {}, "trees", True),
    "points.csv": (optbinning_file, SCALE, "exact", False),
    "points.xlsx": (optbinning_file, SCALE, "exact", False),
}


def advised(classifier, data, **settings):
    behaviour = {"request": 1}
    scenario = ar.Scenario(
        data=data, classifier=classifier, behaviour=behaviour, metrics=["cost"], **settings
    )
    world = ar.RecourseModel(scenario, 0)
    world.step()
    return world, printed_advice(world)


@pytest.mark.filterwarnings("error::UserWarning:abm_recourse")
@pytest.mark.parametrize("name", FILES)
def test_a_file_decides_and_advises_as_its_library_and_retrains_to_itself_or_not_at_all(
    name, tmp_path
):
    save, settings, generator, retrains = FILES[name]
    own, people, data = save(tmp_path / name), applicants()[0], source(tmp_path)
    file = ModelFile(path=tmp_path / name, **settings)
    assert file.feature_names([*people, "other"]) == list(people)
    clear = np.ones(len(people), dtype=bool)
    if settings:  # the table rounds its cut points
        cuts = scorecard().binning_process_.get_binned_variable("use").splits
        clear = ~(np.abs(people.use.to_numpy()[:, None] - cuts.round(2)) <= 0.005).any(axis=1)
    assert chances(file, data)[clear] == pytest.approx(1 - own(people)[clear], abs=1e-6)

    world, advice = advised(file, data)
    assert world.config.generator.kind == generator
    assert len(advice) > 20 and (own(advice) < 0.5).all()

    assert file.retrainable == retrains == bool(world.config.institution.retrain_every)
    assert file.to_dict().get("settings_lost", False) != retrains
    assert chances(file, data, step=1) == pytest.approx(chances(file, data), abs=1e-6)


@pytest.mark.parametrize("weights", ["balanced", {0: 1, 1: 3}])
def test_lightgbm_with_weights_that_its_file_leaves_out_is_not_retrained(weights, tmp_path):
    lightgbm_file(tmp_path / "model.txt", class_weight=weights)
    assert not ModelFile(path=tmp_path / "model.txt").retrainable


@pytest.mark.parametrize(("name", "save"), [("m.txt", lightgbm_file), ("m.cbm", catboost_file)])
def test_a_model_whose_1_is_the_first_label_needs_predicts(name, save, tmp_path):
    own, data = save(tmp_path / name), source(tmp_path, ("good", "bad"))
    with refused("classifier.predicts", 'predicts = "bad"'):
        advised({"path": tmp_path / name}, data)
    for step in (0, 1):
        given = chances({"path": tmp_path / name, "predicts": "bad"}, data, step=step)
        assert given == pytest.approx(1 - own(applicants()[0]), abs=1e-6)


# As `pandas.concat(card).to_csv()` writes a card of scorecardpy's.
CARD = """\
,,variable,bin,points
basepoints,0,basepoints,,450.0
net income,0,net income,"[-inf,30.0)",-30.0
net income,1,net income,"[30.0,60.0)",0.0
net income,2,net income,"[60.0,inf)",35.0
use,3,use,"[-inf,0.4)",25.0
use,4,use,"[0.4,inf)%,%missing",-20.0
home,5,home,rent,-10.0
home,6,home,"own, outright%,%parents' home",5.0
inquiries,7,inquiries,-9,-25.0
inquiries,8,inquiries,"[-inf,2.0)",10.0
inquiries,9,inquiries,"[2.0,inf)",-5.0
"""


def totals(people):
    income, inquiries = people["net income"], people.inquiries
    points = 450 + np.select([income < 30, income < 60], [-30, 0], 35)
    points += np.where(people.use < 0.4, 25, -20) + np.where(people.home == "rent", -10, 5)
    return points + np.select([inquiries == -9, inquiries < 2], [-25, 10], -5)


def card(folder, text=CARD, **settings):
    (folder / "card.csv").write_text(text)
    return {"path": folder / "card.csv", **settings}


@pytest.mark.parametrize("generator", ["exact", "trees"])
def test_a_cut_off_in_points_decides_and_advice_may_end_on_it(generator, tmp_path):
    people, data = applicants()[0], source(tmp_path)
    file = ModelFile(**card(tmp_path, cut_off=475))
    training = records(data)
    fitted = file.fit(training)
    assert (totals(people) == 475).any()
    assert np.array_equal(fitted.score(training.rows) > fitted.cut_off, totals(people) >= 475)
    world, advice = advised(file, data, generator=generator)
    assert world.config.institution.threshold == "model"
    assert totals(advice).min() == 475


def test_points_without_a_scale_get_their_chances_from_the_records(tmp_path):
    (people, bad), data = applicants(), source(tmp_path)
    given = chances(card(tmp_path), data)
    # The two conditions of the likeliest logistic curve.
    assert np.polyfit(totals(people), logit(given), 1, full=True)[1] < 1e-12
    assert given.mean() == pytest.approx(1 - bad.mean(), abs=1e-3)
    assert np.cov(totals(people), given)[0, 1] == pytest.approx(
        np.cov(totals(people), 1 - bad)[0, 1], rel=1e-2
    )
    assert ar.Scenario(data=data, classifier=card(tmp_path)).institution.threshold == 0.5
    scaled = chances(card(tmp_path, points=600, odds=19, pdo=50), data)
    assert scaled == pytest.approx(expit(np.log(19) + np.log(2) * (totals(people) - 600) / 50))


def test_a_table_of_points_that_reads_a_ratio_is_searched_as_trees(tmp_path):
    people, bad = applicants()
    frame = people.assign(debt=people.use * people["net income"], bad=bad).dropna()
    data = ar.data.from_frame(
        frame,
        target="bad",
        favourable=0,
        codes={"inquiries": [-9]},
        ratio={"use": ["debt", "net income"]},
    )
    world, advice = advised(card(tmp_path, cut_off=475), data)
    assert world.config.generator.kind == "trees"
    assert (
        len(advice) > 50
        and totals(advice.assign(use=advice.debt / advice["net income"])).min() >= 475
    )


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("home,rent", "home,let", "'rent'"),
        ("%,%missing", "", "'use'"),
        ("[30.0,60.0)", "[35.0,60.0)", "'net income'"),
        ("inquiries,-9", "inquiries,no record", "'no record'"),
        ("inquiries,-9", 'inquiries,"-9%,%4"', "[-9.0, 4.0]"),
        (",use,", ",usage,", "'usage'"),
        ("35.0", "", "card.csv"),
        (",points", ",score", "points"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(old, new, named, tmp_path):
    with refused("classifier.path", named):
        advised(card(tmp_path, CARD.replace(old, new)), source(tmp_path))


def test_optbinnings_special_bin_needs_the_codes_that_it_stands_for(tmp_path):
    optbinning_file(tmp_path / "points.csv")
    with refused("classifier.path", "codes", "inquiries"):
        advised({"path": tmp_path / "points.csv"}, source(tmp_path, codes={}))


@pytest.mark.parametrize(
    "printed",
    [
        str(np.array(HOMES[1:])),
        str(np.array(HOMES[1:], dtype=object)),
        str(pd.array(HOMES[1:], dtype="string")),
        str(pd.Categorical(HOMES[1:], HOMES)),
        str(list(np.array(HOMES[1:]))),
    ],
    ids=["text", "objects", "strings", "category", "list"],
)
def test_levels_are_read_however_optbinning_prints_them(printed, tmp_path):
    data, quoted = source(tmp_path), printed.replace('"', '""')
    expected = chances(card(tmp_path, **SCALE), data)
    text = CARD.replace("own, outright%,%parents' home", quoted)
    assert np.array_equal(chances(card(tmp_path, text, **SCALE), data), expected)


def test_what_could_run_code_is_never_opened(tmp_path):
    from skops.io import dump

    model = make_pipeline(FunctionTransformer(totals), LogisticRegression())
    (tmp_path / "model.json").write_bytes(pickle.dumps(LogisticRegression()))
    dump(model, tmp_path / "model.skops")
    for name, named in (
        ("model.json", "save_model"),
        ("model.skops", "totals"),
        ("no.txt", "no.txt"),
    ):
        with refused("classifier.path", named):
            ar.Scenario(classifier={"path": tmp_path / name})


def test_a_missing_library_or_a_damaged_file_is_named(tmp_path, monkeypatch):
    for name, save in (
        ("m.txt", lightgbm_file),
        ("m.json", xgboost_file),
        ("m.cbm", catboost_file),
    ):
        save(tmp_path / name)
        (tmp_path / f"cut {name}").write_bytes((tmp_path / name).read_bytes()[:900])
        with refused("path", name):
            ModelFile(path=tmp_path / f"cut {name}")
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with refused("path", "pip install lightgbm"):
        ModelFile(path=tmp_path / "m.txt")


def test_a_study_finds_the_file_beside_its_own_and_counts_it_by_content(tmp_path):
    (here := tmp_path / "here").mkdir()
    card(here), source(here)
    (here / "study.toml").write_text(
        'steps = 1\nseeds = 1\nmetrics = ["cost"]\n'
        'classifier = { path = "card.csv", cut_off = 475 }\n'
        '[data]\npath = "people.csv"\ntarget = "bad"\nfavourable = 0\n'
        "codes = { inquiries = [-9] }\n"
    )
    study = ar.Study.from_file(here / "study.toml")
    (tmp_path / "again.toml").write_text(study.to_toml())
    assert ar.Study.from_file(tmp_path / "again.toml").scenario == study.scenario

    there = shutil.copytree(here, tmp_path / "there")
    digest, file = Fingerprints(), study.scenario.classifier
    assert digest(ModelFile(path=there / "card.csv", cut_off=475)) == digest(file)
    assert digest(ModelFile(**card(there, CARD.replace("35.0", "36.0"), cut_off=475))) != digest(
        file
    )

    (here / "card.csv").unlink()  # a worker gets the scenario, and need not see the file
    sent = pickle.loads(pickle.dumps(study.scenario)).updated({"steps": 1}).control()
    assert sent.classifier == file
    assert study.run().settings["classifier"]["settings_lost"]


def test_an_outcome_model_is_also_found_beside_the_study_and_its_folder_is_not_passed_on(tmp_path):
    card(tmp_path)
    (tmp_path / "study.toml").write_text('[truth]\nchance = { path = "card.csv" }\n')
    study = ar.Study.from_file(tmp_path / "study.toml")
    assert study.scenario.truth.chance.path == tmp_path / "card.csv"
    assert str(tmp_path) not in beside_data({"toml": study.to_toml(), "cells": []})["toml"]
