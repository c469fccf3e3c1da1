"""treecf on one batch, with its defaults. Arguments: in.npz out.npz, then `genetic` or `exact`."""

import json
import math
import sys
import time

import numpy as np
from treecf import Explainer, Freeze, Range, Target

job = np.load(sys.argv[1])
names, people = job["names"].tolist(), job["people"]
rules = []
for name, free, levels, span in zip(names, job["free"], job["levels"], job["spans"], strict=True):
    if not free:
        rules.append(Freeze(name))
    elif not levels:
        rules.append(Range(name, *span))

# Its search prices a step just below a whole-number threshold at nothing, and rounds afterwards.
# Halfway between two whole numbers, a threshold divides them as before and both steps have a price.
model = json.loads(job["model"].item())
for tree in model["learner"]["gradient_booster"]["model"]["trees"]:
    for node, feature in enumerate(tree["split_indices"]):
        if tree["left_children"][node] >= 0 and job["whole"][feature]:
            tree["split_conditions"][node] = math.ceil(tree["split_conditions"][node]) - 0.5

explainer = Explainer(
    model,
    constraints=rules,
    categories={
        name: list(map(str, range(count)))
        for name, count in zip(names, job["levels"], strict=True)
        if count
    },
    normalizers=job["scale"],
    value_policy={name: "integer" for name, x in zip(names, job["whole"], strict=True) if x},
)
target = Target.raw(op=job["side"].item(), value=job["value"].item())
backend = {"backend": "exact", "allow_exact_batch": True} if sys.argv[3] == "exact" else {}
explainer.explain_batch(people[:1], target, seed=0)
began = time.process_time()
result = explainer.explain_batch(people, target, seed=0, **backend)
seconds = time.process_time() - began
advice = people.copy()
for record in result.records:
    if record.x_cf is not None:
        advice[record.id] = record.x_cf
proven = sum(record.proof == "optimal" for record in result.records)
np.savez(sys.argv[2], advice=advice, seconds=seconds, proven=proven)
