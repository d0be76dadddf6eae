"""CPU seconds of each entry point and command, at a usual size and at ten times that."""

import contextlib
import csv
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import tyro
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

import worldmodel as wm

RESULTS = Path(__file__).parents[1] / "runs" / "benchmarks" / "scaling.csv"
HEADER = "job", "usual size", "Python", "Python at ten times", "command", "command at ten times"
train = partial(wm.train, eval_episodes=0, device="cpu")


class Job(NamedTuple):
    call: Callable[[], object]
    command: str = ""
    """The same job, as the words after `worldmodel`."""


class Tanks(gym.Env):
    """Any number of levels that one pump moves."""

    def __init__(self, features: int) -> None:
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (features,), np.float64)
        self.action_space = gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.levels, self.steps = self.np_random.normal(size=self.observation_space.shape), 0
        return self.levels, {}

    def step(self, action):
        self.levels, self.steps = 0.9 * np.roll(self.levels, 1) + 0.1 * action, self.steps + 1
        return self.levels, -np.square(self.levels).mean(), False, self.steps == 50, {}


def training(env: str, agent: str, steps: int, **kwargs) -> Job:
    keywords = " ".join(f"{name}={value}".replace(" ", "") for name, value in kwargs.items())
    return Job(
        partial(train, env, agent, steps=steps, env_kwargs=kwargs),
        f"train {env} --agent {agent} --steps {steps} --eval-episodes 0 --env-kwargs {keywords}",
    )


def on_a_lake(states: int) -> Job:
    rows = generate_random_map(round(states**0.5), p=0.95, seed=0)
    return training("FrozenLake-v1", "auto", 4000, desc=rows)


def saved(steps: int, agent: str = "auto", out: str = "run") -> wm.Run:
    """A run of that many steps, made with little effort."""
    return train("CartPole-v1", agent, steps=steps, effort=0.02, out=out)


def asking(steps: int) -> Job:
    env = gym.make("Taxi-v4")

    def drive() -> None:
        with wm.start(env.observation_space, env.action_space) as run:
            observation, info = env.reset(seed=0)
            for _ in range(steps):
                observation, reward, ended, cut, info = env.step(run.ask(observation, info))
                run.tell(observation, reward, ended, cut, info)
                if ended or cut:
                    observation, info = env.reset()

    return Job(drive)


def from_a_table(rows: int) -> Job:
    saved(rows, "random").export("log.csv")
    return Job(partial(train, data="log.csv"), "train --data log.csv")


def resuming(steps: int) -> Job:
    for out in "one", "other":
        train("Taxi-v4", steps=steps, out=out)
    return Job(partial(wm.resume, "one", steps + 1), f"resume other --steps {steps + 1}")


def exporting(steps: int) -> Job:
    return Job(partial(saved(steps, "random").export, "one.csv"), "export run other.csv")


def evaluating(episodes: int) -> Job:
    agent = train("Pendulum-v1", steps=100, effort=0.02, out="run").agent
    call = partial(wm.evaluate, agent, "Pendulum-v1", episodes)
    return Job(call, f"evaluate run --episodes {episodes}")


def filming(frames: int) -> Job:
    run = train("Pendulum-v1", "random", steps=1, episode_cap=frames, out="run")
    return Job(partial(wm.record, run, "one.gif"), "evaluate run --episodes 1 --video other.gif")


def inspecting(steps: int) -> Job:
    return Job(partial(wm.inspect, saved(steps), "CartPole-v1", out="one.png"), "inspect run")


def dreaming(steps: int) -> Job:
    dream = saved(200).model.as_env()

    def play() -> None:
        for step in range(steps):
            if step % 10 == 0:
                dream.reset(seed=step)
            dream.step(step % 2)

    return Job(play)


def comparing(runs: int) -> Job:
    return Job(
        partial(wm.compare, "CartPole-v1", "random", runs, steps=200, workers=0, out="study"),
        f"compare CartPole-v1 --agents random --seeds {runs} --steps 200 --workers 0",
    )


def plotting(runs: int) -> Job:
    comparing(runs).call()
    return Job(partial(wm.plot, "study", "one.png"), "plot study")


def solving(states: int) -> Job:
    side = round(states**0.5)
    cells = np.random.default_rng(0).choice([".", "#"], (side, side), p=[0.9, 0.1]).astype("U2")
    cells[0, -2:], cells[-1, :2] = (".", "+1"), ("S", ".")
    np.savetxt("map.txt", cells, "%s")
    return Job(lambda: wm.solve(wm.MDP.from_file("map.txt", 0.99)), "solve map.txt --gamma 0.99")


def matching(simulations: int) -> Job:
    agent = train("connect_four", steps=200, simulations=simulations, out="run").agent
    call = partial(wm.evaluate, agent, episodes=10, opponent="random")
    return Job(call, "evaluate run --episodes 10 --opponent random")


JOBS: dict[str, tuple[int, Callable[[int], Job]]] = {
    "train on Taxi: steps": (4000, partial(training, "Taxi-v4", "auto")),
    "train on a lake: states": (100, on_a_lake),
    "train on CartPole: steps": (500, partial(training, "CartPole-v1", "auto")),
    "train on tanks: features": (
        30,
        lambda features: training(f"{__file__}:Tanks", "auto", 200, features=features),
    ),
    "train dqn: steps": (2000, partial(training, "CartPole-v1", "dqn")),
    "train on a game: moves": (2000, partial(training, "tic_tac_toe", "auto")),
    "train on a CSV log: rows": (2000, from_a_table),
    "ask and tell: steps": (4000, asking),
    "resume: steps": (4000, resuming),
    "load: steps": (10_000, lambda steps: Job(partial(wm.load, saved(steps).folder))),
    "export: steps": (10_000, exporting),
    "evaluate: episodes": (20, evaluating),
    "evaluate a game: simulations": (100, matching),
    "record: frames": (20, filming),
    "inspect: steps": (2000, inspecting),
    "estimate: steps": (2000, lambda steps: Job(saved(steps).estimate)),
    "plan: steps": (2000, lambda steps: Job(partial(saved(steps).plan, lambda *step: step[2][0]))),
    "to_mdp: steps": (2000, lambda steps: Job(partial(saved(steps).model.to_mdp, 0.99))),
    "as_env: steps": (1000, dreaming),
    "compare: runs": (10, comparing),
    "plot: runs": (10, plotting),
    "solve a map: states": (10_000, solving),
}


def seconds(prepare: Callable[[int], Job], size: int, command: bool = True) -> tuple[str, str]:
    """Through Python, with imports done, and through the command, from its start."""
    with TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        job, start = prepare(size), time.process_time()
        job.call()
        in_python = f"{time.process_time() - start:.2f}"
        if not (command and job.command):
            return in_python, ""
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        words = [sys.executable, "-m", "worldmodel", *job.command.split()]
        subprocess.run(words, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        return in_python, f"{sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before:.2f}"


def main(words: tuple[str, ...] = (), /, results: Path = RESULTS) -> None:
    """Time the jobs whose names hold any of the `words`, or else all of them."""
    lines = results.read_text().splitlines()[1:] if results.exists() else []
    rows = {row[0]: row for row in csv.reader(lines)}
    for name, (usual, prepare) in JOBS.items():
        if words and not any(word in name for word in words):
            continue
        seconds(prepare, max(usual // 10, 4), command=False)  # imports and compiles
        small, large = seconds(prepare, usual), seconds(prepare, 10 * usual)
        rows[name] = [name, usual, small[0], large[0], small[1], large[1]]
        print("|", " | ".join(map(str, rows[name])), "|", flush=True)
        with results.open("w", newline="") as file:
            table = HEADER, *(rows[job] for job in JOBS if job in rows)
            csv.writer(file, lineterminator="\n").writerows(table)


if __name__ == "__main__":
    tyro.cli(main)
