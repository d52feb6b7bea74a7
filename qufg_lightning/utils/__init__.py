"""Files, caches, hashes and memory checks."""
