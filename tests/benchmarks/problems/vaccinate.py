"""Evolve a centrality score that picks which nodes of a contact network to vaccinate."""

import heapq
import random
from collections import defaultdict, deque

import stgp
from stgp.library import add, div, mul, sub

DOSES = 20


def preferential_attachment(n, seed):
    rng = random.Random(seed)
    graph, ends = defaultdict(set), [0, 1]
    for v in range(2, n):
        for u in rng.sample(ends, 2):
            graph[u].add(v)
            graph[v].add(u)
            ends += [u, v]
    return dict(graph)


def features(graph, v):
    k = len(graph[v])
    links = sum(len(graph[u] & graph[v]) for u in graph[v])
    clustering = links / (k * (k - 1)) if k > 1 else 0.0
    return float(k), sum(len(graph[u]) for u in graph[v]) / k, clustering


def component_sizes(graph, removed):
    seen = set(removed)
    for source in graph:
        if source in seen:
            continue
        seen.add(source)
        frontier, size = deque([source]), 0
        while frontier:
            size += 1
            fresh = graph[frontier.popleft()] - seen
            seen |= fresh
            frontier.extend(fresh)
        yield size


GRAPHS = [preferential_attachment(120, seed) for seed in range(4)]
FEATURES = [{v: features(g, v) for v in g} for g in GRAPHS]


def centrality(degree: float, neighbour_degree: float, clustering: float) -> float:
    raise NotImplementedError


def worst_outbreak(score):
    total = 0.0
    for graph, table in zip(GRAPHS, FEATURES, strict=True):
        chosen = heapq.nlargest(DOSES, graph, key=lambda v, table=table: score(*table[v]))
        total += max(component_sizes(graph, chosen)) / len(graph)
    return total / len(GRAPHS)


primitives = stgp.PrimitiveSet([add, sub, mul, div, stgp.constant(1.0)], signature=centrality)
problem = stgp.Problem(primitives, fitness=worst_outbreak)
