"""The framelet bands of a graph's features, cached on disk and read by row."""

import copy
import logging
import os
import shutil
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import xxhash
from filelock import FileLock, Timeout
from torch import Tensor

from qufg_lightning.data import Graph, TypedGraph
from qufg_lightning.errors import InputError, require
from qufg_lightning.ops.buffers import CACHE_LINE_BYTES
from qufg_lightning.ops.chebyshev import apply_filters_streaming
from qufg_lightning.ops.sparse import get_product_dtype
from qufg_lightning.spectral import ChebyshevFramelet, GraphOperator
from qufg_lightning.utils.cache import get_cache_directory
from qufg_lightning.utils.files import write_atomically
from qufg_lightning.utils.hashing import compute_digest

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
# The memory budget for the Chebyshev terms and the bands of one block of channels.
BLOCK_BYTES = 2**31
ROWS_PER_WRITE = 2**14
CHECKSUM_BYTES = 8
MIN_LOGGED_BYTES = 10**9
DEFAULT_LIMIT_GB = 20.0
DISK_FULL_HINT = "Free disk space, or set QUFG_CACHE to another directory."


class Block(NamedTuple):
    """A file with a range of channels of every band of one meta-path."""

    file: Path
    meta_path: int
    channels: slice
    shape: tuple[int, int, int]
    num_bytes: int


class BandCache:
    """The bands of `graph.x` along each meta-path, in memory-mapped files under `$QUFG_CACHE/bands`.

    The name of the entry's directory is a hash of the features, the edges and the transform. Each block of
    channels is one file, written atomically: an array `[nodes, bands, channels]` followed by its XXH3
    checksum. Only missing or corrupted blocks are computed.

    Args:
        graph: An untyped or typed graph.
        framelet: The transform.
        self_loops: Add self-loops to the graph of each meta-path.
    """

    def __init__(self, graph: Graph, framelet: ChebyshevFramelet, self_loops: bool = False) -> None:
        x = graph.x.detach()
        if isinstance(graph, TypedGraph):
            edges: list[Any] = [graph.typed_edges.compute_fingerprint()]
        else:
            edges = [graph.edge_index, graph.edge_weight]
        key = compute_digest(FORMAT_VERSION, x, *edges, compute_transform_key(framelet, self_loops))
        self.directory = get_cache_directory("bands") / key
        self.shape = (len(graph.meta_paths), framelet.num_bands, x.shape[1])
        self._dtype = x[:0].cpu().numpy().dtype
        blocks = _plan_blocks(self.directory, graph, framelet)
        with FileLock(self.directory.with_suffix(".lock")):
            self.directory.mkdir(exist_ok=True)
            os.utime(self.directory)  # eviction orders the entries by modification time
            if missing_blocks := _find_missing_blocks(self.directory, blocks):
                _evict_entries(self.directory, sum(block.num_bytes for block in missing_blocks))
                # A copy of the graph does not keep the operators in the original's cache.
                operators = copy.copy(graph).get_operators(self_loops=self_loops)
                for block in missing_blocks:
                    _write_block(block.file, framelet, x[:, block.channels], operators[block.meta_path])
            self._memory_maps = [
                (block, np.memmap(block.file, self._dtype, "r", shape=block.shape)) for block in blocks
            ]

    def rows(self, nodes: Tensor) -> Tensor:
        """Read the bands of the given nodes.

        Args:
            nodes: The node indices, `[nodes]`.

        Returns:
            The bands on the CPU, `[nodes, meta-paths, bands, channels]`.
        """
        index = nodes.cpu().numpy()
        if len(self._memory_maps) == 1:
            return torch.from_numpy(self._memory_maps[0][1].take(index, axis=0))[:, None]
        rows = np.empty((len(index), *self.shape), self._dtype)
        for block, values in self._memory_maps:
            rows[:, block.meta_path, :, block.channels] = values.take(index, axis=0)
        return torch.from_numpy(rows)


def compute_transform_key(framelet: ChebyshevFramelet, self_loops: bool) -> str:
    """Hash the transform's coefficients, so that equivalent banks and options have the same key."""
    return compute_digest(framelet.compute_coefficients(torch.empty(0, dtype=torch.float64)), self_loops)


def _count_buffered_terms(framelet: ChebyshevFramelet) -> int:
    """Return the number of Chebyshev terms to buffer: more are faster, but reduce the channels per block."""
    return max(2, framelet.num_bands // 2)


def _plan_blocks(directory: Path, graph: Graph, framelet: ChebyshevFramelet) -> list[Block]:
    channel_bytes, num_channels = graph.num_nodes * graph.x.element_size(), graph.x.shape[1]
    width = max(1, BLOCK_BYTES // ((_count_buffered_terms(framelet) + framelet.num_bands) * channel_bytes))
    # On a large graph, the cost of a sparse product is proportional to the cache lines that it reads.
    line_width = CACHE_LINE_BYTES // graph.x.element_size()
    if line_width < width < num_channels:
        width -= width % line_width
    bounds = [*range(0, num_channels, width), num_channels]
    return [
        Block(
            directory / f"path{meta_path}-channels{start}-{stop}.bin",
            meta_path,
            slice(start, stop),
            (graph.num_nodes, framelet.num_bands, stop - start),
            framelet.num_bands * (stop - start) * channel_bytes,
        )
        for meta_path in range(len(graph.meta_paths))
        for start, stop in pairwise(bounds)
    ]


def _find_missing_blocks(directory: Path, blocks: list[Block]) -> list[Block]:
    """Delete the temporary and corrupted files in `directory`, and return the blocks that have no file."""
    expected_sizes = {block.file: block.num_bytes + CHECKSUM_BYTES for block in blocks}
    for file in list(directory.iterdir()):
        stat = file.stat()
        version = (stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns)
        if stat.st_size != expected_sizes.get(file) or not _verify_checksum(file, version):
            file.unlink()
    return [block for block in blocks if not block.file.exists()]


def _create_hasher(path: Path) -> xxhash.xxh3_64:
    """Hash the entry key and the block name first, so that another block's data fails verification."""
    return xxhash.xxh3_64(f"{path.parent.name}/{path.name}".encode())


@lru_cache(maxsize=4096)
def _verify_checksum(path: Path, version: tuple[int, ...]) -> bool:
    """Compare a block's data with its trailing checksum, once per process and `version` of the file."""
    content, hasher = np.memmap(path, mode="r").data, _create_hasher(path)
    hasher.update(content[:-CHECKSUM_BYTES])
    return content[-CHECKSUM_BYTES:] == hasher.digest()


@torch.no_grad()
def _write_block(path: Path, framelet: ChebyshevFramelet, x: Tensor, operator: GraphOperator) -> None:
    signal = x.to(get_product_dtype(x.dtype))
    coefficients = framelet.compute_coefficients(signal)
    bands = apply_filters_streaming(signal, operator, coefficients, _count_buffered_terms(framelet))
    hasher = _create_hasher(path)
    try:
        # Not through a memory map, which raises SIGBUS instead of OSError on a full disk.
        with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
            for rows in bands.transpose(0, 1).split(ROWS_PER_WRITE):
                data = rows.to(x.dtype).contiguous().cpu().numpy().data
                hasher.update(data)
                file.write(data)
            file.write(hasher.digest())
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise InputError(f"cannot write to {path.parent}: {error.strerror}. {DISK_FULL_HINT}") from error


def _evict_entries(directory: Path, required_bytes: int) -> None:
    """Delete the least recently used other entries until `required_bytes` fits within the size limit."""
    entries = {}
    for entry in directory.parent.iterdir():
        with suppress(FileNotFoundError, NotADirectoryError):  # a lock file, or deleted concurrently
            entries[entry] = (entry.stat().st_mtime, sum(file.stat().st_size for file in entry.iterdir()))
    excess_bytes = required_bytes + sum(size for _, size in entries.values()) - _read_limit_bytes()
    for entry in sorted(entries.keys() - {directory}, key=entries.__getitem__):
        if excess_bytes > 0:
            # Processes that have mapped these files can still read them.
            with suppress(Timeout), FileLock(entry.with_suffix(".lock"), timeout=0):
                shutil.rmtree(entry, ignore_errors=True)
                excess_bytes -= entries[entry][1]
    free_bytes = shutil.disk_usage(directory).free
    require(
        required_bytes <= free_bytes,
        f"the framelet bands need {required_bytes / 1e9:.3g} GB in {directory.parent}, but the disk has "
        f"{free_bytes / 1e9:.3g} GB free. {DISK_FULL_HINT}",
    )
    if required_bytes >= MIN_LOGGED_BYTES:
        log.info("Computing %.1f GB of framelet bands in %s", required_bytes / 1e9, directory)


def _read_limit_bytes() -> float:
    text = os.environ.get("QUFG_BANDS_GB") or DEFAULT_LIMIT_GB
    try:
        return float(text) * 1e9
    except ValueError:
        raise InputError(f"QUFG_BANDS_GB must be a number of gigabytes, got {text!r}") from None
