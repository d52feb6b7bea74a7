from types import SimpleNamespace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from qufg_lightning.datamodules.mini_batches import MiniBatchLoader
from qufg_lightning.errors import InputError


def make_loader(example_count, batch_size, rank=0, num_ranks=1, epoch=0, shuffle=True):
    strategy = SimpleNamespace(broadcast=lambda value: value)
    trainer = SimpleNamespace(global_rank=rank, world_size=num_ranks, current_epoch=epoch, strategy=strategy)
    mask = torch.arange(2 * example_count) % 2 == 1
    return MiniBatchLoader(
        lambda indices: -indices, mask, 10 * torch.arange(2 * example_count), batch_size, trainer, shuffle
    )


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.integers(4, 60), st.integers(1, 20), st.integers(1, 4), st.booleans())
def test_ranks_partition_each_epoch(example_count, batch_size, num_ranks, shuffle):
    loaders = [
        make_loader(example_count, batch_size, rank, num_ranks, shuffle=shuffle) for rank in range(num_ranks)
    ]
    steps = list(zip(*loaders, strict=True))
    assert len(steps) == len(loaders[0])
    indices = torch.cat([shard.indices for step in steps for shard in step]).tolist()
    assert (sorted(indices) if shuffle else indices) == list(range(1, 2 * example_count, 2))
    for step in steps:
        assert all(torch.equal(shard.labels, -10 * shard.graph) and len(shard.labels) for shard in step)
        labels = torch.cat([shard.labels for shard in step]).double()
        assert len(labels) <= max(batch_size, 2 * num_ranks - 1)
        mean_over_ranks = sum(shard.weight * shard.labels.double().mean() for shard in step) / num_ranks
        assert mean_over_ranks == pytest.approx(labels.mean())


def test_order_depends_only_on_seed_and_epoch():
    def get_batch_indices(epoch):
        return [batch.indices.tolist() for batch in make_loader(30, 5, epoch=epoch)]

    first = get_batch_indices(0)
    torch.rand(3)
    assert get_batch_indices(0) == first != get_batch_indices(1)
    torch.manual_seed(1)
    assert get_batch_indices(0) != first


def test_invalid_batch_size_and_rank_count_raise():
    with pytest.raises(InputError, match="batch_size must be at least 1"):
        make_loader(5, 0)
    with pytest.raises(InputError, match="2 examples, too few to divide among 3"):
        make_loader(2, 8, num_ranks=3)
