"""The split stored in a checkpoint, matched to the nodes of newer tables."""

import logging
from typing import Any

import torch
from torch import Tensor

from qufg_lightning.datamodules.splits import Masks

log = logging.getLogger(__name__)


class StoredSplit:
    """Identifies the nodes that a checkpoint was trained or validated on.

    Args:
        state: The `TableData.state_dict` in the checkpoint.
        id_hashes: `[nodes]` hashes of the current node ids.
        row_hashes: `[nodes]` hashes of the current feature rows.

    Attributes:
        masks: The stored split, over the current nodes.
        mismatch: The reason why the current ids do not identify the stored nodes, or None.
    """

    def __init__(self, state: dict[str, Any], id_hashes: Tensor, row_hashes: Tensor) -> None:
        self.masks = Masks(*(torch.isin(id_hashes, hashes) for hashes in state["parts"]))
        self.is_new = ~torch.isin(id_hashes, torch.cat([*state["parts"], state.get("ids", id_hashes[:0])]))
        fitted_hashes = torch.cat(state["parts"][:2])
        self.missing_count = int((~torch.isin(fitted_hashes, id_hashes)).sum())
        self.summary = (
            f"{self.missing_count:,} of the {len(fitted_hashes):,} training and validation ids stored in the "
            "checkpoint were not found in the tables"
        )
        self.mismatch = None
        if 2 * self.missing_count > len(fitted_hashes) and self.is_new.any():
            self.mismatch = f"{self.summary}. If ids were rewritten (001 as 1), restore the original ids"
        elif "rows" in state and (reassigned_count := _count_reassigned_ids(state, id_hashes, row_hashes)):
            self.mismatch = (
                f"{reassigned_count:,} ids have the features of another stored id. Restore the original ids"
            )

    def exclude_new_nodes(self, masks: Masks) -> Masks:
        """Remove new ids from `val` and `test` if stored ids are missing: they may be renamed nodes."""
        new_id_count = int((self.is_new & (masks.val | masks.test)).sum())
        if self.mismatch or not (self.missing_count and new_id_count):
            return masks
        log.warning(
            "%s, so %d new ids may be renamed training nodes and are not scored.", self.summary, new_id_count
        )
        return Masks(masks.train, masks.val & ~self.is_new, masks.test & ~self.is_new)


def _count_reassigned_ids(state: dict[str, Any], id_hashes: Tensor, row_hashes: Tensor) -> int:
    """Count ids that have another id's stored feature row; 0 unless most changed rows are of this kind."""
    stored_rows, counts = state["rows"].unique(return_counts=True)
    is_unchanged = torch.isin(id_hashes ^ row_hashes, state["ids"] ^ state["rows"])
    changed_rows = row_hashes[torch.isin(id_hashes, state["ids"]) & ~is_unchanged]
    reassigned_count = int(torch.isin(changed_rows, stored_rows[counts == 1]).sum())
    return reassigned_count if reassigned_count > max(1, len(changed_rows) / 2) else 0
