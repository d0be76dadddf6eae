"""The pixel model's ignorance, for far less than the price of several pixel models."""

import torch
from torch import Tensor

from worldmodel.models.dynamics import DISAGREEMENT_WEIGHT

PRIOR = 1e-3


class Familiarity:
    """How far all the linear read-outs of some features that fit the data would disagree.

    That has a closed form, which depends on where the data lies and not on how noisy it is.
    """

    persists = ("center", "whitening", "usual")

    def __init__(self, features: int, device: str) -> None:
        self.center = torch.zeros(features, device=device)
        self.whitening, self.usual = torch.zeros(features, features, device=device), 1.0

    def fit(self, features: Tensor) -> None:
        """Half of the rows mark out the known ground. The rest show how far real steps stray."""
        known, others = features.chunk(2)
        variances, directions = torch.linalg.eigh(known.double().T.cov())
        widths = (variances + PRIOR * variances.mean() + 1e-12).sqrt()
        self.center, self.whitening = known.mean(0), (directions / widths).float()
        self.usual = self._spread(others).quantile(0.9).item() + 1e-6

    def _spread(self, features: Tensor) -> Tensor:
        return ((features - self.center) @ self.whitening).norm(dim=1)

    def doubt(self, features: Tensor) -> Tensor:
        return ((self._spread(features) / self.usual - 1) * DISAGREEMENT_WEIGHT).clamp(0, 2)
