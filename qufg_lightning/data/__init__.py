"""The inputs of networks: graphs, batches and their validation."""

import qufg_lightning.utils.pyg_compat  # noqa: F401
from qufg_lightning.data.graph import Graph
from qufg_lightning.data.samples import JoinedGraphs, NodeSample
from qufg_lightning.data.typed_graph import TypedGraph

__all__ = ["Graph", "JoinedGraphs", "NodeSample", "TypedGraph"]
