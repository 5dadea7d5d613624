"""The moments of a run of pixels in one row, in closed form."""

from segtool.structures.compiled import helper


@helper
def run_moments(first_x: int, y: int, length: int) -> tuple[int, int, int, int, int]:
    """The sums of x, y, x * x, y * y and x * y over `length` pixels, rightwards from `first_x`."""
    steps = length * (length - 1) // 2
    sum_x = length * first_x + steps
    sum_xx = first_x * (sum_x + steps) + steps * (2 * length - 1) // 3
    return sum_x, length * y, sum_xx, length * y * y, sum_x * y
