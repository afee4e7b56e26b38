"""The arithmetic of the fingerprint: a 128-bit sum of terms for each row.

Users store fingerprints, so nothing here may change; `docs/fingerprint.md` is the definition.
"""

import hashlib
from collections.abc import Iterable
from functools import lru_cache
from typing import TypeAlias

import numpy as np
import polars as pl
import polars_hash as plh
from numpy.typing import NDArray

Words: TypeAlias = NDArray[np.uint64]
Mask: TypeAlias = NDArray[np.bool_]
#: The path to a value: its column's name, then the steps into nested values.
Place: TypeAlias = tuple[str, ...]

_HALF = pl.Series([2**64], dtype=pl.UInt128)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)

# glibc returns freed arrays to the system, and allocating them again costs three times as much as
# the hashing. Freeing one large array raises its threshold for that. The pages are never touched.
np.empty(30_000_000, np.uint8)


def digest(texts: Iterable[str]) -> bytes:
    """SHA-256 of the texts. Each is prefixed by its length, so that different lists differ."""
    state = hashlib.sha256()
    for text in texts:
        encoded = text.encode()
        state.update(len(encoded).to_bytes(8, "little") + encoded)
    return state.digest()


@lru_cache(maxsize=8192)
def _seed_and_key(place: Place, family: str) -> tuple[np.uint64, np.uint64]:
    seed, key = np.frombuffer(digest([family, *place]), "<u8", 2)
    return seed, key | np.uint64(1)


@lru_cache(maxsize=8192)
def _xxh3(seed: int) -> pl.Expr:
    return plh.col("value").nchash.xxh3_128(seed=seed)


def mix(words: Words) -> Words:
    """SplitMix64's finaliser, in place."""
    scratch = words >> np.uint64(30)
    words ^= scratch
    words *= np.uint64(0xBF58476D1CE4E5B9)
    words ^= np.right_shift(words, np.uint64(27), out=scratch)
    words *= np.uint64(0x94D049BB133111EB)
    words ^= np.right_shift(words, np.uint64(31), out=scratch)
    return words


class Lanes:
    """A 128-bit hash for each row, kept as two 64-bit sums. A null of any type adds nothing."""

    def __init__(self, height: int) -> None:
        self.low: Words = np.zeros(height, np.uint64)
        self.high: Words = np.zeros(height, np.uint64)

    def add_words(self, place: Place, family: str, words: Words, present: Mask | None) -> None:
        seed, key = _seed_and_key(place, family)
        mixed = mix(words + seed)
        if present is not None:
            mixed *= present
        self.low += mixed
        mixed *= key
        self.high += mixed

    def add_bytes(self, place: Place, family: str, values: pl.Series) -> None:
        seed, _ = _seed_and_key(place, family)
        hashes = values.to_frame("value").select(_xxh3(int(seed))).to_series()
        if hashes.has_nulls():
            hashes = hashes.fill_null(0)
        self.low += hashes.cast(pl.UInt64, wrap_numerical=True).to_numpy()
        high = hashes // _HALF
        self.high += high.cast(pl.UInt64, wrap_numerical=True).to_numpy()

    def seal(self) -> "Lanes":
        """Mix each row's sums, so that swapping values between rows changes the table's total."""
        self.low += _GOLDEN
        self.high += mix(self.low)
        self.low += mix(self.high)
        mix(self.low)
        return self
