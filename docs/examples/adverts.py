"""Choose adverts for visitors who tire of them: first from a log alone, then live."""

import csv
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces

import worldmodel as wm

CLICK_CHANCE = np.array([[0.5, 0.3, 0.05, 0.0], [0.05, 0.4, 0.1, 0.6], [0.1, 0.05, 0.5, 0.3]])


class Adverts(gym.Env):
    """A visitor is in one of 3 segments. Advert 3 may not be shown to segment 0."""

    observation_space = spaces.Dict(segment=spaces.Discrete(3), last=spaces.Discrete(5, start=-1))
    action_space = spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.segment, self.last = int(self.np_random.integers(3)), -1
        return self._seen()

    def step(self, advert):
        tired = advert == self.last
        click = self.np_random.random() < CLICK_CHANCE[self.segment, advert] * (0.2 if tired else 1)
        left = self.np_random.random() < (0.4 if tired else 0.08)
        self.last = advert
        observation, info = self._seen()
        return observation, float(click), left, False, info

    def _seen(self):
        allowed = np.array([1, 1, 1, self.segment != 0], np.int8)
        return {"segment": self.segment, "last": self.last}, {"action_mask": allowed}


def write_log(path, visitors):
    """Stands in for a site's own log, in which adverts were shown at random."""
    site, rng = Adverts(), np.random.default_rng(0)
    with Path(path).open("w", newline="") as file:
        log = csv.writer(file)
        log.writerow(["visitor", "segment", "last", "advert", "click", "left"])
        for visitor in range(visitors):
            (seen, info), left = site.reset(seed=visitor), False
            while not left:
                advert, row = rng.choice(np.flatnonzero(info["action_mask"])), [*seen.values()]
                seen, click, left, _, info = site.step(advert)
                log.writerow([visitor, *row, advert, click, left])


def main(visitors=1000, steps=2000):
    write_log("adverts.csv", visitors)
    columns = {
        "episode": "visitor",
        "observation": ["segment", "last"],
        "action": "advert",
        "reward": "click",
        "terminated": "left",
    }
    offline = wm.train(data="adverts.csv", columns=columns)
    print(f"the log:    {offline.transitions.reward.sum() / visitors:.2f} clicks a visit")
    print(offline.estimate())

    live = wm.train(Adverts, data=offline, steps=steps, eval_episodes=0)
    for name, run in ("log alone:", offline), ("then live:", live):
        print(f"{name}  {wm.evaluate(run.agent, Adverts, visitors).mean:.2f} clicks a visit")
    return offline, live


if __name__ == "__main__":
    main()
