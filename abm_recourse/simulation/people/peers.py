"""Who knows whom, and the advice that spreads between them."""

from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np

from abm_recourse.arrays import Ints
from abm_recourse.classifiers import Fitted
from abm_recourse.data.features.schema import changed
from abm_recourse.generators.base import FOUND, Counterfactuals
from abm_recourse.simulation.config.population import Population
from abm_recourse.simulation.people.people import People
from abm_recourse.simulation.promises.advice import Batch
from abm_recourse.simulation.promises.ledger import NO_ENTRY, Ledger
from abm_recourse.streams import Streams


class Peers:
    """Made at step 0. The network is built on first use, since most worlds need none."""

    def __init__(self, population: Population, people: People, streams: Streams) -> None:
        self._population = population
        self._people = people
        self._streams = streams
        self._founders = len(people)

    @cached_property
    def network(self) -> "nx.Graph[int]":
        """Its nodes are the numbers of those present."""
        network: nx.Graph[int] = self._first_graph()
        network.remove_nodes_from(np.flatnonzero(~self._people.present[: self._founders]).tolist())
        entrants = self._founders + np.flatnonzero(self._people.present[self._founders :])
        self._connect(network, entrants)
        return network

    def _first_graph(self) -> Any:
        settings = self._population
        count = self._founders
        if not isinstance(settings.network, str):
            return settings.network.copy()
        seed = self._streams.key("network")
        degree = min(settings.degree, count - 1)
        if settings.network == "small_world":
            shape = nx.watts_strogatz_graph(count, degree, settings.rewiring, seed)
        elif settings.network == "scale_free":
            shape = nx.barabasi_albert_graph(count, max(degree // 2, 1), seed)
        else:
            shape = nx.gnm_random_graph(count, count * degree // 2, seed)
        # Shuffled, or neighbours in a sorted file would be each other's peers.
        seats = self._streams.generator("seats").permutation(count).tolist()
        graph = nx.empty_graph(count)
        graph.add_edges_from((seats[a], seats[b]) for a, b in shape.edges)
        return graph

    def _connect(self, network: "nx.Graph[int]", entrants: Ints) -> None:
        """Each entrant gets to know `degree` people at random, which makes up for leavers' ties."""
        present = self._people.here
        draws = self._streams.uniform("ties", entrants, shape=(self._population.degree,))
        for person, ties in zip(entrants.tolist(), draws, strict=True):
            network.add_node(person)
            if earlier := int(np.searchsorted(present, person)):
                others = present[(ties * earlier).astype(int)].tolist()
                network.add_edges_from((person, other) for other in others)

    def welcome(self, entrants: Ints) -> None:
        if "network" in vars(self):
            self._connect(self.network, entrants)

    def remove(self, leavers: Ints) -> None:
        if "network" in vars(self):
            self.network.remove_nodes_from(leavers.tolist())

    def hearsay(
        self, listeners: Ints, followed: Ints, ledger: Ledger, classifier: Fitted, step: int
    ) -> tuple[Batch, Ints]:
        """For each listener, the change that a random peer last took up, and its ledger entry."""
        people, entries = self._tips(listeners, followed, step)
        encoding = classifier.encoding
        rows = self._people.rows_of(people)
        before = ledger["before"][entries]
        advised = ledger["advised"][entries]
        # Numbers change by as much as the peer's did; categories take the peer's new level.
        alike = np.where(encoding.schema.numeric, rows + (advised - before), advised)
        goals = encoding.enforce(rows, np.where(changed(before, advised), alike, rows))
        costs = encoding.cost(rows, goals)

        useful = costs > 0
        goals = goals[useful]
        results = encoding.schema.carry_out(rows[useful], goals)
        scores = classifier.score(results) if len(goals) else np.empty(0)
        options = Counterfactuals(
            goals[:, None], costs[useful, None], scores[:, None], np.full(len(goals), FOUND)
        )
        return Batch(people[useful], rows[useful], options, encoding, copied=True), entries[useful]

    def _tips(self, listeners: Ints, followed: Ints, step: int) -> tuple[Ints, Ints]:
        """Those who hear of advice that is new to them, and its ledger entries."""
        heard = {}
        picks = self._streams.uniform("peer", listeners, step).tolist()
        for person, pick in zip(listeners.tolist(), picks, strict=True):
            old_news = (NO_ENTRY, followed.item(person))
            around = (followed.item(peer) for peer in self.network[person])
            if tips := sorted(tip for tip in around if tip not in old_news):
                heard[person] = tips[int(pick * len(tips))]
        return np.fromiter(heard, np.int64), np.fromiter(heard.values(), np.int64)
