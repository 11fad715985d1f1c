"""RMSE on ESOL at the setting that Yuan, Wang and Pang (2021) found best, over three random splits."""

import argparse

import numpy as np
from workload import MODEL, Shape, load, print_header, print_row, run

from moltune.models.runtime import choose_runtime
from moltune.models.training import start_fits

SETTING = Shape(filters=192, dense_units=192, batch_size=32, learning_rate=0.0015)
EPOCHS = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--fits", type=int, default=1, help="fits whose scores are averaged on each split")
    options = parser.parse_args()
    runtime = choose_runtime(options.device, options.backend)
    esol = load("esol")

    print(f"{runtime.backend} on {runtime.hardware}, {SETTING}, {options.fits} fit(s) a split\n")
    print_header("split", "train", "valid", "test")
    scores = []
    for split in range(3):
        parts = esol.split(split)
        seeds = range(split * options.fits, (split + 1) * options.fits)
        fits = start_fits(MODEL, *esol, parts[0], SETTING.params(), seeds, EPOCHS, runtime)
        for _ in range(EPOCHS):
            fits.train_epoch()
        errors = [fits.predict(rows) - esol.labels[rows] for rows in parts]
        scores.append([np.sqrt(np.mean(error**2, axis=(1, 2))).mean() for error in errors])
        print_row(split, *(f"{score:.3f}" for score in scores[-1]))
    print_row("mean", *(f"{score:.3f}" for score in np.mean(scores, axis=0)))


if __name__ == "__main__":
    run(main)
