"""Whatever mechanisms are combined, some things always hold."""

import numpy as np
import pytest
from combinations import random_scenario
from paper import metrics

import abm_recourse as ar
from abm_recourse.simulation.measures.groups import by_group


@pytest.mark.parametrize("seed", range(20))
def test_what_always_holds(seed):
    config = random_scenario(seed)
    model = ar.RecourseModel(config, seed)
    control = ar.RecourseModel(config.control(), seed, True, model.start)
    people, twins = model.people, control.people
    while model.running:
        model.step()
        control.step()
        both = people.present & twins.present
        still = both & ~model.moves.acted
        np.testing.assert_array_equal(people.rows[still], twins.rows[still])
        gain = np.nan_to_num(people.rows[both] - twins.rows[both])
        assert (gain[:, 0] > -1e-9).all() and (gain[:, 1] <= 0).all()  # moves obey directions
        assert sum(group["people"] for group in by_group(model.observer.snapshot).values()) == len(
            model.individuals
        )
    x, n, _, ratio = people.rows.T
    np.testing.assert_allclose(ratio, x / n)
    assert not np.nansum(n % 1)

    ledger = model.ledger.frame(features=False)
    assert len(ledger) == metrics(model).requested.sum() > 0 and not len(control.ledger)
    waiting = ledger.person[ledger.outcome == "open"]
    assert waiting.is_unique and (model.moves.busy & people.present)[waiting].all()
    assert ledger.accepted[ledger.outcome.isin(["kept", "accepted_early"])].all()
    assert not ledger.accepted[ledger.outcome.isin(["model_changed", "bar_raised"])].any()
    stages = list(config.stages())
    if config.classifier.later_cut == 50:
        assert "model_changed" not in set(ledger.outcome)
    if not any(stage.institution.by_rank for stage in stages):
        assert "bar_raised" not in set(ledger.outcome)
    if not any(stage.behaviour.noise for stage in stages):
        assert not (ledger.spent > ledger.cost + 1e-9).any()
