"""Many trees in two flat arrays: how they grow, and how values flow back up.

A node is a state, and owns a run of edges, one for each allowed action. An edge leads to a chain
of nodes, one for each outcome that has been drawn. The first nodes are the roots.
"""

import numpy as np
from numba import njit

NONE = -1

NODE = np.dtype(
    [
        ("key", "i8"),
        ("reward", "f8"),  # the mean, over the draws that led here
        ("discount", "f8"),
        ("guess", "f8"),  # the value before any search
        ("value", "f8"),
        ("parent", "i4"),  # an edge
        ("sibling", "i4"),
        ("root", "i4"),
        ("twin", "i4"),  # the first node of the same state, or 0 if states are not told apart
        ("expert", "i4"),  # of a first node: the twin with most visits
        ("start", "i4"),  # of its edges
        ("stop", "i4"),
        ("draws", "i4"),
        ("visits", "i4"),
        ("proven", "?"),  # the value is exact, so there is no more to search for
    ],
    align=True,
)
EDGE = np.dtype(
    [
        ("q", "f8"),
        ("logit", "f4"),
        ("prior", "f4"),
        ("owner", "i4"),
        ("action", "i4"),
        ("child", "i4"),
        ("draws", "i4"),
        ("visits", "i4"),
        ("proven", "?"),
    ],
    align=True,
)


@njit(cache=True)
def add_outcomes(
    nodes: np.ndarray,
    edges: np.ndarray,
    size: int,
    sources: np.ndarray,
    rewards: np.ndarray,
    discounts: np.ndarray,
    keys: np.ndarray,
) -> np.ndarray:
    """Count a draw for each of the edges `sources`. Returns the rows whose outcomes are new.

    Those become the nodes from `size` on.
    """
    new = np.zeros(len(sources), np.bool_)
    for row, source in enumerate(sources):
        edge = edges[source]
        at = edge.child
        while at != NONE and nodes[at].key != keys[row]:
            at = nodes[at].sibling
        if at == NONE:
            at, size, new[row] = size, size + 1, True
            node = nodes[at]
            node.key, node.discount, node.proven = keys[row], discounts[row], discounts[row] == 0
            node.parent, node.sibling, edge.child = source, edge.child, at
            node.root = nodes[edge.owner].root
        node = nodes[at]
        edge.draws += 1
        node.draws += 1
        node.reward += (rewards[row] - node.reward) / node.draws
    return np.flatnonzero(new)


@njit(cache=True)
def add_edges(
    nodes: np.ndarray,
    edges: np.ndarray,
    size: int,
    owners: np.ndarray,
    logits: np.ndarray,
    values: np.ndarray,
) -> int:
    """Give the nodes `owners` their first values, and edges from `size` on. Returns the size."""
    for row, owner in enumerate(owners):
        node, highest, total = nodes[owner], logits[row].max(), 0.0
        node.guess = node.value = values[row]
        node.start = size
        for action, logit in enumerate(logits[row]):
            if logit != -np.inf:
                edge, size = edges[size], size + 1
                edge.owner, edge.action, edge.child = owner, action, NONE
                edge.logit = logit - highest
                edge.prior = np.exp(edge.logit)
                total += edge.prior
        node.stop = size
        for at in range(node.start, node.stop):
            edges[at].prior /= total
    return size


@njit(cache=True)
def back_up(
    nodes: np.ndarray, edges: np.ndarray, leaves: np.ndarray, certain: bool, win: float
) -> None:
    """Work out the values anew, from each of the edges `leaves` up to its root."""
    for at in leaves:
        while at != NONE:
            edge = edges[at]
            edge.q, child = 0.0, edge.child
            while child != NONE:
                outcome = nodes[child]
                share = outcome.draws / edge.draws
                edge.q += share * (outcome.reward + outcome.discount * outcome.value)
                child = outcome.sibling
            edge.proven = certain and nodes[edge.child].proven
            node = nodes[edge.owner]
            _revalue(node, edges, win)
            if node.twin and node.visits > nodes[nodes[node.twin].expert].visits:
                nodes[node.twin].expert = edge.owner
            at = node.parent


@njit(cache=True)
def _revalue(node: np.record, edges: np.ndarray, win: float) -> None:
    """The mean over its visits, unless a win is proven, or the value of every action is."""
    total, visits, best, all_proven = node.guess, 1, -np.inf, True
    for edge in edges[node.start : node.stop]:
        total, visits = total + edge.visits * edge.q, visits + edge.visits
        best = max(best, edge.q) if edge.proven else best
        all_proven &= edge.proven
    node.proven = all_proven or best >= win
    node.value = best if node.proven else total / visits
