"""Decision thresholds, and the ranking statistics of binary columns with missing values."""

import torch
from torch import Tensor

# A threshold flags between these multiples of the number of positive rows. With weak scores the F1 score is
# flat, and its unconstrained maximum can flag most rows.
MIN_FLAG_RATIO, MAX_FLAG_RATIO = 2 / 3, 2.0


def rank_columns(scores: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Sort each column by descending score.

    Args:
        scores: `[rows, columns]`.
        targets: 0 or 1 for each score, NaN where unknown.

    Returns:
        The scores and whether each target is 1, both `[columns, rows]`. Unknown rows are last, at -inf.
    """
    ranked, order = scores.masked_fill(targets.isnan(), -torch.inf).T.contiguous().sort(descending=True)
    return ranked, (targets == 1).T.gather(1, order)


def select_thresholds(scores: Tensor, targets: Tensor) -> Tensor:
    """Select for each column the threshold with the best F1 score within the allowed flag ratios.

    If tied scores leave no threshold within those ratios, the nearest one is selected.

    Args:
        scores: Log-odds `[rows, columns]`.
        targets: 0 or 1 for each score, NaN where unknown.

    Returns:
        The log-odds `[columns]` above which a row is flagged, midway between two scores. It is 0 for a
        column that has no positive row or only one distinct score.
    """
    if len(scores) < 2:
        return scores.new_zeros(scores.shape[1], dtype=torch.float64)
    ranked, is_positive = rank_columns(scores, targets)
    positive_counts = is_positive.sum(1, keepdim=True)
    flag_counts = torch.arange(1, len(scores), device=scores.device)
    f1 = 2 * is_positive.cumsum(1)[:, :-1] / (flag_counts + positive_counts)
    excess = (flag_counts - MAX_FLAG_RATIO * positive_counts).clamp(min=0)
    excess += (MIN_FLAG_RATIO * positive_counts - flag_counts).clamp(min=0)
    is_valid = (ranked[:, :-1] > ranked[:, 1:]) & (ranked[:, 1:] > -torch.inf) & (positive_counts > 0)
    best_index = f1.where(excess == 0, -excess).where(is_valid, -torch.inf).argmax(1, keepdim=True)
    return (
        ranked.gather(1, torch.cat([best_index, best_index + 1], 1))
        .double()
        .mean(1)
        .where(is_valid.any(1), 0)
    )
