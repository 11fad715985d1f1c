import numpy as np
import pytest

from moltune.models.cpu import matmul
from moltune.models.cpu.simd import LANES


@pytest.mark.parametrize("group_rows", [(1,), (5, 0, 6, 7), (257, 600)])
@pytest.mark.parametrize(("inputs", "outputs"), [(16, 16), (48, 32), (272, 528)])
def test_the_three_products_equal_numpys_and_stay_inside_their_output(group_rows, inputs, outputs):
    rng = np.random.default_rng(0)
    starts = np.cumsum([0, *group_rows])
    x, d_out = rng.normal(size=(starts[-1], inputs)), rng.normal(size=(starts[-1], outputs))
    matrices = rng.normal(size=(len(group_rows), inputs, outputs))
    xs, d_outs = np.split(x, starts[1:-1]), np.split(d_out, starts[1:-1])
    cases = [
        (matmul.outputs, x, matrices, np.vstack([a @ b for a, b in zip(xs, matrices, strict=True)])),
        (
            matmul.input_gradients,
            d_out,
            matrices,
            np.vstack([a @ b.T for a, b in zip(d_outs, matrices, strict=True)]),
        ),
        (matmul.matrix_gradients, x, d_out, np.stack([a.T @ b for a, b in zip(xs, d_outs, strict=True)])),
    ]
    for product, left, right, expected in cases:
        fenced = np.full((len(expected) + 2, *expected.shape[1:]), np.nan)
        scratch = np.full((matmul.SCRATCH_ROWS + 1, LANES), np.nan)
        product(left, right, starts, fenced[1:-1], scratch[:-1])
        np.testing.assert_allclose(fenced[1:-1], expected, rtol=0, atol=1e-10)
        assert np.isnan(fenced[[0, -1]]).all() and np.isnan(scratch[-1]).all()
