"""How much training one round gives a network of the model."""

from typing import NamedTuple

from worldmodel.core.networks import MLP


class Lesson(NamedTuple):
    updates: int
    batch: int

    @classmethod
    def on(cls, transitions: int, effort: float) -> "Lesson":
        """Training carries on from the last round, so it need only grow with the data's root."""
        updates = round(effort * (100 + 12 * transitions**0.5)) + 1
        return cls(updates, min(max(transitions // 16, 64), 256))

    def rates(self, network: MLP) -> list[float]:
        """Step sizes that fall to nothing, so that each round ends on a settled fit."""
        return [0.5 / network.hidden * (1 - done / self.updates) for done in range(self.updates)]
