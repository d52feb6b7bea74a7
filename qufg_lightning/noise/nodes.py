"""Poisoned and missing node features."""

import copy
from typing import Literal, get_args

import torch
from torch_geometric.data import Data

from qufg_lightning.errors import require, validate_choice, validate_fraction
from qufg_lightning.noise.base import Noise, sample_indices, sample_like
from qufg_lightning.ops.buffers import allocate_buffer
from qufg_lightning.utils.memory import require_memory

Fill = Literal["zero", "mean"]


class PoisonedNodes(Noise):
    """Corrupt the features of a fraction of the nodes.

    Args:
        rate: The fraction of nodes.
        noise: The feature noise for those nodes, sampled with this noise's seed. By default each feature
            is copied from a random node, which preserves its marginal distribution.
        seed: The seed of this noise.
        test_only: Apply the noise only for testing and prediction.
    """

    seed_key = "PoisonedNodes"

    def __init__(
        self, rate: float, noise: Noise | None = None, seed: int = 0, test_only: bool = False
    ) -> None:
        super().__init__(seed, test_only)
        validate_fraction("PoisonedNodes rate", rate)
        require(
            noise is None or (noise.seed, noise.test_only) == (0, False),
            "set seed and test_only on PoisonedNodes, not on the noise inside it",
        )
        self.rate = rate
        self.noise = noise

    def corrupt(self, data: Data, generator: torch.Generator) -> Data:
        nodes = sample_indices(len(data.x), self.rate, generator)
        if self.noise is None:
            # An int64 index and a value for each replaced entry, and a copy of the features.
            num_bytes = 12 * len(nodes) * data.x.shape[1] + data.x.nbytes
            require_memory(num_bytes, f"poisoning {len(nodes):,} nodes", f"Reduce `rate` (got {self.rate}).")
            source_nodes = torch.randint(len(data.x), (len(nodes), data.x.shape[1]), generator=generator)
            rows = data.x.gather(0, source_nodes)
        else:
            noisy = self.noise.corrupt(copy.copy(data), generator)
            require(
                noisy.x is not data.x,
                f"PoisonedNodes requires a noise on the features, got {type(self.noise).__name__}",
            )
            rows = noisy.x[nodes]
        data.x = allocate_buffer(rows, *data.x.shape).copy_(data.x).index_copy_(0, nodes, rows)
        return data


class MissingFeatures(Noise):
    """Remove feature values and impute them.

    Args:
        rate: The probability that an entry is removed, or the fraction of nodes with `whole_nodes`.
        whole_nodes: Remove all features of the selected nodes.
        fill: Impute "zero", or the "mean" of the feature's remaining values.
        seed: The seed of this noise.
        test_only: Apply the noise only for testing and prediction.
    """

    seed_key = "MissingFeatures"

    def __init__(
        self,
        rate: float,
        whole_nodes: bool = False,
        fill: Fill = "zero",
        seed: int = 0,
        test_only: bool = False,
    ) -> None:
        super().__init__(seed, test_only)
        validate_fraction("MissingFeatures rate", rate)
        validate_choice("fill", fill, get_args(Fill))
        self.rate = rate
        self.whole_nodes = whole_nodes
        self.fill = fill

    def corrupt(self, data: Data, generator: torch.Generator) -> Data:
        if self.whole_nodes:
            missing_mask = torch.zeros(len(data.x), 1, dtype=torch.bool)
            missing_mask[sample_indices(len(data.x), self.rate, generator)] = True
        else:
            missing_mask = sample_like(data.x, torch.rand, generator) < self.rate
        x = allocate_buffer(data.x, *data.x.shape).copy_(data.x).masked_fill_(missing_mask, 0)
        if self.fill == "mean":
            x = x.where(~missing_mask, x.sum(0) / (~missing_mask).sum(0).clamp(min=1))
        data.x = x
        return data
