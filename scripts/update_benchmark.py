"""The time of one gradient step beside Stable-Baselines3's, and of one action for each planner."""

import json
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import sb3_peers
import torch

import worldmodel as wm
from worldmodel.learners import model_free

RESULTS = Path(__file__).parents[1] / "runs" / "benchmarks" / "updates.json"
CALLS = 96


def milliseconds(*jobs: Callable[[], object]) -> list[float]:
    """Each job makes CALLS calls. They take turns, so that all meet the same machine."""
    best = [float("inf")] * len(jobs)
    for _ in range(3):
        for at, job in enumerate(jobs):
            start = time.process_time()
            job()
            best[at] = min(best[at], (time.process_time() - start) * 1000 / CALLS)
    return [round(value, 3) for value in best]


def repeat(times: int, call: Callable, *arguments: object) -> None:
    for _ in range(times):
        call(*arguments)


def train(env: str, agent: str, steps: int) -> wm.Run:
    with tempfile.TemporaryDirectory() as out:
        return wm.train(env, agent, steps=steps, eval_episodes=0, out=out, device="cpu")


def gradient_step(env: str, make: Callable) -> dict:
    """With the peer's own network (2×256) and batch."""
    peer = next(peer for peer in sb3_peers.PEERS if peer.env == env).make(seed=0)
    trainer = train(env, "random", 1000).trainer
    peer.learn(300)
    ours = make(trainer.agent.task, hidden=256, batch=peer.batch_size)
    ours.learner.actor_every = 1  # as the peer does
    ours.learner.calibrate(trainer.replay.data)
    times = milliseconds(
        partial(repeat, CALLS // ours.BURST, ours.update, trainer.replay),
        partial(peer.train, CALLS, peer.batch_size),
    )
    return {"ours": times[0], "sb3": times[1], "times_faster": round(times[1] / times[0], 2)}


def action(env: str, agent: str) -> float:
    run = train(env, agent, 100)
    observation = run.spaces.observations.decode(run.transitions.state[0])
    return milliseconds(partial(repeat, CALLS, run.agent.act, observation))[0]


if __name__ == "__main__":
    torch.set_num_threads(1)
    results = {
        "dqn step": gradient_step("CartPole-v1", model_free.dqn),
        "sac step": gradient_step("Pendulum-v1", model_free.sac),
        "actor-critic action": action("Pendulum-v1", "neural+actor-critic"),
        "mpc action, Pendulum": action("Pendulum-v1", "neural+mpc"),
        "mpc action, CartPole": action("CartPole-v1", "neural+mpc"),
    }
    RESULTS.write_text(json.dumps(results, indent=2) + "\n")
    print("milliseconds of CPU time:", RESULTS.read_text())
