"""Time the recurrence step against the memory bandwidth, and a layer while other processes use every core."""

import os
import subprocess
import sys
from argparse import Namespace
from contextlib import ExitStack
from functools import partial

import torch
from timing import format_table, measure_median_seconds, run_benchmark

from qufg_lightning.datamodules import generate_graph
from qufg_lightning.layers import QUFGConv
from qufg_lightning.ops.buffers import allocate_buffer
from qufg_lightning.spectral import Laplacian

# Far larger than the CPU cache.
COPIED_BYTES = 2**28
# It exits if the benchmark is killed.
BUSY_LOOP = "import time\nend = time.monotonic() + 120\nwhile time.monotonic() < end: pass"


def benchmark_step(arguments: Namespace) -> str:
    """One recurrence step, and a copy of a large tensor. Bytes read and bytes written both count."""
    like, rows = torch.empty(0), []
    source, target = (allocate_buffer(like, COPIED_BYTES // 4).zero_() for _ in range(2))
    for num_nodes, width in ((170_000, 64), (120_000, 48), (17_000, 64)):
        edge_index = generate_graph(num_nodes, 7 * num_nodes, 1, 40, skew=0.6).edge_index
        laplacian = Laplacian(edge_index, num_nodes)
        x, out = (allocate_buffer(like, num_nodes, width).normal_() for _ in range(2))
        workloads = {
            "step": partial(laplacian.apply_shifted, x, 2, [(-1.0, out)], out),
            "copy": partial(target.copy_, source),
        }
        step_seconds, copy_seconds = measure_median_seconds(workloads, 7, 1, 6, arguments.clock).values()
        bandwidth, entry_count = 2 * COPIED_BYTES / copy_seconds, edge_index.shape[1]
        # At least, each tensor is transferred once. At most, a row of x is read for every edge.
        other_bytes = 2 * out.nbytes + 8 * entry_count
        byte_counts = other_bytes + x.nbytes, other_bytes + entry_count * width * x.element_size()
        fractions = [count / step_seconds / bandwidth for count in byte_counts]
        rows.append([f"{num_nodes:,}", width, 1e3 * step_seconds, bandwidth / 1e9, *fractions])
    header = [
        "Nodes",
        "Channels",
        "Step, ms",
        "Copy, GB/s",
        "Minimum traffic / copy",
        "Gathered traffic / copy",
    ]
    return format_table(header, rows)


def benchmark_busy(arguments: Namespace) -> str:
    """The forward and backward pass of a per-node layer, with one busy process for each core."""
    default_thread_count, rows = torch.get_num_threads(), []

    def run_layer(layer: QUFGConv, x: torch.Tensor, laplacian: Laplacian, thread_count: int) -> None:
        torch.set_num_threads(thread_count)
        layer(x, laplacian).sum().backward()

    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, default_thread_count)
        for _ in range(os.cpu_count() or 1):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", BUSY_LOOP])).kill)
        for num_nodes in (2_700, 17_000, 120_000):
            data = generate_graph(num_nodes, 7 * num_nodes, 128, 40, skew=0.6)
            inputs = QUFGConv(128, 64, None, "node", num_nodes), data.x, Laplacian(data.edge_index, num_nodes)
            workloads = {
                str(count): partial(run_layer, *inputs, count) for count in (default_thread_count, 1)
            }
            seconds = measure_median_seconds(workloads, 7, 3 if num_nodes < 10**5 else 1, 2, arguments.clock)
            default_ms, single_ms = 1e3 * seconds[str(default_thread_count)], 1e3 * seconds["1"]
            rows.append([f"{num_nodes:,}", default_ms, single_ms, default_ms / single_ms])
    return format_table(["Nodes", "Default threads, ms", "One thread, ms", "Ratio"], rows)


if __name__ == "__main__":
    run_benchmark(__doc__, {"step": benchmark_step, "busy": benchmark_busy}, devices=["cpu"])
