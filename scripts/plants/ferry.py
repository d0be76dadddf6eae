"""One rare reward, and an ending that pays nothing."""

import numpy as np

from plants.plant import Plant, box

BANKS = np.array([200.0, 400.0])
PIER, REACH = np.array([190.0, 300.0]), 20.0
SPEED, CURRENT, GUSTS = 10.0, 5.0, 1.0


def drift(place: np.ndarray) -> np.ndarray:
    across = place[0] / BANKS[0]
    return np.array([0, -4 * CURRENT * across * (1 - across)])


class Ferry(Plant):
    """A boat, in metres, crosses a river above a weir, and is paid only at the pier.

    Reference: head for the pier, allowing for the current. It always docks, so it is optimal.
    """

    horizon = 80

    def __init__(self) -> None:
        self.observation_space = box([0, 0], BANKS)
        self.action_space = box(-1, 1, 2)

    def start(self):
        return self.np_random.uniform([5, 150], [25, 250])

    def docked(self, place) -> bool:
        return bool(np.linalg.norm(place - PIER) < REACH)

    def ended(self):
        return self.docked(self.state) or bool(self.state[1] == 0)

    def move(self, state, action):
        moved = state + SPEED * action + drift(state) + self.np_random.normal(0, GUSTS, 2)
        state = moved.clip(0, BANKS)
        return state, 50.0 * self.docked(state)

    def reference(self):
        return ((PIER - self.state - drift(self.state)) / SPEED).clip(-1, 1)
