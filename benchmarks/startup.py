"""Time commands in a new process, and the library imports that they require.

python benchmarks/startup.py [--cpu-time]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial

from timing import describe_machine, format_table, measure_median_seconds, read_wall_clock

QUFG_ARGUMENTS = ["-m", "qufg_lightning"]
TRAINER_OPTIONS = ["--trainer.accelerator=cpu", "--trainer.default_root_dir=logs"]
CHECKPOINT_PATH = "logs/cora-qufg/version_0/best.ckpt"
COMMANDS = {
    'python -c "import torch"': ["-c", "import torch"],
    'python -c "import pytorch_lightning, torch_geometric"': [
        "-c",
        "import pytorch_lightning, torch_geometric",
    ],
    "qufg --help": [*QUFG_ARGUMENTS, "--help"],
    "qufg fit --config cora/qufg, one epoch": [
        *QUFG_ARGUMENTS,
        "fit",
        "--config=cora/qufg",
        "--trainer.max_epochs=1",
        *TRAINER_OPTIONS,
    ],
    "qufg fit --config cora/qufg": [*QUFG_ARGUMENTS, "fit", "--config=cora/qufg", *TRAINER_OPTIONS],
    "qufg test": [*QUFG_ARGUMENTS, "test", f"--ckpt_path={CHECKPOINT_PATH}", *TRAINER_OPTIONS],
}


def read_child_cpu_clock() -> float:
    """Return the user and system time of the finished child processes, in seconds."""
    times = os.times()
    return times.children_user + times.children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-time", action="store_true", help="measure CPU time, for a loaded machine")
    clock = read_child_cpu_clock if parser.parse_args().cpu_time else read_wall_clock
    with tempfile.TemporaryDirectory() as directory:
        run_process = partial(subprocess.run, cwd=directory, check=True, capture_output=True)
        workloads = {
            name: partial(run_process, [sys.executable, *command]) for name, command in COMMANDS.items()
        }
        seconds = measure_median_seconds(workloads, round_count=3, warmup_calls=0, clock=clock)
    import_seconds = next(iter(seconds.values()))
    rows = [[f"`{name}`", value, value / import_seconds] for name, value in seconds.items()]
    print(f"{describe_machine()}\n\n{format_table(['Command', 'Seconds', 'Ratio to import torch'], rows)}")


if __name__ == "__main__":
    main()
