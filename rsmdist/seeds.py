"""Independent random streams from one seed."""

import hashlib


def stream(seed: int, stage: str) -> int:
    """The seed of one stage's generator. It depends on nothing but its two arguments."""
    return int.from_bytes(hashlib.sha256(f"{seed}/{stage}".encode()).digest()[:7])
