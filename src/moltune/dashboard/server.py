"""optuna-dashboard has no login and deletes on request, so it gets no way to write."""

import ipaddress
import logging
import signal
import sys
from collections.abc import Collection, Iterable
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import optuna_dashboard
import waitress

from moltune.db.database import Database
from moltune.errors import MoltuneError


def guarded(app: WSGIApplication, host_names: Collection[str]) -> WSGIApplication:
    def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ["REQUEST_METHOD"] not in ("GET", "HEAD"):
            start_response("405 Method Not Allowed", [("Allow", "GET, HEAD"), ("Content-Type", "application/json")])
            return [b'{"reason": "This dashboard is read-only."}']
        if not _is_expected(environ.get("HTTP_HOST", "localhost"), host_names):
            start_response("403 Forbidden", [("Content-Type", "text/plain")])
            return [b"Unknown host name. Start the dashboard with --allow-host NAME to use it."]
        return app(environ, start_response)

    return application


def _is_expected(header: str, host_names: Collection[str]) -> bool:
    """Any web page can point a name of its own at 127.0.0.1 and read the answers, so names must be listed."""
    try:
        host = urlsplit(f"//{header}").hostname or ""
        return host in host_names or bool(ipaddress.ip_address(host))
    except ValueError:
        return False


def serve(database: Database, host: str, port: int, host_names: Collection[str]) -> None:
    names = {name.lower() for name in ("localhost", host, *host_names)}
    application = guarded(optuna_dashboard.wsgi(database.read_only_optuna()), names)
    database.close()
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    try:
        server = waitress.create_server(application, host=host, port=port)
    except (OSError, ValueError) as error:
        raise MoltuneError(f"cannot listen on {host}:{port}: {error}") from error
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    print(f"The dashboard for {database.name} is at http://{host}:{port}/", flush=True)
    server.run()
