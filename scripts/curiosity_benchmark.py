"""Where agents go when the reward is hidden: on MountainCar, and beside a noisy television."""

import csv
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import tyro
from matplotlib.figure import Figure
from scipy.stats import spearmanr

import worldmodel as wm
from worldmodel.curiosity.self_model import losses_ahead
from worldmodel.envs.noisy_television import SCREEN

ROOT = Path(__file__).parents[1]
CAR, TELEVISION = "MountainCar-v0", "worldmodel/NoisyTelevision-v0"
AGENTS = {
    "random": "random",
    "ε-greedy": "dqn",
    "self-model": "neural+q-learning+self-model",
    "disagreement": "neural+q-learning+disagreement",
}
FRESH_STEPS = 600


def wander(env: str, agent: str, steps: int, seed: int, effort: float) -> wm.Run:
    with tempfile.TemporaryDirectory() as out:
        settings = {"steps": steps, "seed": seed, "effort": effort, "eval_episodes": 0}
        return wm.train(env, AGENTS[agent], reward_free=True, out=out, **settings)


def visits(run: wm.Run) -> np.ndarray:
    """Counts over a 20×20 grid of the observation space."""
    space = run.spaces.observations.space
    bounds = np.stack([space.low, space.high], axis=1)
    return np.histogram2d(*run.transitions.next_state.T, bins=20, range=bounds)[0]


def forecast(run: wm.Run) -> tuple[np.ndarray, np.ndarray]:
    """The self-model's predicted loss and the true one, on steps that neither model has seen."""
    agent, fresh = (
        run.trainer.agent,
        wander(CAR, "disagreement", FRESH_STEPS, 1000, 1.0).transitions,
    )
    predicted = agent.curiosity.predict(*map(agent.task.tensor, (fresh.state, fresh.action)))
    return predicted.numpy(), losses_ahead(agent.model.losses(fresh), fresh.first)


def main(seeds: int = 5, steps: int = 3000, television_steps: int = 1000, effort: float = 1.0):
    figure = Figure((12, 6), layout="constrained")
    top, bottom = figure.subfigures(2)
    maps, (losses, corridor) = top.subplots(1, 4, sharey=True), bottom.subplots(1, 2)
    rows = []
    for agent, axes in zip(AGENTS, maps, strict=True):
        runs = [wander(CAR, agent, steps, seed, effort) for seed in range(seeds)]
        cells = [int(np.count_nonzero(visits(run))) for run in runs]
        axes.scatter(*runs[0].transitions.next_state.T, s=2, alpha=0.5)
        axes.set(title=f"{agent}: {cells[0]} cells", xlabel="position")
        axes.set(xlim=(-1.25, 0.65), ylim=(-0.075, 0.075))
        if agent == "self-model":
            predicted, true = forecast(runs[0])
            losses.loglog(predicted, true, ".", markersize=3)
            losses.axline((1, 1), (10, 10), color="grey", linewidth=1)
            losses.set(xlabel="predicted loss", ylabel="true loss")
            losses.set_title(
                f"self-model on fresh data: rank correlation {spearmanr(predicted, true)[0]:.2f}"
            )
            losses.set(xlim=(predicted.min() / 2, predicted.max() * 2))

        runs = [wander(TELEVISION, agent, television_steps, seed, effort) for seed in range(seeds)]
        places = [run.transitions.next_state[:, 0] for run in runs]
        corridor.hist(
            np.concatenate(places), 24, range=(-2, 10), density=True, histtype="step", label=agent
        )
        rows.append(
            {
                "agent": agent,
                "cells": median(cells),
                "share_watching": round(median(np.mean(place < SCREEN) for place in places), 2),
                "farthest": round(median(place.max() for place in places), 1),
            }
        )
        print(rows[-1], cells, flush=True)
    maps[0].set_ylabel("velocity")
    corridor.axvspan(-2, SCREEN, color="0.9", zorder=0, label="television")
    corridor.set(title="time spent along the corridor", xlabel="position", ylabel="density")
    corridor.legend()
    figure.savefig(ROOT / "docs" / "images" / "curiosity.png", dpi=100)
    with (ROOT / "runs" / "benchmarks" / "curiosity.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    tyro.cli(main)
