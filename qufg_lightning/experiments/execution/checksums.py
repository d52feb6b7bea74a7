"""JSON records with a checksum, which detects damage that leaves the JSON valid."""

import json
import zlib
from typing import Any


def add_checksum(record: dict[str, Any]) -> dict[str, Any]:
    """Return `record` with the CRC-32 of its JSON text under the key `checksum`."""
    return record | {"checksum": zlib.crc32(json.dumps(record).encode())}


def parse_record(text: bytes) -> dict[str, Any]:
    """Parse a JSON object, and verify and remove its checksum.

    The checksum is optional, because version 0.2.0 and optuna-dashboard write records without one.

    Raises:
        ValueError: If `text` is not a JSON object or does not match its checksum.
    """
    record = json.loads(text)
    if not isinstance(record, dict):
        raise ValueError("not a JSON object")
    if "checksum" in record and record.pop("checksum") != add_checksum(record)["checksum"]:
        raise ValueError("checksum mismatch")
    return record
