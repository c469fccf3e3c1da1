import shutil
import zipfile
from itertools import product

import pandas as pd
import pytest
from studies import tiny

import abm_recourse as ar
from abm_recourse.studies.folder import Folder, pack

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
        lambda text: text.replace(b"abm-recourse", b"abm-recourSe"),
    ],
)
def test_a_damaged_manifest_is_named_and_costs_no_run(tmp_path, sound, damage):
    manifest = shutil.copytree(sound.path, tmp_path / "out") / "manifest.json"
    content = damage(manifest.read_bytes())
    manifest.unlink() if content is None else manifest.write_bytes(content)
    with pytest.raises(ar.InputError, match=r"manifest\.json is missing or damaged"):
        ar.load(manifest.parent)
    results, jobs = tiny.run_counting(STUDY, manifest.parent)
    assert jobs == 0 and results.manifest == ar.load(manifest.parent).manifest == sound.manifest


def test_the_runs_of_another_program_do_not_make_a_folder_ours(tmp_path):
    (tmp_path / "runs").mkdir()
    for name in ("first", "0" * 32):
        with zipfile.ZipFile(tmp_path / "runs" / f"{name}.zip", "w") as archive:
            archive.writestr("weights.txt", "1")
    with pytest.raises(ar.InputError, match="holds other files"):
        STUDY.run(tmp_path)


@pytest.mark.slow
def test_after_any_flipped_bit_a_run_reads_whole_or_counts_as_damaged(tmp_path):
    tables = {"first": pd.DataFrame({"x": [1.5]}), "last": pd.DataFrame({"x": [2.5]})}
    content = pack([tables])
    folder = Folder(tmp_path)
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
                assert folder.read("run", 0, name)["x"].to_pylist() == frame.x.tolist()
            except ar.InputError as error:
                assert not kept and "is missing or damaged" in str(error)
    assert damaged > 4 * len(places)
