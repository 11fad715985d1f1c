"""A worker's handle on its child process.

Training happens there, so a crash or an out-of-memory kill costs one attempt and not the worker, and
work can be stopped at once wherever it is.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from multiprocessing import Pipe

from moltune.worker.messages import Crashed, Opened

_ONE_THREAD = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)


class ChildProcess:
    def __init__(self) -> None:
        self.opened: dict[tuple[str, str], Opened] = {}  # by dataset key and optimiser
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "moltune.worker.child", str(theirs.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                # Some optimisers iterate over sets of strings.
                env=os.environ | dict.fromkeys(_ONE_THREAD, "1") | {"PYTHONHASHSEED": "0"},
                start_new_session=True,  # Ctrl-C is for the worker alone, which then hands the work back.
            )

    def send(self, request: object) -> None:
        """Returns at once: the lease must be renewed even while the child is not reading."""
        threading.Thread(target=self._send, args=[request], daemon=True).start()

    def _send(self, request: object) -> None:
        with suppress(OSError):  # `receive` reports the death.
            self._connection.send(request)

    def receive(self, timeout: float) -> object | None:
        try:
            return self._connection.recv() if self._connection.poll(timeout) else None
        except (EOFError, OSError):
            return Crashed(_cause_of_death(self._process.wait()))

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def kill(self) -> None:
        self._process.kill()
        self._process.communicate()


def _cause_of_death(code: int) -> str:
    if code >= 0:
        return f"the training process exited with code {code}"
    hint = ", most likely for lack of memory" if -code == signal.SIGKILL else ""
    return f"the training process was killed by {signal.Signals(-code).name}{hint}"
