"""What a fitted truth adds to a default run of 100,000 people in a plain table."""

import time

import numpy as np

import abm_recourse as ar


def as_table(size):
    """`lending` with its equation forgotten."""
    dataset = ar.data.load("lending", size=size).build()
    frame = dataset.schema.frame(dataset.people.rows).assign(repaid=dataset.people.labels)
    return ar.data.from_frame(frame, target="repaid", favourable=1, immutable=["age", "group"])


def seconds(scenario):
    began = time.perf_counter()
    ar.RecourseModel(scenario, 0).run_model()
    return time.perf_counter() - began


def main():
    seconds(ar.Scenario(data=as_table(500), truth=ar.Truth(), steps=1))  # loads the compiled loops
    usual = ar.Scenario(data=as_table(100_000))
    shares = {"one share": 0.5, "a share for each feature": {"app_logins": 0, "savings": 0.5}}
    scenarios = [
        usual.updated({"labels": "assumed"}),
        *(usual.updated({"truth.real": real}) for real in shares.values()),
    ]
    without, *others = np.min([[seconds(x) for x in scenarios] for _ in range(2)], axis=0)
    for name, taken in zip(shares, others, strict=True):
        print(
            f"a fitted truth with {name}: {taken / without:.2f} times one with assumed labels (1.5)"
        )
        print(f"  {taken:.1f} s against {without:.1f} s, the fit included")


if __name__ == "__main__":
    main()
