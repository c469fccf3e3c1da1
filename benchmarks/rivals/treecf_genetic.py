"""treecf's genetic search, with its defaults, on one batch. Arguments: in.npz out.npz"""

import json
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
explainer = Explainer(
    json.loads(job["model"].item()),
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
explainer.explain_batch(people[:1], target, seed=0)
began = time.process_time()
result = explainer.explain_batch(people, target, seed=0)
seconds = time.process_time() - began
advice = people.copy()
for record in result.records:
    if record.x_cf is not None:
        advice[record.id] = record.x_cf
np.savez(sys.argv[2], advice=advice, seconds=seconds)
