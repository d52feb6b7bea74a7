"""Seeded corruptions of features, edges and labels, as PyG transforms."""

import qufg_lightning.utils.pyg_compat  # noqa: F401
from qufg_lightning.noise.base import Noise
from qufg_lightning.noise.edges import AddEdges, RemoveEdges
from qufg_lightning.noise.features import BinaryFlip, Gaussian, HighFrequency
from qufg_lightning.noise.labels import WrongLabels
from qufg_lightning.noise.nodes import MissingFeatures, PoisonedNodes
from qufg_lightning.noise.supplied_edges import SuppliedEdges

__all__ = [
    "AddEdges",
    "BinaryFlip",
    "Gaussian",
    "HighFrequency",
    "MissingFeatures",
    "Noise",
    "PoisonedNodes",
    "RemoveEdges",
    "SuppliedEdges",
    "WrongLabels",
]
