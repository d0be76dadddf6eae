"""How well a policy does in the real environment."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import gymnasium as gym
import numpy as np

from worldmodel.core.networks import one_thread
from worldmodel.core.policy import Policy
from worldmodel.core.trainer import read_reward
from worldmodel.errors import EnvError, MDPError, SettingsError
from worldmodel.experiments.environments import Capped, EnvSource, name_of, opened
from worldmodel.experiments.settings import GAME, NO_GAME, OPPONENT, refuse
from worldmodel.games.matches import play_match
from worldmodel.games.player import Player
from worldmodel.games.rules import Rules
from worldmodel.mdp import MDP, evaluate_policy, solve

FIRST_SEED = 10_000
MOST_EXACT_WORK = 10**8
"""The exact gap is left out beyond this many transitions times steps."""
_TRANSPARENT = (
    Capped,
    gym.wrappers.TimeLimit,
    gym.wrappers.OrderEnforcing,
    gym.wrappers.PassiveEnvChecker,
)


@dataclass(frozen=True)
class Evaluation:
    returns: tuple[float, ...]
    steps: int
    """The real steps that it took."""
    exact: float | None = None
    """The exact expected return, where the environment shows its true dynamics."""
    gap: float | None = None
    """How far `exact` falls short of the optimum."""

    @property
    def mean(self) -> float:
        return fmean(self.returns)


def evaluate(
    agent: Policy | Player,
    env: EnvSource | None = None,
    episodes: int = 20,
    *,
    seed: int = FIRST_SEED,
    episode_cap: int | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    opponent: str | None = None,
) -> Evaluation:
    """Play greedy episodes, with reset seeds that count up from `seed`.

    The agent of a game needs no `env`, and plays a match against `opponent`: "random" or "mcts:N".
    """
    if episodes < 1 or seed < 0 or (episode_cap is not None and episode_cap < 1):
        raise SettingsError("episodes and episode_cap must be at least 1, and seed at least 0")
    seeds = range(seed, seed + episodes)
    if isinstance(agent, Player):
        refuse(GAME, episode_cap=episode_cap)
        own = agent.rules.name
        if (env or env_kwargs) and (other := Rules(name_of(env or own), env_kwargs).name) != own:
            raise SettingsError(f"the agent plays {own}, not {other}")
        return match(agent, OPPONENT if opponent is None else opponent, seeds)
    if not isinstance(agent, Policy):
        raise SettingsError(f"evaluate takes a run's agent, not a {type(agent).__name__}")
    refuse(NO_GAME, opponent=opponent)
    if env is None:
        raise SettingsError("give the env to evaluate in")
    with opened(env, env_kwargs, episode_cap) as real, one_thread():
        agent.spaces.check(real)
        return Evaluator(real)(agent, seeds)


def match(player: Player, opponent: str, seeds: range) -> Evaluation:
    """Each return is a game's score. An odd number of games gains one, so that colours are even."""
    even = range(seeds.start, seeds.stop + len(seeds) % 2)
    return Evaluation(*play_match(player, opponent, even))


class Evaluator:
    def __init__(self, env: Capped) -> None:
        self.env, self.mdp = env, _true_mdp(env)
        if self.mdp is not None:
            self.optimum = float(self.mdp.start @ solve(self.mdp, horizon=env.cap).values)

    def __call__(self, policy: Policy, seeds: range) -> Evaluation:
        returns, lengths = zip(*(play(policy, self.env, seed) for seed in seeds), strict=True)
        if self.mdp is None or policy.history.depth:
            return Evaluation(returns, sum(lengths))
        actions = self._tabulate(policy, self.mdp)
        if actions != self._tabulate(policy, self.mdp):  # a random policy
            return Evaluation(returns, sum(lengths))
        exact = float(self.mdp.start @ evaluate_policy(self.mdp, actions, horizon=self.env.cap))
        return Evaluation(returns, sum(lengths), exact, max(0.0, self.optimum - exact))

    def _tabulate(self, policy: Policy, mdp: MDP) -> list[float]:
        spaces, mask = policy.spaces, getattr(self.env.unwrapped, "action_mask", None)
        actions = []
        for state in range(mdp.states):
            info = {"action_mask": mask(state)} if callable(mask) else None
            action = policy.act(spaces.observations.decode(np.array([state])), info)
            actions.append(spaces.actions.encode(action)[0])
        return actions


def play(policy: Policy, env: gym.Env, seed: int) -> tuple[float, int]:
    """The return and the length of one episode."""
    policy.reset()
    total, steps, over = 0.0, 0, False
    observation, info = env.reset(seed=seed)
    try:
        while not over:
            observation, reward, ended, cut, info = env.step(policy.act(observation, info))
            total, steps, over = total + read_reward(reward), steps + 1, ended or cut
    except EnvError as error:
        raise EnvError(f"step {steps + 1} of an evaluation episode: {error}") from None
    return total, steps


def _true_mdp(env: Capped) -> MDP | None:
    """The dynamics that a toy-text environment shows, unless a wrapper may have changed them."""
    layer: gym.Env = env
    while type(layer) in _TRANSPARENT:
        layer = layer.env  # type: ignore[attr-defined]
    if isinstance(layer, gym.Wrapper) or not hasattr(layer, "P"):
        return None
    try:
        mdp = MDP.from_env(layer, gamma=1.0)
    except MDPError:
        return None
    return mdp if mdp.start is not None and mdp.P.nnz * env.cap <= MOST_EXACT_WORK else None
