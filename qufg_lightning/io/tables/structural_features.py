"""Features derived from the graph structure, for nodes without features."""

import math

import numpy as np
import torch
from torch import Tensor

from qufg_lightning.spectral import GraphOperator, apply_chebyshev_filter, series

FEATURE_COUNT, BLOCK_SIZE = 256, 32
DEGREE, DIFFUSION_TIME = 8, 6.0


def compute_structural_features(hashes: np.ndarray, operator: GraphOperator) -> Tensor:
    """Diffuse random signs over the graph with a heat kernel (as in FastRP, Chen et al. 2019).

    The signs are a function of the id `hashes`, so they do not change when nodes are added or reordered.
    """
    coefficients = series.project_function(lambda point: torch.exp(-DIFFUSION_TIME * (point + 1)), DEGREE)
    x = torch.empty(len(hashes), FEATURE_COUNT)
    for index, block in enumerate(x.split(BLOCK_SIZE, dim=1)):
        bits = _mix_bits(hashes + np.uint64(index)).astype("<u4")
        signs = torch.from_numpy(np.unpackbits(bits.view(np.uint8).reshape(-1, 4), axis=1)) * 2.0 - 1
        block.copy_(apply_chebyshev_filter(signs, operator, coefficients))
    return torch.nn.functional.normalize(x, dim=1).mul_(math.sqrt(FEATURE_COUNT))


def _mix_bits(state: np.ndarray) -> np.ndarray:
    """Apply SplitMix64's output function (Steele et al. 2014)."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))
