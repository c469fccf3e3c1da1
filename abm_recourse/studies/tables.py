"""A study's tables, put together from its stored runs, and written out for other programs."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from abm_recourse.studies.folder import Folder, replacing

WORLDS = ("recourse", "control")
_CSV = ("metrics", "features", "effects", "groups", "calibration", "timings")
_ROWS_AT_ONCE = 2_000
_COLUMNS = {
    "metrics": "seed world step",
    "features": "seed world step class favourable people feature level mean sd",
    "groups": "seed world step group people accept_rate cost reliability success "
    "time_to_acceptance never_accepted",
    "calibration": "seed world bin predicted observed people",
    "timings": "seed world seconds seconds_advising requests seconds_per_counterfactual",
    "effects": "step metric effect low high seeds",
    "differences": "seed step",
    "ledger": "seed person group step status probability threshold cost outcome settled accepted",
}


def labels(manifest: dict[str, Any]) -> list[dict[str, Any]]:
    """Each cell's values of the varied keys. JSON holds an infinite one as text."""
    rows = [dict(cell["values"]) for cell in manifest["cells"]]
    for key in manifest["varied"]:
        if any(isinstance(row[key], float) for row in rows):
            for row in rows:
                row[key] = float(row[key])
    return rows


def paired(cell: dict[str, Any]) -> list[dict[str, Any]]:
    """The runs of a manifest's cell in which both worlds finished."""
    return [run for run in cell["runs"] if run["recourse"] and run["control"]]


def on_resamples(cell: dict[str, Any]) -> dict[str, Any]:
    """A manifest's cell, with its runs on resamples of the table in place of its own."""
    runs = [{"seed": run["seed"]} | run["resampled"] for run in paired(cell) if "resampled" in run]
    return cell | {"runs": paired({"runs": runs}), "effects_at": 1}


def metric_names(manifest: dict[str, Any]) -> list[str]:
    """Those that any cell recorded."""
    return list({name: None for cell in manifest["cells"] for name in cell["metrics"]})


def within(rows: pd.DataFrame, cell: Mapping[str, Any]) -> pd.DataFrame:
    """The rows of one cell."""
    for key, value in cell.items():
        rows = rows[rows[key] == value]
    return rows


def _with_front(table: pa.Table, values: dict[str, Any]) -> pa.Table:
    for position, (name, value) in enumerate(values.items()):
        table = table.add_column(position, name, pa.repeat(value, len(table)))
    return table


def _pieces(folder: Folder, manifest: dict[str, Any], name: str) -> Iterator[pa.Table]:
    for cell, values in zip(manifest["cells"], labels(manifest), strict=True):
        if name in ("effects", "differences"):
            yield _with_front(folder.read(cell["effects"], cell.get("effects_at", 0), name), values)
            continue
        for run, world in product(cell["runs"], WORLDS[:1] if name == "ledger" else WORLDS):
            if run[world]:
                where = {"seed": run["seed"]} | ({} if name == "ledger" else {"world": world})
                key, position = run[world]
                yield _with_front(folder.read(key, position, name), values | where)


def _chunks(folder: Folder, manifest: dict[str, Any], name: str) -> Iterator[pd.DataFrame]:
    """The table a few runs at a time, so that writing it takes little memory."""

    def joined(pieces: list[pa.Table]) -> pd.DataFrame:
        table = pa.concat_tables(pieces, promote_options="permissive")
        return pd.DataFrame(table.to_pandas(ignore_metadata=True, use_threads=False))

    held, rows = [], 0
    for piece in filter(len, _pieces(folder, manifest, name)):
        held.append(piece)
        rows += max(len(piece), _ROWS_AT_ONCE // 50)
        if rows >= _ROWS_AT_ONCE:
            yield joined(held)
            held, rows = [], 0
    if held:
        yield joined(held)


def _header(manifest: dict[str, Any], name: str) -> list[str]:
    metrics = metric_names(manifest) if name == "metrics" else []
    return [*manifest["varied"], *_COLUMNS[name].split(), *metrics]


def read(folder: Folder, manifest: dict[str, Any], name: str) -> pd.DataFrame:
    if name == "ledger":  # pandas joins these, as cells may differ in their features' types
        frames = [piece.to_pandas() for piece in _pieces(folder, manifest, name)]
        frames = [frame for frame in frames if len(frame)] or frames[:1]
    else:
        frames = list(_chunks(folder, manifest, name))
    if not frames:
        return pd.DataFrame(columns=_header(manifest, name))
    return pd.DataFrame(pd.concat(frames, ignore_index=True))


def failures(manifest: dict[str, Any]) -> pd.DataFrame:
    rows = [failure["values"] | failure for failure in manifest["failures"]]
    return pd.DataFrame(rows, columns=[*manifest["varied"], "seed", "world", "cause", "traceback"])


def publish(folder: Folder, manifest: dict[str, Any]) -> None:
    with folder.publishing(manifest):
        for name in _CSV:
            folder.write_csv(name, _header(manifest, name), _chunks(folder, manifest, name))
        failed = failures(manifest)
        folder.write_csv("failures", list(failed.columns), [failed])
        with replacing(folder.path, "ledger.parquet") as path:
            path.mkdir()
            for number, piece in enumerate(_pieces(folder, manifest, "ledger")):
                pq.write_table(piece, path / f"{number:05}.parquet", compression="zstd")
