"""One progress bar over the epochs."""

from typing import Any

import pytorch_lightning as pl
from pytorch_lightning.callbacks import ProgressBar
from tqdm.auto import tqdm


class EpochBar(ProgressBar):
    """Counts epochs, since a full-batch epoch has one step, and redraws a few times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._enabled = True
        self._bar: tqdm | None = None

    def disable(self) -> None:
        self._enabled = False

    def enable(self) -> None:
        self._enabled = True

    def on_train_start(self, trainer: pl.Trainer, pl_module: Any) -> None:
        total = trainer.max_epochs if (trainer.max_epochs or 0) > 0 else None
        self._bar = tqdm(
            total=total,
            initial=trainer.current_epoch,
            unit="epoch",
            mininterval=0.25,
            disable=not self._enabled,
        )

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: Any) -> None:
        assert self._bar is not None
        scores = trainer.callback_metrics
        items = (f"{name}={scores[name]:.3f}" for name in ("train/loss", pl_module.monitor) if name in scores)
        self._bar.set_postfix_str(" ".join(items), refresh=False)
        self._bar.update()

    def on_train_end(self, trainer: pl.Trainer, pl_module: Any) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def on_exception(self, trainer: pl.Trainer, pl_module: Any, exception: BaseException) -> None:
        self.on_train_end(trainer, pl_module)
