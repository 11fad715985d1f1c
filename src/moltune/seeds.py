"""Seeds come from what a piece of work is, never from who does it or when."""

import hashlib
import json


def derive_seed(*identity: int | str) -> int:
    """A 31-bit seed, which every library accepts. Stored studies depend on this never changing."""
    digest = hashlib.sha256(json.dumps(identity).encode()).digest()
    return int.from_bytes(digest[:4], "big") >> 1
