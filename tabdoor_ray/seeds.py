"""Identities and random streams, both derived by hashing."""

import hashlib
import json

import numpy as np


def digest(*parts: object) -> str:
    """Return 20 hex digits that identify JSON-like `parts` on every machine."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def derive_seed(*parts: object) -> int:
    """Return a seed below 2**31, which every library accepts."""
    return int(digest(*parts), 16) % 2**31


def stream(seed: int, purpose: str) -> np.random.Generator:
    """Return the generator for one purpose, so that drawing from it moves no other."""
    return np.random.default_rng(int(digest(seed, purpose), 16))
