"""Keep a car in its lane, in gusts of wind, with as few real steps and crashes as can be."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

import worldmodel as wm


class Lane(gym.Env):
    """Sees the offset from the lane's middle (m) and the heading (rad). Steers in rad/s."""

    observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float64)
    action_space = spaces.Box(-0.3, 0.3, (1,))

    def __init__(self, speed=20.0, gusts=0.005):
        self.speed, self.gusts = speed, gusts

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.offset, self.heading = self.np_random.uniform([-0.8, -0.03], [0.8, 0.03])
        self.steps = 0
        return np.array([self.offset, self.heading]), {}

    def step(self, action):
        self.heading += 0.1 * float(action[0]) + self.np_random.normal(0, self.gusts)
        self.offset += 0.1 * self.speed * np.sin(self.heading)
        self.steps += 1
        crashed = bool(abs(self.offset) > 1.5)
        reward = -100.0 if crashed else 1 - (self.offset / 1.5) ** 2
        return np.array([self.offset, self.heading]), reward, crashed, self.steps == 100, {}


def main(steps=500, effort=1.0):
    run = wm.train(Lane, steps=steps, effort=effort, eval_episodes=0)
    print(f"{run.steps} real steps, with {run.transitions.terminated.sum()} crashes")
    print(f"return {wm.evaluate(run.agent, Lane).mean:.1f} of at most 100")
    return run


if __name__ == "__main__":
    main()
