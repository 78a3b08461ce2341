"""Optimal gossip weights, beside Equation 9 typed straight into cvxpy."""

import time

import networkx as nx
import numpy as np
from scipy.sparse import csr_array

from benchmarks.clock import one_core
from benchmarks.suites import Rows
from swarm_envs.gossip.graphs import adjacency, fixed_graph
from swarm_envs.gossip.spec import GossipSpec
from swarm_envs.gossip.spectrum import spectral_gap
from swarm_envs.gossip.weights import by_mirror_ascent, by_sdp


def uniform(graph: csr_array) -> csr_array:
    return csr_array(graph / graph.sum(1)[:, None])


def plain_cvxpy(graph: csr_array) -> csr_array:
    import cvxpy

    size = graph.shape[0]
    calls, bound = cvxpy.Variable((size, size), nonneg=True), cvxpy.Variable()
    links = calls + calls.T
    expected = np.eye(size) - (cvxpy.diag(cvxpy.sum(links, axis=1)) - links) / (2 * size)
    constraints = [
        cvxpy.multiply(calls, ~graph.toarray()) == 0,
        cvxpy.sum(calls, axis=1) == 1,
        expected - 1 / size << bound * np.eye(size),
    ]
    cvxpy.Problem(cvxpy.Minimize(bound), constraints).solve(cvxpy.SCS, eps=1e-6)
    return csr_array(np.maximum(calls.value, 0) * graph.toarray())


def weights() -> Rows:
    """The gap 1 - λ2 that each method reaches, and its seconds on one core, with no cache."""
    graphs = {
        "barbell_graph(10, 0)": (nx.barbell_graph(10, 0), [by_sdp]),
        "random_geometric_graph(50, 0.3, seed=1)": (
            nx.random_geometric_graph(50, 0.3, seed=1),
            [by_sdp],
        ),
        "random_geometric_graph(200, 0.15, seed=1)": (
            nx.random_geometric_graph(200, 0.15, seed=1),
            [by_mirror_ascent, plain_cvxpy],
        ),
    }
    cases = {
        name: (adjacency(np.array(g.edges), len(g)), ways) for name, (g, ways) in graphs.items()
    }
    cases["geometric, 10,000 agents"] = (
        fixed_graph(GossipSpec(graph="geometric"), 10_000),
        [by_mirror_ascent],
    )
    for name, (graph, methods) in cases.items():
        for method in (uniform, *methods):
            with one_core():
                began = time.perf_counter()
                found = method(graph)
                took = time.perf_counter() - began
            yield {
                "graph": name,
                "method": method.__name__,
                "gap": spectral_gap(found),
                "seconds": took,
            }
