"""The entry point of a worker's child process."""

import os
import sys
import threading
import warnings
from multiprocessing.connection import Connection

import optuna

from moltune.worker.evaluation import Evaluation


def _die_with_parent() -> None:
    os.read(0, 1)  # Returns only when the worker's end of the pipe closes.
    os._exit(0)


def serve(connection: Connection) -> None:
    threading.Thread(target=_die_with_parent, daemon=True).start()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)
    evaluation = Evaluation()
    try:
        while True:
            for message in evaluation.handle(connection.recv()):
                connection.send(message)
    except (EOFError, ConnectionError):
        os._exit(0)


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
