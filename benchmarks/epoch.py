"""Seconds per epoch and fit: a plain loop, each backend and the matrix products alone, side by side."""

import argparse
import statistics
import sys
from collections import defaultdict
from functools import partial

import numpy as np
import torch
from plain_loop import PlainLoop
from workload import MODEL, Dataset, Shape, load, print_header, print_row, run, seconds

from moltune.data.features import ATOM_FEATURES
from moltune.errors import MoltuneError
from moltune.models.runtime import Runtime, choose_runtime, dgl_obstacle
from moltune.models.training import start_fits, warm_up

SHAPES = [Shape(192, 192, 32), Shape(64, 128, 128), Shape(256, 512, 32)]
CORNERS = [Shape(*widths, batch_size) for widths in ((32, 64), (512, 1024)) for batch_size in (8, 512)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--datasets", nargs="+", default=["esol", "lipophilicity"])
    parser.add_argument("--corners", action="store_true", help="extreme shapes instead of typical ones")
    parser.add_argument("--epochs", type=int, default=3, help="timed epochs, of which the fastest counts")
    parser.add_argument("--fits", type=int, help="fits in step on a backend (default: 1 on a CPU, 3 on a GPU)")
    options = parser.parse_args()

    fused = choose_runtime(options.device, "fused")
    has_dgl = dgl_obstacle(fused.device) is None
    runtimes = [choose_runtime(fused.device, "dgl"), fused] if has_dgl else [fused]
    for runtime in runtimes:
        warm_up(MODEL, runtime)
    datasets = available(options.datasets)
    fits = options.fits or (1 if fused.device == "cpu" else 3)
    peak = peak_flops(fused.device)
    print(f"{fused.hardware}, torch {torch.__version__}, peak {peak / 1e9:.0f} GFLOP/s, {fits} fit(s)\n")

    backends = [runtime.backend for runtime in runtimes]
    baseline = "plain DGL loop" if has_dgl else "eager torch loop"
    print_header("dataset", "filters / dense / batch", baseline, *backends, "matrix products")
    gains = defaultdict(list)
    for name, dataset in datasets.items():
        for shape in CORNERS if options.corners else SHAPES:
            plain, *others = epoch_seconds(dataset, shape, runtimes, fits, options.epochs)
            cells = [f"{time:.3g} ({plain / time:.2f}x)" for time in others]
            print_row(name, shape, f"{plain:.3g}", *cells, f"{product_flops(dataset, shape) / peak:.3g}")
            for backend, time in zip(backends, others, strict=True):
                gains[backend].append(plain / time)
    means = [f"{statistics.geometric_mean(gains[backend]):.2f}x" for backend in backends]
    print_row("geometric mean", "", "", *means, "")


def available(names: list[str]) -> dict[str, Dataset]:
    """Those that can be had; offline, FreeSolv stands in."""
    datasets = {}
    for name in names:
        try:
            datasets[name] = load(name)
        except MoltuneError as error:
            print(f"Skipping {name}: {error}", file=sys.stderr)
    return datasets or {"freesolv": load("freesolv")}


def epoch_seconds(dataset: Dataset, shape: Shape, runtimes: list[Runtime], fits: int, epochs: int) -> list[float]:
    """For the plain loop, then each runtime. They take turns, so that a busy spell slows them alike."""
    rows, device = dataset.split()[0], runtimes[0].device
    plain = PlainLoop(dataset, rows, shape, device, use_dgl=runtimes[0].backend == "dgl")
    contenders = [(plain.train_epoch, 1)]
    for runtime in runtimes:
        started = start_fits(MODEL, *dataset, rows, shape.params(), range(fits), epochs, runtime)
        contenders.append((started.train_epoch, fits))
    times = [[seconds(train_epoch, device) / count for train_epoch, count in contenders] for _ in range(epochs)]
    return np.min(times, axis=0).tolist()


def product_flops(dataset: Dataset, shape: Shape) -> float:
    """Of an epoch that multiplies out every atom: three products a layer, and two for the first."""
    atoms = dataset.graphs.sizes[dataset.split()[0]].sum()
    first, later = 2 * ATOM_FEATURES * shape.filters, shape.filters * (2 * shape.filters + shape.dense_units)
    return 2.0 * atoms * (2 * first + 3 * later)


def peak_flops(device: str) -> float:
    """The best rate over several sizes, as a BLAS does not reach its peak at every one."""
    rates = []
    for side in (256, 384, 512, 768) if device == "cpu" else (4096, 8192):
        a, b, out = torch.rand(3, side, side, device=device)
        multiply = partial(torch.mm, a, b, out=out)
        rates += [2 * side**3 / seconds(multiply, device) for _ in range(20)]
    return max(rates)


if __name__ == "__main__":
    run(main)
