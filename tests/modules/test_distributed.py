import json
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import torch

from qufg_lightning.experiments import Run
from tests.batched import FORMS
from tests.modules.ranks import run_all_stages

pytestmark = pytest.mark.slow


def get_single_node_layout():
    return [[sys.executable]], 2, 1


def get_torchrun_layout():
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=1"]
    rendezvous = ["--master-addr=127.0.0.1", f"--master-port={port}"]
    return [[*torchrun, *rendezvous, f"--node-rank={rank}"] for rank in range(2)], 1, 2


def run_processes(launchers, *arguments):
    with ExitStack() as stack:
        processes = [
            stack.enter_context(subprocess.Popen([*launcher, *map(str, arguments)])) for launcher in launchers
        ]
        for process in processes:
            stack.callback(process.terminate)
        assert [process.wait(timeout=300) for process in processes] == [0] * len(processes)


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


@pytest.mark.parametrize("layout", [get_single_node_layout, get_torchrun_layout])
def test_two_ranks_partition_batches_and_match_one_process(layout, tmp_path, monkeypatch):
    monkeypatch.setenv("QUFG_CACHE", str(tmp_path))  # both ranks find it empty
    launchers, devices, num_nodes = layout()
    run_processes(launchers, "-m", "tests.modules.ranks", devices, num_nodes)
    for form in FORMS:
        ranks, data = [torch.load(f"{form}-{rank}.pt") for rank in range(2)], Run(FORMS[form]).data
        assert data.masks.train.sum() % 2 == data.masks.test.sum() % 2 == 1, form
        train = data.masks.train.nonzero().flatten().tolist()
        for epoch in range(2):
            first, second = (rank["indices_by_epoch"][epoch] for rank in ranks)
            assert first == second == train if form == "full" else sorted(first + second) == train

        single_process = run_all_stages(form, ranks[0]["state"])
        for rank in ranks:
            metric_keys = [name for name in rank["scores"] if name.startswith(("val/", "test/"))]
            assert len(metric_keys) >= 7
            for name in metric_keys:
                assert rank["scores"][name] == pytest.approx(single_process["scores"][name], abs=1e-5), (
                    form,
                    name,
                )
            assert rank["indices"].tolist() == list(range(len(data.data.y)))
            torch.testing.assert_close(rank["probabilities"], single_process["probabilities"])

        if form != "graphs":  # where each rank normalises by the statistics of its shard
            single_process_fit = run_all_stages(form)
            assert ranks[1]["scores"] == pytest.approx(single_process_fit["scores"], abs=1e-4), form


@pytest.mark.parametrize(
    ("layout", "form"),
    [(get_single_node_layout, "full"), (get_single_node_layout, "graphs"), (get_torchrun_layout, "nodes")],
)
def test_distributed_fit_writes_one_reproducible_run(layout, form):
    launchers, devices, num_nodes = layout()
    trainer = {"devices": devices, "num_nodes": num_nodes, "max_epochs": 3, "accelerator": "cpu"}
    run_processes(
        launchers, "-m", "qufg_lightning", "fit", *FORMS[form], "--config", json.dumps({"trainer": trainer})
    )
    (best,) = Path("logs").rglob("best.ckpt")
    assert list(Path("logs").glob("*/*")) == [best.parent]
    metrics = json.loads(best.with_name("metrics.json").read_text())
    run = Run([*FORMS[form], "--ckpt_path", str(best)])
    assert metrics == pytest.approx(run.evaluate("validate").metrics | run.evaluate("test").metrics, abs=1e-4)
    best_score = run.options.checkpoint["callbacks"]["KeepBest"]["best_score"]
    assert best_score == pytest.approx(metrics[run.model.monitor], abs=1e-4)
