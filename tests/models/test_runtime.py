import subprocess
import sys

import numba
import pytest
import torch

from moltune.errors import MoltuneError
from moltune.models import runtime
from moltune.models.cpu.simd import kernel
from moltune.models.runtime import choose_runtime
from tests.models.support import needs_dgl


@needs_dgl
def test_dgl_is_the_default_where_it_runs():
    chosen = choose_runtime("cpu")
    assert (chosen.device, chosen.backend, chosen.notice) == ("cpu", "dgl", None)
    assert chosen.hardware


def test_without_dgl_fused_steps_in_with_a_notice_unless_dgl_was_asked_for(monkeypatch):
    monkeypatch.setattr(runtime, "find_spec", lambda name: None)
    chosen = choose_runtime("cpu")
    assert (chosen.backend, chosen.notice) == ("fused", "Using the fused backend: DGL is not installed.")
    assert choose_runtime("cpu", "fused").notice is None
    with pytest.raises(MoltuneError, match=r"DGL is not installed.*--backend fused"):
        choose_runtime("cpu", "dgl")


@needs_dgl
def test_a_device_that_dgl_has_no_build_for_is_an_obstacle_of_one_line():
    obstacle = runtime.dgl_obstacle("cuda:99")
    assert "does not work on cuda:99" in obstacle and "\n" not in obstacle


@pytest.mark.parametrize(
    ("gpus", "device", "backend", "message"),
    [
        (0, "cuda", "auto", "Use --device cpu"),
        (2, "cuda:2", "auto", "the last GPU is cuda:1"),
        (0, "gpu", "auto", "unknown device 'gpu'"),
        (0, "cpu", "fuse", "Did you mean 'fused'"),
    ],
)
def test_what_cannot_be_had_is_refused(monkeypatch, gpus, device, backend, message):
    monkeypatch.setattr(runtime, "gpu_count", lambda: gpus)
    with pytest.raises(MoltuneError, match=message):
        choose_runtime(device, backend)


def test_the_thread_count_is_set():
    for threads in (2, 1):
        choose_runtime("cpu", "fused", threads)
        assert torch.get_num_threads() == threads


def test_kernels_compile_where_no_cache_can_be_written(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setattr(numba.config, "CACHE_LOCATOR_CLASSES", "UserProvidedCacheLocator")
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "file" / "cache"))
    doubled = kernel(lambda x: 2 * x)
    assert doubled(21) == 42
    assert doubled.stats.cache_path is None


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [("moltune.models.registry", ["torch", "numba", "rdkit"]), ("moltune.data.graphs", ["torch", "numba"])],
)
def test_light_modules_stay_light(module, unwanted):
    program = f"import sys, {module}; print([name for name in {unwanted} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
