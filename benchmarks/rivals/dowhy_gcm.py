"""dowhy's counterfactuals, with linear equations that it fits. Arguments: in.npz out.npz"""

import sys
import time

import networkx as nx
import numpy as np
import pandas as pd
from dowhy import gcm

if __name__ == "__main__":
    job = np.load(sys.argv[1])
    table = pd.DataFrame(job["rows"], columns=job["names"].tolist())
    graph = nx.DiGraph(job["arrows"].tolist())
    model = gcm.InvertibleStructuralCausalModel(graph)
    for node in graph:
        linear = gcm.AdditiveNoiseModel(gcm.ml.create_linear_regressor())
        model.set_causal_mechanism(
            node, linear if graph.in_degree(node) else gcm.EmpiricalDistribution()
        )
    gcm.fit(model, table)

    began = time.perf_counter()
    results = []
    for changes in job["changes"]:
        # dowhy gives an intervention the value that the node would have had, and not its old one,
        # so each person's new values are handed over in turn.
        values = {x: iter(table[x] + by) for x, by in zip(table, changes, strict=True) if by}
        actions = {x: lambda _, own=own: next(own) for x, own in values.items()}
        after = gcm.counterfactual_samples(model, actions, observed_data=table)
        results.append(after[table.columns].to_numpy())
    np.savez(sys.argv[2], results=results, seconds=time.perf_counter() - began)
