import pytest
import sklearn.metrics
import torch

from qufg_lightning.modules import NodeClassifier

METRICS = {key: metric.function for key, metric in NodeClassifier(torch.nn.Identity()).metrics.items()}


@pytest.mark.parametrize("num_classes", [2, 5])
def test_metrics_match_scikit_learn(num_classes):
    labels = torch.multinomial(torch.arange(1.0, num_classes + 1) ** 2, 300, replacement=True)
    logits = torch.randn(300, num_classes, dtype=torch.float64) + torch.eye(num_classes)[labels]
    predicted, probabilities = logits.argmax(1), logits.softmax(1)
    expected = {
        "loss": sklearn.metrics.log_loss(labels, probabilities),
        "accuracy": sklearn.metrics.accuracy_score(labels, predicted),
        "macro_f1": sklearn.metrics.f1_score(labels, predicted, average="macro"),
        "micro_f1": sklearn.metrics.f1_score(labels, predicted, average="micro"),
        "roc_auc": sklearn.metrics.roc_auc_score(torch.eye(num_classes)[labels], probabilities),
        "balanced_accuracy": sklearn.metrics.balanced_accuracy_score(labels, predicted),
        "average_precision": sklearn.metrics.average_precision_score(
            labels, probabilities if num_classes > 2 else probabilities[:, 1]
        ),
    }
    assert {name: METRICS[name](logits, labels).item() for name in expected} == pytest.approx(expected)


def test_absent_class_does_not_lower_scores():
    labels = torch.tensor([0, 0, 2, 2])
    for name in ("accuracy", "macro_f1", "micro_f1", "roc_auc", "average_precision", "balanced_accuracy"):
        assert METRICS[name](torch.eye(4)[labels], labels) == 1


def test_average_precision_with_tied_scores_matches_scikit_learn():
    labels, logits = torch.randint(2, (100,)), torch.randint(3, (100, 1)) * torch.tensor([0.0, 1])
    expected = sklearn.metrics.average_precision_score(labels, logits[:, 1])
    assert METRICS["average_precision"](logits, labels).item() == pytest.approx(expected)


def test_calibration_error_weights_the_gap_of_each_bin():
    logits = torch.tensor([[0.9, 0.1]] * 3 + [[0.3, 0.7]]).log()
    expected = 0.75 * (0.9 - 2 / 3) + 0.25 * (1 - 0.7)
    assert METRICS["calibration_error"](logits, torch.tensor([0, 0, 1, 1])).item() == pytest.approx(expected)
