"""A file past a limit is refused with little of it read, and in little memory."""

import gzip
import lzma
import resource
import sys
import zipfile

import pandas as pd
import psutil
import pytest
from refusing import refused

from abm_recourse.data import limits, read
from abm_recourse.data.reading import text

MB = 2**20


@pytest.fixture
def unpacked(monkeypatch):
    """The sizes of the blocks of bytes that have been unpacked."""
    sizes = []
    for kind in (gzip.GzipFile, lzma.LZMAFile):

        def counted(file, size, read=kind.read1):
            sizes.append(len(block := read(file, size)))
            return block

        monkeypatch.setattr(kind, "read1", counted)
    return sizes


@pytest.fixture
def memory_cap():
    before = resource.getrlimit(resource.RLIMIT_AS)
    cap = psutil.Process().memory_info().vms + 100 * MB
    resource.setrlimit(resource.RLIMIT_AS, (cap, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_AS, before)


def pack(suffix, content):
    return gzip.compress(content) if suffix == "gz" else lzma.compress(content, preset=0)


@pytest.mark.parametrize("suffix", ["gz", "xz"])
@pytest.mark.parametrize(
    ("first", "piece", "cause"),
    [
        (b"y,x\n", b"1,0\n", ["", "5,000,000"]),
        (b"y,x\r", b"1,0\r", ["", "5,000,000"]),
        (b'y,x\r0,"a\nb"\r', b"1,0\r", ["", "5,000,000"]),
        (b"y,x,t\n", b"1,0," + b"a" * 4_000 + b"\n", ["path", "4 GB"]),
        (b"y,x\n", b"a", ["path", "1,000,000"]),
        (b"y,x\n", b",", ["", "1,000"]),
    ],
    ids=["LF", "CR", "CR and one LF", "long cells", "endless cell", "endless row"],
)
def test_ten_gigabytes_are_refused_after_forty_megabytes(
    suffix, first, piece, cause, tmp_path, unpacked, memory_cap
):
    path = tmp_path / f"loans.csv.{suffix}"
    path.write_bytes(pack(suffix, first) + pack(suffix, piece * (MB // len(piece))) * 10_000)
    with refused(*cause):
        read(path, target="y", favourable=1)
    # From Python 3.12, gzip reads 128 kB ahead. That hides the length until it has been unpacked.
    ahead = 2**17 * 10_000 * MB / path.stat().st_size
    assert 0 < sum(unpacked) < 40 * MB + ahead * (suffix == "gz" and sys.version_info >= (3, 12))


def test_a_zip_is_never_held_whole(tmp_path, memory_cap):
    path = tmp_path / "loans.zip"
    archive = zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("loans.csv", "w") as file:
        file.writelines([b"y,x\n", *[b"1,0\n" * (MB // 4)] * 120])
    with refused("", "5,000,000"):
        read(path, target="y", favourable=1)


@pytest.mark.parametrize("end", ["\n", "\r", "\r\n", "\r\r\n"])
def test_a_file_at_the_limit_is_read_whatever_its_line_ends(end, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 40)
    monkeypatch.setattr(text, "_BLOCK", 17)  # so that blocks end everywhere, within CR LF too
    rows = ["y,x", *(f"{at % 2},{at * at}" for at in range(40))]
    path = tmp_path / "loans.csv"
    path.write_bytes(end.join([*rows, ""]).encode())
    people = read(path, target="y", favourable=1).build().people
    assert people.rows[:, 0].tolist() == [at * at for at in range(40)]
    path.write_bytes(end.join([*rows, "1,7", ""]).encode())
    with refused("", "40 rows"):
        read(path, target="y", favourable=1)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "tar.gz"])
def test_other_packed_formats_are_refused_by_the_size_that_they_state(
    suffix, tmp_path, monkeypatch
):
    monkeypatch.setattr(limits, "MAX_TEXT", 50_000)
    path = tmp_path / f"loans.{suffix}"
    if suffix == "parquet":
        pd.DataFrame({"y": [0, 1], "x": ["a" * 60_000, "b"]}).to_parquet(path)
    elif suffix == "tar.gz":
        pd.DataFrame({"y": [0, 1], "x": ["a" * 60_000, "b"]}).to_csv(path)
    else:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
            book.writestr("xl/worksheets/sheet1.xml", "a" * 60_000)
    with refused("path", "GB"):
        read(path, target="y", favourable=1)
