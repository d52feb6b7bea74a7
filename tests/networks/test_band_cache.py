import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch

from qufg_lightning.data import Graph
from qufg_lightning.errors import InputError
from qufg_lightning.networks import band_cache
from qufg_lightning.networks.band_cache import BandCache
from qufg_lightning.noise import Gaussian
from qufg_lightning.spectral import ChebyshevFramelet, ExactFramelet, Haar, Linear
from tests.toy import ToyData
from tests.toy_typed import ToyTypedData

FRAMELET = ChebyshevFramelet(Linear(), degree=8)
NODES = torch.tensor([29, 3, 3, 0, 17])


@pytest.fixture(autouse=True)
def written_files(tmp_path, monkeypatch):
    """The block files written to an empty cache that has 4 channels per block."""
    files, write_block = [], band_cache._write_block
    monkeypatch.setenv("QUFG_CACHE", str(tmp_path))
    monkeypatch.setattr(band_cache, "BLOCK_BYTES", 4 * (2 + 5) * 30 * 4)
    monkeypatch.setattr(band_cache, "ROWS_PER_WRITE", 7)
    monkeypatch.setattr(band_cache, "_write_block", lambda *args: (files.append(args[0]), write_block(*args)))
    return files


@pytest.mark.parametrize("block_bytes", [1, 4_500, 2**30])
@pytest.mark.parametrize("data", [ToyData, ToyTypedData])
def test_rows_match_exact_transform(data, block_bytes, monkeypatch):
    monkeypatch.setattr(band_cache, "BLOCK_BYTES", block_bytes)
    graph = data().train_graph
    exact = torch.stack(
        [ExactFramelet(Linear()).decompose(graph.x, operator) for operator in graph.operators]
    )
    rows = BandCache(graph, FRAMELET).rows(NODES)
    torch.testing.assert_close(rows, exact.permute(2, 0, 1, 3)[NODES], atol=1e-4, rtol=0)


@pytest.mark.parametrize("num_levels", [1, 3, 4])
def test_block_width_is_multiple_of_cache_line(num_levels, written_files, monkeypatch):
    framelet = ChebyshevFramelet(Linear(), num_levels, degree=3)
    copies = framelet.num_bands + max(2, num_levels)
    monkeypatch.setattr(band_cache, "BLOCK_BYTES", 20 * copies * 30 * 4)
    graph = Graph(torch.randn(30, 37), ToyData().train_graph.edge_index)
    rows = BandCache(graph, framelet).rows(NODES)
    assert [file.stem for file in written_files] == [
        f"path0-channels{span}" for span in ("0-16", "16-32", "32-37")
    ]
    torch.testing.assert_close(
        rows[:, 0], framelet.decompose(graph.x, graph.laplacian).transpose(0, 1)[NODES]
    )


def test_key_depends_on_inputs_except_labels(written_files):
    graph = ToyData().train_graph
    x, edges = graph.x, graph.edge_index
    first = BandCache(graph, FRAMELET)
    assert (
        BandCache(Graph(x.clone(), edges), ChebyshevFramelet(Linear(), degree=8)).directory == first.directory
    )
    assert len(written_files) == 3
    others = [
        BandCache(Graph(2 * x, edges), FRAMELET),
        BandCache(Graph(x, edges[:, 5:]), FRAMELET),
        BandCache(Graph(x, edges, edges.sum(0).float()), FRAMELET),
        *(BandCache(ToyData(noise=[Gaussian(1.0)], repeat=r).train_graph, FRAMELET) for r in (0, 1)),
        *(BandCache(ToyTypedData(binary_paths=binary).train_graph, FRAMELET) for binary in (False, True)),
        BandCache(graph, ChebyshevFramelet(Haar(), degree=8)),
        BandCache(graph, ChebyshevFramelet(Linear(), degree=8, dilation=3.0)),
        BandCache(graph, FRAMELET, self_loops=True),
    ]
    assert len({cache.directory for cache in (first, *others)}) == 1 + len(others)


CORRUPTIONS = {
    "truncated": lambda data, other_data: data[:100],
    "zeroed_start": lambda data, other_data: bytes(16) + data[16:],
    "zeroed_end": lambda data, other_data: data[:-24] + bytes(16) + data[-8:],
    "zeroed_checksum": lambda data, other_data: data[:-8] + bytes(8),
    "other_block": lambda data, other_data: other_data,
}


@pytest.mark.parametrize("corrupt", CORRUPTIONS.values(), ids=CORRUPTIONS)
def test_only_corrupted_block_is_recomputed(written_files, corrupt):
    graph = ToyData().train_graph
    expected = BandCache(graph, FRAMELET).rows(NODES)
    os.utime(written_files[1], (0, 0))  # so that the corruption changes the timestamp at any clock resolution
    BandCache(graph, FRAMELET)
    written_files[1].write_bytes(corrupt(written_files[1].read_bytes(), written_files[0].read_bytes()))
    assert torch.equal(BandCache(graph, FRAMELET).rows(NODES), expected)
    assert written_files[3:] == [written_files[1]]


def test_unchanged_blocks_are_verified_once():
    graph = ToyData().train_graph
    band_cache._verify_checksum.cache_clear()
    for _ in range(4):
        BandCache(graph, FRAMELET)
    assert band_cache._verify_checksum.cache_info().misses == 3


def test_concurrent_access_computes_once(written_files):
    graph = ToyData().train_graph
    with ThreadPoolExecutor(3) as pool:
        rows = list(pool.map(lambda _: BandCache(graph, FRAMELET).rows(NODES), range(3)))
    assert len(written_files) == 3
    assert torch.equal(rows[0], rows[2])


def test_least_recently_used_entry_is_evicted(monkeypatch):
    monkeypatch.setenv("QUFG_BANDS_GB", str(2.5 * 30 * 12 * 5 * 4 / 1e9))
    graphs = [ToyData(graph_seed=seed).train_graph for seed in range(3)]
    caches = [BandCache(graph, FRAMELET) for graph in graphs[:2]]
    expected = caches[1].rows(NODES)
    for timestamp, cache in enumerate(caches):
        os.utime(cache.directory, (timestamp, timestamp))
    BandCache(graphs[0], FRAMELET)
    caches.append(BandCache(graphs[2], FRAMELET))
    assert [cache.directory.exists() for cache in caches] == [True, False, True]
    assert torch.equal(caches[1].rows(NODES), expected)


def test_insufficient_disk_space_raises_before_computation(monkeypatch, written_files):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    with pytest.raises(InputError, match=r"need 7.2e-06 GB .* QUFG_CACHE"):
        BandCache(ToyData().train_graph, FRAMELET)
    assert not written_files


def test_failed_write_leaves_no_file(monkeypatch, written_files):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(InputError, match=r"No space left on device.*QUFG_CACHE"):
        BandCache(ToyData().train_graph, FRAMELET)
    assert not list(written_files[0].parent.iterdir())
