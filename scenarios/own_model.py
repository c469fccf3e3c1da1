"""What happens to my own fitted pipeline once people follow its advice?"""

import _common
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import abm_recourse as ar

if __name__ == "__main__":
    options = _common.options(__doc__, seeds=5)

    # Stand-ins for your table and your model: replace them with pd.read_csv and joblib.load.
    loans = ar.data.load("lending", size=600 if options.quick else 2000).rows()
    pipeline = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["housing"]), remainder="passthrough"),
        HistGradientBoostingClassifier(max_iter=50, max_depth=3),
    ).fit(loans.drop(columns=["repaid", "group"]), loans["repaid"])

    scenario = ar.Scenario(
        data=ar.data.from_frame(
            loans,
            target="repaid",
            favourable=1,
            ignore=["group"],
            group="group",
            immutable=["late_payments"],
            increase_only=["years_employed"],
            rises_with={"age": "years_employed"},
            step={"income": 500, "debt": 100, "savings": 100},
            max_change={"income": 15_000},
            max_features=3,
        ),
        classifier=pipeline,
        steps=2 if options.quick else 10,
    )
    study = ar.Study(scenario, vary={"behaviour.uptake": [0.25, 1.0]}, seeds=options.seeds)
    results = study.run(workers=options.workers)

    advised = (results.ledger["status"] == "found").mean()
    few, everyone = (row for _, row in results.curve("accept_rate").iterrows())
    print(
        f"{advised:.0%} of requests get advice. Recourse changes the share that the pipeline "
        f"accepts by {_common.span(few, '+.1%')} if a quarter of people act, and by "
        f"{_common.span(everyone, '+.1%')} if all do."
    )
    results.report(options.out / "own_model.html")
    print(f"Saved {options.out / 'own_model.html'}")
