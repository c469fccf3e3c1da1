"""Do the six tables of Buszydlik (2022) come out again?

Writes replication.csv (the thesis' tables), replication-figures.csv (each figure with its interval,
beside the published one) and readings.csv (each seed, beside its control).
A second call with the same --out carries on from the runs that are there.
"""

from pathlib import Path

import _common
import _thesis_page
import pandas as pd
from _thesis_tables import figures, readings, replication

import abm_recourse as ar
from abm_recourse.replications.thesis import TABLES, Setup


def beside_the_tables(setups: list[Setup]) -> dict[str, list[Setup]]:
    """What else the page reports: set-ups of C2 again, each with one thing changed."""
    plain = [s for s in dict.fromkeys(setups) if s.classifier == "C2" and s.varied == "kind"]
    drawn = ar.data.Data(name="categorical").build()
    columns = pd.get_dummies(drawn.schema.frame(drawn.people.rows), dtype=int)
    labelled = columns.assign(y=drawn.people.labels)
    levels_apart = {"one_hot": {}, "holdout_acts": False}
    one_hot = ar.data.from_frame(labelled, target="y", favourable=1, **levels_apart)
    extras = {
        "history": (plain, {"institution.train_on": "history"}),
        "gap": (plain, {"metrics.clusters": "gap"}),
        "one_hot": ([Setup("categorical", "C2", values=("dice_random",))], {"data": one_hot}),
        "our_wachter": ([Setup("categorical", "C2", values=("wachter",))], {}),
    }
    untested = {"metrics.permutations": 0, "metrics.test_every": 100}
    return {
        name: [setup.changed(name, untested | changes) for setup in listed]
        for name, (listed, changes) in extras.items()
    }


def main() -> None:
    parser = _common.parser(__doc__, seeds=20)
    parser.add_argument("--table", type=int, choices=list(TABLES), help="only this table")
    parser.add_argument("--page", type=Path, help="redraw docs/evidence/replication.md and its CSV")
    options = _common.parse(parser)
    if options.page and (options.table or options.quick or not options.page.is_file()):
        parser.error("--page needs an existing page, and neither --table nor --quick")

    tables = {n: setups for n, setups in TABLES.items() if options.table in (None, n)}
    if options.quick:
        tables = {min(tables): tables[min(tables)][:1]}
    setups = [setup for listed in tables.values() for setup in listed]
    extras = beside_the_tables(setups) if options.page else {}
    try:
        studies = {s: s.study(options.seeds) for s in sum(extras.values(), setups)}
        for study in studies.values():
            study.scenario.data.build()  # a missing file shows before any long work
        read = {
            s: readings(s, study.run(options.out / s.name, workers=options.workers).metrics)
            for s, study in studies.items()
        }
    except ar.InputError as error:
        parser.error(str(error))

    seeds = pd.concat(
        read[s].assign(table=str(n)) for n, listed in (tables | extras).items() for s in listed
    )
    seeds.to_csv(options.out / "readings.csv", index=False)
    in_tables = seeds[seeds.table.str.isdecimal()]
    replication(in_tables).to_csv(options.out / "replication.csv", index=False)
    cells = figures(seeds)
    kept = (options.page.parent if options.page else options.out) / "replication-figures.csv"
    cells.to_csv(kept, index=False, float_format="{:z.5f}".format)
    if options.page:
        _thesis_page.redraw(options.page, seeds)
    outside = cells.outside.dropna()
    print(f"{(~outside).sum()} of {len(outside)} published figures are met within tolerance.")
    print(f"Saved {options.out / 'replication.csv'}")


if __name__ == "__main__":
    main()
