import hashlib
import pickle

import numpy as np
import pandas as pd
import pytest
from refusing import refused

from abm_recourse.data import Data, from_frame, limits, load, read_csv, source
from abm_recourse.data.features.links import Ratio, RisesWith


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            " pay ": [1.5, 2.5, np.nan, 4.0],
            "age": [20, 35, 41, 35],
            "years": [1, 7, 3, 2],
            "home": ["rent", "Own ", None, "free"],
            "phone": [True, False, True, True],
            "region": [7, 3, 7, 9],
            "same": [1, 1, 1, 1],
            "y": ["good", "bad", "fine", "bad"],
        }
    )


def build(frame, **settings):
    return from_frame(frame, **{"target": "y", "favourable": "good", **settings}).build(0)


def test_a_frame_comes_back_as_the_user_has_it(frame):
    dataset = build(frame, categorical="region", favourable=["good", "fine"], group="home")
    kinds = [feature.kind for feature in dataset.schema.features]
    assert " ".join(kinds) == "numeric integer integer categorical binary categorical integer"
    back = dataset.schema.frame(dataset.people.rows)
    assert back.to_csv() == frame.drop(columns="y").to_csv()
    assert [type(x) for x in back.phone.tolist() + back.region.tolist()] == [bool] * 4 + [int] * 4
    assert dataset.schema.mutable.tolist() == [True, False, *[True] * 4, False]  # age is a trait
    assert dataset.favourable[dataset.people.labels].tolist() == [True, False, True, False]
    groups = [dataset.group_names[at] for at in dataset.people.groups]
    assert groups == ["rent", "Own ", "(missing)", "free"]


def test_rules_reach_the_schema(frame):
    schema = build(
        frame,
        immutable=[],
        increase_only=["home", "phone"],
        ordered={"home": ["free", "rent", "own"]},
        permitted={"home": ["rent"]},
        bounds={" pay ": [0, 9]},
        step={" pay ": 0.5},
        max_change={" pay ": 2},
        cost={"years": 3},
        rises_with={"age": "years"},
        ratio={"region": [" pay ", "years"]},
        max_features=2,
    ).schema
    pay, _, years, home, *_ = schema.features
    assert (pay.bounds, pay.step, pay.max_change, years.cost) == ((0, 9), 0.5, 2, 3)
    assert (home.levels, home.permitted) == (("free", "rent", "Own "), ("rent",))
    assert (home.direction, schema.max_features) == ("up", 2)
    assert set(schema.links) == {RisesWith(1, (2,), whole=True), Ratio(5, (0, 2), whole=True)}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"immutable": "age", "increase_only": "age"}, ["", "immutable", "increase_only", "age"]),
        ({"decrease_only": "age", "increase_only": "age"}, ["", "increase_only", "decrease_only"]),
        ({"cost": {"age": 2}, "rises_with": {"age": "years"}}, ["", "cost", "rises_with"]),
        (
            {"ratio": {"age": ["years", "same"]}, "rises_with": {"years": "age"}},
            ["", "'age'", "'years'"],
        ),
        ({"rises_with": {"age": "age"}}, ["", "'age'"]),
        ({"rises_with": {"age": "home"}}, ["rises_with", "home"]),
        ({"step": {"age": 5}, "max_change": {"age": 2}}, ["", "step", "max_change"]),
        ({"ignore": "age", "bounds": {"age": [0, 1]}}, ["", "ignore", "bounds"]),
        ({"immutable": "y"}, ["", "target", "immutable"]),
        ({"step": {"age": 0.5}}, ["step.age"]),
        ({"bounds": {"age": [9, 1]}}, ["bounds.age"]),
        ({"cost": {"age": 0}}, ["cost.age"]),
        ({"increase_only": "home"}, ["increase_only", "home", "ordered"]),
        ({"increase_only": "same"}, ["increase_only", "same"]),
        ({"ordered": {"home": ["rent", "free"]}}, ["ordered.home", "Own "]),
        ({"permitted": {"home": ["rant"]}}, ["permitted.home", "rent"]),
        ({"permitted": {"age": [20]}}, ["permitted", "age"]),
        ({"immutable": "agee"}, ["immutable", "'age'"]),
        ({"target": "z"}, ["target", "'z'"]),
        ({"target": "same", "favourable": 1}, ["target", "same"]),
        ({"target": "home"}, ["target", "row 2"]),
        ({"favourable": "god"}, ["favourable", "god"]),
        ({"favourable": ["good", "bad", "fine"]}, ["favourable"]),
        ({"immutable": [" pay ", "age", "years", "home", "phone", "region"]}, ["immutable"]),
        ({"name": "lending"}, ["", "name", "frame"]),
        ({"size": 100}, ["size"]),
        ({"separator": ";"}, ["separator", "path"]),
        ({"holdout": 1}, ["holdout"]),
    ],
)
def test_a_mistake_gets_a_message_that_names_it(frame, settings, cause):
    with refused(*cause):
        build(frame, **settings)


@pytest.mark.parametrize(
    ("values", "cause"),
    [([1, np.inf, 2, 3], ["", "age", "row 1"]), (["1", "2", "?", "4"], ["", "'?'", "row 2"])],
)
def test_bad_numbers_in_a_frame_are_refused(frame, values, cause):
    with refused(*cause):
        build(frame.assign(age=values))


def test_columns_that_nobody_can_change_are_noted_and_never_advised_on():
    count = np.arange(40)
    odd = {
        "row": count,
        "branchID": count % 3,
        "code": [f"X{i}" for i in count],
        "comment": [f"called {i} times" for i in count],
        "opened": pd.date_range("2020", periods=40),
        "closed": [f"{i % 9 + 1}/3/2021" for i in count],
        "start_date": 20240101 + count % 9,
        "created_on": 43_833 + 11 * count,
        "tags": [[i] for i in count],
        "blank": np.nan,
    }
    dataset = build(pd.DataFrame({**odd, "paid": count**2, "y": ["good", "bad"] * 20}))
    assert np.array(dataset.schema.names)[dataset.schema.mutable].tolist() == ["paid"]
    assert [note.column for note in dataset.notes] == list(odd)


def test_limits_on_levels_and_groups():
    count = limits.MAX_LEVELS + 1
    table = pd.DataFrame({"x": [f"L{i}" for i in range(count)] * 2, "y": ["good", "bad"] * count})
    with refused("", "1,001"):
        build(table)
    with refused("group", "20"):
        build(table, group="x")


def test_settings_compare_by_content_and_own_their_frame(frame):
    data = from_frame(frame, target="y", favourable="good")
    twin = pickle.loads(pickle.dumps(data))
    assert (twin, hash(twin), twin.digest()) == (data, hash(data), data.digest())
    frame.loc[0, "age"] = 99
    other = from_frame(frame, target="y", favourable="good")
    assert other != data
    assert other.digest() != data.digest()
    assert data.updated({"cost.age": 2}).build(0).people.rows[0, 1] == 20
    assert not any(array.flags.writeable for array in data.build(0).people)


def test_a_file_is_read_once_until_it_changes(tmp_path, monkeypatch):
    reads, original = [], source.read_cells
    monkeypatch.setattr(source, "read_cells", lambda *args: reads.append(1) or original(*args))
    path = tmp_path / "loans.csv"
    data = Data(path=path, target="y", favourable=1)
    with refused("path"):
        data.build(0)
    path.write_text("x,y\n3,0\n5,1\n")
    read_csv(path, target="y", favourable="1", cost={"x": 2}).build(1)
    assert (data.build(2).people.rows[0, 0], len(reads)) == (3, 1)
    path.write_text("x,y\n30,0\n5,1\n")
    assert data.build(2).people.rows[0, 0] == 30
    assert data.digest() == hashlib.sha256(path.read_bytes()).hexdigest()


def directions(**settings):
    features = load("lending", 100, **settings).build(0).schema.features
    return {f.name: f.direction for f in features if f.direction != "any"}


def test_the_users_rules_displace_the_defaults():
    assert directions() == {"age": "none", "group": "none", "years_employed": "up"}
    assert directions(immutable=["years_employed"], protected=[]) == {"years_employed": "none"}
    assert directions(increase_only=["age"]) == {"age": "up", "group": "none"}
    assert directions(rises_with={"age": "years_employed"}).keys() == {"group", "years_employed"}
    assert directions(ignore=["years_employed"], cost={"age": 2}).keys() == {"age", "group"}
    assert directions(default_rules=False) == {}
