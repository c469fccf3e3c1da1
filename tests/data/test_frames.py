"""DataFrames as users have them: any type of column, any names, and from other libraries."""

import enum
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from refusing import causes, refused
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import abm_recourse as ar

random = np.random.default_rng(0)
INCOME = random.normal(50, 12, 120).round(1)
GRADE = random.integers(0, 3, 120)
REPAID = ((INCOME - 50) / 10 + 2 * (GRADE - 1) + random.logistic(size=120) > 0).astype(int)
MONTHS = pd.period_range("2020-01", periods=3, freq="M")
Home = enum.Enum("Home", "RENT FREE OWN")


def by_grade(*values):
    return pd.Series([values[at] for at in GRADE])


LEVELS = {
    "cut": pd.cut(GRADE, [-1, 0, 1, np.inf]),
    "interval": pd.arrays.IntervalArray.from_arrays(GRADE, GRADE + 1),
    "period": by_grade(*MONTHS),
    "date": by_grade(*MONTHS.to_timestamp()),
    "enum": by_grade(*Home),
    "bytes": by_grade(b"a", b"b", b"\xff"),
    "long": by_grade(1, 2, 10**30),
    "arrow": pd.arrays.ArrowExtensionArray(pa.array(by_grade(*"abc")).dictionary_encode()),
}
NUMBERS = {
    "sparse": pd.arrays.SparseArray(GRADE / 4),
    "half": (GRADE / 4).astype("float16"),
    "big-endian": (GRADE / 4).astype(">f8"),
    "decimal": pd.arrays.ArrowExtensionArray(pa.array([Decimal(at) / 4 for at in GRADE.tolist()])),
}


def build(frame, **settings):
    return ar.data.from_frame(frame, **{"target": "y", "favourable": 1, **settings}).build()


def test_every_type_of_column_holds_its_values():
    nested = {"lists": ["none", *([at] for at in GRADE[1:])]}
    frame = pd.DataFrame(LEVELS | NUMBERS | nested | {"y": REPAID})
    dataset = build(frame, categorical=["period", "date", "long"], sums={})
    assert causes(dataset.notes) == [("nested", "lists")]
    back = dataset.schema.frame(dataset.people.rows)
    for name in LEVELS:
        assert back[name].tolist() == frame[name].tolist()
    for name in NUMBERS:
        assert back[name].tolist() == (GRADE / 4).tolist()


@pytest.mark.parametrize("name", ["cut", "period", "enum"])
def test_such_a_level_may_be_the_favourable_one_or_a_group(name):
    frame = pd.DataFrame({"income": INCOME, "y": LEVELS[name], "group": LEVELS[name]})
    dataset = build(frame, favourable=frame.y[GRADE.argmax()], group="group")
    assert dataset.favourable[dataset.people.labels].tolist() == (GRADE == 2).tolist()
    assert [dataset.group_names[at] for at in dataset.people.groups] == list(map(str, frame.y))


@pytest.mark.slow
def test_such_levels_reach_a_pipeline_and_come_back_from_a_stored_ledger(tmp_path):
    frame = pd.DataFrame({"income": INCOME, **LEVELS})
    encoder = make_column_transformer((OneHotEncoder(), ["cut"]), ("passthrough", ["income"]))
    model = make_pipeline(encoder, LogisticRegression()).fit(frame, REPAID)
    best = frame.cut.max()
    data = ar.data.from_frame(
        frame.assign(y=REPAID),
        target="y",
        favourable=1,
        categorical=["period", "date", "long"],
        increase_only=["cut", "interval"],
        permitted={"cut": [best]},
        immutable=["income"],
        group="cut",
    )
    scenario = ar.Scenario(data=data, classifier=model, steps=1, metrics=["cost"])
    ar.Study(scenario, seeds=1).run(tmp_path)
    results = ar.load(tmp_path)
    found = results.ledger.query("status == 'found'")
    assert set(found["advised.cut"]) == {str(best)}
    for name in LEVELS:
        assert list(map(str, found[f"before.{name}"])) == list(map(str, frame[name][found.person]))
    assert str(best) in results.report(tmp_path / "report.html").read_text()


@pytest.mark.parametrize("convert", [pl.from_pandas, pl.LazyFrame, pa.Table.from_pandas])
def test_a_polars_or_arrow_table_gives_the_same_people(convert):
    columns = {
        "income": INCOME,
        "loans": by_grade(1, None, 7).astype("Int64"),
        "home": by_grade("rent", "own", None),
        "phone": by_grade(True, False, None).astype("boolean"),
    }
    frame = pd.DataFrame(columns).assign(y=REPAID)
    found, expected = build(convert(frame)), build(frame)
    assert found.schema == expected.schema
    np.testing.assert_array_equal(found.people.rows, expected.people.rows)


def test_what_is_no_table_is_told_what_is():
    with refused("frame", "ndarray"):
        build(np.eye(3))


NUMBERED = pd.DataFrame({7: INCOME, 0: by_grade("rent", "free", "own"), 2: GRADE**2, 5: REPAID})


def test_integer_names_stand_wherever_a_name_does():
    def rules(name):
        return {
            "target": name(5),
            "group": name(0),
            "immutable": [name(0)],
            "increase_only": name(7),
            "bounds": {name(7): [0, 99]},
            "codes": {name(2): [4]},
            "rises_with": {name(2): name(7)},
        }

    written = ar.data.from_frame(NUMBERED, favourable=1, **rules(str))
    assert ar.data.from_frame(NUMBERED, favourable=1, **rules(int)) == written
    assert ar.data.from_frame(NUMBERED, favourable=1, **rules(np.int64)) == written
    assert written.build().schema.features[0].bounds == (0, 99)
    assert written.favourable == (1,)


def step_twice(**parts):
    data = ar.data.from_frame(NUMBERED, target=5, favourable=1, ignore=[0])
    settings = {"behaviour": {"request": 1}, "metrics": ["cost"], "steps": 2}
    model = ar.RecourseModel(ar.Scenario(data=data, **settings, **parts), seed=0)
    model.run_model()
    found = model.ledger.frame().query("step == 1 and status == 'found'")
    assert len(found) > 10
    return found[["advised.7", "advised.2"]].set_axis([7, 2], axis=1).astype(float)


@pytest.mark.parametrize(
    ("prepare", "form"),
    [
        (FunctionTransformer(lambda table: table[[7]] / 10), pd.DataFrame),
        (FunctionTransformer(lambda array: array[:, :1] / 10), np.array),
    ],
)
@pytest.mark.filterwarnings("error::UserWarning")
def test_a_model_gets_integer_names_or_an_array_as_it_did_at_home(prepare, form):
    model = make_pipeline(prepare, LogisticRegression()).fit(form(NUMBERED[[7, 2]]), REPAID)
    assert model.predict(form(step_twice(classifier=model))).all()


@pytest.mark.parametrize("name", [7, "7"])
def test_a_function_may_ask_for_a_number_or_its_text(name):
    def earn_more(people, predict, mutable):
        people[name] += 30
        assert name in mutable
        return people[predict(people) > 0.5]

    advice = step_twice(classifier=lambda x: (x[name] / 100).clip(0, 1), generator=earn_more)
    assert advice[7].between(50, 80).all()


def test_a_table_with_nothing_to_act_on_is_told_why():
    table = pd.DataFrame({"customer_id": range(100), "repaid": [0, 1] * 50})
    with refused("", "customer_id"):
        ar.data.from_frame(table, target="repaid", favourable=1)
