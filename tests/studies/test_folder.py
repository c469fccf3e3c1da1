import json
import shutil
import zipfile
from contextlib import suppress
from itertools import product
from pathlib import Path

import pytest
from studies import tiny

import abm_recourse as ar
from abm_recourse.studies.folder import Folder, FolderError, arrow_table, pack
from abm_recourse.studies.manifest import STUDY as KIND

STUDY = tiny.study([1], seeds=1, steps=1)


@pytest.fixture(scope="module")
def sound():
    return STUDY.run()


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: None,
        lambda text: b"",
        lambda text: text[: len(text) // 2],
        lambda text: bytes(len(text)),
        lambda text: text.replace(b'"format": 1', b'"format": 0'),
        lambda text: text.replace(b'"format"', b'"formau"'),
        lambda text: text.replace(b"seeds = ", b"seeds < "),
        lambda text: text.replace(b'"truth"', b'"trutx"'),
        lambda text: text.replace(b'"cells"', b'"cellt"'),
        lambda text: text.replace(b'"effects": "', b'"effects": "../'),
        lambda text: text.replace(b"abm-recourse", b"abm-recourSe"),
    ],
)
def test_a_damaged_manifest_is_named_and_costs_no_run(tmp_path, sound, damage):
    manifest = shutil.copytree(sound.path, tmp_path / "out") / "manifest.json"
    content = damage(manifest.read_bytes())
    manifest.unlink() if content is None else manifest.write_bytes(content)
    with tiny.folder_is("damaged", "manifest.json"):
        ar.load(manifest.parent)
    results, jobs = tiny.run_counting(STUDY, manifest.parent)
    assert jobs == 0 and results.manifest == ar.load(manifest.parent).manifest == sound.manifest


def tables_with_keys(value):
    """Each table in a manifest. Of a list, the first member stands for all."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in list(value.values()) if isinstance(value, dict) else value[:1]:
            yield from tables_with_keys(item)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "tables"),
    [
        ("format_1/manifest.json", ["effects", "failures"]),
        ("decision_format_1/decision.json", ["policies", "levers", "regions", "fresh"]),
    ],
)
def test_after_any_misspelt_key_a_folder_reads_or_counts_as_damaged(tmp_path, file, tables):
    stored = Path(__file__).parents[1] / file
    folder = shutil.copytree(stored.parent, tmp_path / "copy")
    manifest, crashes = json.loads(stored.read_text()), {}
    for table in tables_with_keys(manifest):
        for key in list(table):
            table[f"{key}x"] = table.pop(key)
            (folder / stored.name).write_text(json.dumps(manifest))
            table[key] = table.pop(f"{key}x")
            try:
                with suppress(FolderError):
                    found = ar.load(folder)
                    _ = found.findings(), [getattr(found, name) for name in tables]
            except Exception as error:
                crashes[key] = repr(error)
    assert crashes == {}


def test_a_damaged_run_is_not_copied(tmp_path, sound):
    results = ar.load(shutil.copytree(sound.path, tmp_path / "out"))
    (run := next(results.path.glob("runs/*"))).unlink()
    with tiny.folder_is("damaged", run.name):
        results.save(tmp_path / "copy")


def test_the_runs_of_another_program_do_not_make_a_folder_ours(tmp_path):
    (tmp_path / "runs").mkdir()
    for name in ("first", "0" * 32):
        with zipfile.ZipFile(tmp_path / "runs" / f"{name}.zip", "w") as archive:
            archive.writestr("weights.txt", "1")
    with tiny.folder_is("foreign"):
        STUDY.run(tmp_path)


@pytest.mark.slow
def test_after_any_flipped_bit_a_run_reads_whole_or_counts_as_damaged(tmp_path):
    tables = {"first": arrow_table({"x": [1.5]}), "last": arrow_table({"x": [2.5]})}
    content = pack([tables])
    folder = Folder(tmp_path, KIND)
    (tmp_path / "runs").mkdir()
    # Every bit of the first header and of the directory. Checksums cover what is between.
    directory = content.index(b"PK\1\2")
    places = [*range(50), *range(50, directory, 97), *range(directory, len(content))]
    damaged = 0
    for place, bit in product(places, range(8)):
        flipped = bytearray(content)
        flipped[place] ^= 1 << bit
        folder.run_path("run").write_bytes(flipped)
        damaged += not (kept := folder.has("run"))
        for name, frame in tables.items():
            try:
                assert folder.read("run", 0, name)["x"].to_pylist() == frame["x"].to_pylist()
            except FolderError as error:
                assert not kept and error.cause == "damaged"
    assert damaged > 4 * len(places)
