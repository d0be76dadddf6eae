import pytest
import torch

from worldmodel.core.muon import level


@pytest.mark.parametrize("shape", [(8, 30), (30, 8)])
def test_levelling_keeps_the_directions_and_evens_out_their_sizes(shape):
    matrix = 1e4 * torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    sizes = left.T @ level(matrix) @ right.T
    assert (sizes - sizes.diag().diag()).abs().max() < 1e-3
    assert 0.6 < sizes.diag().min() <= sizes.diag().max() < 1.25
