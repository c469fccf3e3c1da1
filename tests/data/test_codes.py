import numpy as np
import pandas as pd
import pytest
import torch
from generators.asking import pose
from refusing import refused
from sklearn.linear_model import LogisticRegression

import abm_recourse as ar
from abm_recourse.data.features.encoding import Encoding
from abm_recourse.data.reading.codes import likely_codes
from abm_recourse.generators.base import advise
from abm_recourse.views.plots.recording import Recording
from abm_recourse.views.report import people


def table(no_record=-9):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"late": random.integers(0, 8, 300), "pay": random.normal(50, 9, 300)})
    frame["good"] = frame.pay / 9 - frame.late / 2 + random.logistic(size=300) > 4
    frame.loc[::6, "late"] = no_record
    return frame


def source(frame=None, **settings):
    settings = {"codes": {"late": [-9]}} | settings
    return ar.data.Data(
        frame=table() if frame is None else frame, target="good", favourable=True, **settings
    )


@pytest.mark.parametrize("scaling", ["robust", "minmax"])
def test_a_built_in_model_sees_a_code_as_missing_with_an_indicator(scaling):
    coded, missing = source().build(), source(table(np.nan), codes={}).build()
    ours, theirs = (
        Encoding.fit(x.schema, x.people.rows, scaling).encode(x.people.rows)
        for x in (coded, missing)
    )
    np.testing.assert_array_equal(ours, theirs)
    assert coded.schema.features[0].span == (0, 7)


def test_each_code_has_its_own_indicator():
    dataset = source(codes={"late": [-9, -7]}).build()
    encoded = Encoding.fit(dataset.schema, dataset.people.rows).encode(np.array([[-9, 1], [-7, 1]]))
    assert encoded[:, [0, 2, 3]].tolist() == [[0, 1, 0], [0, 0, 1]]


def test_a_users_models_see_codes_raw():
    frame = table()
    inputs, rows = frame[["late", "pay"]], source().build().people.rows
    model = LogisticRegression().fit(inputs, frame.good)
    module = torch.nn.Linear(2, 1)
    module.load_state_dict(
        {"weight": torch.tensor(model.coef_), "bias": torch.tensor(model.intercept_)}
    )
    expected = pytest.approx(model.decision_function(inputs), abs=1e-3)
    for own in (model, lambda people: model.predict_proba(people), module):
        fitted = pose(source(), own).classifier
        assert fitted.score(rows) == expected
    assert fitted.forward(fitted.tensor(fitted.encoding.encode(rows))).detach().numpy() == expected


def test_advice_steps_over_a_code_and_never_aims_at_one():
    schema = source(codes={"late": [-9, 3, 4], "pay": [50]}, max_change={"late": 4}).build().schema
    moves = {(6, 4): 2, (1, 3): 5, (0, 4): 2, (-9, 2): -9, (3, 0): 3, (2, -9): 2, (2, -8): 0}
    before, wanted = (np.column_stack([x, [40] * len(x)]) for x in zip(*moves, strict=True))
    assert schema.enforce(before, wanted)[:, 0].tolist() == list(moves.values())
    assert 50 < schema.enforce(np.array([[1, 40]]), np.array([[1, 50]]))[0, 1] < 50.001


def test_noise_and_links_leave_a_code_alone():
    frame = table().assign(share=lambda x: x.late / x.pay)
    dataset = source(frame, ratio={"share": ["late", "pay"]}).build()
    before = np.array([[-9, 40, 0.5], [2, 40, 0.05]])
    assert dataset.schema.enforce(before, before + [0, 10, 0])[:, 2].tolist() == [0.5, 0.04]  # noqa: RUF005
    noisy = Encoding.fit(dataset.schema, dataset.people.rows).blur(before, np.ones(3))
    assert noisy[0, 0] == -9 and noisy[1, 0] > 2 and (noisy[:, 1] > 40).all()


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """A study with everything that moves people, on one table with two different codes."""
    behaviour = ar.Behaviour(request=0.5, uptake=1, noise=0.5, pace=0.7, copy_peers=0.5)
    population = ar.Population(drift={"late": 0.6}, entrants=10)
    results = {}
    for code in (-9, 999):
        data = source(table(code), codes={"late": [code]})
        scenario = ar.Scenario(
            data=data,
            classifier="logistic",
            behaviour=behaviour,
            population=population,
            steps=3,
            metrics=["accept_rate"],
        )
        results[code] = ar.Study(scenario, seeds=1).run(tmp_path_factory.mktemp("study"))
    return results


def test_whoever_has_a_code_keeps_it_and_the_ledger_prints_it(busy):
    late = busy[-9].panel().pivot(index="person", columns="step", values="x.late").dropna()
    coded = (late == -9).to_numpy(bool)
    assert coded.any() and (coded == coded[:, :1]).all() and (late[3] != late[0]).any()
    ledger = busy[-9].ledger.query("status == 'found' and `before.late` == -9")
    assert len(ledger) and (ledger[["advised.late", "after.late"]] == -9).all(axis=None)


def test_no_result_depends_on_which_number_the_code_is(busy):
    for name in ("metrics", "features", "calibration"):
        pd.testing.assert_frame_equal(*(getattr(results, name) for results in busy.values()))
    ours, theirs = (people.moved(results) for results in busy.values())
    assert len(ours) == 2
    np.testing.assert_equal(ours, theirs)  # one seed's interval is NaN
    recordings = (Recording.from_panel(busy[code].panel(), {"late": [code]}) for code in busy)
    np.testing.assert_array_equal(*(x.atlas.plain[x.frames[3]] for x in recordings))


def test_a_flag_with_a_code_is_still_a_flag():
    frame = table().assign(late=lambda x: x.late.clip(upper=1))
    problem = pose(source(frame, decrease_only=["late"], immutable=["pay"]))
    advice = advise(ar.generators.Exact(), problem)
    before, after = (
        problem.schema.frame(x[advice.found]).late for x in (problem.rows, advice.rows[:, 0])
    )
    assert (set(before), set(after), set(advice.costs[advice.found, 0])) == ({1}, {0}, {1})


@pytest.mark.parametrize("name", ["arrears", "late", "was_late"])
def test_the_periods_of_a_history_share_their_codes(name):
    frame = table().assign(was_late=lambda x: x.late.to_numpy()[::-1])
    data = source(frame, history={"arrears": ["late", "was_late"]}, codes={name: [-9]})
    assert [feature.codes for feature in data.build().schema.features] == [(-9,), (), (-9,)]


def test_a_code_in_float32_is_found():
    frame = table().assign(pay=lambda x: x.pay.mask(x.late < 0, -999.9).astype("float32"))
    assert source(frame, codes={"pay": [-999.9]}).build().schema.features[1].span[0] > 0


def test_slips_are_named():
    for codes, cause in [
        ({"lat": [9]}, ["codes", "'late'"]),
        ({"late": ["never"]}, ["codes.late"]),
        ({"good": [9]}, ["", "codes", "good"]),
    ]:
        with refused(*cause):
            source(codes=codes).build()
    with refused("codes", "lending"):
        ar.data.Data(name="lending", codes={"debt": [0]})


def test_likely_codes_are_refused_until_the_key_is_set_or_bounds_rule_them_out():
    with refused("codes", 'codes = { "late" = [-9] }'):
        source(codes=None).build()
    assert source(codes={}).build().schema.features[0].codes == ()
    assert source(codes=None, bounds={"late": [0, 20]}).build().schema.features[0].codes == (-9,)


@pytest.mark.parametrize(
    ("ordinary", "added", "found"),
    [
        (range(18), [96, 98, 98, 98], [96, 98]),
        (range(40), [-9, -8, -7, 999, 999, 999], [-9, -8, -7, 999]),
        (range(20_000, 90_000, 500), [-1] * 3, [-1]),
        (range(300), [-1] * 50, [-1]),
        (np.arange(-30, 30, 0.7), [-999.9] * 3, [-999.9]),
        ([1, 2], [9] * 20, [9]),
        (range(10), [99] * 3, [99]),
        (range(60), [-1111, -999] * 9, [-1111, -999]),
        (range(60), [-1234, -999] * 9, [-1234, -999]),
        (range(-9000, 0, 70), [365243] * 50, [365243]),
        (range(-300, 5000, 100), [], []),  # a profit
        (range(18, 100), [], []),  # ages
        (range(-9, 10), [], []),  # a change
        (range(-2, 9), [-1] * 50, []),  # months late, or early
        ([-1, 0, 1], [-1] * 50, []),
        ([0, 1, 2, 3, 4, 9], [], []),  # a count with a tail
        (range(18), [98], []),
        (range(99, 2000, 100), [], []),  # prices
    ],
)
def test_likely_codes_are_usual_repeated_and_apart(ordinary, added, found):
    assert likely_codes(pd.Series([*ordinary] * 3 + added)) == found


def test_gmsc_tells_nobody_to_be_late_more_often(public_data):
    problem = pose(ar.data.Data(name="gmsc", size=30_000), people=300)
    advice = advise(ar.generators.Wachter(), problem)
    late = [at for at, name in enumerate(problem.schema.names) if "Days" in name]
    assert len(late) == 3 and advice.found.mean() > 0.9
    assert (advice.rows[:, 0, late] <= problem.rows[:, late]).all()
