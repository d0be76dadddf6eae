"""Three actions, curved geometry, and a goal that changes with each episode."""

import numpy as np

from plants.plant import PlannedPlant, box

LINKS = np.array([30.0, 25.0, 15.0])
LIMIT, FASTEST = 100.0, 10.0


def tip(angles: np.ndarray) -> np.ndarray:
    headings = np.radians(angles.cumsum(-1))
    return np.stack([np.cos(headings) @ LINKS, np.sin(headings) @ LINKS], -1)


class Arm(PlannedPlant):
    """Three joints, in degrees, bring a tip to a goal, in centimetres. The motors slip by 5%.

    It shows its angles, and the way from the tip to the goal.
    """

    horizon, foresight = 30, 6

    def __init__(self) -> None:
        self.observation_space = box(-np.inf, np.inf, 5)
        self.action_space = box(-FASTEST, FASTEST, 3)

    def start(self):
        angles, posed = self.np_random.uniform(-60, 60, (2, 3))
        return np.append(angles, tip(posed))

    def observe(self):
        return np.append(self.state[:3], self.state[3:] - tip(self.state[:3]))

    def move(self, state, action):
        angles, goal = state[..., :3], state[..., 3:]
        turned = action * self.np_random.normal(1, 0.05, action.shape)
        angles = (angles + turned).clip(-LIMIT, LIMIT)
        return np.concatenate([angles, goal], -1), -np.linalg.norm(goal - tip(angles), axis=-1)
