"""Config loading, shipped configs, the config in a checkpoint, and the class allow-list."""

import qufg_lightning.utils.pyg_compat  # noqa: F401
