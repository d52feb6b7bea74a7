"""Checkpointing of the best and the latest epoch, and early stopping."""

import math
import shutil
import time
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import ModelCheckpoint, StochasticWeightAveraging, WeightAveraging
from torch import Tensor

from qufg_lightning.utils.files import load_tensors, write_atomically

BEST_CHECKPOINT, LAST_CHECKPOINT = "best.ckpt", "last.ckpt"


class KeepBest(ModelCheckpoint):
    """Lightning's `ModelCheckpoint` on the module's `monitor`, with early stopping after its `patience`.

    A resumed run starts from the `best.ckpt` of the run that it resumes, in `folder` or in the
    directory of the checkpoint. Weights that have not been validated when training ends are validated then.

    Args:
        folder: The directory of `best.ckpt` and `last.ckpt`.
        last_every: Seconds between writes of `last.ckpt`, which is also written when training ends.
        restore_best: False ignores the earlier `best.ckpt`, whose score may not be comparable.
    """

    state_key = "KeepBest"

    def __init__(self, folder: Path, last_every: float = 30.0, restore_best: bool = True) -> None:
        super().__init__(folder, Path(BEST_CHECKPOINT).stem, enable_version_counter=False)
        self.last_every, self.restore_best = last_every, restore_best
        self.best_epoch, self.best_loss = -1, math.inf
        self._breaks_ties = False
        self._patience: int | None = None
        self._validated_step = -1
        self._last_write_time = time.monotonic()

    @property
    def folder(self) -> Path:
        """The directory of the checkpoints."""
        return Path(str(self.dirpath))

    def setup(self, trainer: pl.Trainer, pl_module: Any, stage: str) -> None:
        self.monitor, self.mode = pl_module.monitor, "max" if pl_module.higher_is_better else "min"
        self._breaks_ties = pl_module.metrics[pl_module.monitor.removeprefix("val/")].breaks_ties_by_loss
        # SWA applies its average only if the last epoch is reached.
        self._patience = None if _has_callback(trainer, StochasticWeightAveraging) else pl_module.patience
        if _has_callback(trainer, WeightAveraging):  # which may update the average after the validation
            self._save_on_train_epoch_end = False

    def state_dict(self) -> dict[str, Any]:
        # The base class would store absolute paths.
        score = None if self.best_model_score is None else self.best_model_score.item()
        return {
            "best_score": score,
            "best_epoch": self.best_epoch,
            "best_loss": self.best_loss,
            "monitor": self.monitor,
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Do nothing: `best.ckpt` may be more recent than this state, so `on_load_checkpoint` reads it."""

    def on_load_checkpoint(self, trainer: pl.Trainer, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        candidates = (self.folder / BEST_CHECKPOINT, Path(str(trainer.ckpt_path)).with_name(BEST_CHECKPOINT))
        source = next((path for path in candidates if path.is_file()), None)
        if source is None or not self.restore_best or trainer.state.fn != "fit":
            return
        best = load_tensors(source)
        state, resumed_state = (file.get("callbacks", {}).get(self.state_key) for file in (best, checkpoint))
        # A best checkpoint that an earlier resumption copied has the config of the run that wrote it.
        is_same_run = best.get("qufg_config") == checkpoint.get("qufg_config") or (
            state and resumed_state and state["best_score"] == resumed_state["best_score"]
        )
        if not (state and is_same_run and state.get("monitor", self.monitor) == self.monitor):
            return
        self._record_best_score(torch.tensor(state["best_score"]))
        self.best_epoch, self.best_loss = state["best_epoch"], state.get("best_loss", math.inf)
        if trainer.is_global_zero and source != candidates[0]:
            self.folder.mkdir(parents=True, exist_ok=True)
            with write_atomically(candidates[0]) as temporary_path:
                shutil.copyfile(source, temporary_path)

    def check_monitor_top_k(self, trainer: pl.Trainer, current: Tensor | None = None) -> bool:
        is_best = super().check_monitor_top_k(trainer, current)
        loss = float(trainer.callback_metrics.get("val/loss", math.inf))
        if self._breaks_ties and not is_best:
            is_best = trainer.strategy.broadcast(
                bool(current == self.best_model_score) and loss < self.best_loss
            )
        if is_best:
            self.best_epoch, self.best_loss = trainer.current_epoch, loss
        elif current is not None and self._patience:
            trainer.should_stop |= trainer.current_epoch - self.best_epoch >= self._patience
        return is_best

    def on_validation_end(self, trainer: pl.Trainer, pl_module: Any) -> None:
        if trainer.state.fn == "fit" and not trainer.sanity_checking:
            self._validated_step = trainer.global_step
        super().on_validation_end(trainer, pl_module)

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: Any) -> None:
        if self.monitor in trainer.callback_metrics:
            super().on_train_epoch_end(trainer, pl_module)
        has_interval_elapsed = time.monotonic() - self._last_write_time >= self.last_every
        is_final = trainer.should_stop or trainer.current_epoch + 1 == trainer.max_epochs
        # All ranks must take the same branch.
        if trainer.strategy.broadcast(
            has_interval_elapsed or is_final or trainer.global_step == trainer.max_steps
        ):
            self._write_last_checkpoint(trainer)

    def on_train_end(self, trainer: pl.Trainer, pl_module: Any) -> None:
        is_averaged = _has_callback(trainer, StochasticWeightAveraging)
        is_evaluated = self._validated_step == trainer.global_step and self.best_model_score is not None
        if not trainer.enable_validation or (is_evaluated and not is_averaged):
            return
        trainer.validating = True
        trainer.fit_loop.epoch_loop.val_loop.run()
        trainer.training = True
        score = trainer.callback_metrics[str(self.monitor)]
        if self.check_monitor_top_k(trainer, score):
            self._record_best_score(score)
            trainer.save_checkpoint(self.best_model_path, weights_only=False)
        if not _has_callback(trainer, WeightAveraging):  # which has overwritten the weights to resume from
            self._write_last_checkpoint(trainer)

    def _record_best_score(self, score: Tensor) -> None:
        self.best_model_path = self.kth_best_model_path = str(self.folder / BEST_CHECKPOINT)
        self.best_model_score, self.best_k_models = score, {self.best_model_path: score}

    def _write_last_checkpoint(self, trainer: pl.Trainer) -> None:
        self.last_model_path = str(self.folder / LAST_CHECKPOINT)
        trainer.save_checkpoint(self.last_model_path, weights_only=False)
        self._last_write_time = time.monotonic()


def _has_callback(trainer: Any, callback_class: type) -> bool:
    return any(isinstance(callback, callback_class) for callback in trainer.callbacks)
