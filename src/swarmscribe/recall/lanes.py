"""Weighted sums of long rows of whole numbers, at the speed of C and without numpy.

A row is packed into one large integer, in which each number has a lane of 32 bits.
Multiplying and adding such integers then works on all their lanes at once. Only the final result
must fit its lanes, and none of its numbers may be negative.
"""

import sys
from array import array
from collections.abc import Iterable

BITS = 32


def pack(numbers: Iterable[int]) -> int:
    return int.from_bytes(_little_endian(array("I", numbers)), "little")


def unpack(packed: int, count: int) -> list[int]:
    return _little_endian(array("I", packed.to_bytes(count * BITS // 8, "little"))).tolist()


def _little_endian(numbers: "array[int]") -> "array[int]":
    if sys.byteorder == "big":
        numbers.byteswap()
    return numbers
