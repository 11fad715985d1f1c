"""What capturing a step as a CUDA graph relies on, checked on the CPU."""

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from moltune.models.stacked_engine import StackedEngine
from tests.models.support import awkward_molecules, build, ensemble, lesson

SMILES = awkward_molecules()
ROWS = np.arange(len(SMILES))


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.calls.append((operation.__name__, [tuple(a.shape) if torch.is_tensor(a) else None for a in args]))
        return operation(*args, **(kwargs or {}))


def recorded_steps(engine=None):
    trainer = (engine or build("stacked", SMILES, np.float32)).trainer(lesson(len(SMILES), batch_size=12))
    trainer.rehearse()
    step, steps = trainer.step, []

    def recorded():
        with Recorder() as recorder:
            step()
        steps.append(recorder.calls)

    trainer.step = recorded
    trainer.train_epoch(0)
    return steps


def test_every_step_is_the_same_operations_on_the_same_shapes():
    first, *others = recorded_steps()
    assert others and all(step == first for step in others)


def test_a_step_neither_waits_for_the_device_nor_adds_atomically():
    used = {name.partition(".")[0].rstrip("_") for name, _ in recorded_steps()[0]}
    assert "bmm" in used
    assert not used & {"_local_scalar_dense", "nonzero", "masked_select", "repeat_interleave", "lift_fresh"}
    assert not used & {"index_add", "scatter_add", "index_put", "_index_put_impl"}


def test_both_passes_run_on_a_device_whose_values_cannot_be_read():
    engine = StackedEngine(ensemble(SMILES, np.float32, device="meta"))
    engine.forward(*engine.shared_batch(ROWS), training=True).sum().backward()
    assert all(tensor.grad.is_meta for tensor in engine.tensors.values() if tensor.requires_grad)


def test_padding_changes_no_prediction_and_no_statistic():
    tight, padded = build("stacked", SMILES, np.float64), build("stacked", SMILES, np.float64)
    rows, capacity = tight.shared_batch(ROWS)
    with_blanks = torch.nn.functional.pad(rows, (0, 5), value=padded.graphs.blank)
    torch.testing.assert_close(
        padded.forward(with_blanks, capacity + 100, training=True)[:, : len(ROWS)],
        tight.forward(rows, capacity, training=True),
    )
    torch.testing.assert_close(padded.tensors, tight.tensors)


def test_a_rehearsal_leaves_no_trace():
    predictions = []
    for rehearse in (False, True):
        engine = build("stacked", SMILES, np.float32)
        trainer = engine.trainer(lesson(len(SMILES), batch_size=12))
        if rehearse:
            trainer.rehearse()
        trainer.train_epoch(0)
        predictions.append(engine.predict(ROWS))
    np.testing.assert_array_equal(*predictions)


def test_a_diverged_fit_leaves_the_others_alone():
    predictions = []
    for poison in (False, True):
        engine = build("stacked", SMILES, np.float32)
        if poison:
            engine.tensors["conv1.weight"].detach()[0] = torch.nan
        engine.trainer(lesson(len(SMILES), batch_size=12)).train_epoch(0)
        predictions.append(engine.predict(ROWS))
    assert np.isnan(predictions[1][0]).all()
    np.testing.assert_array_equal(predictions[0][1], predictions[1][1])
