"""Checkpoint files: written atomically, verified, and read without unpickling objects."""

from pathlib import Path
from typing import Any

from pytorch_lightning.plugins.io import TorchCheckpointIO
from torch import nn

from qufg_lightning.errors import require
from qufg_lightning.networks.meta_path_network import MetaPathGuard
from qufg_lightning.utils.files import load_tensors, save_tensors

FORMAT_KEY = "qufg_format"
FORMAT_VERSION = 2
EXTRA_STATE = "_extra_state"


def read_checkpoint(path: str | Path) -> dict[str, Any]:
    """Load the checkpoint at `path` on the CPU, and verify its checksums and format version."""
    checkpoint = SafeCheckpointIO().load_checkpoint(path)
    _validate_format(checkpoint, str(path))
    return checkpoint


def migrate_checkpoint(checkpoint: dict[str, Any], module: nn.Module) -> None:
    """Update `checkpoint` in place to the current format, so that `module` can load it.

    In format 1, `AdaptiveQUFG` and `PrecomputedQUFG` have no state for their `MetaPathGuard`. There is
    also no `TaskState`, which then loads as unfitted.
    """
    _validate_format(checkpoint, "the file")
    if checkpoint[FORMAT_KEY] > 1:
        return
    averaging_state = checkpoint.get("callbacks", {}).get("StochasticWeightAveraging", {})
    states = [checkpoint["state_dict"], checkpoint.get("current_model_state")]
    for state in filter(None, [*states, averaging_state.get("average_model_state")]):
        for name, guard in module.named_modules():
            if isinstance(guard, MetaPathGuard):
                state.setdefault(f"{name}.{EXTRA_STATE}", checkpoint.get("meta_paths", guard.names))
    checkpoint[FORMAT_KEY] = FORMAT_VERSION


def _validate_format(checkpoint: Any, source: str) -> None:
    version = checkpoint.get(FORMAT_KEY) if isinstance(checkpoint, dict) else None
    require(isinstance(version, int), f"{source} is no qufg-lightning checkpoint: it has no format version")
    require(
        version in range(1, FORMAT_VERSION + 1),
        f"{source} has format {version}, and this release reads formats 1 to {FORMAT_VERSION}",
    )


class SafeCheckpointIO(TorchCheckpointIO):
    """The Trainer's access to checkpoint files.

    Lightning's own plugin verifies no checksum, and its write is not atomic if the system's temporary
    directory is on another file system.
    """

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        save_tensors(Path(path), checkpoint)

    def load_checkpoint(self, path: Any, map_location: Any = None, weights_only: Any = None) -> Any:
        # Spawned ranks return a bare state dict through this method, so the module validates the format.
        require(not Path(path).is_dir(), f"{path} is a directory; give a checkpoint in it, such as best.ckpt")
        require(Path(path).is_file(), f"the checkpoint {path} does not exist")
        return load_tensors(Path(path))
