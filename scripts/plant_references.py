"""What a random policy and the reference return on each plant, from the benchmark's own starts."""

import json
from collections.abc import Callable

import numpy as np
from plants import PLANTS, REFERENCES
from plants.plant import Plant

SEEDS = list(range(10_000, 10_020))


def mean_return(plant: Plant, policy: Callable[[], np.ndarray], seeds: list[int]) -> float:
    total = 0.0
    for seed in seeds:
        plant.reset(seed=seed)
        ended = cut = False
        while not (ended or cut):
            _, reward, ended, cut, _ = plant.step(policy())
            total += reward
    return round(total / len(seeds), 2)


def measure(plant: Plant) -> dict[str, float]:
    plant.action_space.seed(0)
    return {
        "random": mean_return(plant, plant.action_space.sample, 10 * SEEDS),
        "reference": mean_return(plant, plant.reference, SEEDS),
    }


if __name__ == "__main__":
    found = json.dumps({make.__name__: measure(make()) for make in PLANTS}, indent=2)
    REFERENCES.write_text(found + "\n")
    print(found)
