"""Memory checks before large allocations."""

import psutil

from qufg_lightning.errors import InputError


def require_memory(num_bytes: float, operation: str, hint: str) -> None:
    """Raise `InputError` with `operation` and `hint` if `num_bytes` exceeds the available memory."""
    available_bytes = psutil.virtual_memory().available
    if num_bytes > available_bytes:
        raise InputError(
            f"{operation} needs about {num_bytes / 2**30:.1f} GiB of memory, and "
            f"{available_bytes / 2**30:.1f} GiB are free. {hint}"
        )
