"""Any model as a finite MDP."""

import numpy as np
from scipy.sparse import csr_array

from worldmodel.core.grids import Cells, Choices
from worldmodel.core.protocols import Model, Task
from worldmodel.core.transitions import Transitions
from worldmodel.mdp import MDP
from worldmodel.models.counts import CountModel

GRID_CELLS = 10_000
SAMPLES = 400_000
BATCH = 4096


def tabulate(task: Task, model: Model, data: Transitions[np.ndarray]) -> tuple[Cells, MDP]:
    """The MDP and the cells that number its states. Counts are exact; the rest is sampled."""
    if isinstance(model, CountModel):
        return model.cells, model.to_mdp(task.gamma)
    cells, choices, rng = Cells(task.states), Choices(task.actions), task.rng("tabulation")
    seen = np.concatenate([data.state, data.next_state])
    cells.span(seen, GRID_CELLS)
    if cells.dimensions:
        cells.add_all(2 * GRID_CELLS)
    cells.add(seen)
    size, centers = len(cells) * len(choices), cells.centers
    generator = task.generator("tabulation")
    repeats = int(np.clip(task.effort * SAMPLES / size, 4, 4096))
    pairs, targets, rewards = np.arange(size).repeat(repeats), [], []
    votes = np.zeros((len(cells), len(choices)))
    for batch in np.array_split(pairs, -(-len(pairs) // BATCH)):
        sources, chosen = np.divmod(batch, len(choices))
        states, actions = task.tensor(centers[sources]), task.tensor(choices.vectors[chosen])
        step = model.step(states, actions, generator)
        following = task.history.push(states, actions, step.observation).cpu().numpy()
        found = cells.find(cells.jitter(following, rng))
        found = np.where(found < 0, sources, found)
        if step.mask is not None:
            np.add.at(votes, found, step.mask.cpu().numpy() - 0.5)
        targets.append(np.where(step.terminated.cpu().numpy(), -1, found))
        rewards.append(step.reward.cpu().numpy())
    target = np.concatenate(targets)
    going = target >= 0
    P = csr_array(
        (np.full(going.sum(), 1 / repeats), (pairs[going], target[going])), (size, len(cells))
    )
    R = np.concatenate(rewards).reshape(len(cells), len(choices), repeats).mean(2, dtype=float)
    available = votes >= votes.max(1, keepdims=True).clip(max=0)
    available[cells.find(data.state)] = choices.allowed(data.mask)
    return cells, MDP(P, R, task.gamma, available)
