"""`saboteur.py SIGNAL N ARGUMENTS` runs moltune, and signals itself before the Nth SQL step of its workers."""

import itertools
import os
import signal
import sys
import threading

import sqlalchemy as sa

from moltune.cli import main

name, count = sys.argv.pop(1), int(sys.argv.pop(1))
steps = itertools.count(1)


def step(*arguments):
    if threading.current_thread() is not threading.main_thread() and next(steps) == count:
        os.kill(os.getpid(), signal.Signals[name])


for event in ("before_cursor_execute", "commit"):
    sa.event.listen(sa.Engine, event, step)
main()
