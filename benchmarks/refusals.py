"""How quickly a file past a limit is refused, beside reading a sound file of 100,000 rows.

Usage: python benchmarks/refusals.py. On Linux, all of it runs within 500 MB of further memory.
"""

import bz2
import gzip
import lzma
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from abm_recourse.data import read
from abm_recourse.settings import InputError

PACKERS = {"gz": gzip.compress, "xz": lzma.compress, "bz2": bz2.compress}


def random_rows(count: int, columns: int) -> bytes:
    values = np.random.default_rng(0).integers(0, 10_000, (count, columns))
    values[:, 0] %= 2
    return "".join(",".join(map(str, row)) + "\n" for row in values.tolist()).encode()


def seconds(path: Path) -> tuple[float, str]:
    start = time.process_time()
    try:
        read(path, target="y", favourable=1, codes={})
    except InputError as error:
        return time.process_time() - start, error.problem
    return time.process_time() - start, "read"


def main(folder: Path) -> None:
    header = ",".join(["y", *(f"x{at}" for at in range(19))]).encode() + b"\n"
    rows = random_rows(10_000, 20)
    sound = folder / "sound.csv"
    sound.write_bytes(header + rows * 10)
    cases = {  # the first line, and a piece of about 1 MB that is repeated 8,000 times
        "CR line ends": (b"y,x\r", b"1,0\r0,1\r" * 2**17),
        "long cells": (b"y,x,t\n", (b"1,0," + b"a" * 4_000 + b"\n") * 260),
        "one endless line": (b"y,x\n", b"a" * 2**20),
        "random numbers": (header, rows),
    }
    files = {}
    for name, (first, piece) in cases.items():
        repeats = 260 if name == "random numbers" else 8_000  # just past the limit on cells
        for suffix, pack in PACKERS.items():
            path = files[f"{name}, .{suffix}"] = folder / f"{name}.csv.{suffix}"
            path.write_bytes(pack(first) + pack(piece) * repeats)
    path = files["random numbers, plain"] = folder / "plain.csv"
    path.write_bytes(header + rows * 260)

    seconds(sound)  # loads the libraries
    sound.touch()
    reference, _ = seconds(sound)
    print(f"{'sound file':24}{reference:6.2f} s")
    cap = psutil.Process().memory_info().vms + 500 * 2**20
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    for name, path in files.items():
        taken, outcome = seconds(path)
        print(f"{name:24}{taken:6.2f} s {taken / reference:6.2f}x  {outcome}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
