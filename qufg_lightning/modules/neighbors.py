"""The protocol by which HAN (Wang et al. 2019) and the paper's Table 7 score embeddings."""

import torch
from torch import Tensor

from qufg_lightning.modules.metrics import compute_macro_f1, compute_micro_f1

KNN_METRICS = {"knn_macro_f1": compute_macro_f1, "knn_micro_f1": compute_micro_f1}
NUM_NEIGHBORS = 5
REFERENCE_FRACTION = 0.2
NUM_SHUFFLES = 10
# The search is quadratic, so each shuffle uses at most this many nodes.
MAX_NODES = 20_000
QUERY_BLOCK_SIZE = 1024


def compute_knn_scores(embeddings: Tensor, labels: Tensor) -> dict[str, float]:
    """Score a 5-nearest-neighbour classifier that is fitted on 20% of the nodes and tested on the rest.

    The shuffles are the same for every model. A tied vote selects the lowest class index.

    Args:
        embeddings: `[nodes, width]`.
        labels: `[nodes]`.

    Returns:
        The mean of each of `KNN_METRICS` over 10 shuffles; empty for fewer than 2 nodes.
    """
    if len(labels) < 2:
        return {}
    generator = torch.Generator().manual_seed(0)
    embeddings, labels = embeddings.double(), labels.to(embeddings.device)
    one_hot_labels = torch.nn.functional.one_hot(labels, max(2, int(labels.max()) + 1)).float()
    scores = []
    for _ in range(NUM_SHUFFLES):
        order = torch.randperm(len(labels), generator=generator)[:MAX_NODES].to(labels.device)
        references, queries = order.tensor_split([max(1, int(REFERENCE_FRACTION * len(order)))])
        neighbor_count = min(NUM_NEIGHBORS, len(references))
        neighbors = [
            torch.cdist(block, embeddings[references]).topk(neighbor_count, largest=False).indices
            for block in embeddings[queries].split(QUERY_BLOCK_SIZE)
        ]
        votes = one_hot_labels[references][torch.cat(neighbors)].sum(1)
        scores.append([float(function(votes, labels[queries])) for function in KNN_METRICS.values()])
    return dict(zip(KNN_METRICS, torch.tensor(scores, dtype=torch.float64).mean(0).tolist(), strict=True))
