"""Monte Carlo tree search over many trees at once, for one player or two."""

from worldmodel.search.gumbel import Found, search
from worldmodel.search.world import Judgement, Steps, World

__all__ = ["Found", "Judgement", "Steps", "World", "search"]
