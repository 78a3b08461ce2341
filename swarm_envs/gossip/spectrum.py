"""How fast a graph mixes.

One exchange has the expected matrix V = I - L / 2N, where L is the Laplacian with link weights
W + Wᵀ. So the gap 1 - λ2(V) is L's smallest positive eigenvalue, over 2N.
"""

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh, splu

from swarm_envs.core.arrays import Array
from swarm_envs.gossip.graphs import hops_across

_DENSE_AGENTS = 64
_ALWAYS_FACTORED = 1_000
_FACTORED_LINKS = 2_000_000


def spectral_gap(weights: csr_array) -> float | None:
    """None for a huge mesh, whose factors would take gigabytes."""
    agents, expander = weights.shape[0], widely_linked(weights)
    if not expander and weights.nnz > max(_FACTORED_LINKS, 2 * agents):
        return None
    return float(slowest_modes(weights, 1, expander)[0][0]) / (2 * agents)


def widely_linked(graph: csr_array) -> bool:
    """Whether neighbourhoods grow so fast that factoring L would fill it in."""
    agents = graph.shape[0]
    return bool(agents > _ALWAYS_FACTORED and hops_across(graph) < 1.5 * np.log2(agents))


def slowest_modes(weights: csr_array, count: int, expander: bool) -> tuple[Array, Array]:
    """L's smallest positive eigenvalues, rising, and their eigenvectors [agent, mode].

    Where many eigenvalues are equal, ARPACK may find only the first.
    """
    try:
        return _slowest_modes(weights, count, expander)
    except ArpackError:
        return _slowest_modes(weights, 1, expander)


def _slowest_modes(weights: csr_array, count: int, expander: bool) -> tuple[Array, Array]:
    agents, links = weights.shape[0], weights + weights.T
    degrees = links.sum(1)
    laplacian = diags_array(degrees) - links
    if agents <= _DENSE_AGENTS:
        values, vectors = np.linalg.eigh(laplacian.toarray())
        return values[1 : count + 1], vectors[:, 1 : count + 1]
    start = np.random.default_rng(0).standard_normal(agents)
    if expander:
        # Lifting the constant vector above the rest leaves the wanted modes lowest.
        top = 2 * degrees.max()
        lifted = LinearOperator(
            (agents,) * 2, lambda v: laplacian @ v + top * v.mean(), dtype=float
        )
        return eigsh(lifted, count, which="SA", v0=start, tol=1e-2)
    # With one node grounded L can be factored, and its pseudo-inverse has the modes highest.
    grounded = laplacian + csr_array(([1.0], ([0], [0])), (agents,) * 2)
    factors = splu(grounded.tocsc(), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})

    def solve(vector: Array) -> Array:
        solution = factors.solve(vector - vector.mean())
        return solution - solution.mean()

    values, vectors = eigsh(
        LinearOperator((agents,) * 2, solve, dtype=float), count, v0=start, tol=1e-8
    )
    return 1 / values[::-1], vectors[:, ::-1]
