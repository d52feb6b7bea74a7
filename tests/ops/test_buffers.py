import pytest
import torch

from qufg_lightning.ops import buffers
from qufg_lightning.ops.buffers import allocate_buffer, matmul
from tests.dense import assert_equal, make_signal

FLOAT32_TENSOR = torch.empty(0)


@pytest.fixture(autouse=True)
def empty_pool(monkeypatch):
    monkeypatch.setattr(buffers, "_idle_buffers", {})


@pytest.mark.parametrize("make_alias", [torch.Tensor.detach, torch.Tensor.numpy, lambda buffer: buffer[5:].T])
def test_buffer_reused_after_last_reference(make_alias):
    buffer = allocate_buffer(FLOAT32_TENSOR, 1000, 100).fill_(1)
    address, alias = buffer.data_ptr(), make_alias(buffer)
    del buffer
    other = allocate_buffer(FLOAT32_TENSOR, 1000, 100).fill_(2)
    assert (alias == 1).all()
    del alias
    assert allocate_buffer(FLOAT32_TENSOR, 900, 100).data_ptr() == address != other.data_ptr()


@pytest.mark.parametrize(("limit", "value"), [("MAX_IDLE_BYTES", 1_300_000), ("MAX_IDLE_BUFFERS", 3)])
def test_idle_buffers_bounded(limit, value, monkeypatch):
    monkeypatch.setattr(buffers, limit, value)
    allocated = [allocate_buffer(FLOAT32_TENSOR, 100_000) for _ in range(8)]
    allocated.clear()
    assert len(buffers._idle_buffers) == 3


def test_matmul_first_and_second_derivatives():
    left, right = make_signal(300, 70).requires_grad_(), make_signal(70, 200).requires_grad_()

    def compute_derivatives(product):
        first = torch.autograd.grad(product.sin().sum(), (left, right), create_graph=True)
        return product, first, torch.autograd.grad(sum(grad.mean() for grad in first), (left, right))

    assert_equal(compute_derivatives(matmul(left, right)), compute_derivatives(left @ right))
