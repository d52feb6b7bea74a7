"""Make PyG's `MessagePassing` layers constructible on Python 3.15.

PyG 2.8.1 calls `typing._eval_type` without the `type_params` argument, which Python 3.15 requires.
Each package that exposes PyG imports this module first.
"""

import typing
import warnings
from types import SimpleNamespace
from typing import Any


def patch_type_evaluation() -> None:
    """Replace `torch_geometric.inspector.eval_type` if it raises `TypeError`; otherwise do nothing."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="`torch.jit.script` is")  # called when PyG is imported
        from torch_geometric import inspector

    try:
        inspector.eval_type("int", {})
    except TypeError:
        inspector.eval_type = _evaluate_type


def _evaluate_type(value: Any, _globals: dict[str, Any]) -> Any:
    annotated = SimpleNamespace(__annotations__={"value": value})
    return typing.get_type_hints(annotated, _globals, include_extras=True)["value"]


patch_type_evaluation()
