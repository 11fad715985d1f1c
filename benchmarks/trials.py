"""Wall-clock time of the training in a random search over the default space, with no database."""

import argparse
import time

import numpy as np
from workload import MODEL, load, run

from moltune.models.registry import MODELS
from moltune.models.runtime import choose_runtime
from moltune.models.training import start_fits, warm_up

EPOCHS = 100
FITS = 3
VALIDATE_EVERY = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--dataset", default="esol")
    parser.add_argument("--trials", type=int, default=96)
    options = parser.parse_args()
    runtime = choose_runtime(options.device, "fused")
    warm_up(MODEL, runtime)
    dataset = load(options.dataset)
    train, valid, _ = dataset.split()

    rng = np.random.default_rng(0)
    started = time.perf_counter()
    for trial in range(options.trials):
        seeds = range(trial * FITS, (trial + 1) * FITS)
        fits = start_fits(MODEL, *dataset, train, random_setting(rng), seeds, EPOCHS, runtime)
        for epoch in range(1, EPOCHS + 1):
            fits.train_epoch()
            if epoch % VALIDATE_EVERY == 0:
                fits.predict(valid)
    elapsed = time.perf_counter() - started
    print(f"{options.trials} trials of {FITS} fits and {EPOCHS} epochs on {runtime.hardware}: {elapsed:.1f} s")


def random_setting(rng: np.random.Generator) -> dict[str, float]:
    setting = {}
    for name, span in MODELS[MODEL].default_space.items():
        steps = round((span["high"] - span["low"]) / span["step"])
        setting[name] = span["low"] + span["step"] * int(rng.integers(steps + 1))
    return setting


if __name__ == "__main__":
    run(main)
