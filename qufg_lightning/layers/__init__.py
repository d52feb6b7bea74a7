"""Layers for any PyTorch or PyG model."""

import qufg_lightning.utils.pyg_compat  # noqa: F401
from qufg_lightning.layers.band_pooling import BandPooling
from qufg_lightning.layers.projection import Features, Projection
from qufg_lightning.layers.qufg_conv import QUFGConv
from qufg_lightning.layers.semantic_attention import SemanticAttention
from qufg_lightning.ops.shrinkage import apply_shrinkage, compute_universal_threshold

__all__ = [
    "BandPooling",
    "Features",
    "Projection",
    "QUFGConv",
    "SemanticAttention",
    "apply_shrinkage",
    "compute_universal_threshold",
]
