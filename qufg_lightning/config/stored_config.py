"""The config that a checkpoint stores."""

import json
from collections.abc import Iterable
from typing import Any

import pytorch_lightning as pl

from qufg_lightning.config.allow_list import AllowList
from qufg_lightning.config.table_files import remove_table_directories
from qufg_lightning.errors import InputError, require

CONFIG_KEY = "qufg_config"
# Top-level options that a config has only if they are set.
FACTORY_OPTIONS = ("optimizer", "lr_scheduler")
# These describe the machine, not the run.
LOCAL_TRAINER_OPTIONS = {
    "accelerator",
    "default_root_dir",
    "devices",
    "enable_progress_bar",
    "logger",
    "num_nodes",
    "plugins",
    "profiler",
    "strategy",
}


def remove_local_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Return `settings` without the directories and devices of this machine."""
    trainer = {
        name: value for name, value in settings["trainer"].items() if name not in LOCAL_TRAINER_OPTIONS
    }
    return {
        "seed_everything": settings["seed_everything"],
        "test": settings["test"],
        "trainer": trainer,
        "model": settings["model"],
        "data": remove_table_directories(_remove_roots(settings["data"])),
        **{name: settings[name] for name in FACTORY_OPTIONS if name in settings},
    }


def read_stored_settings(
    checkpoint: dict[str, Any], is_resuming: bool, explicit_options: Iterable[tuple[str, Any]] | None
) -> dict[str, Any]:
    """Return the settings of a checkpoint's run, without those of training unless `is_resuming`.

    A class outside the allow list must occur under the same option in `explicit_options`.
    None allows any class.
    """
    try:
        settings = remove_local_settings(json.loads(checkpoint[CONFIG_KEY]))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"the checkpoint's config is damaged: {error!r}") from error
    precision = settings["trainer"].pop("precision", None)
    require(
        isinstance(precision, str | int | None), f"the checkpoint's config has the precision {precision!r}"
    )
    if not is_resuming:
        settings = {name: value for name, value in settings.items() if name not in FACTORY_OPTIONS}
        settings["trainer"] = {}
    if explicit_options is not None:
        allow_list = AllowList(explicit_options)
        for name in settings.keys() & {"model", "data", *FACTORY_OPTIONS}:
            allow_list.validate_component(name, settings[name])
        allow_list.validate_arguments("trainer", pl.Trainer, settings["trainer"])
    settings["trainer"]["precision"] = precision
    return settings


def _remove_roots(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _remove_roots(item) for name, item in value.items() if name != "root"}
    return value
