import os
import socket

import pytest
import torch

from qufg_lightning.cli import main

BACKEND_DIRECTORIES = ("layers", "ops", "spectral", "hetero")


def pytest_generate_tests(metafunc):
    """Repeat the numerical tests on the compiled kernels, in the slow tier because they must be compiled."""
    if metafunc.definition.path.parent.name in BACKEND_DIRECTORIES:
        metafunc.parametrize(
            "backend", ["reference", pytest.param("numba", marks=pytest.mark.slow)], indirect=True
        )


@pytest.fixture(autouse=True)
def backend(request, monkeypatch):
    monkeypatch.setenv("QUFG_BACKEND", getattr(request, "param", ""))


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_data") and not os.environ.get("QUFG_DATA"):
        pytest.skip("QUFG_DATA is not set")
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("there is no GPU")


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def sandbox(request, tmp_path, shared_cache, monkeypatch):
    """Each test runs seeded and offline in its own directory, with real data only if marked `real_data`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("QUFG_CACHE", str(shared_cache))
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath), prepend=os.pathsep)
    if not request.node.get_closest_marker("real_data"):
        monkeypatch.delenv("QUFG_DATA", raising=False)
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr(socket, "getaddrinfo", raise_offline_error)
    torch.manual_seed(0)


def raise_offline_error(*args, **kwargs):
    raise socket.gaierror("tests are offline")


@pytest.fixture
def qufg(capsys):
    """Run a command in this process, check its exit status, and return what it printed."""

    def run(*arguments, status=0):
        code = main([str(argument) for argument in arguments])
        cli_output = "".join(capsys.readouterr())
        assert code == status, cli_output
        return cli_output

    return run
