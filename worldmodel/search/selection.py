"""Which action a simulation takes: by sequential halving at a root, and by PUCT below it."""

import numpy as np
from numba import njit

from worldmodel.search.trees import NONE

C_VISIT, C_SCALE = 50.0, 0.15
"""How far values outweigh logits at a root, named as by Danihelka et al. (2022)."""
C_PUCT = 1.25
LEAST_PRIOR = 0.05
"""The share of the prior that is spread evenly, so that enough search overrules any policy."""
DECISIVE = 1e3
"""The logits that a proven win adds, and a proven loss takes away."""


@njit(cache=True)
def choose_leaves(
    nodes: np.ndarray,
    edges: np.ndarray,
    gumbel: np.ndarray,
    widths: np.ndarray,
    wave: int,
    draws: int,
    least_spread: float,
    win: float,
) -> np.ndarray:
    """Send a simulation down the best `widths[tree]` actions that are left at each root.

    They share no path, so they can all be expanded in one batch. Returns the edges where they stop.
    """
    leaves, count = np.empty(widths.sum(), np.int64), 0
    for tree in np.flatnonzero(widths):
        root = nodes[tree]
        scores = improved_logits(root, edges, least_spread, win)
        for offset, edge in enumerate(edges[root.start : root.stop]):
            scores[offset] += gumbel[tree, edge.action] if edge.visits == wave else -np.inf
        for _ in range(widths[tree]):
            best = scores.argmax()
            scores[best] = -np.inf
            leaves[count] = _descend(nodes, edges, root.start + best, draws, least_spread)
            count += 1
    return leaves


@njit(cache=True)
def conclude(
    nodes: np.ndarray, edges: np.ndarray, gumbel: np.ndarray, least_spread: float, win: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each root: the best action that is left, the improved policy, and its value."""
    actions, values = np.zeros(len(gumbel), np.int64), np.zeros(len(gumbel))
    policies = np.zeros(gumbel.shape, np.float32)
    for tree in range(len(gumbel)):
        root = nodes[tree]
        own, logits = edges[root.start : root.stop], improved_logits(root, edges, least_spread, win)
        chances = np.exp(logits - logits.max())
        chances /= chances.sum()
        untried, _, most_visits = _survey(root, edges, least_spread)
        best = -np.inf
        for offset, edge in enumerate(own):
            policies[tree, edge.action] = chances[offset]
            values[tree] += chances[offset] * (edge.q if edge.visits else untried)
            # An action that was dropped comes back only if those that are left all lose.
            dropped = edge.visits < most_visits
            score = logits[offset] + gumbel[tree, edge.action] - dropped * DECISIVE / 2
            if score > best:
                best, actions[tree] = score, edge.action
    return actions, policies, values


@njit(cache=True)
def improved_logits(
    node: np.record, edges: np.ndarray, least_spread: float, win: float
) -> np.ndarray:
    """The paper's `logits + σ(completed Q)`, for each edge of a node."""
    untried, spread, most_visits = _survey(node, edges, least_spread)
    logits = np.empty(node.stop - node.start)
    for offset, edge in enumerate(edges[node.start : node.stop]):
        advantage = (edge.q - untried) / spread if edge.visits else 0.0
        logits[offset] = edge.logit + (C_VISIT + most_visits) * C_SCALE * advantage
        if edge.proven and abs(edge.q) >= win:
            logits[offset] += DECISIVE * np.sign(edge.q)
    return logits


@njit(cache=True)
def _survey(node: np.record, edges: np.ndarray, least_spread: float) -> tuple[float, float, int]:
    """The value to assume for an untried action, the spread of values, and the most visits."""
    visits, most_visits, weight, total, low, high = 0, 0, 0.0, 0.0, np.inf, -np.inf
    for edge in edges[node.start : node.stop]:
        if edge.visits:
            visits, most_visits = visits + edge.visits, max(most_visits, edge.visits)
            weight, total = weight + (edge.prior + 1e-12), total + (edge.prior + 1e-12) * edge.q
            low, high = min(low, edge.q), max(high, edge.q)
    if not visits:
        return node.guess, least_spread, 0
    untried = (node.guess + visits * total / weight) / (1 + visits)
    return untried, max(max(high, untried) - min(low, untried), least_spread), most_visits


@njit(cache=True)
def _descend(nodes: np.ndarray, edges: np.ndarray, at: int, draws: int, least_spread: float) -> int:
    while True:
        edge = edges[at]
        child = _outcome_to_follow(nodes, edge, draws)
        edge.visits += 1
        if child == NONE:
            return at
        nodes[child].visits += 1
        at = _puct(nodes[child], edges, least_spread)


@njit(cache=True)
def _outcome_to_follow(nodes: np.ndarray, edge: np.record, draws: int) -> int:
    """The one that is owed most visits, or none if it is time to draw again.

    Draws grow as the root of visits: without end, yet leaving most visits to go deeper.
    """
    if draws and (edge.draws // draws + 1) ** 2 <= edge.visits:
        return NONE
    chosen, most_owed, at = NONE, 0.0, edge.child
    while at != NONE:
        owed = nodes[at].draws / (1 + nodes[at].visits)
        if owed > most_owed and not nodes[at].proven:
            chosen, most_owed = at, owed
        at = nodes[at].sibling
    return chosen


@njit(cache=True)
def _puct(node: np.record, edges: np.ndarray, least_spread: float) -> int:
    """Unlike the paper's own rule below the root, this never gives up on an action for good."""
    untried, spread, _ = _survey(node, edges, least_spread)
    urge, even = C_PUCT * spread * np.sqrt(node.visits), LEAST_PRIOR / (node.stop - node.start)
    chosen, best = node.start, -np.inf
    for at in range(node.start, node.stop):
        edge = edges[at]
        score = edge.q if edge.visits else untried
        score += 0.0 if edge.proven else urge * (edge.prior + even) / (1 + edge.visits)
        if score > best:
            chosen, best = at, score
    return chosen
