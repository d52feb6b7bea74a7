"""The training function, runs from a config, and the studies and comparisons that are built on them."""

from qufg_lightning.config.options import Options
from qufg_lightning.experiments.run import Run
from qufg_lightning.experiments.training import Result, train_module

__all__ = ["Options", "Result", "Run", "train_module"]
