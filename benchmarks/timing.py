"""Utilities of the benchmarks: timing, peak memory, Markdown tables and the command line."""

import argparse
import multiprocessing
import os
import platform
import resource
import statistics
import time
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import torch

from qufg_lightning import cli

type Clock = Callable[[], float]
type Workload = Callable[[], object]


def read_wall_clock() -> float:
    """Return the time in seconds, after synchronising with the GPU."""
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def measure_median_seconds(
    workloads: Mapping[str, Workload],
    round_count: int = 9,
    calls_per_round: int = 1,
    warmup_calls: int = 1,
    clock: Clock = read_wall_clock,
) -> dict[str, float]:
    """Measure the median time per call of each workload.

    The workloads are interleaved, so that a change in system load affects all of them equally.

    Args:
        workloads: Functions without arguments, by name.
        round_count: Number of timed rounds of each workload.
        calls_per_round: Number of calls in a round.
        warmup_calls: Number of untimed calls of each workload before the first round.
        clock: The time source. `time.process_time` is for single-threaded work on a loaded machine.

    Returns:
        Seconds per call, by workload name.
    """
    for workload in workloads.values():
        for _ in range(warmup_calls):
            workload()
    samples: dict[str, list[float]] = {name: [] for name in workloads}
    for _ in range(round_count):
        for name, workload in workloads.items():
            start_time = clock()
            for _ in range(calls_per_round):
                workload()
            samples[name].append((clock() - start_time) / calls_per_round)
    return {name: statistics.median(seconds) for name, seconds in samples.items()}


def measure_peak_megabytes(function: Callable[..., object], *args: Any) -> float:
    """Return the peak resident memory, including imports, of a new process that calls `function(*args)`.

    `function` must be importable by name.
    """
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_call_and_read_peak_megabytes, function, *args).result()


def _call_and_read_peak_megabytes(function: Callable[..., object], *args: Any) -> float:
    function(*args)
    if platform.system() != "Linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    # On Linux, ru_maxrss inherits the parent's peak and VmHWM does not.
    with Path("/proc/self/status").open() as status_file:
        return next(int(line.split()[1]) for line in status_file if line.startswith("VmHWM")) * 1024 / 1e6


def run_command(*arguments: str) -> None:
    """Run `qufg ARGUMENTS` in this process, and raise `RuntimeError` if it fails."""
    if exit_code := cli.main(arguments):
        raise RuntimeError(f"`qufg {' '.join(arguments)}` exited with code {exit_code}")


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Format a Markdown table. Floats have three significant digits, or no decimals from 1,000."""
    lines = [header, ["---"] * len(header), *([_format_cell(value) for value in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _format_cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def describe_machine(device: str = "cpu") -> str:
    """Return the hardware and the versions of torch and Python."""
    cpu_description = f"{os.cpu_count()} {platform.machine()} cores, {torch.get_num_threads()} threads"
    hardware = torch.cuda.get_device_name() if device == "cuda" else cpu_description
    return f"{hardware}, torch {torch.__version__}, Python {platform.python_version()}"


def run_benchmark(
    description: str | None,
    parts: Mapping[str, Callable[[argparse.Namespace], str]],
    devices: Sequence[str] = ("cpu", "cuda"),
    **option_defaults: Any,
) -> None:
    """Parse the command line, and print the table of each selected part below the part's docstring.

    Args:
        description: The text of `--help`.
        parts: Functions that return a table, by name. Each receives the parsed arguments, which include
            `device` and `clock`.
        devices: The choices of `--device`.
        **option_defaults: Further options with their defaults. A list takes one or more values, and a
            bool is a flag.
    """
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--device", choices=devices, default="cpu")
    parser.add_argument("--cpu-time", action="store_true", help="measure CPU time instead of wall-clock time")
    for name, default in option_defaults.items():
        if isinstance(default, bool):
            parser.add_argument(f"--{name}", action="store_true")
        elif isinstance(default, list):
            parser.add_argument(f"--{name}", nargs="+", type=type(default[0]), default=default)
        else:
            parser.add_argument(f"--{name}", type=type(default), default=default)
    arguments = parser.parse_args()
    arguments.clock = time.process_time if arguments.cpu_time else read_wall_clock
    warnings.filterwarnings("ignore", message="Sparse invariant checks")
    torch.manual_seed(0)
    print(describe_machine(arguments.device))
    for name in arguments.parts:
        print(f"\n{parts[name].__doc__}\n\n{parts[name](arguments)}", flush=True)
