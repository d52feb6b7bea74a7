import numpy as np
import pytest
import torch

from qufg_lightning.errors import InputError
from qufg_lightning.spectral.hetero.meta_paths import format_meta_path, parse_meta_path
from qufg_lightning.spectral.hetero.relations import Relations
from qufg_lightning.spectral.hetero.typed_edges import TypedEdges

SIZES = {"paper": 3, "author": 2, "sub-field": 2, "institute": 1}
EDGES = {
    ("author", "writes", "paper"): [[0, 0, 1, 1, 1], [0, 1, 0, 1, 1]],
    ("author", "reviews", "paper"): [[0], [2]],
    ("paper", "cites", "paper"): [[0], [1]],
    ("paper", "to", "sub-field"): [[0, 2], [1, 1]],
    ("sub-field", "to", "paper"): [[1, 1], [0, 2]],
    ("author", "at", "institute"): [[0, 1], [0, 0]],
}
SHARED_AUTHOR_PATH = "paper-writes-author-writes-paper"


def make_relations(edges=EDGES):
    return Relations(SIZES, {key: (torch.tensor(index), None) for key, index in edges.items()})


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        (SHARED_AUTHOR_PATH, [[2, 2, 0], [2, 2, 0], [0, 0, 0]]),
        (" paper - rev_writes - author-writes-paper ", [[2, 2, 0], [2, 2, 0], [0, 0, 0]]),
        ("paper-sub-field-paper", [[1, 0, 1], [0, 0, 0], [1, 0, 1]]),
        ("paper-paper", [[0, 0.5, 0], [0.5, 0, 0], [0, 0, 0]]),
        ("paper-rev_cites-paper-cites-paper", [[0, 0, 0], [0, 1, 0], [0, 0, 0]]),
        ("paper-writes-author-reviews-paper", [[0, 0, 0.5], [0, 0, 0.5], [0.5, 0.5, 0]]),
    ],
)
@pytest.mark.parametrize("binary", [False, True])
def test_parsed_path_counts(text, counts, binary):
    edges = TypedEdges.from_relations(make_relations(), "paper", [text], binary)
    expected = np.sign(counts) if binary else np.array(counts)
    np.testing.assert_array_equal(edges.build_adjacency().toarray(), expected)
    laplacian = np.diag(expected.sum(1)) - expected
    np.testing.assert_allclose(edges.build_laplacian(normalized=False).to_dense(), laplacian, atol=1e-12)
    (name, path), *_ = edges.paths.items()
    assert parse_meta_path(name, edges.relations, "paper") == path


def test_derived_paths_are_short_palindromes():
    edges = TypedEdges.from_relations(make_relations(), "paper")
    assert set(edges.paths) == {
        "paper-cites-paper",
        "paper-sub-field-paper",
        "paper-rev_writes-author-writes-paper",
        "paper-rev_reviews-author-reviews-paper",
        "paper-rev_writes-author-institute-author-writes-paper",
        "paper-rev_reviews-author-institute-author-reviews-paper",
    }
    assert all(format_meta_path(path, edges.relations) == name for name, path in edges.paths.items())


@pytest.mark.parametrize(
    ("meta_paths", "message"),
    [
        (["paper-venue-paper"], "does not match the schema at 'paper-venue-paper'.*paper-sub-field"),
        (["paper-institute-paper"], "steps from paper are: paper-cites-paper"),
        (["paper-sub-field"], "must return to paper.*paper-sub-field-paper"),
        (["paper"], "must return to paper"),
        (["author-writes-paper-writes-author"], "must start at paper.*paper-cites-paper"),
        (["paper-author-paper"], "ambiguous.*paper-rev_writes-author, paper-rev_reviews-author"),
        (["paper-paper", "paper-cites-paper"], "duplicated"),
        (["paper" + "-paper" * 40], "more than 32 steps"),
        ([], "non-empty list"),
        ("paper-paper", "must be a non-empty list"),
    ],
)
def test_invalid_path_error_lists_choices(meta_paths, message):
    with pytest.raises(InputError, match=message):
        TypedEdges.from_relations(make_relations(), "paper", meta_paths)


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ({("author", "writes", "paper"): [[2], [0]]}, "author-writes-paper, edge index 2 .* 2 author nodes"),
        ({("author", "writes", "paper"): [[0], [-1]]}, "author-writes-paper, edge index -1"),
        ({("author", "writes", "book"): [[0], [0]]}, "the node types are paper, author"),
        ({("author", "at", "institute"): [[0], [0]]}, "no relation involves the paper nodes"),
        ({("paper", f"r{i}", "author"): [[0], [0]] for i in range(33)}, "33 short meta-paths"),
    ],
)
def test_invalid_schema_raises(edges, message):
    with pytest.raises(InputError, match=message):
        TypedEdges.from_relations(make_relations(edges), "paper")
