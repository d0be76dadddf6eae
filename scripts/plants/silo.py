"""A delay that the observation does not show."""

import numpy as np

from plants.plant import Plant, box

BELT, MOST_FED, CAPACITY, WANTED = 3, 200.0, 2000.0, 1000.0


class Silo(Plant):
    """Grain, in kilograms, spends three steps unseen on a belt, while a mill draws it off.

    Reference: minimum-variance control, which knows what is on the belt.
    """

    def __init__(self) -> None:
        self.observation_space = box([0, 0], [CAPACITY, MOST_FED])
        self.action_space = box(0, MOST_FED, 1)

    def start(self):
        """The level, the mill's usual draw, and what is on the belt."""
        return np.array([*self.np_random.uniform([700, 60], [1300, 140]), *np.zeros(BELT)])

    def observe(self):
        return self.state[:2]

    def move(self, state, action):
        level, draw, arriving, *belt = state
        level = np.clip(level + arriving - self.np_random.normal(draw, 5), 0, CAPACITY)
        return np.array([level, draw, *belt, *action]), -abs(level - WANTED)

    def reference(self):
        level, draw, *belt = self.state
        return np.clip([WANTED - level - sum(belt) + (BELT + 1) * draw], 0, MOST_FED)
