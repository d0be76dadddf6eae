"""One agent's learning, a real step at a time: ask for an action, tell the outcome."""

import logging
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from worldmodel.core.history import History
from worldmodel.core.policy import Policy
from worldmodel.core.protocols import Agent
from worldmodel.core.replay import Replay
from worldmodel.core.spaces import Spaces
from worldmodel.core.transitions import record_type
from worldmodel.errors import EnvError, SettingsError

log = logging.getLogger(__name__)

SHORTEST_ROUND = 50
FEWEST_STEPS = 16
"""A budget too small for two rounds is cut into three, but none shorter than this."""
ROUND_GROWTH = 1.3
CRAMMING_ROUNDS = 3
"""A fresh agent that meets all its data at once needs more than one round on it."""


class Trainer:
    """`real` holds transitions between observations; `replay` the same between the agent's states.

    Args:
        make_agent: makes a fresh agent whose states hold the given history.
        choose_memory: says how many past steps the agent should remember.
        reward_free: take every reward to be 0.

    Attributes:
        logged: how many of the transitions, at the start, were given and not gathered.
        learned: how many transitions there were at the end of the last round.
        store: takes each new record to safety.
    """

    persists = ("agent", "round_end", "learned", "model_error")

    def __init__(
        self,
        spaces: Spaces,
        make_agent: Callable[[History], Agent],
        choose_memory: Callable[["Trainer"], int],
        depth: int = 0,
        reward_free: bool = False,
    ) -> None:
        self.spaces, self._make_agent = spaces, make_agent
        self._choose_memory, self._reward_free = choose_memory, reward_free
        self.store: Callable[[np.ndarray], None] = lambda record: None
        layouts = spaces.observations.layout, spaces.actions.layout
        self.real, self._record_type = Replay(History(*layouts)), record_type(*layouts)
        self.logged = self.learned = 0
        self.round_end, self.model_error = SHORTEST_ROUND, math.nan
        self.in_episode = False
        self._asked: tuple[np.ndarray, np.ndarray, bool, np.ndarray] | None = None
        self.remember(depth)

    @property
    def steps(self) -> int:
        return len(self.real) - self.logged

    @property
    def steps_learned(self) -> int:
        return self.learned - self.logged

    @property
    def policy(self) -> Policy:
        return Policy(self.agent.act, self.history, self.spaces)

    def remember(self, depth: int) -> None:
        """Start a fresh agent whose states hold the last `depth` steps."""
        self.history = History(self.spaces.observations.layout, self.spaces.actions.layout, depth)
        self.agent = self._make_agent(self.history)
        self.replay = self.real.remembering(self.history)

    def extend(self, records: np.ndarray) -> None:
        self.real.extend(records)
        self.replay.catch_up()

    def _explore(self, seen: np.ndarray, first: bool, mask: np.ndarray) -> np.ndarray:
        state = self.history.start(seen) if first else self.replay.last_state
        return self.agent.explore(self.replay, state.copy(), mask)

    def ask(self, observation: Any, info: Mapping[str, Any] | None = None) -> Any:
        try:
            seen, mask = self.spaces.observations.encode(observation), self.spaces.mask(info)
        except EnvError as error:
            raise EnvError(f"before step {self.steps + 1}: {error}") from None
        first = not self.in_episode or seen.tobytes() != self.real.last_state.tobytes()
        action = self.spaces.actions.decode(self._explore(seen, first, mask))
        # Encoded again, so that what is stored is what was done, rounding and all.
        self._asked = seen, self.spaces.actions.encode(action), first, mask
        return action

    def tell(
        self, observation: Any, reward: Any, terminated: bool, truncated: bool, info: Any = None
    ) -> None:
        if self._asked is None:
            raise SettingsError("ask for an action before telling its outcome")
        seen, action, first, mask = self._asked
        try:
            following = self.spaces.observations.encode(observation)
            reward = 0.0 if self._reward_free else read_reward(reward)
            next_mask = self.spaces.mask(None if terminated else info, may_be_empty=truncated)
        except EnvError as error:
            raise EnvError(f"step {self.steps + 1}: {error}") from None
        record = np.zeros(1, self._record_type)
        record[0] = seen, action, reward, following, terminated, truncated, first, mask, next_mask
        self.store(record)
        self.extend(record)
        self._asked, self.in_episode = None, not (terminated or truncated)

    def round_is_over(self, budget: int | None = None) -> bool:
        end = self.round_end if budget is None else self._round_end_within(budget)
        return self.learned < len(self.real) >= end

    def _round_end_within(self, budget: int) -> int:
        """A small budget shortens rounds. One that would end just short of it runs on to it."""
        end, last = self.round_end, self.logged + budget
        if budget < 2 * SHORTEST_ROUND:  # or all of it would be random
            end = min(end, max(self.learned, self.logged) + max(budget // 3, FEWEST_STEPS))
        return last if last < 1.15 * end else end

    def improve(self, rounds: int = 1) -> None:
        """End a round. Rounds lengthen, so that their total cost stays near that of the last."""
        error = self._learn(rounds)
        if (depth := self._choose_memory(self)) != self.history.depth:
            log.info("the last %d steps help to predict the next: the agent remembers them", depth)
            self.remember(depth)
            error = self._learn(CRAMMING_ROUNDS)
        self.model_error, self.learned = math.nan if error is None else error, len(self.real)
        self.round_end = self.learned + max(SHORTEST_ROUND, int(self.learned * (ROUND_GROWTH - 1)))

    def _learn(self, rounds: int) -> float | None:
        return [self.agent.improve(self.replay) for _ in range(rounds)][-1]

    def relive(self, records: np.ndarray, budget: int | None) -> None:
        """Go through stored steps as if they were new, to arrive where a stopped run stood."""
        for at, record in enumerate(records):
            self._explore(record["state"], record["first"], record["mask"].copy())
            self.extend(records[at : at + 1])
            if self.round_is_over(budget):
                self.improve()

    def cram(self, records: np.ndarray) -> None:
        """Learn from many steps at once, which takes an agent with a model."""
        self.extend(records)
        self.improve(CRAMMING_ROUNDS)


def read_reward(reward: Any) -> float:
    try:
        number = float(np.asarray(reward).item())
    except (TypeError, ValueError):
        raise EnvError(f"the reward is {reward!r}, not one number") from None
    if not math.isfinite(number):
        raise EnvError(f"the reward is {number}")
    return number
