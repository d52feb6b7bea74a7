import numpy as np
import pytest
import torch
from sklearn.metrics import f1_score
from sklearn.neighbors import KNeighborsClassifier

from qufg_lightning.modules.neighbors import compute_knn_scores


def test_knn_scores_match_scikit_learn():
    labels = torch.randint(4, (300,))
    embeddings = torch.randn(300, 4) + 2 * torch.eye(4)[labels]
    generator, scores = torch.Generator().manual_seed(0), []
    for _ in range(10):
        references, queries = torch.randperm(300, generator=generator).split([60, 240])
        predicted = (
            KNeighborsClassifier(5)
            .fit(embeddings[references], labels[references])
            .predict(embeddings[queries])
        )
        scores.append([f1_score(labels[queries], predicted, average=kind) for kind in ("macro", "micro")])
    macro, micro = np.mean(scores, axis=0)
    assert compute_knn_scores(embeddings, labels) == pytest.approx(
        {"knn_macro_f1": macro, "knn_micro_f1": micro}
    )


def test_knn_scores_with_few_nodes():
    assert compute_knn_scores(torch.randn(3, 2), torch.zeros(3).long())["knn_micro_f1"] == 1
    assert compute_knn_scores(torch.randn(1, 2), torch.zeros(1).long()) == {}
