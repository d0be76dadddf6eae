"""Families of sparse MDPs on which to time the solver. Each function builds one."""

import numpy as np
from scipy.sparse import csr_array
from scipy.stats import binom

from worldmodel.mdp import MDP, Grid


def from_outcomes(next_states: np.ndarray, chances: np.ndarray, R: np.ndarray, gamma: float) -> MDP:
    """`next_states` and `chances` broadcast to (S, A, outcomes), and `R` to (S, A)."""
    next_states, chances = np.broadcast_arrays(next_states, chances)
    states, actions, outcomes = chances.shape
    starts = np.arange(states * actions + 1) * outcomes
    P = csr_array((chances.ravel(), next_states.ravel(), starts), shape=(states * actions, states))
    return MDP.from_arrays(P, np.broadcast_to(R, (states, actions)), gamma)


def garnet(states: int = 100_000, actions: int = 8, outcomes: int = 5, gamma: float = 0.99) -> MDP:
    """Random successors and rewards."""
    rng = np.random.default_rng(0)
    next_states = rng.integers(states, size=(states, actions, outcomes))
    chances = rng.dirichlet(np.ones(outcomes), (states, actions))
    return from_outcomes(next_states, chances, rng.random((states, actions)), gamma)


def maze(side: int = 300, gamma: float = 0.999, roughness: float = 0.0) -> MDP:
    """A slippery walk to the centre, with a fifth of the cells walled off."""
    rng = np.random.default_rng(0)
    walls = rng.random((side, side)) < 0.2
    centre = side // 2
    walls[centre - 1 : centre + 2, centre - 1 : centre + 2] = False
    grid = Grid(walls, exits=np.full(walls.shape, np.nan), starts=~walls)
    chances, next_states, _ = grid.outcomes()
    R = -0.04 * (1 + roughness * rng.random((side * side, 1)))
    goal = centre * side + centre
    next_states[goal], R[goal] = goal, 0
    return from_outcomes(next_states, chances, R, gamma)


def inventory(capacity: int = 5000, largest_order: int = 29, customers: int = 29) -> MDP:
    """Order stock against a binomial demand, at a fixed cost for each order."""
    stock, order, demand = np.ogrid[:capacity, : largest_order + 1, : customers + 1]
    chances = binom.pmf(demand, customers, 0.4)
    shelf = np.minimum(stock + order, capacity - 1)
    sold = np.minimum(shelf, demand)
    profit = 3 * sold - order - 5 * (order > 0) - 0.01 * stock
    return from_outcomes(shelf - sold, chances, (chances * profit).sum(axis=2), 0.99)


def tandem(room: int = 200, gamma: float = 0.995) -> MDP:
    """Two queues in series, with three speeds for each server."""
    state = np.arange(room * room)
    first, second = np.divmod(state, room)
    arrival = room * (first < room - 1)
    transfer = (1 - room) * ((first > 0) & (second < room - 1))
    departure = -1 * (second > 0)
    next_states = (state + np.array([arrival, transfer, departure, 0 * state])).T[:, None]
    speeds = np.array([(one, two) for one in (0.1, 0.22, 0.35) for two in (0.1, 0.22, 0.35)])
    chances = np.column_stack([np.full(len(speeds), 0.25), speeds, 0.75 - speeds.sum(axis=1)])
    costs = 0.01 * (first + 2 * second)[:, None] + 8 * (speeds**2).sum(axis=1)
    return from_outcomes(next_states, chances, -costs, gamma)


def dense(states: int = 500, actions: int = 10) -> MDP:
    """Every state can follow every other."""
    rng = np.random.default_rng(0)
    P = rng.dirichlet(np.ones(states), (states, actions))
    return MDP.from_arrays(P, rng.normal(size=(states, actions)), 0.99)


def forest(ages: int = 50_000, fire: float = 0.01) -> MDP:
    """Let a forest grow a year older, at the risk of a fire, or cut it."""
    age = np.arange(ages)
    next_states = np.column_stack([np.minimum(age + 1, ages - 1), 0 * age])[:, None]
    R = np.column_stack([0 * age, np.sqrt(age)])
    return from_outcomes(next_states, np.array([[1 - fire, fire], [0, 1]]), R, 0.999)


def river(length: int = 2000) -> MDP:
    """A long RiverSwim: the one large reward is far upstream."""
    next_states = np.clip(np.arange(length)[:, None, None] + [-1, 0, 1], 0, length - 1)
    R = np.zeros((length, 2))
    R[0, 0], R[-1, 1] = 0.005, 1
    return from_outcomes(next_states, np.array([[1, 0, 0], [0.05, 0.6, 0.35]]), R, 0.999)


def pasture(side: int = 150, slip: float = 0.4) -> MDP:
    """A very slippery field with no goal, and a random reward in each cell."""
    nothing = np.zeros((side, side), bool)
    chances, next_states, _ = Grid(nothing, nothing * np.nan, nothing, slip).outcomes()
    R = np.random.default_rng(0).normal(size=(side * side, 1))
    return from_outcomes(next_states, chances, R, 0.995)


def savings(levels: int = 300, incomes: int = 7) -> MDP:
    """Choose next year's wealth, with an income that follows a Markov chain."""
    wealth, income = np.divmod(np.arange(levels * incomes), incomes)
    chances = binom.pmf(np.arange(incomes), incomes - 1, (income[:, None] + 1) / (incomes + 1))
    kept = np.arange(levels)
    spent = (1.02 * wealth[:, None] - kept) / 20 + 0.5 + income[:, None] / 6
    R = np.log(spent, out=np.full(spent.shape, -1e3), where=spent > 0)
    return from_outcomes(kept[:, None] * incomes + np.arange(incomes), chances[:, None], R, 0.97)
