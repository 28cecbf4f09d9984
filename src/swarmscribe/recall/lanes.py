"""Weighted sums of long rows of whole numbers, at the speed of C and without numpy.

A row is packed into one large integer, in which each number has a lane of 32 or 64 bits.
Multiplying and adding such integers then works on all their lanes at once. Only the final result
must fit its lanes, and none of its numbers may be negative.
"""

import sys
from array import array
from collections.abc import Iterable
from typing import Literal

Lane = Literal["I", "Q"]
"""The lane's type, as `array` names it."""


def pack(numbers: Iterable[int], lane: Lane) -> int:
    return int.from_bytes(_little_endian(array(lane, numbers)), "little")


def unpack(packed: int, count: int, lane: Lane) -> list[int]:
    data = packed.to_bytes(count * array(lane).itemsize, "little")
    return _little_endian(array(lane, data)).tolist()


def _little_endian(numbers: "array[int]") -> "array[int]":
    if sys.byteorder == "big":
        numbers.byteswap()
    return numbers
