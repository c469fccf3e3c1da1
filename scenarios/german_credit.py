"""How does uptake shift German Credit, with its 13 categorical features, and its classifier?

german_credit.toml is the same study as a file.
"""

import _common

import abm_recourse as ar

options = _common.options(__doc__)
scenario = ar.Scenario(data=ar.data.load("german"), steps=4 if options.quick else 15)
uptakes = [0, 1] if options.quick else [0, 0.25, 0.5, 1]
study = ar.Study(scenario, vary={"behaviour.uptake": uptakes}, seeds=options.seeds)
results = study.run(options.out / "german_credit", workers=options.workers)
print(results.findings())

print("\nSome of the advice:")
features = [feature["name"] for feature in results.manifest["cells"][0]["data"]["features"]]
for _, request in results.ledger.query("status == 'found'").head(3).iterrows():
    moves = ((name, request[f"before.{name}"], request[f"advised.{name}"]) for name in features)
    changes = [f"{name} from {old} to {new}" for name, old, new in moves if old != new]
    print(f"  Person {request['person']}: {', '.join(changes)}")

figure = ar.plots.effect_curve(results, "twin_disagreement").figure
_common.save(figure, options.out / "german_credit.png")
if not options.quick:
    print(f"Saved {results.report(results.path / 'report.html')}")
