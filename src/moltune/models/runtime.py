"""Choose the device and the backend that a process trains on."""

import os
import re
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec

import torch

from moltune.errors import MoltuneError, unknown
from moltune.hardware import cpu_name

BACKENDS = ("auto", "dgl", "fused")


@dataclass(frozen=True)
class Runtime:
    device: str  # "cpu" or "cuda:N"
    backend: str  # "dgl" or "fused"
    hardware: str  # the CPU's or GPU's name
    notice: str | None = None  # why the backend is not the default one


def choose_runtime(device: str = "auto", backend: str = "auto", threads: int | None = 1) -> Runtime:
    """Resolve "auto", and set this process up for reproducible training on that many threads, if given."""
    if backend not in BACKENDS:
        raise MoltuneError(unknown("backend", backend, BACKENDS))
    device = _resolve_device(device)
    _configure_torch(device, threads)
    hardware = cpu_name() if device == "cpu" else torch.cuda.get_device_name(device)
    if backend == "fused":
        return Runtime(device, "fused", hardware)
    obstacle = dgl_obstacle(device)
    if obstacle is None:
        return Runtime(device, "dgl", hardware)
    if backend == "dgl":
        raise MoltuneError(f"the dgl backend cannot run: {obstacle}. Use --backend fused.")
    return Runtime(device, "fused", hardware, f"Using the fused backend: {obstacle}.")


def gpu_count() -> int:
    return torch.cuda.device_count()


def dgl_obstacle(device: str) -> str | None:
    """Why DGL cannot run on this device, or None if it can."""
    if find_spec("dgl") is None:
        return "DGL is not installed"
    try:
        import_module("moltune.models.dgl_batch").probe(device)
    except Exception as error:  # Mismatched builds fail in many ways, from OSError to DGL's own type.
        cause = str(error).strip().partition("\n")[0]
        return f"the installed DGL does not work on {device} ({type(error).__name__}: {cause})"
    return None


def _resolve_device(device: str) -> str:
    if device == "auto":
        return "cuda:0" if gpu_count() else "cpu"
    if device == "cpu":
        return device
    match = re.fullmatch(r"cuda(?::(\d+))?", device)
    if match is None:
        raise MoltuneError(f"unknown device {device!r}. Use auto, cpu, cuda or cuda:N.")
    index, count = int(match[1] or 0), gpu_count()
    if count == 0:
        cause = "no GPU is visible" if torch.version.cuda else "this build of torch has no CUDA support"
        raise MoltuneError(f"cannot use device {device!r}: {cause}. Use --device cpu.")
    if index >= count:
        raise MoltuneError(f"cannot use device {device!r}: the last GPU is cuda:{count - 1}.")
    return f"cuda:{index}"


def _configure_torch(device: str, threads: int | None) -> None:
    if threads:
        # DGL's OpenMP runtime reads this when it loads.
        os.environ["OMP_NUM_THREADS"] = str(threads)
        torch.set_num_threads(threads)
    if device != "cpu":
        # cuBLAS repeats its results only with a fixed workspace.
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.cuda.set_device(device)
