"""The pixel model apart from any score: what it keeps of Pong, its speed, and its memory."""

import json
import resource
import tempfile
import time
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Literal

import numpy as np
import torch
import tyro

import worldmodel as wm
from worldmodel.core.networks import one_thread
from worldmodel.models.pixels import PixelModel
from worldmodel.planners import imagination

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "runs" / "benchmarks" / "pixels.json"
PONG, AHEAD, STARTS = "ALE/Pong-v5", 10, 300
COURT = slice(14, 77)
LANES = {"left paddle": slice(7, 12), "ball": slice(12, 72), "right paddle": slice(72, 77)}
VISIBLE = 20
"""Grey levels above the court. A pixel that the ball covers has about 150."""
NEAR = 4.0


def train(env: str, agent: str, steps: int, **settings) -> wm.Run:
    with tempfile.TemporaryDirectory() as out:
        return wm.train(env, agent, steps=steps, eval_episodes=0, out=out, **settings)


def locate(frames: np.ndarray, lane: slice) -> np.ndarray:
    """(B, 2): the middle of what is bright in a lane, or NaN where nothing is."""
    court = frames.reshape(-1, 84, 84)[:, COURT].astype(float)
    light = (court - np.median(court))[..., lane]
    light = light * (light > np.maximum(VISIBLE, light.max((1, 2), keepdims=True) / 2))
    moments = np.einsum("byx,kyx->bk", light, np.indices(light.shape[1:]))
    with np.errstate(invalid="ignore"):
        return moments / light.sum((1, 2))[:, None]


def keeps(model: wm.Model, task: wm.Task) -> dict:
    """Replay a random player's actions for ten steps, from starts that have the ball in play."""
    fresh = train(PONG, "random", 2000, seed=1000, memory=task.history.depth).trainer.replay.data
    latest, episodes = task.history.latest, fresh.first.cumsum()
    starts = np.flatnonzero(episodes[:-AHEAD] == episodes[AHEAD:])
    for ahead in -2, 0, AHEAD:
        ball = locate(latest(fresh.state[starts + ahead]), LANES["ball"])
        starts = starts[~np.isnan(ball[:, 0])]
    starts = np.random.default_rng(0).choice(starts, STARTS, replace=False)
    states, generator = task.tensor(fresh.state[starts]), task.generator("pong")
    for ahead in range(AHEAD):
        actions = task.tensor(fresh.action[starts + ahead])
        states = task.history.push(states, actions, model.step(states, actions, generator)[0])
    real = latest(fresh.state[starts + AHEAD])
    guesses = {"model": latest(states).cpu().numpy(), "last frame": latest(fresh.state[starts])}
    scores = {}
    for name, guess in guesses.items():
        scores[name] = {"squared error": round(np.square(guess - real.astype(float)).mean(), 1)}
        for thing, lane in LANES.items():
            there = locate(real, lane)
            gaps = np.linalg.norm(locate(guess, lane) - there, axis=1)[~np.isnan(there[:, 0])]
            scores[name][thing] = {
                "visible": round(np.mean(~np.isnan(gaps)), 2),
                "near": round(np.mean(gaps <= NEAR), 2),
                "median gap": round(np.median(np.nan_to_num(gaps, nan=84)), 1),
            }
    return scores


def pong() -> dict:
    run = wm.train(PONG, steps=10_000, eval_episodes=0)
    wm.inspect(run, episodes=1, horizon=AHEAD, out=ROOT / "docs" / "images" / "pong.gif")
    return {"seconds": round(run.seconds), **keeps(run.model.core, run.model.task)}


def per_second(count: int, job, device: str) -> int:
    for _ in range(2):  # the first pass warms up, and compiles
        start = time.perf_counter() if device == "cuda" else time.process_time()
        job()
        if device == "cuda":
            torch.cuda.synchronize()
    return round(
        count / ((time.perf_counter() if device == "cuda" else time.process_time()) - start)
    )


def speed(env: str, device: str) -> dict:
    trainer = train(env, "dqn", 100, device=device).trainer
    task, data = replace(trainer.agent.task, effort=0.01), trainer.replay.data
    model = PixelModel(task)
    model.fit(data)
    planner, real = imagination.q_learning(task, model), model._prepare(data)
    planner.plan(data)
    regimen, lesson = planner.regimen, real.map(itemgetter(torch.arange(64, device=device)))

    def dream() -> None:
        for _ in range(4):
            planner._dream(0.1)

    def descend() -> None:
        for _ in range(40):
            planner.learner.descend(lesson.state, lesson.action, torch.zeros(64, device=device), 1)

    return {
        "imagined steps": per_second(4 * regimen.episodes * regimen.steps, dream, device),
        "model updates": per_second(20, lambda: model._train(real, 20), device),
        "Q updates": per_second(40, descend, device),
    }


def memory() -> dict:
    with tempfile.TemporaryDirectory() as out:
        wm.train(PONG, "random", steps=100_000, memory=3, eval_episodes=0, out=out)
        on_disk = sum(file.stat().st_size for file in Path(out).iterdir())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return {"peak GB": round(peak / 1e9, 2), "folder GB": round(on_disk / 1e9, 2)}


def main(part: Literal["pong", "speed", "memory"], /) -> None:
    devices = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
    with one_thread():
        if part == "speed":
            games = "MinAtar/Breakout-v1", PONG
            found = {
                f"{env} on {device}": speed(env, device) for env in games for device in devices
            }
        else:
            found = pong() if part == "pong" else memory()
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    RESULTS.write_text(json.dumps({**results, part: found}, indent=2) + "\n")
    print(json.dumps(found, indent=2))


if __name__ == "__main__":
    tyro.cli(main)
