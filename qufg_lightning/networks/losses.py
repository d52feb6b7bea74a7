"""The supervised loss of each task, for networks that define their own `training_loss`."""

from torch import Tensor
from torch.nn import functional

from qufg_lightning.ops.sparse import promote_precision


def compute_task_loss(
    task_name: str, outputs: Tensor, labels: Tensor, class_weight: Tensor | None = None
) -> Tensor:
    """Compute the cross-entropy, the binary cross-entropy or the squared error.

    Args:
        task_name: "classification", "multilabel" or "regression".
        outputs: The logits or scaled predictions `[rows, outputs]`.
        labels: Class indices `[rows]`, or else values `[rows, outputs]` with NaN where one is missing.
        class_weight: The weight of each class, or of each label's positive examples, `[outputs]`.

    Returns:
        The mean over the known values.
    """
    if task_name == "classification":
        return functional.cross_entropy(outputs, labels, class_weight)
    is_known = ~labels.isnan()
    outputs = promote_precision(outputs)
    targets = labels.nan_to_num().to(outputs)
    if task_name == "regression":
        losses = (outputs - targets).square()
    else:
        losses = functional.binary_cross_entropy_with_logits(
            outputs, targets, reduction="none", pos_weight=class_weight
        )
    return losses.where(is_known, 0).sum() / is_known.sum().clamp(min=1)
