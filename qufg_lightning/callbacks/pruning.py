"""A callback that stops the trials that the pruner rejects."""

from collections.abc import Callable

import pytorch_lightning as pl

# Maps an epoch count and the best score within those epochs to whether training should stop.
PruningPredicate = Callable[[int, float], bool]


class Pruning(pl.Callback):
    """Stops training when a predicate rejects the best score so far.

    Args:
        should_prune: The predicate. Rank 0 calls it and broadcasts the result.
        interval: Number of epochs between two calls of `should_prune`.
        monitor: Key of the metric.
        maximize: Whether higher values of `monitor` are better.
    """

    def __init__(self, should_prune: PruningPredicate, interval: int, monitor: str, maximize: bool) -> None:
        self.should_prune, self.interval, self.monitor = should_prune, interval, monitor
        self._select_best = max if maximize else min
        self._scores: list[float] = []

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if self.monitor in trainer.callback_metrics:
            self._scores = [self._select_best([*self._scores, trainer.callback_metrics[self.monitor].item()])]
        epoch_count = trainer.current_epoch + 1
        if not self._scores or epoch_count % self.interval or epoch_count == trainer.max_epochs:
            return
        is_pruned = trainer.is_global_zero and self.should_prune(epoch_count, self._scores[0])
        if trainer.strategy.broadcast(is_pruned):
            trainer.should_stop = True
