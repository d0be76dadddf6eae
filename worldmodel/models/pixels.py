"""The neural world model for grids and pictures."""

from operator import itemgetter
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from worldmodel.core.acceleration import accelerated
from worldmodel.core.features import Features
from worldmodel.core.muon import Muon
from worldmodel.core.protocols import Prediction, Task
from worldmodel.core.sampling import draw_rows, gumbel_like
from worldmodel.core.senses import Sight
from worldmodel.core.transitions import Transitions
from worldmodel.models.familiarity import Familiarity
from worldmodel.models.painting import Bits, Shades
from worldmodel.models.pixel_network import OVERVIEW, PixelNetwork, Understanding
from worldmodel.models.pixel_outcomes import CHANCE, PixelOutcomes
from worldmodel.models.syllabus import Syllabus

UPDATES = 1.8
"""A round, for each unit of the real steps to the power of 0.6."""
RATE = 5e-3
DECAY = 0.05
PROBES = 1024
CELLS_AT_ONCE = 12_800
"""More would spill out of a CPU's cache."""


class Verdict(NamedTuple):
    losses: Tensor
    """(B,): the negative log-likelihood, up to a constant."""
    futures: Tensor
    """(B,): the value of the latent that best explains each step."""
    understanding: Understanding
    before: Tensor
    after: Tensor


class PixelModel:
    """A discrete latent picks one of a few futures, each a whole frame with its reward and ending.

    So cells never draw their luck apart, which would split or lose what moves. The latent has few
    enough values to sum over, and the model is fitted by its exact likelihood.
    """

    persists = ("sight", "network", "outcomes", "familiarity", "muon", "syllabus", "generator")
    input_size = OVERVIEW

    def __init__(self, task: Task) -> None:
        self.task, self.generator = task, task.generator("pixel model")
        self.sight, self.actions = Sight(task), Features.within_bounds(task.actions, task.device)
        self.planes = planes = self.sight.planes
        self.painter = Bits() if planes.frame.bits else Shades()
        self.outcomes = PixelOutcomes(task)
        self.network = PixelNetwork(
            (planes.rows, planes.columns, planes.size * (task.history.depth + 1)),
            context=task.actions.features + self.sight.context_size,
            painted=planes.size * self.painter.outputs,
            outcomes=self.outcomes.size,
            depth=1 if planes.patch == 1 else 2,
            generator=self.generator,
        )
        self._run = accelerated(self.network.__call__, task.device)
        self.familiarity = Familiarity(OVERVIEW, task.device)
        self.muon = Muon(*self.network.split_weights())
        self.syllabus = Syllabus(self.generator)
        cached = max(1, CELLS_AT_ONCE // (planes.rows * planes.columns))
        self._chunk = cached if task.device == "cpu" else 32 * cached

    def _understand(self, states: Tensor, actions: Tensor) -> tuple[Understanding, Tensor]:
        """Also returns the latest frame, as the painter takes it."""
        planes = self.planes(states)
        context = [self.actions(actions), self.sight.context(states)]
        understanding = self._run(planes.movedim(1, 3).flatten(3), torch.cat(context, 1))
        return understanding, _latest(planes)

    def _judge(self, steps: Transitions[Tensor]) -> Verdict:
        understanding, before = self._understand(steps.state, steps.action)
        cells, _, outcomes = understanding
        after = _latest(self.planes(self.task.history.latest(steps.next_state)))
        others = self.sight.others(steps.state), self.sight.others(steps.next_state)
        losses = self.painter.loss(self.network.paint(cells), before, after)
        losses = losses + self.outcomes.loss(outcomes, steps, *others)
        joint = outcomes[..., CHANCE].log_softmax(1) - losses
        return Verdict(-joint.logsumexp(1), joint.argmax(1), understanding, before, after)

    def _paint(self, understanding: Understanding, before: Tensor, futures: Tensor) -> Tensor:
        return self.painter.paint(self.network.paint(understanding.cells, futures), before)

    def _observe(self, states: Tensor, painted: Tensor, outcomes: Tensor) -> Tensor:
        planes, observations = self.planes, torch.empty_like(self.task.history.latest(states))
        cells = painted.view(len(states), -1, planes.rows, planes.columns).movedim(1, 3)
        observations[:, planes.frame.place] = planes.values(cells)
        if len(self.sight.other_columns):
            rest = self.outcomes.rest(outcomes, self.sight.others(states))
            observations[:, self.sight.other_columns] = rest.to(states.dtype)
        return observations

    def fit(self, data: Transitions[np.ndarray]) -> float:
        self.sight.fit(data.state)
        self.outcomes.calibrate(data)
        size, known = len(data.reward), len(self.syllabus)
        if size > known:
            new = data.map(itemgetter(slice(known, None)))
            self.syllabus.add(new, self._losses(new))
        real = self._prepare(data)
        updates = 20 + self.painter.practice * UPDATES * size**0.6
        self._train(real, round(self.task.effort * updates) + 1)
        probes = min(PROBES, 4 * size)
        rows = draw_rows(size, probes, self.generator)
        self.familiarity.fit(self.inputs(real.state[rows], real.action[rows]))
        return self._error(real)

    def _prepare(self, data: Transitions[np.ndarray]) -> Transitions[Tensor]:
        return data._replace(reward=self.outcomes.amounts(data)).map(self.task.tensor)

    def _train(self, real: Transitions[Tensor], updates: int) -> None:
        syllabus, drift = self.syllabus, self.painter.drift
        batch = syllabus.draw(real)
        for done in range(updates):
            others = (column[batch.rows] for column in real[1:])
            steps = Transitions(batch.states, *others)
            verdict = self._judge(steps)
            syllabus.note(batch, verdict.losses.detach())
            loss = (verdict.losses * batch.weights).mean()
            if drift:  # the model learns to mend its own frames, before their flaws can grow
                batch = syllabus.carry_on(real, batch, self._follow(steps, verdict), drift)
            else:
                batch = syllabus.draw(real)
            pace = min(1, (done + 1) / 10, 2 * (1 - done / updates))
            self.muon.descend(loss, RATE * pace, DECAY)

    @torch.no_grad()
    def _follow(self, steps: Transitions[Tensor], verdict: Verdict) -> Tensor:
        """The next states, with the model's best try at each frame in place of the real one."""
        painted = self._paint(verdict.understanding, verdict.before, verdict.futures)
        outcomes = _of_future(verdict.understanding.outcomes, verdict.futures)
        seen = self._observe(steps.state, painted, outcomes)
        return self.task.history.push(steps.state, steps.action, seen)

    @torch.no_grad()
    def _losses(self, data: Transitions[np.ndarray]) -> Tensor:
        real = self._prepare(data)
        chunks = torch.arange(len(data.reward), device=self.task.device).split(self._chunk)
        return torch.cat([self._judge(real.map(itemgetter(rows))).losses for rows in chunks])

    def losses(self, data: Transitions[np.ndarray]) -> np.ndarray:
        """How badly each transition is predicted."""
        return self._losses(data).cpu().numpy()

    @torch.no_grad()
    def _error(self, real: Transitions[Tensor]) -> float:
        """The likeliest frame's squared error, as a share of that of repeating the last one."""
        missed = moved = 0.0
        for rows in self.syllabus.unseen.split(self._chunk):
            *_, understanding, before, after = self._judge(real.map(itemgetter(rows)))
            likeliest = understanding.outcomes[..., CHANCE].argmax(1)
            missed += (self._paint(understanding, before, likeliest) - after).square().sum().item()
            moved += (before - after).square().sum().item()
        return missed / moved if moved else float(missed > 0)

    @torch.no_grad()
    def inputs(self, states: Tensor, actions: Tensor) -> Tensor:
        """(B, input_size): what the model makes of each state and action."""
        chunks = torch.arange(len(actions), device=actions.device).split(self._chunk)
        return torch.cat([self._understand(states[at], actions[at])[0].overview for at in chunks])

    @torch.no_grad()
    def step(self, states: Tensor, actions: Tensor, generator: torch.Generator) -> Prediction:
        understanding, before = self._understand(states, actions)
        chances = understanding.outcomes[..., CHANCE]
        futures = (chances + gumbel_like(chances, generator)).argmax(1)
        outcomes = _of_future(understanding.outcomes, futures)
        seen = self._observe(states, self._paint(understanding, before, futures), outcomes)
        doubt = self.familiarity.doubt(understanding.overview)
        return Prediction(seen, *self.outcomes.sample(outcomes, generator), doubt)


def _latest(planes: Tensor) -> Tensor:
    return planes[:, :1].movedim(4, 2).flatten(2)


def _of_future(outcomes: Tensor, futures: Tensor) -> Tensor:
    return outcomes.take_along_dim(futures[:, None, None], 1)[:, 0]
