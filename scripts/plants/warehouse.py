"""Whole numbers, noisy rewards, and orders that arrive late."""

from functools import cache
from itertools import product

import gymnasium as gym
import numpy as np
from scipy.stats import poisson

import worldmodel as wm
from plants.plant import Plant, box

SHELF, LARGEST_ORDER, DEMAND = 40, 10, 4.0
PRICE, COST, RENT = 25.0, 12.0, 1.0
SHAPE = SHELF + 1, LARGEST_ORDER + 1


def trade(stock, coming, order, demand):
    """The next day's stock, and this day's profit."""
    sold = np.minimum(stock, demand)
    profit = PRICE * sold - COST * order - RENT * (stock - sold)
    return np.minimum(stock - sold + coming, SHELF), profit


@cache
def best_orders() -> np.ndarray:
    demands = np.arange(SHELF + 1)
    chances = poisson.pmf(demands, DEMAND)
    moves, profits = np.zeros((*SHAPE, SHAPE[1], *SHAPE)), np.zeros((*SHAPE, SHAPE[1]))
    for case in product(*map(range, profits.shape)):
        stocks, profit = trade(*case, demands)
        np.add.at(moves[case][:, case[2]], stocks, chances)
        profits[case] = chances @ profit
    states = np.prod(SHAPE)
    mdp = wm.MDP.from_arrays(moves.reshape(states, -1, states), profits.reshape(states, -1), 0.99)
    return wm.solve(mdp).policy.reshape(SHAPE)


class Warehouse(Plant):
    """Orders take two days, and a customer who finds none leaves. Reference: the exact optimum."""

    horizon = 100

    def __init__(self) -> None:
        self.observation_space = box([0, 0], [SHELF, LARGEST_ORDER])
        self.action_space = gym.spaces.Discrete(LARGEST_ORDER + 1)

    def start(self):
        return np.array([self.np_random.integers(15), 0])

    def move(self, state, action):
        stock, profit = trade(*state, action, self.np_random.poisson(DEMAND))
        return np.array([stock, action], int), profit

    def reference(self):
        return best_orders()[tuple(self.state)]
