"""A pool of long-lived training processes. Scheduling, pruning and storage stay in the parent process."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Any

import torch

from qufg_lightning.config.options import Options
from qufg_lightning.experiments.execution.jobs import Job, JobRunner, Outcome, Task, select_strategy
from qufg_lightning.utils.startup import call_function


@dataclass
class _Assignment:
    task: Task
    job: Job
    should_prune: Any
    is_retry: bool = False


class WorkerPool:
    """Trains jobs in parallel, and divides the CPU cores and GPUs among them.

    If a worker exits during a job, the job is retried once in a new worker.

    Args:
        worker_count: Number of concurrent jobs. A single worker on one device trains in this process.
        job_options: The options of the jobs, which determine the number of devices per worker.
    """

    def __init__(self, worker_count: int, job_options: Sequence[Options]) -> None:
        self.worker_count = worker_count
        is_distributed = {select_strategy(options) for options in job_options} != {"auto"}
        self._local_runner = JobRunner() if worker_count == 1 and not is_distributed else None
        device_count = max(options.num_devices for options in job_options)
        self._thread_count = max(1, torch.get_num_threads() // (worker_count * device_count))
        # Explicit device indices must not be remapped.
        can_remap = all(str(options.config.trainer.devices).isdigit() for options in job_options)
        self._gpu_stride = device_count if can_remap else 0
        self._workers: dict[int, tuple[Any, Connection]] = {}
        self._assignments: dict[int, _Assignment] = {}

    def close(self) -> None:
        """Kill the workers and close the unfinished tasks."""
        for index in list(self._workers):
            self._stop_worker(index)
        for assignment in self._assignments.values():
            assignment.task.close()

    def run_tasks(self, tasks: Iterable[Task]) -> None:
        """Run each of `tasks` to completion."""
        pending = iter(tasks)
        for index in range(self.worker_count):
            self._assign_job(index, _start_next_task(pending))
        while self._assignments:
            for index in self._wait_for_workers():
                if outcome := self._receive_outcome(index):
                    task = self._assignments.pop(index).task
                    self._assign_job(index, _resume_task(task, outcome) or _start_next_task(pending))

    def _assign_job(self, index: int, assignment: _Assignment | None) -> None:
        if assignment is None:
            return
        self._assignments[index] = assignment
        if self._local_runner is None:
            if index not in self._workers:
                self._start_worker(index)
            self._send_message(index, assignment.job)

    def _wait_for_workers(self) -> list[int]:
        """Block until busy workers send a message or exit, and return their indices."""
        if self._local_runner:
            return [0]
        indices: dict[Any, int] = {}
        for index in self._assignments:
            process, connection = self._workers[index]
            indices |= {process.sentinel: index, connection: index}
        return sorted({indices[handle] for handle in wait(list(indices))})

    def _receive_outcome(self, index: int) -> Outcome | None:
        """Handle a worker's message or exit. Return None while its job is unfinished."""
        assignment, message = self._assignments[index], None
        if self._local_runner:
            return self._local_runner.run_job(assignment.job, assignment.should_prune)
        process, connection = self._workers[index]
        with suppress(EOFError, ConnectionError):
            message = connection.recv() if connection.poll() else None
        if isinstance(message, OSError):
            raise message
        if isinstance(message, Outcome):
            return message
        if message is not None:
            self._send_message(index, assignment.should_prune(*message))
            return None
        self._stop_worker(index)
        if assignment.is_retry:
            hint = "If memory ran out, reduce --workers."
            return Outcome(error=f"the worker exited with code {process.exitcode} after one retry. {hint}")
        assignment.is_retry = True
        self._assign_job(index, assignment)
        return None

    def _send_message(self, index: int, message: Any) -> None:
        with suppress(ConnectionError):  # `_wait_for_workers` detects that the worker exited
            self._workers[index][1].send(message)

    def _start_worker(self, index: int) -> None:
        context = multiprocessing.get_context("spawn")  # a fork hangs after multithreaded torch operations
        parent_connection, child_connection = context.Pipe()
        gpus = rotate_visible_gpus(index * self._gpu_stride)
        arguments = (f"{__name__}:{_run_worker.__name__}", child_connection, self._thread_count, gpus)
        process = context.Process(target=call_function, args=arguments)
        process.start()
        child_connection.close()
        self._workers[index] = process, parent_connection

    def _stop_worker(self, index: int) -> None:
        process, connection = self._workers.pop(index)
        process.kill()
        process.join()
        connection.close()


def rotate_visible_gpus(offset: int) -> str | None:
    """Return `CUDA_VISIBLE_DEVICES` rotated left by `offset`, or None if there are fewer than two GPUs."""
    gpu_count = torch.cuda.device_count()
    if gpu_count < 2:
        return None
    names = (os.environ.get("CUDA_VISIBLE_DEVICES") or ",".join(map(str, range(gpu_count)))).split(",")
    return ",".join(names[(offset + index) % gpu_count] for index in range(gpu_count))


def _resume_task(task: Task, outcome: Any) -> _Assignment | None:
    try:
        return _Assignment(task, *task.send(outcome))
    except StopIteration:
        return None


def _start_next_task(tasks: Iterator[Task]) -> _Assignment | None:
    """Return the first job of the next task that yields one."""
    return next(filter(None, (_resume_task(task, None) for task in tasks)), None)


def _run_worker(connection: Connection, thread_count: int, gpus: str | None) -> None:
    # The parent handles SIGINT. DDP ranks would inherit SIG_IGN, and they must remain interruptible.
    signal.signal(signal.SIGINT, lambda *_: None)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    torch.set_num_threads(thread_count)
    os.environ["OMP_NUM_THREADS"] = str(thread_count)
    if gpus:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpus
    runner = JobRunner()
    with suppress(EOFError, ConnectionError):
        while job := connection.recv():
            try:
                connection.send(runner.run_job(job, partial(_query_pruner, connection)))
            except OSError as error:
                connection.send(error)


def _query_pruner(connection: Connection, epoch_count: int, score: float) -> bool:
    connection.send((epoch_count, score))
    return connection.recv()


def _exit_with_parent() -> None:
    multiprocessing.parent_process().join()  # type: ignore[union-attr]
    os._exit(1)
