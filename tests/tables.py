"""Helpers that write small tables, and the path of the example tables."""

from pathlib import Path

from qufg_lightning.datamodules import TableData

CLUB = Path(__file__).parent.parent / "examples/club"
NODES = "id,size,colour,label\n007,1.5,red,oui\n7,2.25,blue,déjà\nNA,,red,\nd,4.0,,oui\n"
EDGES = "source,target,weight\n007,7,0.5\n7,NA,2\nNA,d,1.25\n"


def write_file(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def make_table_data(edges=EDGES, nodes=NODES, **options):
    return TableData(write_file("edges.csv", edges), nodes and write_file("nodes.csv", nodes), **options)


def get_edges_by_id(data):
    """Map each undirected edge, as a sorted pair of ids, to its weight."""
    weights = [1] * data.edge_index.shape[1] if data.edge_weight is None else data.edge_weight.tolist()
    pairs = (tuple(sorted(data.node_ids[node] for node in edge)) for edge in data.edge_index.T.tolist())
    return dict(zip(pairs, weights, strict=True))


def get_graph_contents(data):
    return data.node_ids, data.x.tolist(), data.y.tolist(), data.class_names, get_edges_by_id(data)
