import numpy as np
import pytest

from moltune.data.graphs import featurise
from moltune.models.batching import PREDICTION_ATOMS, Schedule, degree_slots, prediction_batches
from moltune.models.cpu.environments import environments_of


@pytest.mark.parametrize(
    ("rows", "batch_size", "lengths"),
    [
        (64, 32, [32, 32]),
        (80, 32, [32, 32, 16]),
        (79, 32, [32, 47]),
        (513, 256, [256, 257]),
        (5, 4, [5]),
        (5, 1, [2, 3]),
        (3, 512, [3]),
    ],
)
def test_an_epoch_has_every_row_once_and_no_tiny_batch(rows, batch_size, lengths):
    batches = Schedule(np.arange(rows) * 2, batch_size, (0,), 1).batches(0, 0)
    assert [len(batch) for batch in batches] == lengths
    assert sorted(np.concatenate(batches)) == list(range(0, 2 * rows, 2))


def test_each_fit_and_epoch_has_its_own_order():
    schedule = Schedule(np.arange(50), 10, (0, 1), 2)
    assert len({tuple(schedule.order(fit, epoch)) for fit in (0, 1) for epoch in (0, 1)}) == 4


def test_an_unseen_degree_borrows_the_nearest_and_the_lower_of_two():
    assert degree_slots(np.array([0, 1, 2, 3, 4, 12]), np.array([1, 2, 4])).tolist() == [0, 0, 1, 1, 2, 2]


def test_prediction_batches_are_bounded_whatever_the_number_of_rows():
    graphs, rows = featurise(["C" * 50, "O"]), np.tile([0, 1], 1000)
    batches = list(prediction_batches(graphs, rows))
    assert max(graphs.sizes[batch].sum() for batch in batches) <= PREDICTION_ATOMS + 50
    np.testing.assert_array_equal(np.concatenate(batches), rows)


def test_atoms_share_an_environment_until_a_difference_is_within_reach():
    found = environments_of(featurise(["OCCCCC", "NCCCCC"]))
    levels = (found.conv1, found.pool1, found.conv2, found.pool2)
    for reach, level in enumerate(levels, start=1):
        assert (level.of_atom[:6] != level.of_atom[6:]).tolist() == [bonds <= reach for bonds in range(6)]
