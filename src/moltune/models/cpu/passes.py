"""GraphConv's forward and backward passes, as calls to kernels on reused buffers."""

import numpy as np

from moltune.models.cpu import kernels, matmul
from moltune.models.cpu.batch import Batch, Rows
from moltune.models.cpu.environments import SparseRows
from moltune.models.cpu.parameters import Block, Parameters, Sizes, aligned_zeros, padded
from moltune.models.cpu.simd import LANES
from moltune.models.engine import Lesson
from moltune.models.weights import NORM_EPSILON, NORM_MOMENTUM


class Buffer:
    """Room for a number of rows that changes from batch to batch."""

    def __init__(self, width: int, dtype: np.dtype) -> None:
        self._room = self.rows = aligned_zeros(0, width, dtype)

    def resize(self, rows: int) -> np.ndarray:
        if rows > len(self._room):
            self._room = aligned_zeros(rows + rows // 4, self._room.shape[1], self._room.dtype)
        self.rows = self._room[:rows]
        return self.rows


class Activation:
    """A block's output after ReLU, the batch norm that applies to it, and its gradient."""

    def __init__(self, width: int, dtype: np.dtype) -> None:
        self.z, self.d = Buffer(width, dtype), Buffer(width, dtype)
        self.statistics = aligned_zeros(4, width, dtype)
        self._moments = aligned_zeros(2, width, dtype)

    def forward(self, block: Block, rows: Rows, atoms: int, training: bool) -> None:
        kernels.activate(self.z.rows, block.biases, rows.group_start, rows.counts, self._moments)
        if training:
            kernels.update_running(block.running, self._moments, atoms, NORM_MOMENTUM)
        moments = self._moments if training else block.running
        kernels.norm_statistics(moments, block.norm, NORM_EPSILON, self.statistics)

    def backward(self, gradients: Block, rows: Rows) -> np.ndarray:
        z, d = self.z.rows, self.d.rows
        kernels.norm_backward(z, self.statistics, rows.group_start, rows.counts, d, gradients.norm, gradients.biases)
        return d


class Passes:
    """Mirrors moltune.models.graphconv. `backward` reads what the last `forward` left behind."""

    def __init__(self, sizes: Sizes, inputs: SparseRows, dtype: np.dtype) -> None:
        filters, dense_units = padded(sizes.filters), padded(sizes.dense_units)
        self._inputs = inputs
        self._scratch = aligned_zeros(matmul.SCRATCH_ROWS, LANES, dtype)
        self._conv1, self._conv2 = Activation(filters, dtype), Activation(filters, dtype)
        self._dense = Activation(dense_units, dtype)
        self._pooled1, self._pooled2, self._d_pooled = (Buffer(filters, dtype) for _ in range(3))
        self._gathered = Buffer(2 * filters, dtype)
        self._readout, self._squashed, self._d_squashed = (Buffer(2 * dense_units, dtype) for _ in range(3))
        self._out, self._d_out = (Buffer(padded(sizes.targets), dtype) for _ in range(2))

    def forward(self, weights: Parameters, batch: Batch, training: bool) -> np.ndarray:
        """The head's product without its bias, (molecules, padded targets)."""
        conv1, pool1, conv2, pool2, molecule_start, molecule_members = batch
        atoms, molecules = len(molecule_members), len(molecule_start) - 1

        z = self._conv1.z.resize(len(conv1.counts))
        kernels.sparse_outputs(conv1.environments, conv1.group_start, *self._inputs, weights.conv1.matrices, z)
        self._conv1.forward(weights.conv1, conv1, atoms, training)
        pooled = self._pooled1.resize(len(pool1.counts))
        kernels.pool(z, self._conv1.statistics, pool1.start, pool1.members, pooled)

        gathered, z = self._gathered.resize(len(conv2.counts)), self._conv2.z.resize(len(conv2.counts))
        kernels.gather(pooled, conv2.start, conv2.members, gathered)
        matmul.outputs(gathered, weights.conv2.matrices, conv2.group_start, z, self._scratch)
        self._conv2.forward(weights.conv2, conv2, atoms, training)
        pooled = self._pooled2.resize(len(pool2.counts))
        kernels.pool(z, self._conv2.statistics, pool2.start, pool2.members, pooled)

        z = self._dense.z.resize(len(pool2.counts))
        matmul.outputs(pooled, weights.dense.matrices, pool2.group_start, z, self._scratch)
        self._dense.forward(weights.dense, pool2, atoms, training)
        readout, out = self._readout.resize(molecules), self._out.resize(molecules)
        kernels.readout(z, self._dense.statistics, molecule_start, molecule_members, readout)
        squashed = np.tanh(readout, out=self._squashed.resize(molecules))
        matmul.outputs(squashed, weights.head_matrices, np.array([0, molecules]), out, self._scratch)
        return out

    def backward(
        self, weights: Parameters, batch: Batch, lesson: Lesson, rows: np.ndarray, gradients: Parameters
    ) -> None:
        """Overwrite `gradients` with those of the loss on these rows."""
        labels, known = lesson.labels[rows], lesson.known[rows]
        conv1, pool1, conv2, pool2, molecule_start, molecule_members = batch
        scratch, one_group = self._scratch, np.array([0, len(labels)])

        d, d_squashed = self._d_out.resize(len(labels)), self._d_squashed.resize(len(labels))
        kernels.loss_backward(
            self._out.rows, weights.head_biases, labels, known, lesson.classify, d, gradients.head_biases
        )
        matmul.matrix_gradients(self._squashed.rows, d, one_group, gradients.head_matrices, scratch)
        matmul.input_gradients(d, weights.head_matrices, one_group, d_squashed, scratch)
        kernels.readout_backward(
            self._dense.z.rows,
            self._dense.statistics,
            molecule_start,
            molecule_members,
            self._readout.rows,
            self._squashed.rows,
            d_squashed,
            self._dense.d.resize(len(pool2.counts)),
        )

        d, d_pooled = self._dense.backward(gradients.dense, pool2), self._d_pooled.resize(len(pool2.counts))
        matmul.matrix_gradients(self._pooled2.rows, d, pool2.group_start, gradients.dense.matrices, scratch)
        matmul.input_gradients(d, weights.dense.matrices, pool2.group_start, d_pooled, scratch)
        _pool_backward(self._conv2, pool2, self._pooled2.rows, d_pooled)

        d, gathered = self._conv2.backward(gradients.conv2, conv2), self._gathered.rows
        matmul.matrix_gradients(gathered, d, conv2.group_start, gradients.conv2.matrices, scratch)
        d_gathered, d_pooled = gathered, self._d_pooled.resize(len(pool1.counts))  # still in cache
        matmul.input_gradients(d, weights.conv2.matrices, conv2.group_start, d_gathered, scratch)
        kernels.gather_backward(conv2.start, conv2.members, d_gathered, d_pooled)
        _pool_backward(self._conv1, pool1, self._pooled1.rows, d_pooled)

        d = self._conv1.backward(gradients.conv1, conv1)
        kernels.sparse_matrix_gradients(
            conv1.environments, conv1.group_start, *self._inputs, d, gradients.conv1.matrices
        )


def _pool_backward(below: Activation, rows: Rows, pooled: np.ndarray, d_pooled: np.ndarray) -> None:
    d = below.d.resize(len(below.z.rows))
    kernels.pool_backward(below.z.rows, below.statistics, rows.start, rows.members, pooled, d_pooled, d)
