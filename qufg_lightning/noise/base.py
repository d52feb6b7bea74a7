"""The base class of all corruptions, and their sampling functions."""

import copy
from abc import abstractmethod
from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from qufg_lightning.data.direction import reconcile_direction
from qufg_lightning.errors import require
from qufg_lightning.ops.buffers import allocate_buffer
from qufg_lightning.utils.hashing import compute_digest
from qufg_lightning.utils.memory import require_memory

EDGE_ATTRIBUTES = ("edge_index", "edge_weight", "directed_edge_index", "directed_edge_weight")


class Noise(BaseTransform):
    """A seeded corruption of a graph, sampled once before training. A subclass implements `corrupt`.

    The generator is seeded by `seed` and the class attribute `seed_key`, so different classes with the
    same `seed` are independent. `seed_key` is not inherited and defaults to the class name.

    Args:
        seed: The seed of this noise, which is independent of the model's seed.
        test_only: Apply the noise for testing and prediction, but not for training and validation.
    """

    def __init__(self, seed: int = 0, test_only: bool = False) -> None:
        self.seed = seed
        self.test_only = test_only

    @abstractmethod
    def corrupt(self, data: Data, generator: torch.Generator) -> Data:
        """Apply the corruption.

        Args:
            data: A shallow copy of the graph. Assign new tensors to it; do not modify tensors in place.
            generator: The only source of randomness to use.

        Returns:
            The corrupted `data`.
        """

    def forward(self, data: Data) -> Data:
        """Seed a generator and call `corrupt`.

        If that replaces only the symmetrised edges of a directed graph, the directed edges are updated too.

        Args:
            data: A shallow copy of the graph, which `__call__` creates.

        Returns:
            The corrupted graph.
        """
        require(
            isinstance(data, Data),
            f"data must be a PyG Data object, got {type(data).__name__}. For a typed graph, add the noise to "
            "the noise list of a data module.",
        )
        seed_key = vars(type(self)).get("seed_key", type(self).__name__)
        seed = int(compute_digest(seed_key, self.seed)[:15], 16)
        generator, original = torch.Generator().manual_seed(seed), copy.copy(data)
        data = self.corrupt(data, generator)
        if "directed_edge_index" not in original:
            return data
        changed_names = {name for name in EDGE_ATTRIBUTES if data.get(name) is not original.get(name)}
        if changed_names and changed_names <= {"edge_index", "edge_weight"}:
            reconcile_direction(data, generator)
        return data

    def with_repeat(self, repeat: int) -> Self:
        """Derive the noise of a repeated run.

        Args:
            repeat: The offset to add to `seed`.

        Returns:
            A copy with the offset seed.
        """
        noise = copy.copy(self)
        noise.seed += repeat
        return noise

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in vars(self).items())})"


def sample_like(x: Tensor, sampler: Callable[..., Tensor], generator: torch.Generator) -> Tensor:
    """Return float32 samples in the shape of `x` from `sampler`, such as `torch.rand`."""
    require_memory(4 * x.numel(), f"noise for features of shape {list(x.shape)}", "Use fewer features.")
    buffer = allocate_buffer(torch.empty(0, dtype=torch.float32), *x.shape)
    return sampler(x.shape, generator=generator, out=buffer)


def sample_indices(size: int, fraction: float, generator: torch.Generator) -> Tensor:
    """Return `round(fraction * size)` distinct indices below `size`. A larger fraction gives a superset."""
    return torch.randperm(size, generator=generator)[: round(fraction * size)]
