"""Training and caching of a single run of a study or comparison."""

import errno
import json
import os
import pickle
import time
import traceback
from collections.abc import Callable, Generator, Sequence
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from qufg_lightning.callbacks.keep_best import BEST_CHECKPOINT, LAST_CHECKPOINT
from qufg_lightning.callbacks.pruning import Pruning, PruningPredicate
from qufg_lightning.config.options import Options
from qufg_lightning.errors import DamagedFileError, InputError, require
from qufg_lightning.experiments import records
from qufg_lightning.experiments.execution.checksums import add_checksum, parse_record
from qufg_lightning.experiments.run import Run
from qufg_lightning.spectral import ChebyshevFramelet
from qufg_lightning.utils.files import write_text

OUTCOME_FILE = "outcome.json"
OUTCOME_FORMAT = 2
DISK_FULL_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@dataclass(frozen=True)
class Job:
    """A picklable description of a run.

    Args:
        arguments: The `arguments` of `Options`.
        output_directory: The run's `default_root_dir`.
        seed: The model's seed.
        repeat: Offset added to `data.repeat`.
        keep_checkpoint: Whether to keep `best.ckpt`.
        pruning: The `interval`, `monitor` and `maximize` of `Pruning`, or None to disable pruning.
    """

    arguments: Sequence[Any]
    output_directory: Path
    seed: int
    repeat: int = 0
    keep_checkpoint: bool = True
    pruning: tuple[int, str, bool] | None = None


@dataclass(frozen=True)
class Outcome:
    """The metrics of a job, or its error message."""

    metrics: dict[str, float] = field(default_factory=dict)
    seconds: float = 0.0
    error: str | None = None


# A coroutine that yields each job with its pruning predicate and receives the job's outcome.
Task = Generator[tuple[Job, PruningPredicate | None], Outcome, Any]


def run_cached(job: Job) -> Generator[tuple[Job, None], Outcome, Outcome]:
    """Return the outcome stored in the job's output directory, or run the job. Failures are not stored."""
    path = job.output_directory / OUTCOME_FILE
    if path.exists():
        return _read_outcome(path)
    outcome = yield job, None
    if outcome.error is None:
        records.write_json(path, add_checksum({"format": OUTCOME_FORMAT, **asdict(outcome)}))
    return outcome


class DataCache:
    """Caches the most recent data module, so that consecutive runs load and corrupt a dataset once."""

    def __init__(self) -> None:
        self._modules: dict[str, Any] = {}

    def create_factory(self, options: Options) -> Callable[..., Any]:
        """Return a `make_data` function for `options.build`."""
        key = json.dumps(options.settings["data"], sort_keys=True)

        def make_data(data_class: type, *args: Any, **kwargs: Any) -> Any:
            if key not in self._modules:
                self._modules.clear()
                self._modules[key] = data_class(*args, **kwargs)
            return self._modules[key]

        return make_data


class JobRunner:
    """Trains jobs sequentially, and caches their parsed options and data module."""

    def __init__(self) -> None:
        self._data_cache = DataCache()
        # The key is the pickled `Job.arguments`, because mappings are not hashable.
        self._parse_options = lru_cache(maxsize=64)(lambda key: Options(pickle.loads(key)))

    def run_job(self, job: Job, should_prune: PruningPredicate | None) -> Outcome:
        """Train `job`. A full disk raises `OSError`; any other error is returned in the outcome."""
        start_time = time.perf_counter()
        try:
            return Outcome(self._train_model(job, should_prune), time.perf_counter() - start_time)
        except Exception as error:  # a user's class may raise any type
            # The text is searched because libraries wrap the OSError, and DDP ranks send only a traceback.
            traceback_text = traceback.format_exc()
            for code in DISK_FULL_ERRORS:
                if os.strerror(code) in traceback_text:
                    hint = "Free disk space and rerun the command to retry the run in"
                    raise OSError(code, f"{os.strerror(code)}. {hint}", str(job.output_directory)) from None
            job.output_directory.mkdir(parents=True, exist_ok=True)
            write_text(job.output_directory / "error.txt", traceback_text)
            return Outcome(error=_summarize_error(error))

    def _train_model(self, job: Job, should_prune: PruningPredicate | None) -> dict[str, float]:
        options = self._parse_options(pickle.dumps(job.arguments)).with_repeat(job.seed, job.repeat)
        options = options.replace_values(
            {
                "trainer.default_root_dir": str(job.output_directory),
                "trainer.enable_progress_bar": False,
                "trainer.strategy": select_strategy(options),
            }
        )
        run = Run(options, self._data_cache.create_factory(options))
        callbacks = [Pruning(should_prune, *job.pruning)] if should_prune and job.pruning else []
        result = run.fit(callbacks, figures=False)
        for name in (LAST_CHECKPOINT,) if job.keep_checkpoint else (LAST_CHECKPOINT, BEST_CHECKPOINT):
            Path(str(result.folder), name).unlink(missing_ok=True)
        errors = [item.frame_error() for item in run.model.modules() if isinstance(item, ChebyshevFramelet)]
        return result.metrics | ({"frame_error": max(errors)} if errors else {})


def select_strategy(options: Options) -> Any:
    """Return a job's Trainer strategy. DDP must spawn, or it would rerun the whole command for each rank."""
    trainer = options.config.trainer
    require(trainer.num_nodes == 1, f"a study or comparison requires num_nodes=1, got {trainer.num_nodes}")
    strategy = trainer.strategy
    if strategy == "auto":
        return "ddp_spawn" if options.num_devices > 1 else strategy
    require(
        isinstance(strategy, str) and strategy.startswith("ddp") and "fork" not in strategy,
        f"a study or comparison requires the strategy auto or the name of a DDP strategy, got {strategy}",
    )
    return strategy if "spawn" in strategy else strategy.replace("ddp", "ddp_spawn")


def _read_outcome(path: Path) -> Outcome:
    try:
        record = parse_record(path.read_bytes())
        require(record["format"] <= OUTCOME_FORMAT, f"{path} was written by a later release")
        metrics = {name: float(value) for name, value in record["metrics"].items()}
        return Outcome(metrics, record["seconds"])
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        hint = "Restore it from a backup, or delete it to train this run again."
        raise DamagedFileError(f"{path} is damaged ({error}). {hint}") from None


def _summarize_error(error: Exception) -> str:
    lines = str(error).strip().splitlines() or [""]
    if isinstance(error, InputError):
        return " ".join(lines)
    # The message of an error from a DDP rank is a traceback.
    return lines[-1] if "Traceback" in str(error) else f"{type(error).__name__}: {lines[0]}"
