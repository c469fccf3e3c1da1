"""What a world and a study find out about a user's model before they start."""

import numpy as np
import pandas as pd
import pytest
import torch
from classifiers.fitting import as_data, loans, pipeline, printed_advice, records, refused
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    LeaveOneGroupOut,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import abm_recourse as ar
from abm_recourse.classifiers import Estimator
from abm_recourse.simulation.start import Start
from abm_recourse.simulation.trial import Trial

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def scenario(model, data=None, steps=1, **policy):
    return ar.Scenario(
        data=data or as_data(*loans()),
        classifier=model,
        institution=ar.Policy(**policy),
        metrics=["retrained"],
        steps=steps,
    )


def notes(config):
    """What a study would warn of, without running it."""
    trial = Trial(config, 0, Start.build(config, 0))
    config = trial.with_generator(config)
    return [*trial.warnings(config), *trial.retraining_warnings(config)]


def causes(config):
    return [doubt.cause for doubt in notes(config)]


def strict():
    return pipeline(FixedThresholdClassifier(LogisticRegression(), threshold=0.8)).fit(*loans())


def test_a_model_decides_by_its_own_cut_off_unless_the_policy_has_another_rule():
    def accepted(**policy):
        return ar.RecourseModel(scenario(strict(), **policy), 0).outcomes().accepted.to_numpy()

    frame, _ = loans()
    chances = strict().predict_proba(frame)[:, list(strict().classes_).index("repaid")]
    assert np.array_equal(accepted(), strict().predict(frame) == "repaid")
    assert np.array_equal(accepted(threshold=0.5), chances > 0.5)
    assert accepted().sum() < accepted(threshold=0.5).sum()
    assert accepted(capacity=7).sum() == 7
    assert scenario(strict()).updated({"classifier": "mlp"}).institution.threshold == 0.5


@pytest.mark.slow
def test_a_tuned_model_makes_every_decision_and_accepts_all_advice_as_it_is_retrained():
    frame, labels = loans()
    tuned = TunedThresholdClassifierCV(pipeline(LogisticRegression()), cv=2, thresholds=20)
    data = as_data(frame[:200], labels[:200])
    world = ar.RecourseModel(scenario(tuned.fit(frame, labels), data, threshold="model"), 0)
    thresholds = []
    for _ in range(3):
        deciding = world.institution.classifier.model
        applicants = world.frame().astype({"insured": bool})
        world.step()
        decisions = world.institution.decisions
        assert np.array_equal(decisions.accepted, deciding.predict(applicants) == "repaid")
        assert set(deciding.predict(printed_advice(world))) == {"repaid"}
        assert expit(decisions.threshold) == pytest.approx(deciding.best_threshold_)
        thresholds.append(deciding.best_threshold_)
    assert len(set(thresholds)) == 3
    assert "bar_raised" not in set(world.ledger.frame().outcome)  # the model moved, not the policy


def test_a_built_in_classifiers_own_cut_off_is_a_half():
    world = ar.RecourseModel(scenario("logistic", threshold="model"), 0)
    assert world.institution.decisions.threshold == 0


class Unnamed:
    """Picks its columns by name if it can, and does not tell us so."""

    n_features_in_ = 2

    def predict_proba(self, inputs):
        values = inputs[["debt", "net income"]] if hasattr(inputs, "columns") else inputs
        chance = expit(np.asarray(values, dtype=float) @ [-0.3, 5e-5])
        return np.column_stack([1 - chance, chance])


def test_chances_that_differ_from_the_models_own_are_refused():
    frame, labels = loans()
    ar.RecourseModel(scenario(Unnamed(), as_data(frame[["debt", "net income"]], labels)), 0)
    scrambled = scenario(Unnamed(), as_data(frame[["net income", "debt"]], labels))
    with refused("classifier", "dtypes="):
        ar.Study(scrambled).run()
    with refused("classifier", "dtypes="):
        ar.RecourseModel(scrambled, 0)


def test_levels_that_reading_a_file_has_tidied_are_caught(tmp_path):
    frame, labels = loans()
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["housing"]))
    for padding, expected in (("", []), (" ", ["other_chances"])):
        path = tmp_path / f"loans{len(padding)}.csv"
        frame.assign(housing=padding + frame.housing, y=labels).to_csv(path, index=False)
        model = make_pipeline(encoder, LogisticRegression()).fit(
            pd.read_csv(path)[list(frame)], labels
        )
        data = ar.data.read(path, target="y", favourable="repaid")
        assert causes(scenario(model, data, retrain_every=0)) == expected


class KnockOut(LogisticRegression):
    def predict(self, inputs):
        return np.where(inputs.debt > 10, "default", super().predict(inputs))


def test_decisions_that_are_no_cut_off_are_counted():
    frame, labels = loans()
    frame = frame[["debt", "net income"]] / [1, 1000]
    model = KnockOut().fit(frame, labels)
    differ = np.sum((model.predict_proba(frame)[:, 1] > 0.5) & (frame.debt > 10))
    config = scenario(model, as_data(frame, labels), retrain_every=0)
    assert causes(config) == ["other_decisions"]
    with pytest.warns(UserWarning, match=rf"\b{differ}\b"):
        ar.RecourseModel(config, 0)


def test_a_score_that_is_worse_than_chance_is_named():
    backwards = scenario(lambda people: expit(people.debt - 8))
    assert causes(backwards) == ["worse_than_chance"]
    with pytest.warns(UserWarning, match="y = 'repaid'"):
        ar.RecourseModel(backwards, 0)
    assert notes(scenario(lambda people: np.full(len(people), 0.4))) == []


class Logarithm(torch.nn.Module):
    def forward(self, inputs):
        return -torch.log(inputs[:, :1] - self.least)


def test_a_score_that_is_nan_is_named_at_the_start_and_later():
    frame, labels = loans()
    data = as_data(frame[["debt"]], labels)
    module = Logarithm()
    module.least = 1.0
    wrapped = ar.classifiers.TorchModule(model=module, output="logits")
    named = str(np.sum(frame.debt < 1)), "debt = 0"
    with refused("classifier", *named):
        ar.Study(scenario(wrapped, data)).run()
    module.least = 0.0
    world = ar.RecourseModel(scenario(wrapped.updated({"model": module}), data), 0)
    world.institution.classifier = wrapped.fit(records(data))
    with refused("classifier", *named):
        world.step()


def test_a_retraining_that_cannot_work_is_refused_before_the_study(tmp_path):
    frame, labels = loans()
    search = GridSearchCV(pipeline(LogisticRegression()), {}, cv=LeaveOneGroupOut())
    search.fit(frame, labels, groups=frame.insured)
    with refused("classifier", "groups=", "retrain_every=0"):
        ar.Study(scenario(search)).run(tmp_path / "out")
    assert not (tmp_path / "out").exists()
    assert (
        notes(scenario(search, retrain_every=0)) == notes(scenario(search, retrain_every=2)) == []
    )
    assert notes(scenario(Estimator(model=search, groups="insured"))) == []
    assert "groups=" in notes(scenario(search, retrain_on_drift=0.5))[0]


def test_lost_weights_are_noticed_and_a_weight_column_mends_them():
    frame, labels = loans()
    weights = np.where(labels == "default", 8.0, 1.0)
    model = pipeline(LogisticRegression())
    model.fit(frame, labels, logisticregression__sample_weight=weights)
    data = as_data(frame.assign(w=weights), labels, ignore="w")
    share = np.mean(model.predict(frame) == "repaid")
    (note,) = notes(scenario(model, data))
    assert f"{share:.0%}" in note and "weight=" in note
    assert notes(scenario(Estimator(model=model, weight="w"), data)) == []


@pytest.mark.slow
def test_each_record_keeps_its_persons_other_columns_through_history_and_entrants():
    frame, labels = loans()
    frame = frame[:100].assign(tag=frame.debt)
    seen = []

    def train(records):
        seen.append(records)
        return pipeline(LogisticRegression()).fit(records, records.y)

    model = Estimator(model=pipeline(LogisticRegression()), train=train)
    data = as_data(frame, labels[:100], ignore="tag", immutable="debt")
    config = scenario(model, data, steps=3, train_on="history").updated({"population.entrants": 20})
    ar.RecourseModel(config, 0).run_model()
    assert len(seen) == 4 and len(seen[-1]) > 100
    assert all(records.tag.equals(records.debt) for records in seen)


def test_a_frozen_estimator_is_not_counted_as_retrained():
    frozen = FrozenEstimator(pipeline(LogisticRegression()).fit(*loans()))
    assert scenario(frozen).institution.retrain_every == 0
    insisting = scenario(frozen, retrain_every=1).updated({"behaviour.request": 0})
    world = ar.RecourseModel(insisting, 0)
    world.run_model()
    assert world.datacollector.get_model_vars_dataframe().retrained.tolist() == [0, 0]
    assert len(notes(insisting)) == 1 and notes(scenario(frozen)) == []


@pytest.mark.slow
def test_warnings_reach_whoever_runs_a_study_with_workers_or_reads_it(tmp_path):
    frozen = scenario(FrozenEstimator(strict()))
    study = ar.Study(frozen, {"institution.retrain_every": [1, 0]}, seeds=1)
    with pytest.warns(UserWarning) as caught:
        study.run(tmp_path, workers=2)
    warning = str(caught[0].message)[1:]  # the findings put the cell's name first
    results = ar.load(tmp_path)
    assert results.failures.empty
    assert [len(cell["notes"]) for cell in results.manifest["cells"]] == [1, 0]
    assert " ".join(results.findings().split()).count(warning) == 1
    results.report(tmp_path / "report.html")
    assert warning in (tmp_path / "report.html").read_text("utf-8")
