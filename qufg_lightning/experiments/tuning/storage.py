"""Study storage, and the locks that coordinate the processes that share it.

A lock is released when its process exits, so it also indicates whether a trial's owner is still running.
"""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock
import sqlalchemy
from optuna.storages import BaseStorage, JournalStorage, RDBStorage

from qufg_lightning.errors import InputError, require
from qufg_lightning.experiments.tuning.journal import ChecksumJournalBackend
from qufg_lightning.utils.hashing import compute_digest

# For each database server, the statements that try to acquire and that release a connection-level lock.
LOCK_STATEMENTS = {
    "postgresql": ("SELECT pg_try_advisory_lock(:key)", "SELECT pg_advisory_unlock(:key)"),
    "mysql": ("SELECT GET_LOCK(:key, 0)", "SELECT RELEASE_LOCK(:key)"),
}
BACKENDS = ("sqlite", *LOCK_STATEMENTS)


class Locks(ABC):
    """Named locks that are shared across processes."""

    @abstractmethod
    def try_acquire_lock(self, name: str) -> bool: ...

    @abstractmethod
    def release_lock(self, name: str) -> None: ...

    @contextmanager
    def hold_lock(self, name: str) -> Iterator[None]:
        while not self.try_acquire_lock(name):
            time.sleep(0.02)
        try:
            yield
        finally:
            self.release_lock(name)

    def is_locked(self, name: str) -> bool:
        if is_acquired := self.try_acquire_lock(name):
            self.release_lock(name)
        return not is_acquired


class FileLocks(Locks):
    """Lock files in a hidden directory next to `storage_path`."""

    def __init__(self, storage_path: Path) -> None:
        self.directory = storage_path.with_name(f".{storage_path.name}.locks")
        self.directory.mkdir(parents=True, exist_ok=True)
        self._acquired: dict[str, filelock.BaseFileLock] = {}

    def try_acquire_lock(self, name: str) -> bool:
        with suppress(filelock.Timeout):
            lock = filelock.FileLock(self.directory / compute_digest(name))
            self._acquired[name] = lock.acquire(blocking=False).lock
            return True
        return False

    def release_lock(self, name: str) -> None:
        self._acquired.pop(name).release()


class DatabaseLocks(Locks):
    """Advisory locks of a database server."""

    def __init__(self, url: sqlalchemy.URL) -> None:
        self._acquire_sql, self._release_sql = map(sqlalchemy.text, LOCK_STATEMENTS[url.get_backend_name()])
        self._connection = sqlalchemy.create_engine(url, isolation_level="AUTOCOMMIT").connect()

    def try_acquire_lock(self, name: str) -> bool:
        return bool(self._connection.scalar(self._acquire_sql, {"key": int(compute_digest(name)[:15], 16)}))

    def release_lock(self, name: str) -> None:
        self._connection.execute(self._release_sql, {"key": int(compute_digest(name)[:15], 16)})


def open_storage(location: str | Path) -> tuple[BaseStorage, Locks]:
    """Open `location`, which is the path of a journal file or the URL of a database."""
    if isinstance(location, Path) or "://" not in location:
        require("@" not in str(location) or Path(location).parent.is_dir(), "the storage URL is malformed")
        path = Path(location).absolute()
        file_locks = FileLocks(path)
        return JournalStorage(ChecksumJournalBackend(path, file_locks.directory / "journal")), file_locks
    url = _parse_url(location)
    is_sqlite = url.get_backend_name() == "sqlite"
    locks = FileLocks(Path(str(url.database))) if is_sqlite else DatabaseLocks(url)
    with locks.hold_lock("tables"):  # concurrent table creation fails
        if is_sqlite:
            _check_sqlite_integrity(url)
        return RDBStorage(url.render_as_string(hide_password=False)), locks


def mask_passwords(text: str) -> str:
    """Mask the password of each URL in `text`.

    >>> mask_passwords("cannot reach postgresql://ada:s3cr:et@db/studies")
    'cannot reach postgresql://ada:***@db/studies'
    """
    return re.sub(r"(password=)[^&\s]+", r"\1***", re.sub(r"(://[^:/\s]*:)\S+@", r"\1***@", text))


def _check_sqlite_integrity(url: sqlalchemy.URL) -> None:
    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as connection:
        if (result := connection.scalar(sqlalchemy.text("PRAGMA integrity_check"))) != "ok":
            raise ValueError(result)


def _parse_url(location: str) -> sqlalchemy.URL:
    # After an unescaped @, the rest of a password would be parsed as the host and appear in driver errors.
    require(location.count("@") <= 1, "the storage URL contains more than one @; escape it as %40")
    try:
        url = sqlalchemy.make_url(location)
        url = url.set(drivername="postgresql+psycopg") if url.drivername == "postgresql" else url
        require(url.get_backend_name() in BACKENDS, f"the database must be one of {', '.join(BACKENDS)}")
        require(url.database, "the storage URL has no database name")
        require(not url.get_dialect().is_async, f"the asynchronous driver {url.drivername} is not supported")
        sqlalchemy.create_engine(url)  # imports the driver and validates the query parameters
    except InputError:
        raise
    except ImportError as error:
        hint = "For PostgreSQL, install qufg-lightning[postgres]."
        raise InputError(f"the database driver is missing: {error}. {hint}") from None
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise InputError("the storage URL is malformed, or its driver is unknown") from None
    return url
