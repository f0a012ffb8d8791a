"""Order statistics for kernels. Numba's own take seconds to compile."""

from snapspot.arrays import Array
from snapspot.compiled import boolean, inner


@inner
def ranked(values: Array, rank: int) -> float:
    """What would stand at `rank` if `values` were sorted, or 0 if there are none. It reorders them."""
    start, end = 0, len(values)
    while end - start > 1:
        pivot = values[(start + end) // 2]
        below = _to_front(values, start, end, pivot, boolean(False))
        if rank < below:
            end = below
        else:
            start = max(_to_front(values, below, end, pivot, boolean(True)), below + 1)
            if rank < start:
                return float(pivot)
    return float(values[start]) if len(values) else 0.0


@inner
def _to_front(values: Array, start: int, end: int, pivot: float, or_equal: bool) -> int:
    """Lomuto's partition, without the branch that would be guessed wrong half the time."""
    front = start
    for i in range(start, end):
        value = values[i]
        values[i], values[front] = values[front], value
        front += (value <= pivot) if or_equal else (value < pivot)
    return front
