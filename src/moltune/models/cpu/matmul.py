"""The three matrix products of a linear layer, for groups of rows that each have their own matrix.

The groups are too small for a BLAS to repay its copying, and its results can depend on its thread
count. The method is still a BLAS's (Goto and van de Geijn 2008): copy a block of the right operand
into panels that stay in cache, and keep a STRIP by LANES tile of the result in registers.

Group g is the rows group_start[g]:group_start[g + 1]. `matrices` is (groups, inputs, outputs), and
both widths are multiples of LANES. `scratch` is (SCRATCH_ROWS, LANES).
"""

import numba
import numpy as np

from moltune.models.cpu.simd import LANES, TILE, broadcast, fma, kernel, load, splat, store, transpose_tile

STRIP = 6  # six accumulators fill twelve of AVX2's sixteen registers
BLOCK_DEPTH = 256
BLOCK_WIDTH = 256
PANEL_ROWS = BLOCK_DEPTH * BLOCK_WIDTH // LANES
SCRATCH_ROWS = PANEL_ROWS + BLOCK_DEPTH


@kernel
def outputs(x: np.ndarray, matrices: np.ndarray, group_start: np.ndarray, out: np.ndarray, scratch: np.ndarray) -> None:
    """out = x @ matrix, group by group."""
    for group in range(len(matrices)):
        start, stop = group_start[group], group_start[group + 1]
        if start < stop:
            _product(x[start:stop], False, matrices[group], False, out[start:stop], scratch)


@kernel
def input_gradients(
    d_out: np.ndarray, matrices: np.ndarray, group_start: np.ndarray, d_x: np.ndarray, scratch: np.ndarray
) -> None:
    """d_x = d_out @ matrix.T, group by group."""
    for group in range(len(matrices)):
        start, stop = group_start[group], group_start[group + 1]
        if start < stop:
            _product(d_out[start:stop], False, matrices[group], True, d_x[start:stop], scratch)


@kernel
def matrix_gradients(
    x: np.ndarray, d_out: np.ndarray, group_start: np.ndarray, d_matrices: np.ndarray, scratch: np.ndarray
) -> None:
    """d_matrix = x.T @ d_out, group by group."""
    for group in range(len(d_matrices)):
        start, stop = group_start[group], group_start[group + 1]
        if start < stop:
            _product(x[start:stop], True, d_out[start:stop], False, d_matrices[group], scratch)
        else:
            d_matrices[group].fill(0)


# These are cached inside their callers. Numba compiles them once per combination of flags, and its cache
# can mix up a function's variants when two processes save them at once.
@numba.njit
def _product(
    a: np.ndarray, transpose_a: bool, b: np.ndarray, transpose_b: bool, out: np.ndarray, panels: np.ndarray
) -> None:
    total_depth = a.shape[0] if transpose_a else a.shape[1]
    depth_step, width_step = _even_step(total_depth, BLOCK_DEPTH), _even_step(out.shape[1], BLOCK_WIDTH)
    for first in range(0, total_depth, depth_step):
        depth = min(depth_step, total_depth - first)
        for left in range(0, out.shape[1], width_step):
            count = min(width_step, out.shape[1] - left) // LANES
            if transpose_b:
                for panel in range(count):
                    for lane in range(0, LANES, TILE):
                        row = left + panel * LANES + lane
                        for k in range(0, depth, TILE):
                            transpose_tile(b, row, first + k, panels, panel * depth + k, lane)
            else:
                for k in range(depth):
                    for panel in range(count):
                        store(panels, panel * depth + k, 0, load(b, first + k, left + panel * LANES))
            _block(a, transpose_a, first, depth, panels, count, out, left)


@numba.njit
def _even_step(length: int, limit: int) -> int:
    """A multiple of LANES, at most `limit`, that cuts `length` into nearly equal blocks."""
    blocks = -(-length // limit)
    return -(-length // (blocks * LANES)) * LANES


@numba.njit
def _block(
    a: np.ndarray,
    transpose_a: bool,
    first: int,
    depth: int,
    panels: np.ndarray,
    count: int,
    out: np.ndarray,
    left: int,
) -> None:
    """Multiply `depth` columns of a, from `first` on, by the panels. Later blocks add to earlier ones."""
    last, corner = len(out) - 1, -LANES
    for r0 in range(0, len(out), STRIP):
        # A short last strip repeats its last row, which then gets the same value more than once.
        r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
        r4, r5 = min(r0 + 4, last), min(r0 + 5, last)
        if transpose_a and r5 >= corner + LANES:
            # Read down its columns, a would use a few cache sets only, so it is copied as well.
            corner = min(r0, len(out) - LANES)
            for k in range(depth):
                store(panels, PANEL_ROWS + k, 0, load(a, first + k, corner))
        for panel in range(count):
            column = left + panel * LANES
            c0 = c1 = c2 = c3 = c4 = c5 = splat(out, 0)
            if transpose_a:
                for k in range(depth):
                    line = load(panels, panel * depth + k, 0)
                    c0 = fma(broadcast(panels, PANEL_ROWS + k, r0 - corner), line, c0)
                    c1 = fma(broadcast(panels, PANEL_ROWS + k, r1 - corner), line, c1)
                    c2 = fma(broadcast(panels, PANEL_ROWS + k, r2 - corner), line, c2)
                    c3 = fma(broadcast(panels, PANEL_ROWS + k, r3 - corner), line, c3)
                    c4 = fma(broadcast(panels, PANEL_ROWS + k, r4 - corner), line, c4)
                    c5 = fma(broadcast(panels, PANEL_ROWS + k, r5 - corner), line, c5)
            else:
                for k in range(depth):
                    line = load(panels, panel * depth + k, 0)
                    c0 = fma(broadcast(a, r0, first + k), line, c0)
                    c1 = fma(broadcast(a, r1, first + k), line, c1)
                    c2 = fma(broadcast(a, r2, first + k), line, c2)
                    c3 = fma(broadcast(a, r3, first + k), line, c3)
                    c4 = fma(broadcast(a, r4, first + k), line, c4)
                    c5 = fma(broadcast(a, r5, first + k), line, c5)
            if first > 0:
                c0, c1 = c0 + load(out, r0, column), c1 + load(out, r1, column)
                c2, c3 = c2 + load(out, r2, column), c3 + load(out, r3, column)
                c4, c5 = c4 + load(out, r4, column), c5 + load(out, r5, column)
            store(out, r0, column, c0)
            store(out, r1, column, c1)
            store(out, r2, column, c2)
            store(out, r3, column, c3)
            store(out, r4, column, c4)
            store(out, r5, column, c5)
