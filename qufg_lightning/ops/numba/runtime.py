"""Calls of the compiled kernels: their disk cache and their threads."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numba
import torch
from filelock import FileLock

from qufg_lightning.utils.cache import MANIFEST_NAME, get_cache_directory, remove_if_invalid, write_manifest
from qufg_lightning.utils.hashing import compute_digest

# Numba's fallback threading layer aborts the process if two threads call it at once.
_lock = threading.Lock()
# Calling an entry point skips Numba's dispatch, which takes longer than a product on a small graph.
_entry_points: dict[Hashable, Callable[..., Any]] = {}


def get_thread_count() -> int:
    """Return PyTorch's thread count, within Numba's limit."""
    return min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def run_kernel(kernel: Any, specialization: Hashable, *arguments: Any) -> Any:
    """Call `kernel` on PyTorch's number of threads. `specialization` identifies the argument types."""
    with _lock:
        torch_thread_count = torch.get_num_threads()
        numba.set_num_threads(get_thread_count())
        if torch.get_num_threads() != torch_thread_count:  # starting Numba resets the shared OpenMP pool
            torch.set_num_threads(torch_thread_count)
        if (kernel, specialization) not in _entry_points:
            with _open_disk_cache(kernel):
                _entry_points[kernel, specialization] = kernel.compile(tuple(map(numba.typeof, arguments)))
        return _entry_points[kernel, specialization](*arguments)


@contextmanager
def _open_disk_cache(kernel: Any) -> Iterator[None]:
    """Assign a verified cache directory to `kernel`. Without a writable one, it compiles in memory."""
    # Numba detects changes only in the file that defines a kernel, and does not detect corruption.
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    with ExitStack() as stack:
        with suppress(OSError):
            directory = get_cache_directory("kernels") / compute_digest(numba.__version__, *sources)
            stack.enter_context(FileLock(directory.with_suffix(".lock")))
            remove_if_invalid(directory)
            directory.mkdir(exist_ok=True)
            (directory / MANIFEST_NAME).unlink(missing_ok=True)
            with patch.object(numba.config, "CACHE_DIR", str(directory)):
                kernel.enable_caching()
            stack.callback(write_manifest, directory)
        yield
