"""The printed summary of a run's scores, whose keys are `stage/metric` or `stage/metric/class name`."""

from collections.abc import Collection, Mapping

# For imbalanced labels, which a run marks by the score `majority_accuracy`, these are printed first and last.
IMBALANCED_FIRST = ("average_precision", "balanced_accuracy", "roc_auc", "macro_f1")
IMBALANCED_LAST = ("majority_accuracy", "accuracy", "micro_f1")
# The first of these that a run has is the default metric of a comparison.
PRIMARY_METRICS = ("accuracy", "r2", "average_precision")
MAX_PRINTED_CLASSES = 20


def is_class_key(key: str) -> bool:
    """Return whether `key` is that of a single class, label or target."""
    return key.count("/") > 1


def list_summary_keys(keys: Collection[str]) -> list[str]:
    """Return the `keys` that describe all classes together, in the order of a summary."""
    summary_keys = [key for key in keys if not is_class_key(key)]
    if not _is_imbalanced(keys):
        return summary_keys
    order = [*IMBALANCED_FIRST, None, *IMBALANCED_LAST]
    ranks = {key: order.index(name if (name := key.partition("/")[2]) in order else None) for key in keys}
    return sorted(summary_keys, key=lambda key: (key.startswith("test/"), ranks[key]))


def find_primary_key(keys: Collection[str]) -> str:
    """Return the primary metric key of a run: a test score if it has one, else a validation score."""
    stage = "test" if "test/loss" in keys else "val"
    preferred = [
        f"{stage}/{name}" for name in (IMBALANCED_FIRST if _is_imbalanced(keys) else PRIMARY_METRICS)
    ]
    candidates = [key for key in keys if key.startswith(f"{stage}/") and key != f"{stage}/loss"]
    return next((key for key in [*preferred, *candidates] if key in keys), f"{stage}/loss")


def format_summary(metrics: Mapping[str, float]) -> str:
    """Format a line for each score, and a table of the last stage's scores of each class."""
    keys = list_summary_keys(metrics)
    width = max(map(len, keys))
    lines = [f"{key:<{width}}  {metrics[key]:.4f}" for key in keys]
    stage = keys[-1].partition("/")[0]
    scores: dict[str, dict[str, float]] = {}
    for key in filter(is_class_key, metrics):
        key_stage, metric, name = key.split("/", 2)
        if key_stage == stage:
            scores.setdefault(name, {})[metric] = metrics[key]
    if len(scores) > MAX_PRINTED_CLASSES:
        lines.append(f"metrics.json has the scores of each of the {len(scores)} outputs.")
    elif scores:
        columns = list(next(iter(scores.values())))
        width = max(map(len, [stage, *scores]))
        lines += ["", f"{stage:<{width}}" + "".join(f"  {column:>10}" for column in columns)]
        for name, values in scores.items():
            lines.append(f"{name:<{width}}" + "".join(f"  {value:>10.4f}" for value in values.values()))
    return "\n".join(lines)


def _is_imbalanced(keys: Collection[str]) -> bool:
    return "val/majority_accuracy" in keys or "test/majority_accuracy" in keys
