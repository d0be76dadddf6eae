"""Many features, several actions, large offsets and noise."""

import numpy as np
from scipy.linalg import solve_discrete_are

from plants.plant import Plant, box

ZONES, HEATERS, ROOM, POWER = 32, 4, 293.0, 5000.0
PLACES = np.linspace(0, 1, ZONES)
_steps = np.diff(np.eye(ZONES), axis=0)
CARRY = 0.98 * np.eye(ZONES) - 0.3 * _steps.T @ _steps
WARMING = 2e-3 * np.exp(-0.5 * np.square((PLACES[:, None] - [0.1, 0.35, 0.6, 0.9]) / 0.1))
STEADY = POWER * np.array([0.4, 0.6, 0.35, 0.55])
WANTED = ROOM + np.linalg.solve(np.eye(ZONES) - CARRY, WARMING @ STEADY)
WEAR = 2e-6

_costs = solve_discrete_are(CARRY, WARMING, np.eye(ZONES) / ZONES, WEAR * np.eye(HEATERS))
GAIN = np.linalg.solve(
    WEAR * np.eye(HEATERS) + WARMING.T @ _costs @ WARMING, WARMING.T @ _costs @ CARRY
)


class Oven(Plant):
    """Four heaters, in watts, bring 32 zones of a slab to a profile in kelvin. Reference: LQR."""

    def __init__(self) -> None:
        self.observation_space = box(0, 2000, ZONES)
        self.action_space = box(0, POWER, HEATERS)

    def start(self):
        waves = np.cos(np.pi * PLACES[:, None] * np.arange(4))
        return WANTED + waves @ self.np_random.normal(0, 15, 4)

    def move(self, state, action):
        draught = self.np_random.normal(0, 0.3, ZONES)
        state = ROOM + CARRY @ (state - ROOM) + WARMING @ action + draught
        return state, -np.square(state - WANTED).mean() - WEAR * np.square(action - STEADY).sum()

    def reference(self):
        return (STEADY - GAIN @ (self.state - WANTED)).clip(0, POWER)
