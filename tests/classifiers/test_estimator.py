import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from classifiers.fitting import as_data, chances, loans, pipeline, printed_advice, refused
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

import abm_recourse as ar
from abm_recourse import classifiers
from abm_recourse.classifiers import Classifier, Estimator
from abm_recourse.classifiers.model_inputs import as_type
from abm_recourse.settings import InputError
from abm_recourse.testing import check_classifier


def test_a_fitted_pipeline_stands_at_step_0_and_its_clone_is_retrained():
    frame, labels = loans()
    forest = RandomForestClassifier(10, class_weight={"repaid": 1, "default": 3})
    model = pipeline(forest).fit(frame[:100], labels[:100])
    untouched = joblib.hash(model)
    source = as_data(frame[frame.columns[::-1]].assign(extra=frame.debt**2), labels, "default")
    assert chances(model, source) == pytest.approx(model.predict_proba(frame)[:, 0], abs=1e-9)
    again = clone(model).set_params(randomforestclassifier__random_state=7).fit(frame, labels)
    retrained = chances(model, source, step=1, seed=7)
    assert retrained == pytest.approx(again.predict_proba(frame)[:, 0], abs=1e-9)
    assert joblib.hash(model) == untouched


def test_it_is_fed_the_users_own_table():
    frame, labels = loans()
    frame = frame.assign(kids=[0, 1, 2, None, 1] * 100, car=["yes", "no", None, "no"] * 125)

    def inspect(given):
        pd.testing.assert_frame_equal(given, frame)
        return given[["debt"]]

    model = make_pipeline(FunctionTransformer(inspect), LogisticRegression())
    expected = clone(model).fit(frame, labels).predict_proba(frame)[:, 1]
    assert chances(model, as_data(frame, labels)) == pytest.approx(expected)


@pytest.mark.parametrize(
    "model",
    [
        XGBClassifier(n_estimators=8, enable_categorical=True, subsample=0.7),
        LGBMClassifier(n_estimators=8, verbose=-1, n_jobs=1),
        HistGradientBoostingClassifier(max_iter=8),
        pipeline(LogisticRegression(), make_column_selector(dtype_include="category")),
    ],
    ids=["xgboost", "lightgbm", "boosting", "selector"],
)
def test_models_that_take_pandas_categories(model):
    frame, labels = loans()
    frame = frame.astype({"housing": pd.CategoricalDtype(["rent", "own", "family"])})
    check_classifier(model, as_data(frame, labels))
    good = (labels == "repaid").astype(int)
    fitted = clone(model).fit(frame, good)
    expected = fitted.predict_proba(frame)[:, 1]
    assert chances(fitted, as_data(frame, good, 1)) == pytest.approx(expected, abs=1e-6)
    assert np.corrcoef(chances(fitted, as_data(frame, good, 1), step=1), expected)[0, 1] > 0.95


@pytest.mark.parametrize(
    "model",
    [LogisticRegression(), LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1)],
    ids=["sk", "lgbm"],
)
def test_a_model_fitted_on_an_array(model):
    frame, labels = loans()
    frame = frame[["debt", "insured"]].astype(float)
    expected = model.fit(frame.to_numpy(), labels).predict_proba(frame.to_numpy())[:, 1]
    assert chances(model, as_data(frame, labels)) == pytest.approx(expected)


def test_lightgbm_is_kept_to_the_scenarios_threads():
    model = pipeline(LGBMClassifier())
    assert classifiers.parse(model).model.value[-1].n_jobs == 0 and model[-1].n_jobs is None


def test_dtypes_are_the_frames_own_or_can_be_given():
    frame, labels = loans()
    frame = frame.assign(housing=frame.housing.map({"own": 5, "rent": 9, "family": 7}))
    frame = frame.astype({"housing": "category"})
    model = LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1).fit(frame, labels)
    source = as_data(frame, labels, categorical="housing")
    assert chances(model, source) == pytest.approx(model.predict_proba(frame)[:, 1])
    source = as_data(frame.astype({"housing": int}), labels, categorical="housing")
    wrapped = Estimator(model=model, dtypes=frame.dtypes)
    assert chances(wrapped, source) == pytest.approx(model.predict_proba(frame)[:, 1])


def test_a_shuffled_search_and_a_model_without_chances_pass_the_check():
    search = GridSearchCV(
        pipeline(LinearSVC()), {"linearsvc__C": [1, 2]}, cv=KFold(2, shuffle=True)
    )
    check_classifier(search, as_data(*loans()))


def test_a_left_out_column_matters_only_if_the_model_reads_it():
    frame, labels = loans()
    frame.insert(0, "id", [f"A{i}" for i in range(len(frame))])
    by_position = make_column_transformer((StandardScaler(), [1, 2]))
    model = make_pipeline(by_position, LogisticRegression()).fit(frame, labels)
    for step in (0, 1):
        given = chances(model, as_data(frame, labels), step=step)
        assert given == pytest.approx(model.predict_proba(frame)[:, 1])
    with refused("classifier", "'debt'"):
        chances(model, as_data(frame, labels, ignore="debt"))


def test_mistakes_are_named():
    frame, labels = loans()
    model = pipeline(LogisticRegression()).fit(frame, labels == "repaid")
    with refused("classifier", "[False, True]", "'default'"):
        chances(model, as_data(frame, labels))
    with refused("classifier", "LogisticRegression", "housing", "Pipeline"):
        chances(LogisticRegression(), as_data(frame, labels))
    with refused("model", "LinearRegression", "predict_proba"):
        classifiers.parse(pipeline(LinearRegression()))
    with refused("function", "LogisticRegression()"):
        classifiers.parse(LogisticRegression)


def test_it_is_a_setting_like_any_other():
    frame, labels = loans()
    model = make_pipeline(FunctionTransformer(lambda x: x[["debt"]]), LogisticRegression())
    wrapped = classifiers.parse(model.fit(frame, labels))
    for same in (classifiers.parse(model), pickle.loads(pickle.dumps(wrapped))):
        assert same == wrapped and hash(same) == hash(wrapped)
    assert wrapped.updated({"max_rows": 9}).model == wrapped.model
    before = chances(wrapped, as_data(frame, labels))
    assert classifiers.parse(model.fit(frame[:50], labels[:50])).to_dict() != wrapped.to_dict()
    assert (chances(wrapped, as_data(frame, labels)) == before).all()


@pytest.mark.parametrize("kind", ["estimator", "torch_module", "scoring_function"])
def test_a_file_cannot_name_a_wrapper(kind):
    assert kind not in Classifier.kinds()
    with pytest.raises(InputError, match=kind):
        classifiers.parse({"kind": kind, "model": "os.system"})


def test_the_users_own_pipeline_accepts_the_advice_in_the_ledger():
    frame, labels = loans()
    boosted = pipeline(HistGradientBoostingClassifier(max_iter=30)).fit(frame, labels)
    scenario = ar.Scenario(
        data=as_data(frame, labels, step={"net income": 500}),
        classifier=boosted,
        behaviour=ar.Behaviour(request=0.8),
        institution=ar.Policy(retrain_every=0),
        metrics=["accuracy"],
    )
    model = ar.RecourseModel(pickle.loads(pickle.dumps(scenario)), seed=0)
    model.step()
    ledger = model.ledger.frame()
    assert len(ledger) > 80 and (ledger.status == "found").mean() >= 0.9
    assert (boosted.predict_proba(printed_advice(model))[:, 1] > 0.5).all()


def test_columns_come_in_the_types_of_the_table():
    frame, labels = loans()
    frame = frame.assign(
        debt=frame.debt.astype("float32"),
        housing=pd.Categorical(frame.housing, ["rent", "boat", "own", "family"], ordered=True),
        insured=frame.insured.astype("boolean").mask(frame.index % 9 == 0),
        kids=pd.array([0, 1, 2, None, 1] * 100, dtype="Int16"),
        cards=np.arange(500, dtype="uint8") % 7,
    )

    def inspect(given):
        pd.testing.assert_frame_equal(given, frame)
        return given[["debt"]]

    model = make_pipeline(FunctionTransformer(inspect), LogisticRegression()).fit(frame, labels)
    for step in (0, 1):
        given = chances(model, as_data(frame, labels), step=step)
        assert given == pytest.approx(model.predict_proba(frame)[:, 1], abs=1e-6)


def test_a_value_that_its_type_cannot_hold_is_not_cut_down():
    for values in ([100, 130], [1.5, 2.0], [1.0, np.nan]):
        column = pd.Series(values)
        pd.testing.assert_series_equal(as_type(column, np.dtype("int8")), column)
