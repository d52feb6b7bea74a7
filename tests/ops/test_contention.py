import threading
import time
from types import SimpleNamespace

import pytest
import torch

from qufg_lightning.ops import contention


@pytest.mark.parametrize(
    ("queued_fraction", "thread_count", "expected_team_count"),
    [(0.03, 2, 0), (0.5, 1, 0), (0.5, 2, 2), (None, 2, 0)],
)
def test_idle_teams_exist_only_under_contention(
    queued_fraction, thread_count, expected_team_count, monkeypatch, tmp_path
):
    statistics, clock = tmp_path / "schedstat", SimpleNamespace(monotonic=lambda: 100.0, sleep=time.sleep)
    if queued_fraction is not None:
        statistics.write_text("0 0 1")
    monkeypatch.setattr(contention, "SCHEDULER_STATISTICS", statistics)
    monkeypatch.setattr(contention, "time", clock)
    monkeypatch.setattr(torch, "get_num_threads", lambda: thread_count)
    monkeypatch.setattr(contention, "IDLE_TEAM_SECONDS", 0.05)
    monitor, existing_threads = contention.ContentionMonitor(), set(threading.enumerate())
    monitor.check_contention()
    if queued_fraction is not None:
        statistics.write_text(f"0 {int(queued_fraction * 1e9)} 1")
    clock.monotonic = lambda: 101.0
    monitor.check_contention()
    teams = set(threading.enumerate()) - existing_threads
    clock.monotonic = lambda: 102.0
    assert len(teams) == expected_team_count
    for team in teams:
        team.join(timeout=30)
        assert not team.is_alive()
