"""Two actions that work through a swing, with lengths in millimetres."""

import numpy as np

from plants.plant import PlannedPlant, box

RAIL, FASTEST, ROPE, GRAVITY, TICK = 3000.0, 1000.0, 2500.0, 9810.0, 0.25


class Crane(PlannedPlant):
    """A trolley on two rails brings a swinging load to rest over the middle of the floor.

    The state is the trolley's place and speed, and the rope's angle and its rate, on each axis.
    """

    foresight = 12

    def __init__(self) -> None:
        self.observation_space = box(-np.inf, np.inf, 8)
        self.action_space = box(-FASTEST, FASTEST, 2)

    def start(self):
        extent = np.repeat([2000, 0, 0.2, 0.3], 2)
        return self.np_random.uniform(-extent, extent)

    def move(self, state, action):
        place, speed, angle, rate = np.split(state, 4, axis=-1)
        for _ in range(2):
            wanted = speed + 0.4 * (action - speed)
            reached = (place + TICK / 2 * wanted).clip(-RAIL, RAIL)
            push = (reached - place) / (TICK / 2) - speed
            pull = GRAVITY * np.sin(angle) * TICK / 2 + push * np.cos(angle)
            place, speed, rate = reached, speed + push, 0.995 * rate - pull / ROPE
            angle = angle + TICK / 2 * rate
        load = place + ROPE * np.sin(angle)
        return np.concatenate([place, speed, angle, rate], -1), -np.linalg.norm(load, axis=-1)
