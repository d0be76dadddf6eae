"""Which states can lead to which."""

import numpy as np

from worldmodel.mdp.rows import Rows, kernel

Graph = tuple[np.ndarray, np.ndarray]
"""The neighbours of node n are `graph[1][graph[0][n] : graph[0][n + 1]]`."""

UNREACHED = np.iinfo(np.int32).max


@kernel
def predecessors(rows: Rows, states: int, group: int) -> Graph:
    """For each state, what can lead to it, with each `group` rows in turn counted as one source."""
    starts, columns, chances = rows
    sources = (len(starts) - 1) // group
    ends = np.zeros(states + 2, np.uint32)
    found = np.empty(0, np.uint32)
    for filling in (False, True):  # count, then fill
        last_source = np.zeros(states, np.uint32)
        for source in range(sources):
            for entry in range(starts[source * group], starts[(source + 1) * group]):
                target = columns[entry]
                if chances[entry] > 0 and last_source[target] != source + 1:
                    last_source[target] = source + 1
                    if filling:
                        found[ends[target + 1]] = source
                    ends[target + 2 - filling] += 1
        if not filling:
            for state in range(states):
                ends[state + 2] += ends[state + 1]
            found = np.empty(ends[-1], np.uint32)
    return ends[:-1], found


@kernel
def distances(graph: Graph, seeds: np.ndarray) -> np.ndarray:
    """The fewest edges from any of the `seeds` (booleans) to each node, or UNREACHED."""
    starts, neighbours = graph
    distance, queue = np.empty(len(seeds), np.int32), np.empty(len(seeds), np.uint32)
    head = tail = 0
    for node in range(len(seeds)):
        distance[node] = 0 if seeds[node] else UNREACHED
        queue[tail] = node
        tail += seeds[node]
    while head < tail:
        node = queue[head]
        head += 1
        for edge in range(starts[node], starts[node + 1]):
            if distance[neighbours[edge]] == UNREACHED:
                distance[neighbours[edge]] = distance[node] + 1
                queue[tail] = neighbours[edge]
                tail += 1
    return distance


def steps_to(targets: np.ndarray, rows: Rows) -> np.ndarray:
    """The fewest steps in which each state may come to one of the `targets` (booleans)."""
    states = len(targets)
    return distances(predecessors(rows, states, (len(rows[0]) - 1) // states), targets)


def can_reach(targets: np.ndarray, rows: Rows) -> np.ndarray:
    return steps_to(targets, rows) != UNREACHED
