"""The validation metrics that a Trainer's callbacks and schedulers read."""

from collections.abc import Mapping
from typing import Any

import pytorch_lightning as pl

from qufg_lightning.errors import require
from qufg_lightning.modules.metrics import Metric

# Callbacks of these packages read only the metric in their attribute `monitor`.
KNOWN_PACKAGES = ("pytorch_lightning.", "qufg_lightning.")


def find_monitored_keys(trainer: pl.Trainer, metrics: Mapping[str, Metric]) -> list[str]:
    """Return the keys, without `val/`, that callbacks and schedulers need after each validation.

    Raises:
        InputError: If the `mode` of one contradicts the direction of the metric that it monitors.
    """
    callbacks: list[Any] = trainer.callbacks  # type: ignore[attr-defined]
    readers = [(callback, getattr(callback, "monitor", None)) for callback in callbacks]
    readers += [(config.scheduler, config.monitor) for config in trainer.lr_scheduler_configs]
    keys = []
    for reader, monitor in readers:
        keys.append(key := str(monitor).removeprefix("val/"))
        if key in metrics and key != monitor:
            expected_mode = "max" if metrics[key].higher_is_better else "min"
            mode = getattr(reader, "mode", expected_mode)
            require(
                mode == expected_mode,
                f"{type(reader).__name__} monitors {monitor} with mode {mode!r}, and would prefer worse "
                f"scores. Set its mode to {expected_mode!r}.",
            )
    has_custom_callback = any(
        not type(callback).__module__.startswith(KNOWN_PACKAGES) for callback in callbacks
    )
    # The details of a task, such as `val/recall/<class>`, are computed together with all metrics.
    reads_details = any(str(name).startswith("val/") and str(name)[4:] not in metrics for _, name in readers)
    return [*metrics, *keys] if has_custom_callback or reads_details else keys
