"""A callback that records the origin of a run in its checkpoints."""

from typing import Any

import pytorch_lightning as pl


class Provenance(pl.Callback):
    """Adds constant entries to every checkpoint.

    Args:
        entries: Plain values by key, such as the config as text and the hash of the data.
    """

    def __init__(self, entries: dict[str, Any]) -> None:
        self.entries = entries

    def on_save_checkpoint(self, trainer: pl.Trainer, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(self.entries)
