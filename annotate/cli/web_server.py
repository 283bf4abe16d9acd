"""One process of the web server: waitress, with threads set aside for each kind of request.

With one pool for all, a few slow requests would take every thread, and saves would queue behind
them.
"""

import json
import logging
import re
import select
import signal
import socket
import sys
import threading
from typing import Any

from django.conf import settings
from waitress.channel import HTTPChannel
from waitress.server import TcpWSGIServer
from waitress.task import ErrorTask, ThreadedTaskDispatcher

from annotate.web.errors import is_api
from mining.corpus.limits import MAX_UPLOAD_BYTES

THREADS = {"labelling": 6, "transfers": 2, "others": 10}
"""Each thread keeps a connection to the database."""
_LABELLING = re.compile(r"/api/v1/labelling/|/healthz$")
_TRANSFERS = re.compile(r"/api/v1/(studies/\d+/export|imports)/|/studies/\d+/export/download/")
# A save gives up the interpreter at every query, and beside a busy thread waits this long each
# time. Python's own interval is 5 ms.
_SWITCH_SECONDS = 0.0005


def pool_for(path: str) -> str:
    if _LABELLING.match(path):
        return "labelling"
    return "transfers" if _TRANSFERS.match(path) else "others"


def _path(request: Any) -> str:
    return getattr(request, "path", "")  # One that is not HTTP has none.


class _Refusal(ErrorTask):  # type: ignore[misc]
    """What waitress answers by itself, before Django has the request."""

    def execute(self) -> None:
        error = self.request.error
        reason = f"{error.reason}: {error.body}."
        if error.code == 413:
            reason = f"An upload may be {MAX_UPLOAD_BYTES // 1024**3} GB at most."
        as_json = is_api(_path(self.request))
        body = (json.dumps({"detail": reason}) if as_json else reason).encode()
        kind = "application/json" if as_json else "text/plain; charset=utf-8"
        self.status, self.content_length = f"{error.code} {error.reason}", len(body)
        self.response_headers.append(("Content-Type", kind))
        self.set_close_on_finish()
        self.write(body)


class _Channel(HTTPChannel):  # type: ignore[misc]
    error_task_class = _Refusal

    def readable(self) -> bool:
        """Reading on shows that a client has left, and waitress then drops what it asked for.

        That is right for a GET. A write is carried out, though nobody waits for the answer.
        """
        writing = any(getattr(each, "command", "") != "GET" for each in self.requests[:1])
        return not writing and bool(super().readable())


class _Server(TcpWSGIServer):  # type: ignore[misc]
    channel_class = _Channel

    def __init__(self, application: Any, listener: socket.socket) -> None:
        self._pools = {name: ThreadedTaskDispatcher() for name in THREADS}
        for name, pool in self._pools.items():
            pool.set_thread_count(THREADS[name])
        super().__init__(
            application,
            None,
            True,
            listener,
            dispatcher=self._pools["others"],
            sockinfo=(listener.family, listener.type, listener.proto, listener.getsockname()),
            bind_socket=False,
            connection_limit=1000,
            asyncore_use_poll=True,
            channel_request_lookahead=1,
            # Refused by its stated length, before any of it is read. The rest is for form fields.
            max_request_body_size=MAX_UPLOAD_BYTES + 2**20,
            # Django must see X-Forwarded-Proto behind a TLS proxy, or it would redirect for ever.
            clear_untrusted_proxy_headers=not settings.SECURE_PROXY_SSL_HEADER,
            ident="keylore",
        )

    def add_task(self, channel: _Channel) -> None:
        self._pools[pool_for(_path(channel.requests[0]))].add_task(channel)


def start_web(listener: socket.socket) -> threading.Thread:
    """Serve in the background. Several processes can share one `listener`."""
    from annotate.wsgi import application

    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    sys.setswitchinterval(_SWITCH_SECONDS)
    thread = threading.Thread(target=_Server(application, listener).run, daemon=True)
    thread.start()
    return thread


def _serve_for_parent(descriptor: int) -> None:
    """A further process of `keylore serve`. The pipe from there closes however that one ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    web = start_web(socket.socket(fileno=descriptor))
    while web.is_alive() and not select.select([sys.stdin], [], [], 1)[0]:
        pass
    sys.exit(not web.is_alive())


if __name__ == "__main__":
    _serve_for_parent(int(sys.argv[1]))
