"""The authors' settings: they are the defaults, and give what the papers define."""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from generators.asking import advice, awkward, invalidation, lending, pose
from scipy.optimize import linprog, minimize
from scipy.special import expit

import abm_recourse as ar
from abm_recourse.generators import Claproar, Gravitational, Probe, Roar
from abm_recourse.generators.base import advise


@cache
def four_numbers():
    """Free numbers in unlike units, so that the optimum is a plain convex programme's."""
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 4))
    repaid = random.random(300) < expit(x @ [1.5, -1, 0.5, 0])
    frame = pd.DataFrame(x * [1, 10, 100, 0.1], columns=list("abcd")).assign(repaid=repaid)
    return pose(ar.data.from_frame(frame, target="repaid", favourable=True), people=20)


def linear_score(problem):
    """The weights and the intercept, in scaled units."""
    encoding = problem.encoding
    intercept = problem.margin(encoding.centre[None])[0]
    return problem.margin(encoding.centre + np.diag(encoding.scale)) - intercept, intercept


def worst_in_box(problem, rows, radius):
    """The lowest f at any corner of the box around the weights and the intercept."""
    inputs = np.column_stack([problem.encoding.encode(rows), np.ones(len(rows))])
    corners = np.array(list(product([-radius, radius], repeat=inputs.shape[1])))
    return (problem.margin(rows) + corners @ inputs.T).min(axis=0)


@pytest.mark.parametrize("pose_it", [four_numbers, lending, awkward])
def test_roar_survives_every_corner_of_the_box_and_the_ball_does_not(pose_it):
    problem = pose_it().subset(slice(12))
    published = advise(Roar(), problem)
    worst = worst_in_box(problem, published.rows[published.found, 0], 0.1)
    assert published.found.mean() > 0.8
    assert worst.min() > 0
    assert np.median(worst) < 0.05  # and it asks for no more than that takes
    assert (worst_in_box(problem, advice(Roar(shape="ball"), problem), 0.1) > 0).mean() < 0.25


@pytest.mark.parametrize("radius", [0.1, 0.3])
def test_roar_costs_what_a_linear_programme_over_the_corners_does(radius):
    problem = four_numbers()
    weights, intercept = linear_score(problem)
    corners = np.array(list(product([-radius, radius], repeat=4)))
    slopes = weights + corners
    encode = problem.encoding.encode
    optima = []
    for x, low, high in zip(
        encode(problem.rows), *map(encode, problem.schema.box(problem.rows)), strict=True
    ):
        rises_then_falls = [(0, room) for room in (*(high - x), *(x - low))]
        scores = slopes @ x + intercept - radius
        programme = linprog(
            np.ones(8), np.hstack([-slopes, slopes]), scores, bounds=rises_then_falls
        )
        optima.append(programme.fun)
    costs = problem.encoding.cost(problem.rows, advice(Roar(radius=radius), problem))
    assert (costs >= optima).all()
    assert costs.mean() <= 1.15 * np.mean(optima)  # as near as Wachter's walk must come


@pytest.mark.parametrize("classifier", ["logistic", "mlp"])
def test_probe_keeps_to_its_rate_under_a_tenth_of_each_range(classifier):
    problem = lending(classifier)
    noise = Probe().scaled_noise(problem.encoding, problem.reference)
    published = invalidation(problem, advice(Probe(), problem), noise)
    # The formula is exact for a linear score. On a curved one the rate is only a ceiling.
    assert published.mean() < 0.35 + 0.02
    assert classifier != "logistic" or published.mean() > 0.35 - 0.02
    assert invalidation(problem, advice(Probe(noise_units="scaled"), problem), noise).mean() > 0.45


def test_the_metric_of_invalidation_takes_its_noise_in_the_generators_units():
    def measured(**metrics):
        scenario = ar.Scenario(
            data=ar.data.load("lending", size=600),
            classifier="logistic",
            generator=Probe(),
            metrics={"names": ["invalidation_rate"], **metrics},
        )
        model = ar.RecourseModel(scenario, 0)
        model.step()
        return model.datacollector.get_model_vars_dataframe().invalidation_rate.iloc[-1]

    assert measured() == pytest.approx(0.35, abs=0.03)
    assert measured(noise=0.1) < 0.01


def test_claproar_stops_where_both_cross_entropies_fall_as_fast_as_the_cost_rises():
    problem = pose(ar.data.load("overlapping"))
    weights, _ = linear_score(problem)
    expected = 1 - 0.1 / ((1 + 0.5) * np.abs(weights).max())
    chances = expit(problem.margin(advice(Claproar(), problem)))
    assert np.median(chances) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("weight", [0.1, 0.5])
def test_gravitational_reaches_the_minimum_of_its_authors_objective(weight):
    problem = four_numbers().subset(slice(5))
    weights, intercept = linear_score(problem)
    encode, reference = problem.encoding.encode, problem.reference
    centre = encode(reference.rows[reference.favourable]).mean(axis=0, dtype=float)

    def objective(x, own):
        cross_entropy = np.logaddexp(0, -(x @ weights + intercept))
        return cross_entropy + 0.1 * np.abs(x - own).sum() + weight * np.linalg.norm(x - centre)

    starts = encode(problem.rows).astype(float)
    least = np.mean([minimize(objective, centre + 0.5, (own,), "SLSQP").fun for own in starts])

    def excess(generator):
        ends = encode(advice(generator, problem))
        return np.mean([objective(*pair) for pair in zip(ends, starts, strict=True)]) - least

    assert abs(excess(Gravitational(weight=weight))) < 0.01
    if weight < 0.5:  # the stronger pull ends at the mean, whatever the loss
        assert excess(Gravitational(weight=weight, loss="hinge")) > 0.1


def test_outliers_do_not_stretch_the_range_of_probes_noise():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"clean": random.uniform(0, 50, 500), "late": random.poisson(0.1, 500)})
    table = table.assign(wild=table.clean[::-1].to_numpy(), y=table.clean > 25)
    table.loc[:74, "wild"] = random.uniform(1e3, 1e6, 75)
    problem = pose(ar.data.from_frame(table, target="y", favourable=True))
    noise = Probe().scaled_noise(problem.encoding, problem.reference) * problem.encoding.scale
    ranges = [np.ptp(table.clean), np.ptp(table.late), np.ptp(table.wild[75:])]
    assert noise == pytest.approx(0.1 * np.array(ranges))


@pytest.mark.slow
def test_probe_advises_most_people_on_a_file_with_outliers(public_data):
    scenario = ar.Scenario(
        data=ar.data.load("gmsc", size=1_000),
        classifier="ensemble",
        generator="probe",
        institution={"threshold": 0.9},
    )
    checked = ar.check(scenario, people=100)
    assert checked.advised > 0.8 * checked.asked > 40
