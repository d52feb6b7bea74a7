"""Short OpenMP waits while other processes contend for the cores.

A thread of GNU OpenMP spins for milliseconds at each barrier. If another thread is preempted, that costs
one time slice for every operation. `GOMP_SPINCOUNT` is read only when PyTorch is loaded, but its
documentation also states that the runtime spins only 100 times while it has more threads than CPUs. So under
contention this module keeps idle thread teams alive. Unlike a lower thread count, that changes no result.
"""

import threading
import time
from pathlib import Path

import torch

# Linux only. The second field is the thread's total time on a run queue, in nanoseconds.
SCHEDULER_STATISTICS = Path("/proc/thread-self/schedstat")
# The logger's threads keep the main thread on a run queue for 2% of the time, and a busy process for 50%.
CHECK_INTERVAL_SECONDS, MIN_QUEUED_FRACTION = 0.05, 0.25
IDLE_TEAM_SECONDS = 2.0
# PyTorch uses one thread for each physical core, which can be two CPUs.
IDLE_TEAM_COUNT = 2
# PyTorch parallelises an operation on this many entries.
PARALLEL_ENTRY_COUNT = 2**16


class ContentionMonitor:
    """Measures how long the calling thread waits for a core."""

    def __init__(self) -> None:
        self._check_time = 0.0 if SCHEDULER_STATISTICS.exists() else float("inf")
        self._queued_seconds, self._deadline = 0.0, 0.0
        self._teams: list[threading.Thread] = []

    def check_contention(self) -> None:
        """Start or extend the idle teams if the thread waits too long. Most calls only read the clock."""
        now = time.monotonic()
        if (elapsed_seconds := now - self._check_time) < CHECK_INTERVAL_SECONDS:
            return
        queued_seconds = int(SCHEDULER_STATISTICS.read_text().split()[1]) / 1e9
        is_contended = queued_seconds - self._queued_seconds > MIN_QUEUED_FRACTION * elapsed_seconds
        self._check_time, self._queued_seconds = now, queued_seconds
        if is_contended and torch.get_num_threads() > 1:
            self._deadline = now + IDLE_TEAM_SECONDS
            self._teams = [team for team in self._teams if team.is_alive()]
            while len(self._teams) < IDLE_TEAM_COUNT:
                self._teams.append(
                    threading.Thread(target=self._keep_team_alive, name="idle OpenMP team", daemon=True)
                )
                self._teams[-1].start()

    def _keep_team_alive(self) -> None:
        torch.ones(PARALLEL_ENTRY_COUNT).neg_()  # creates this thread's team, which ends with the thread
        while (remaining := self._deadline - time.monotonic()) > 0:
            time.sleep(remaining)


check_contention = ContentionMonitor().check_contention
