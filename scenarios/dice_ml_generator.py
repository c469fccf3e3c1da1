"""Does the dice-ml package shift the world as our dice_random does? Needs `pip install dice-ml`."""

import contextlib
import io
import random
from types import SimpleNamespace

import _common
import dice_ml
import numpy as np
import pandas as pd
from raiutils.exceptions import UserConfigValidationException

import abm_recourse as ar


@contextlib.contextmanager
def seeded_and_quiet(seed):
    """dice-ml draws from the global generators and prints; put everything back afterwards."""
    states = random.getstate(), np.random.get_state()  # noqa: NPY002
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])  # noqa: NPY002


def dice_ml_random(people, predict, training, mutable, threshold, seed):
    """Three counterfactuals a person from dice-ml, which cannot take missing values."""

    def predict_proba(frame):
        accepted = predict(frame) >= threshold
        return np.column_stack([~accepted, accepted]).astype(float)

    table = dice_ml.Data(
        dataframe=training.dropna().assign(accepted=0),
        continuous_features=list(training.select_dtypes("number")),
        outcome_name="accepted",
    )
    model = dice_ml.Model(model=SimpleNamespace(predict_proba=predict_proba), backend="sklearn")
    explainer, advice = dice_ml.Dice(table, model, method="random"), []
    with seeded_and_quiet(seed):
        for person in people.dropna().index:
            with contextlib.suppress(UserConfigValidationException):  # it found nothing
                result = explainer.generate_counterfactuals(
                    people.loc[[person]],
                    total_CFs=3,
                    desired_class=1,
                    features_to_vary=mutable,
                    posthoc_sparsity_param=0,  # its pass moves an income one unit at a time
                    sample_size=200,
                )
                found = result.cf_examples_list[0].final_cfs_df[people.columns]
                advice.append(found.set_axis([person] * len(found)))
    return pd.concat(advice) if advice else None


if __name__ == "__main__":
    options = _common.options(__doc__, seeds=5)
    scenario = ar.Scenario(
        data=ar.data.load("lending", size=400 if options.quick else 500),
        classifier="logistic",
        steps=1 if options.quick else 5,
    )
    ours = ar.generators.DiceRandom(copies=200, sparsity=0)
    study = ar.Study(scenario, vary={"generator": [dice_ml_random, ours]}, seeds=options.seeds)
    results = study.run(workers=options.workers)
    theirs, own = (row for _, row in results.curve("domain_mmd").iterrows())
    costs = results.ledger.groupby("generator", sort=False)["cost"].mean()
    print(
        f"The favourable class shifts by {_common.span(theirs, '.3f')} under dice-ml, and by "
        f"{_common.span(own, '.3f')} under dice_random, whose advice costs "
        f"{costs.iloc[1] / costs.iloc[0]:.1f} times as much."
    )
