"""A throwaway PostgreSQL server on a free local port."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import psycopg2

PASSWORD = "s3cret-of-the-tests"


def find_binaries():
    candidates = [
        shutil.which("initdb"),
        *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True),
    ]
    return next((Path(path).resolve().parent for path in candidates if path), None)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    def __init__(self, *, durable=False):
        self.binaries, self.port, self.durable = find_binaries(), free_port(), durable
        self.folder = Path(tempfile.mkdtemp(prefix="moltune-postgres-"))
        self.user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        self.numbers = itertools.count()

    def __enter__(self):
        (self.folder / "password").write_text(PASSWORD)
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "-U", "tester", "--pwfile=password", "-A", "password", "-E", "UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *exception):
        self.crash(check=False)
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments, check=True):
        command = [self.binaries / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self.user, check=check, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c fsync={'on' if self.durable else 'off'}"
        self._run("pg_ctl", "start", "--wait", "--log", "log", "-o", options)

    def crash(self, check=True):
        """No checkpoint and no goodbye: the next start replays the log."""
        self._run("pg_ctl", "stop", "--wait", "--mode", "immediate", check=check)

    def url(self, name):
        return f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        name = f"test_{next(self.numbers)}"
        with closing(psycopg2.connect(self.url("postgres"))) as connection:
            connection.autocommit = True
            connection.cursor().execute(f"CREATE DATABASE {name}")
        return self.url(name)
