"""Mini-batches of nodes or graphs, sharded across the ranks of a run."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor

from qufg_lightning.data.mini_batch import MiniBatch
from qufg_lightning.errors import require, validate_count
from qufg_lightning.utils.hashing import compute_digest

MAX_BATCH_SIZE = 100_000_000


class MiniBatchLoader:
    """A loader that yields each index once per epoch, in batches of nearly equal size.

    Each batch is sharded across the ranks, so the steps do not depend on the number of ranks. Unlike
    `DistributedSampler`, it does not pad the shards with repeated indices.

    Args:
        collate: Builds the network's input from indices.
        mask: Selects the nodes or graphs to load.
        labels: The labels of all nodes or graphs.
        batch_size: The maximum number of indices per step, over all ranks together. It is exceeded only
            if a rank would otherwise receive none.
        trainer: Provides the rank and the epoch.
        shuffle: Draw a new order for each epoch from the run's seed.
    """

    def __init__(
        self,
        collate: Callable[[Tensor], Any],
        mask: Tensor,
        labels: Tensor,
        batch_size: int,
        trainer: pl.Trainer | None = None,
        shuffle: bool = False,
    ) -> None:
        validate_count("batch_size", batch_size)
        self.collate, self.labels, self.trainer = collate, labels, trainer
        self.indices = mask.nonzero().flatten()
        self.rank, self.num_ranks = (trainer.global_rank, trainer.world_size) if trainer else (0, 1)
        example_count = len(self.indices)
        require(
            example_count >= self.num_ranks,
            f"a subset of the split has {example_count} examples, "
            f"too few to divide among {self.num_ranks} processes",
        )
        self.num_batches = min(math.ceil(example_count / batch_size), example_count // self.num_ranks)
        self.seed = None
        if shuffle:
            self.seed = trainer.strategy.broadcast(torch.initial_seed()) if trainer else torch.initial_seed()

    def __len__(self) -> int:
        return self.num_batches

    def __iter__(self) -> Iterator[MiniBatch]:
        indices = self.indices
        if self.seed is not None:
            epoch = self.trainer.current_epoch if self.trainer else 0
            generator = torch.Generator().manual_seed(int(compute_digest(self.seed, epoch)[:15], 16))
            indices = indices[torch.randperm(len(indices), generator=generator)]
        for batch in indices.tensor_split(self.num_batches):
            # Sorted indices make the reads of a memory-mapped file sequential.
            shard = batch.tensor_split(self.num_ranks)[self.rank].sort().values
            weight = len(shard) * self.num_ranks / len(batch)
            yield MiniBatch(self.collate(shard), shard, self.labels[shard], weight)
