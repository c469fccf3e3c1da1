"""The speed of the replication: its trainer against plain torch, and all six tables."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn

from abm_recourse.classifiers import ThesisNetwork, Training
from abm_recourse.data import Data
from abm_recourse.data.features.encoding import Encoding

SCRIPT = Path(__file__).parents[1] / "scenarios" / "thesis.py"


def trainer_speedup() -> float:
    """A whole fit of C2 on `overlapping`, each the best of three, on one thread."""
    torch.set_num_threads(1)
    dataset = Data(name="overlapping").build(0)
    rows, labels = dataset.people.rows, dataset.people.labels
    training = Training(rows, labels, dataset, Encoding.fit(dataset.schema, rows, "minmax"), 0)
    inputs = torch.tensor(training.encoding.encode(rows)).split(1)
    targets = torch.tensor(labels).split(1)

    def in_torch() -> None:
        network = nn.Sequential(nn.Linear(2, 5), nn.ReLU(), nn.Linear(5, 2))
        optimiser = torch.optim.RMSprop(network.parameters(), lr=0.01)
        for epoch in range(10):
            for row in np.random.default_rng(epoch).permutation(len(rows)).tolist():
                optimiser.zero_grad()
                nn.functional.cross_entropy(network(inputs[row]), targets[row]).backward()
                optimiser.step()

    plain, ours = (
        min(seconds(fit) for _ in range(3))
        for fit in (in_torch, lambda: ThesisNetwork().fit(training))
    )
    return plain / ours


def seconds(work) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def tables_seconds() -> float:
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, SCRIPT, "--out", out, "--seeds", "5", "--workers", "2"]
        return seconds(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))


def main() -> None:
    print(f"thesis trainer against plain torch: {trainer_speedup():.0f}x (at least 100x)")
    print(f"six thesis tables, 5 seeds, 2 workers: {tables_seconds():.0f} s (at most 120 s)")


if __name__ == "__main__":
    main()
