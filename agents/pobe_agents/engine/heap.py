"""A priority queue of integers in a fixed array, for compiled code that may not allocate.

A heap is an array (1 + N, 2). Row 0 holds its size, and each other row a key and an item.
"""

import numpy as np

from pobe_gym.arrays import Ints
from pobe_gym.compiler import subroutine


def new_heap(room: int) -> Ints:
    """An empty heap for up to `room` items."""
    return np.zeros((1 + room, 2), dtype=np.int64)


@subroutine
def push(heap: Ints, key: int, item: int) -> None:
    """Add an item."""
    place = heap[0, 0] = heap[0, 0] + 1
    while place > 1 and heap[place >> 1, 0] > key:
        heap[place, 0], heap[place, 1] = heap[place >> 1, 0], heap[place >> 1, 1]
        place >>= 1
    heap[place, 0], heap[place, 1] = key, item


@subroutine
def pop(heap: Ints) -> int:
    """Take out the item with the least key. The heap must not be empty."""
    first, size = heap[1, 1], heap[0, 0] - 1
    key, item, place = heap[size + 1, 0], heap[size + 1, 1], 1
    heap[0, 0] = size
    while 2 * place <= size:
        child = 2 * place + (2 * place < size and heap[2 * place + 1, 0] < heap[2 * place, 0])
        if heap[child, 0] >= key:
            break
        heap[place, 0], heap[place, 1], place = heap[child, 0], heap[child, 1], child
    heap[place, 0], heap[place, 1] = key, item
    return int(first)
