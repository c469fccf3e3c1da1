import numpy as np
import pandas as pd
import pytest
from paper import GoTo, Line, X, lending, metrics, run, world
from scipy import stats
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import abm_recourse as ar
from abm_recourse.simulation.measures.groups import by_group


def naive_mmd(x, y, bandwidth):
    def mean(a, b):
        return np.mean([np.exp(-((i - j) ** 2) / (2 * bandwidth**2)) for i in a for j in b])

    return np.sqrt(mean(x, x) + mean(y, y) - 2 * mean(x, y))


def test_shift_on_paper():
    last = metrics(world({"budget": 0.45}, classifier=Line(later_cut=75), steps=1)).iloc[-1]
    x = np.array(X)
    bandwidth = np.median([abs(a - b) for i, a in enumerate(X) for b in X[:i]])
    now, good, bad = [0, 10, 60, 60, 60, *X[5:]], [60, 70, 80.5, 100], [*X[:5], 90]
    assert last.domain_mmd == pytest.approx(naive_mmd(good, [60] * 3 + good, bandwidth), rel=1e-5)
    assert last.domain_mmd_unfavourable == pytest.approx(
        naive_mmd(bad, [0, 10, 90], bandwidth), 1e-5
    )
    assert last.population_mmd == pytest.approx(naive_mmd(X, now, bandwidth), rel=1e-5)
    # On the step-0 rows: only 60 and 70 lie between the two boundaries.
    first, latest = expit((x - 50) / 10), expit((x - 75) / 10)
    assert last.disagreement == 0.2
    assert last.model_mmd == pytest.approx(naive_mmd(first, latest, 0.5))
    assert last.decisiveness == pytest.approx(np.mean((latest - 0.5) ** 2))
    grid = np.linspace(0, 100, 200)
    on_grid = naive_mmd(expit((grid - 50) / 10), expit((grid - 75) / 10), 0.5)
    assert last.grid_mmd == pytest.approx(on_grid, rel=0.01)


def test_quality_on_paper():
    columns = {"z": [0.0] * 9 + [100.0], "c": list("ppppppqqrr")}
    settings = {"noise": 0.1, "permutations": 0}
    generator = GoTo(options=((60, 30, 1),))
    last = metrics(world(columns=columns, generator=generator, metrics=settings)).iloc[-1]
    moves = np.array([0.6, 0.5, 0.4, 0.3, 0.2])
    assert (last.features_changed, last.redundancy, last.chebyshev) == (3, 2, 1)
    assert last.taxicab == last.cost == pytest.approx(0.4 + 0.3 + 1)
    assert last.euclidean == pytest.approx(np.sqrt(moves**2 + 0.09 + 1).mean())
    assert last.probability == pytest.approx(expit(1)) and last.success_rate == 1
    assert last.invalidation_rate == pytest.approx(stats.norm.cdf(-1), abs=0.045)  # 3 s.e.


def test_time_to_acceptance_counts_those_never_accepted():
    model = world({"pace": {"a": 0.2}, "uptake": {"a": 1, "b": 0}}, steps=6)
    groups = by_group(model.observer.snapshot)
    assert groups["a"]["time_to_acceptance"] == pytest.approx((3 + 2 + 1) / 3)
    assert (groups["b"]["time_to_acceptance"], groups["b"]["never_accepted"]) == (5, 1)
    last = metrics(model).iloc[-1]
    assert last.time_to_acceptance == pytest.approx((3 + 2 + 1 + 5 + 5) / 5)
    assert last["time_to_acceptance_gap.b"] == pytest.approx(3)


def test_performance_is_on_the_held_out_people():
    model = run(lending(metrics=["auc", "accuracy"]))
    held = model.people.held_out
    scores = model.institution.classifier.score(model.people.rows[held])
    last = metrics(model).iloc[-1]
    assert last.auc == pytest.approx(roc_auc_score(model.people.labels[held], scores))
    assert last.accuracy == pytest.approx(np.mean((scores > 0) == model.people.labels[held]))


def test_gaming_raises_the_score_but_not_the_true_chance():
    causes = ["income", "debt", "savings", "years_employed", "late_payments", "housing"]
    config = lending(
        metrics=["true_gain", "score_gain", "bad_rate"], institution={"retrain_every": 0}
    )
    gaming = metrics(run(config.updated({"data.immutable": [*causes, "age", "group"]})))
    assert gaming.true_gain[6] == 0 and gaming.score_gain[6] > 0.05
    assert gaming.bad_rate[6] > gaming.bad_rate[0]

    model = run(config.updated({"data.immutable": ["app_logins", "age", "group"]}))
    people, first, truth = model.people, model.dataset.people, model.dataset.truth
    chances = truth(people.rows, people.hidden)
    gain = (chances - truth(first.rows, first.hidden))[model.moves.acted].mean()
    assert metrics(model).true_gain[6] == pytest.approx(gain) and gain > 0.1
    assert metrics(model).bad_rate[6] == pytest.approx(
        1 - chances[model.institution.decisions.accepted].mean()
    )


def test_alike_groups_show_no_gap_and_a_planted_one_is_found():
    names = [f"{name}_gap.B" for name in ("cost", "reliability", "success", "time_to_acceptance")]
    config = lending(1000, 5, names, behaviour={"request": 0.5})

    def p_values(config):
        gaps = pd.DataFrame([metrics(run(config, seed)).iloc[-1] for seed in range(30)])
        return dict(zip(names, stats.ttest_1samp(gaps, 0).pvalue, strict=True)), gaps.mean()

    assert min(p_values(config)[0].values()) > 0.05 / len(names)
    p, means = p_values(config.updated({"behaviour.effort": {"B": 0.6}}))
    assert p["success_gap.B"] < 0.001 and means["success_gap.B"] < 0
    assert p["time_to_acceptance_gap.B"] < 0.001 and means["time_to_acceptance_gap.B"] > 0


def test_at_uptake_zero_every_shift_equals_the_controls():
    config = lending(300, 3, {"permutations": 50}, classifier="mlp", behaviour={"uptake": 0})
    recourse, control = metrics(run(config)), metrics(run(config.control(), control=True))
    shift = recourse.loc[:, "domain_mmd":"psi"]
    assert {"domain_p", "clusters", "disagreement", "grid_mmd"} < set(shift)
    pd.testing.assert_frame_equal(shift, control[shift.columns], check_exact=True)
    assert recourse.advised.sum() > 0 and (recourse.domain_mmd == 0).all()


def separable(**settings):
    return ar.Scenario(
        data=ar.data.load("linearly_separable"),
        classifier="logistic",
        metrics=["domain_p", "applied"],
        **settings,
    )


def test_domain_p_is_calibrated_without_a_shift():
    p = [metrics(ar.RecourseModel(separable(steps=0), seed)).domain_p[0] for seed in range(200)]
    assert stats.binomtest(int(np.sum(np.array(p) < 0.05)), 200, 0.05).pvalue > 0.01


def test_domain_p_sees_35_movers():
    config = separable(behaviour={"requests_per_step": 5, "uptake": 1}, steps=7)
    runs = [metrics(run(config, seed)) for seed in range(30)]
    assert all(table.applied.sum() == 35 for table in runs)
    assert np.mean([table.domain_p[7] < 0.05 for table in runs]) >= 0.9


def test_a_large_population_is_measured_on_a_lasting_panel():
    model = run(lending(metrics={"names": ["domain_mmd"], "panel": 100}))
    assert (
        len(model.observer.panel.first) == 100
        and (model.observer.panel.members() == model.observer.panel.first).all()
    )


def test_users_choose_metrics_and_add_their_own():
    def mean_x(model):
        return model.people.rows[:, 0].mean()

    table = metrics(world(metrics=["applied", mean_x], steps=1))
    assert table.to_dict("list") == {"applied": [0, 5], "mean_x": pytest.approx([50.05, 70.05])}
    with pytest.raises(ar.InputError, match="Did you mean 'domain_mmd'"):
        world(metrics=["domain_mdd"])
    own = metrics(world(metrics={"custom": {"auc": mean_x}, "permutations": 0}, steps=1))
    assert own.auc.tolist() == table.mean_x.tolist()
    with pytest.raises(ar.InputError, match="step"):
        world(metrics={"custom": {"step": mean_x}})


def test_agent_reporters_on_request():
    model = world(classifier=Line(later_cut=65), metrics={"agents": True}, steps=2)
    table = model.datacollector.get_agenttype_vars_dataframe(ar.Individual)
    assert table.xs(4, level="AgentID").state.tolist() == ["rejected", "moving", "broken"]
    assert table.xs(4, level="AgentID").score.tolist() == pytest.approx(expit([-1, -1, -0.5]))


def test_a_class_that_empties_is_no_crash():
    data = ar.data.load("linearly_separable", holdout=0)
    model = run(ar.Scenario(data=data, behaviour={"request": 1, "uptake": 1}, steps=3))
    last = metrics(model).iloc[-1]
    assert model.people.labels.all() and last.requested == last.retrained == 0
    assert np.isnan(last.domain_mmd_unfavourable) and last.domain_mmd > 0
