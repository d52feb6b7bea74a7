"""An Optuna journal file with a checksum on each line."""

import json
import os
from pathlib import Path
from typing import Any

from filelock import FileLock
from optuna.storages.journal import BaseJournalBackend

from qufg_lightning.errors import DamagedFileError
from qufg_lightning.experiments.execution.checksums import add_checksum, parse_record


class ChecksumJournalBackend(BaseJournalBackend):
    """Reads and writes the format of Optuna's `JournalFileBackend`, which ignores the `checksum` key.

    Args:
        path: The journal file, created if missing.
        lock_path: The lock file that serialises access across processes.
    """

    def __init__(self, path: Path, lock_path: Path) -> None:
        self.path, self._lock = path, FileLock(lock_path)
        self._records: list[dict[str, Any]] = []
        self._offset = 0

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        with self._lock.acquire(poll_interval=0.002):
            self._read_new_lines()
        return self._records[log_number_from:]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        text = "".join(json.dumps(add_checksum(record), separators=(",", ":")) + "\n" for record in logs)
        try:
            with self._lock.acquire(poll_interval=0.002):
                self._read_new_lines()
                with self.path.open("ab") as file:
                    file.write(text.encode())
                    file.flush()
                    os.fsync(file.fileno())
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.path)) from None

    def _read_new_lines(self) -> None:
        """Verify the lines after `_offset`, and remove an incomplete line left by an interrupted write."""
        with self.path.open("ab+") as file:
            file.seek(self._offset)
            for line in file.readlines():
                if not line.endswith(b"\n") and b"\0" not in line:
                    file.truncate(self._offset)
                    return
                try:
                    self._records.append(parse_record(line))
                except ValueError as error:
                    raise DamagedFileError(
                        f"{self.path} is damaged in line {len(self._records) + 1} ({error}). Restore it from "
                        "a backup, or delete that line and all later lines to keep the earlier trials."
                    ) from None
                self._offset += len(line)
