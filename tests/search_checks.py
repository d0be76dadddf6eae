"""Exact yardsticks for the search, which the tests and scripts/search_benchmark.py share."""

import math

import numpy as np

import worldmodel as wm
from worldmodel.search import Judgement, Steps, search


class RandomMDP:
    """Three outcomes for each action and some actions masked, as a world that gives no hints."""

    draws, recurs, least_spread, win = 4, True, 0.05, math.inf

    def __init__(self, seed, states=16, actions=4, gamma=0.8):
        self.rng, self.gamma = np.random.default_rng(seed), gamma
        self.targets = self.rng.integers(states, size=(states, actions, 3))
        self.chances = self.rng.dirichlet(np.ones(3), size=(states, actions))
        self.rewards = self.rng.uniform(-1, 1, (states, actions))
        self.allowed = self.rng.random((states, actions)) < 0.85
        self.allowed[:, 0] = True

    def exact_q(self):
        P = np.einsum("sak,sakt->sat", self.chances, np.eye(len(self.rewards))[self.targets])
        return wm.solve(
            wm.MDP.from_arrays(P, np.where(self.allowed, self.rewards, -99), self.gamma)
        ).q

    def step(self, states, actions):
        luck = self.rng.random((len(states), 1))
        drawn = (self.chances[states, actions].cumsum(1)[:, :-1] < luck).sum(1)
        after = self.targets[states, actions, drawn]
        return Steps(after, self.rewards[states, actions], np.full(len(after), self.gamma), after)

    def judge(self, states):
        return Judgement(np.where(self.allowed[states], 0.0, -np.inf), np.zeros(len(states)))


def regrets(seeds, simulations):
    """What the root's choice loses against the solver's, in each state of some random MDPs."""
    losses = []
    for world in map(RandomMDP, seeds):
        q = world.exact_q()
        states = np.arange(len(q))
        losses += list(q.max(1) - q[states, search(world, states, simulations).actions])
    return np.array(losses)


def every_line(agent):
    """The agent's result in each game that any opponent can play against it, with both colours."""

    def results(state, side):
        if state.is_terminal():
            return [state.returns()[side]]
        moves = [agent.act(state)] if state.current_player() == side else state.legal_actions()
        return [result for move in moves for result in results(state.child(move), side)]

    start = agent.rules.game.new_initial_state()
    return np.array(results(start, 0) + results(start, 1))
