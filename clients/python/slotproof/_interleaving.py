"""Interleaves weighted sequences, so that every stretch of the result holds each one's share.

This is systematic sampling on a binary tree. If one half of the sequences has the share p / q, it
gets p evenly spaced places in every q, from a random start. So each place goes to a sequence with
a probability of exactly its share, and no sequence is ever a whole entry out for each halving.
"""

import hashlib
from collections.abc import Sequence
from fractions import Fraction


def interleaved(weights: Sequence[Fraction], key: str, index: int) -> tuple[int, int]:
    """Returns which sequence has the entry at `index`, and how many of its entries came before."""
    positions = [position for position, weight in enumerate(weights) if weight]
    while len(positions) > 1:
        left, right = positions[: len(positions) // 2], positions[len(positions) // 2 :]
        share = Fraction(sum(weights[n] for n in left), sum(weights[n] for n in positions))
        places, period = share.as_integer_ratio()
        cycle, place = divmod(index, period)
        # Each cycle has its own start, so that taking every nth entry favours no sequence.
        digest = hashlib.sha256(f"{key} {left[0]} {right[-1]} {cycle}".encode()).digest()
        start = int.from_bytes(digest) * period >> 8 * len(digest)
        before, rest = divmod(place * places + start, period)
        before += cycle * places
        positions, index = (left, before) if rest + places >= period else (right, index - before)
    return positions[0], index
