import numpy as np
import pytest

import abm_recourse as ar
from abm_recourse.classifiers import MLP
from abm_recourse.settings import plain
from abm_recourse.studies.grid import describe


def test_none_is_written_down_only_where_it_is_not_the_default():
    scenario = ar.Scenario(
        classifier=MLP(max_rows=None),
        behaviour={"budget": 2, "pace": None, "types": {"rich": {"share": 0.1, "budget": None}}},
    )
    written = scenario.to_dict()
    assert written["classifier"]["max_rows"] is None and "pace" not in written["behaviour"]
    assert written["behaviour"]["types"] == {"rich": {"share": 0.1, "budget": None}}
    assert ar.Scenario(**written) == ar.Scenario(**plain(scenario, given=True)) == scenario
    assert describe(scenario.classifier) == "mlp(max_rows=none)"


def test_numbers_of_numpy_are_numbers():
    scenario = ar.Scenario(changes=[{"step": 1, "institution.guarantee": np.int64(3)}])
    assert scenario.to_dict()["changes"] == [{"step": 1, "institution.guarantee": 3}]
    assert '"institution.guarantee" = 3' in ar.Study(scenario).to_toml()
