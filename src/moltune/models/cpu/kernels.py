"""Every step of GraphConv but the matrix products, forward and backward.

Activations are (rows, width), with the width a multiple of LANES. A row stands for `counts[row]` atoms,
and its gradient is the sum of theirs. Row i is made from the rows members[start[i]:start[i + 1]] below.
Batch norm's output is never stored: its readers apply `statistics`, (4, width), as they go.
"""

import numpy as np

from moltune.models.cpu.simd import LANES, fma, if_less, kernel, load, splat, sqrt, store

MEAN, INVERSE_STD, SCALE, SHIFT = range(4)  # rows of `statistics`
GAIN, OFFSET = range(2)  # rows of a norm's parameters
VARIANCE = 1  # moments, of a batch or running, are the rows MEAN and VARIANCE

# Adam's moments decay towards denormal numbers, which many CPUs are very slow at.
NEGLIGIBLE_MOMENT = 1e-30


@kernel
def sparse_outputs(
    environments: np.ndarray,
    group_start: np.ndarray,
    start: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    matrices: np.ndarray,
    out: np.ndarray,
) -> None:
    """out = x @ matrix, group by group, where x is the given rows of a sparse table."""
    for group, matrix in enumerate(matrices):
        for row in range(group_start[group], group_start[group + 1]):
            first, stop = start[environments[row]], start[environments[row] + 1]
            for c in range(0, out.shape[1], LANES):
                total = splat(out, 0)
                for i in range(first, stop):
                    total = fma(splat(out, values[i]), load(matrix, columns[i], c), total)
                store(out, row, c, total)


@kernel
def sparse_matrix_gradients(
    environments: np.ndarray,
    group_start: np.ndarray,
    start: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    d_out: np.ndarray,
    d_matrices: np.ndarray,
) -> None:
    for group, d_matrix in enumerate(d_matrices):
        d_matrix.fill(0)
        for row in range(group_start[group], group_start[group + 1]):
            for i in range(start[environments[row]], start[environments[row] + 1]):
                value, feature = splat(d_out, values[i]), columns[i]
                for c in range(0, d_out.shape[1], LANES):
                    store(d_matrix, feature, c, fma(value, load(d_out, row, c), load(d_matrix, feature, c)))


@kernel
def activate(
    z: np.ndarray, biases: np.ndarray, group_start: np.ndarray, counts: np.ndarray, moments: np.ndarray
) -> None:
    """z = relu(z + bias) in place. `moments`, (2, width), gets its mean and variance over atoms."""
    zero, per_atom = splat(z, 0), 1 / counts.sum()
    moments.fill(0)
    for group in range(len(biases)):
        for row in range(group_start[group], group_start[group + 1]):
            weight = splat(z, counts[row] * per_atom)
            for c in range(0, z.shape[1], LANES):
                value = load(z, row, c) + load(biases, group, c)
                value = if_less(value, zero, zero, value)
                store(z, row, c, value)
                store(moments, MEAN, c, fma(weight, value, load(moments, MEAN, c)))
    for row in range(len(z)):
        weight = splat(z, counts[row] * per_atom)
        for c in range(0, z.shape[1], LANES):
            centred = load(z, row, c) - load(moments, MEAN, c)
            store(moments, VARIANCE, c, fma(weight * centred, centred, load(moments, VARIANCE, c)))


@kernel
def update_running(running: np.ndarray, moments: np.ndarray, atoms: int, momentum: float) -> None:
    rate, unbiased = splat(running, momentum), splat(running, atoms / (atoms - 1))
    for c in range(0, running.shape[1], LANES):
        mean, variance = load(running, MEAN, c), load(running, VARIANCE, c)
        store(running, MEAN, c, fma(rate, load(moments, MEAN, c) - mean, mean))
        store(running, VARIANCE, c, fma(rate, load(moments, VARIANCE, c) * unbiased - variance, variance))


@kernel
def norm_statistics(moments: np.ndarray, norm: np.ndarray, epsilon: float, statistics: np.ndarray) -> None:
    """Fold a mean, a variance and the norm's parameters into one scale and one shift."""
    for c in range(0, norm.shape[1], LANES):
        mean = load(moments, MEAN, c)
        inverse_std = splat(norm, 1) / sqrt(load(moments, VARIANCE, c) + splat(norm, epsilon))
        scale = load(norm, GAIN, c) * inverse_std
        store(statistics, MEAN, c, mean)
        store(statistics, INVERSE_STD, c, inverse_std)
        store(statistics, SCALE, c, scale)
        store(statistics, SHIFT, c, load(norm, OFFSET, c) - mean * scale)


@kernel
def norm_backward(
    z: np.ndarray,
    statistics: np.ndarray,
    group_start: np.ndarray,
    counts: np.ndarray,
    d: np.ndarray,
    d_norm: np.ndarray,
    d_biases: np.ndarray,
) -> None:
    """Take `d` back through batch norm, ReLU and the bias, in place."""
    zero, share = splat(z, 0), splat(z, 1 / counts.sum())
    d_norm.fill(0)
    d_biases.fill(0)
    for row in range(len(z)):
        for c in range(0, z.shape[1], LANES):
            gradient, centred = load(d, row, c), load(z, row, c) - load(statistics, MEAN, c)
            store(d_norm, GAIN, c, fma(gradient, centred, load(d_norm, GAIN, c)))
            store(d_norm, OFFSET, c, gradient + load(d_norm, OFFSET, c))
    for c in range(0, z.shape[1], LANES):
        store(d_norm, GAIN, c, load(d_norm, GAIN, c) * load(statistics, INVERSE_STD, c))
    for group in range(len(d_biases)):
        for row in range(group_start[group], group_start[group + 1]):
            weight = splat(z, counts[row]) * share
            for c in range(0, z.shape[1], LANES):
                value = load(z, row, c)
                normalised = (value - load(statistics, MEAN, c)) * load(statistics, INVERSE_STD, c)
                through_moments = weight * fma(normalised, load(d_norm, GAIN, c), load(d_norm, OFFSET, c))
                gradient = (load(d, row, c) - through_moments) * load(statistics, SCALE, c)
                gradient = if_less(zero, value, gradient, zero)
                store(d, row, c, gradient)
                store(d_biases, group, c, gradient + load(d_biases, group, c))


@kernel
def pool(z: np.ndarray, statistics: np.ndarray, start: np.ndarray, members: np.ndarray, out: np.ndarray) -> None:
    """The maximum of the members' normalised rows."""
    for row in range(len(out)):
        first, stop = start[row], start[row + 1]
        for c in range(0, z.shape[1], LANES):
            scale, shift = load(statistics, SCALE, c), load(statistics, SHIFT, c)
            best = fma(load(z, members[first], c), scale, shift)
            for i in range(first + 1, stop):
                value = fma(load(z, members[i], c), scale, shift)
                best = if_less(best, value, value, best)
            store(out, row, c, best)


@kernel
def pool_backward(
    z: np.ndarray,
    statistics: np.ndarray,
    start: np.ndarray,
    members: np.ndarray,
    out: np.ndarray,
    d_out: np.ndarray,
    d: np.ndarray,
) -> None:
    """The first member that reaches the maximum gets its gradient; recomputing beats storing which."""
    zero = splat(z, 0)
    d.fill(0)
    for row in range(len(out)):
        first, stop = start[row], start[row + 1]
        for c in range(0, z.shape[1], LANES):
            scale, shift = load(statistics, SCALE, c), load(statistics, SHIFT, c)
            best, unclaimed = load(out, row, c), load(d_out, row, c)
            for i in range(first, stop):
                member = members[i]
                claimed = if_less(fma(load(z, member, c), scale, shift), best, zero, unclaimed)
                store(d, member, c, load(d, member, c) + claimed)
                unclaimed = unclaimed - claimed


@kernel
def gather(x: np.ndarray, start: np.ndarray, members: np.ndarray, out: np.ndarray) -> None:
    """A convolution's input, (rows, 2 * width): the first member beside the sum of the others."""
    width = x.shape[1]
    for row in range(len(out)):
        first, stop = start[row], start[row + 1]
        for c in range(0, width, LANES):
            total = splat(x, 0)
            for i in range(first + 1, stop):
                total = total + load(x, members[i], c)
            store(out, row, c, load(x, members[first], c))
            store(out, row, width + c, total)


@kernel
def gather_backward(start: np.ndarray, members: np.ndarray, d_out: np.ndarray, d_x: np.ndarray) -> None:
    width = d_x.shape[1]
    d_x.fill(0)
    for row in range(len(d_out)):
        for i in range(start[row], start[row + 1]):
            member, half = members[i], 0 if i == start[row] else width
            for c in range(0, width, LANES):
                store(d_x, member, c, load(d_x, member, c) + load(d_out, row, half + c))


@kernel
def readout(z: np.ndarray, statistics: np.ndarray, start: np.ndarray, members: np.ndarray, out: np.ndarray) -> None:
    """The sum of the members' normalised rows beside their maximum, (molecules, 2 * width)."""
    width = z.shape[1]
    for row in range(len(out)):
        first, stop = start[row], start[row + 1]
        for c in range(0, width, LANES):
            scale, shift = load(statistics, SCALE, c), load(statistics, SHIFT, c)
            total = best = fma(load(z, members[first], c), scale, shift)
            for i in range(first + 1, stop):
                value = fma(load(z, members[i], c), scale, shift)
                total, best = total + value, if_less(best, value, value, best)
            store(out, row, c, total)
            store(out, row, width + c, best)


@kernel
def readout_backward(
    z: np.ndarray,
    statistics: np.ndarray,
    start: np.ndarray,
    members: np.ndarray,
    out: np.ndarray,
    squashed: np.ndarray,
    d_squashed: np.ndarray,
    d: np.ndarray,
) -> None:
    """Back through squashed = tanh(out) and the readout."""
    zero, one, width = splat(z, 0), splat(z, 1), z.shape[1]
    d.fill(0)
    for row in range(len(out)):
        first, stop = start[row], start[row + 1]
        for c in range(0, width, LANES):
            scale, shift = load(statistics, SCALE, c), load(statistics, SHIFT, c)
            of_sum, of_max = load(squashed, row, c), load(squashed, row, width + c)
            shared = load(d_squashed, row, c) * (one - of_sum * of_sum)
            unclaimed = load(d_squashed, row, width + c) * (one - of_max * of_max)
            best = load(out, row, width + c)
            for i in range(first, stop):
                member = members[i]
                claimed = if_less(fma(load(z, member, c), scale, shift), best, zero, unclaimed)
                store(d, member, c, load(d, member, c) + (shared + claimed))
                unclaimed = unclaimed - claimed


@kernel
def loss_backward(
    out: np.ndarray,
    bias: np.ndarray,
    labels: np.ndarray,
    known: np.ndarray,
    classify: bool,
    d_out: np.ndarray,
    d_bias: np.ndarray,
) -> None:
    """The gradient of the mean loss of out + bias over the known labels. `labels` and `known` are not padded."""
    d_out.fill(0)
    d_bias.fill(0)
    count = max(known.sum(), 1)
    for row in range(labels.shape[0]):
        for target in range(labels.shape[1]):
            value, label = out[row, target] + bias[0, target], labels[row, target]
            slope = 1 / (1 + np.exp(-value)) - label if classify else 2 * (value - label)
            d_out[row, target] = slope * known[row, target] / count
            d_bias[0, target] += d_out[row, target]


@kernel
def adam_step(
    values: np.ndarray,
    gradients: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    live: np.ndarray,
    step: int,
    learning_rate: float,
    betas: tuple[float, float],
    epsilon: float,
) -> None:
    """Adam (Kingma and Ba 2015) on the `live` rows of four (vectors, LANES) arrays."""
    root_correction = np.sqrt(1 - betas[1] ** step)
    rate = splat(values, learning_rate * root_correction / (1 - betas[0] ** step))
    floor, negligible = splat(values, epsilon * root_correction), splat(values, NEGLIGIBLE_MOMENT)
    mean_rate, square_rate = splat(values, 1 - betas[0]), splat(values, 1 - betas[1])
    zero = splat(values, 0)
    for row in live:
        gradient, mean, square = load(gradients, row, 0), load(means, row, 0), load(squares, row, 0)
        mean = fma(mean_rate, gradient - mean, mean)
        square = fma(square_rate, gradient * gradient - square, square)
        mean = if_less(mean, negligible, if_less(zero - negligible, mean, zero, mean), mean)
        square = if_less(square, negligible, zero, square)
        store(means, row, 0, mean)
        store(squares, row, 0, square)
        store(values, row, 0, load(values, row, 0) - rate * mean / (sqrt(square) + floor))
