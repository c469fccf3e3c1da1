from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import abm_recourse as ar


def by_hand(results, names):
    """Each (request, feature, before, advised), read from the ledger one cell at a time."""
    return [
        (request, name, row[f"before.{name}"], row[f"advised.{name}"])
        for request, row in enumerate(results.ledger.to_dict("records"))
        for name in names
        if not pd.isna(row[f"advised.{name}"]) and row[f"advised.{name}"] != row[f"before.{name}"]
    ]


def study(vary=None, **metrics):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {name: random.integers(0, 4, 120) for name in ("years", "age", "zone", "card")}
    )
    frame["good"] = frame.sum(axis=1) + random.logistic(size=120) > 7
    frame["card"] = (frame.card > 1).astype(int)
    frame.loc[::7, "years"] = np.nan
    data = ar.data.Data(
        frame=frame,
        target="good",
        protected=[],
        favourable=True,
        categorical=["zone"],
        rises_with={"age": "years"},
        max_features=1,
    )
    metrics = ar.Metrics(names=["accept_rate"], **metrics)
    scenario = ar.Scenario(
        data=data,
        classifier="logistic",
        steps=1,
        metrics=metrics,
        behaviour=ar.Behaviour(request=1),
    )
    return ar.Study(scenario, vary, seeds=1).run()


def test_there_is_a_row_for_each_request_and_changed_feature():
    results = study({"data.categorical": [["zone"], []]})
    advice, expected = results.advice, by_hand(results, ["years", "age", "zone", "card"])
    levels = advice[["before_level", "advised_level"]].astype(float).to_numpy()
    values = np.where(np.isnan(levels), advice[["before", "advised"]], levels)
    assert list(zip(advice.request, advice.feature, *values.T, strict=True)) == expected
    assert set(advice.feature[advice.follows]) == {"age"} and set(advice.feature) == {
        "years",
        "age",
        "zone",
        "card",
    }
    assert set(advice.advised_level.dropna()) <= set("0123")
    zones = advice[advice.feature == "zone"].groupby("data.categorical", sort=False).change.count()
    assert zones.iloc[0] == 0 < zones.iloc[1]
    own = ["data.categorical", "seed", "person", "step", "cost", "outcome"]
    pd.testing.assert_frame_equal(
        advice[own], results.ledger.loc[advice.request, own].reset_index(drop=True)
    )
    assert set(results.ledger.status) > {"found"}


def test_a_released_folder_has_it_too():
    results = ar.load(Path(__file__).parents[1] / "format_1")
    names = [feature["name"] for feature in results.manifest["cells"][0]["data"]["features"]]
    expected = [change[:2] for change in by_hand(results, names)]
    assert (
        expected
        and list(zip(results.advice.request, results.advice.feature, strict=True)) == expected
    )


def test_without_features_in_the_ledger_it_names_the_setting():
    with pytest.raises(ar.InputError, match="ledger_features"):
        _ = study(ledger_features=False).advice
