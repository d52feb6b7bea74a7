"""The compiled kernels against the reference, their selection, and their disk cache."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from qufg_lightning.errors import InputError
from qufg_lightning.layers import QUFGConv
from qufg_lightning.ops import numba, reference
from qufg_lightning.ops.backends import MIN_COMPILED_ROWS, select_backend
from qufg_lightning.spectral import ChebyshevFramelet, Entropy, Laplacian
from tests.dense import assert_equal, make_random_edges

PRODUCT_SCRIPT = """
import scipy.sparse, torch
from qufg_lightning.spectral import SparseMatrix
torch.set_num_threads(1)
assert (SparseMatrix(2 * scipy.sparse.eye_array(5000)) @ torch.ones(5000, 8) == 2).all()
assert torch.get_num_threads() == 1
"""


@pytest.fixture
def restore_thread_count():
    thread_count = torch.get_num_threads()
    yield
    torch.set_num_threads(thread_count)


def compute_output_and_gradients(layer, x, laplacian):
    torch.manual_seed(0)
    output = layer(x, laplacian)
    return [output, *torch.autograd.grad(output.sin().sum(), [x, *layer.parameters()])]


def run_script(script, cache_directory):
    environment = os.environ | {"QUFG_CACHE": str(cache_directory), "NUMBA_DEBUG_CACHE": "1"}
    process = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.mark.parametrize("thread_count", [1, 2])
@pytest.mark.parametrize(("gains", "shrinkage"), [("node", "soft"), ("node", "hard"), ("band", None)])
def test_layer_matches_reference_and_repeats(
    gains, shrinkage, thread_count, monkeypatch, restore_thread_count
):
    torch.set_num_threads(thread_count)
    framelet = ChebyshevFramelet(Entropy(learnable=True), num_levels=3, degree=2)
    layer = QUFGConv(9, 7, framelet, gains, 101, shrinkage, dropout=0.2).double()
    x, laplacian = torch.randn(101, 9).double().requires_grad_(), Laplacian(*make_random_edges(0, 101, 300))
    results = []
    for name in ("reference", "numba", "numba"):  # the rows are reordered during the second
        monkeypatch.setenv("QUFG_BACKEND", name)
        results.append(compute_output_and_gradients(layer, x, laplacian))
    assert_equal(results[1], results[0])
    torch.testing.assert_close(results[2], results[1], rtol=0, atol=0)


@pytest.mark.parametrize(
    ("name", "dtype", "row_count", "expected"),
    [
        ("", torch.float32, MIN_COMPILED_ROWS - 1, reference),
        ("", torch.float32, MIN_COMPILED_ROWS, numba),
        ("reference", torch.float32, 10**6, reference),
        ("numba", torch.float64, 1, numba),
        ("numba", torch.bfloat16, 10**6, reference),
    ],
)
def test_backend_selection(name, dtype, row_count, expected, monkeypatch):
    monkeypatch.setenv("QUFG_BACKEND", name)
    assert select_backend(torch.empty(0, dtype=dtype), row_count) is expected


def test_unknown_backend_is_rejected(monkeypatch):
    monkeypatch.setenv("QUFG_BACKEND", "triton")
    with pytest.raises(InputError, match="QUFG_BACKEND must be one of reference, numba; got 'triton'"):
        select_backend(torch.empty(0), 1)


@pytest.mark.slow
def test_disk_cache_is_reused_and_recomputed_after_damage(tmp_path):
    assert "data saved" in run_script(PRODUCT_SCRIPT, tmp_path)
    assert "data saved" not in run_script(PRODUCT_SCRIPT, tmp_path)
    path = max(tmp_path.rglob("*multiply_sparse*.nbc"))
    content = path.read_bytes()
    path.write_bytes(content[:2000] + bytes(16) + content[2016:-1] + b"!")
    assert "data saved" in run_script(PRODUCT_SCRIPT, tmp_path)


@pytest.mark.slow
def test_kernels_compile_without_a_writable_cache():
    Path("file").touch()
    assert "data saved" not in run_script(PRODUCT_SCRIPT, Path("file/cache").absolute())


@pytest.mark.slow
def test_small_run_does_not_import_the_numba_backend(tmp_path):
    script = "import sys; from qufg_lightning.cli import main; main(['fit', '--trainer.max_epochs=2'])"
    run_script(f"{script}; assert 'qufg_lightning.ops.numba' not in sys.modules", tmp_path)
