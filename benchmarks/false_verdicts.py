"""How often a study says that advice pays or loses, where its true effect on profit is zero.

The lender scores x, which advice raises. The outcome hangs on z alone, and an acceptance earns
nothing on average, so each seed's extra acceptances gain or lose by luck. With the skewed chance,
most of them lose a little and a few gain much. An argument sets the number of studies.
"""

import sys
import warnings
from collections import Counter

from scipy import stats
from scipy.special import expit

import abm_recourse as ar

SEEDS = 5  # a study: the fewest that get a verdict
DESIGNS = {
    "one cell": None,
    "an unknown": {"behaviour.uptake": [0.5, 1]},
    "a lever": {"institution.offer_share": [0.4, 0.7, 1]},
    "both": {"behaviour.uptake": [0.5, 1], "institution.threshold": [0.5, 0.7]},
}
# The chance of a good outcome at a uniform z, and what a good outcome must earn to break even.
CHANCES = {"even": (lambda z: z, 1), "skewed": (lambda z: z**3, 3)}


def world(chance, gain):
    equations = {"x": stats.norm(), "z": stats.uniform(), "y": chance}
    return ar.Scenario(
        data=ar.data.from_equations(equations, target="y", size=40, immutable=["z"]),
        classifier=lambda people: expit(2 * people["x"]),
        generator=lambda people, predict: people.assign(x=people["x"] + 0.8),
        behaviour=ar.Behaviour(request=1, uptake=1),
        money=ar.Money(gain=gain, loss=1),
        metrics=ar.Metrics(names=["profit"], panel=10),
        steps=2,
    )


def main():
    warnings.filterwarnings("ignore", "The model is worse than chance")  # x says nothing of y
    studies = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    kinds = [(design, chance) for design in DESIGNS for chance in CHANCES]
    found = {kind: Counter() for kind in kinds}
    for at in range(studies):
        design, chance = kind = kinds[at % len(kinds)]
        seeds = range(SEEDS * at, SEEDS * (at + 1))
        results = ar.Study(world(*CHANCES[chance]), DESIGNS[design], seeds).run()
        assert results.failures.empty
        found[kind][results.verdict.kind] += 1
    for (design, chance), counts in found.items():
        print(f"{design}, {chance} chance: {dict(counts)}")
    false = sum(counts["pays"] + counts["loses"] for counts in found.values())
    print(f"advice was said to pay or lose in {false} of {studies} studies (at most 5%)")


if __name__ == "__main__":
    main()
