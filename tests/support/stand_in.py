"""A stand-in for an OpenAI-compatible endpoint, on a free port of this machine."""

import json
import threading
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Raw:
    """A response other than a plain completion."""

    status: int = 200
    body: str = ""
    headers: dict = field(default_factory=lambda: {"retry-after-ms": "1"})


@dataclass
class Asked:
    path: str
    headers: dict
    body: dict
    turn: int = 0
    """How many requests about the same rows came before it."""

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]

    @property
    def rows(self):
        return [json.loads(line) for line in self.prompt.split("\n") if line.startswith('{"row"')]

    @property
    def texts(self):
        return frozenset(row["text"] for row in self.rows)


def completion(text, finish_reason="stop", usage=True):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    counts = {"prompt_tokens": 100, "completion_tokens": 10} if usage else None
    return Raw(body=json.dumps({"model": "served", "choices": [choice], "usage": counts}))


def by_last_token(asked):
    """An answer that can be worked out from a key's triggers."""
    endings = defaultdict(list)
    for row in asked.rows:
        endings[row["last_token"].strip()].append(row["row"])
    patterns = [
        {"description": f"Ends with {ending}", "basis": "wording", "rows": rows}
        for ending, rows in endings.items()
        if len(rows) >= 3
    ]
    return json.dumps({"patterns": patterns})


class StandIn:
    """`answer` takes an `Asked`, and gives the reply's text, a `Raw`, or None to hang up."""

    def __init__(self, answer=by_last_token):
        self.answer, self.asked = answer, []
        self._turns, self._lock = Counter(), threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        # A client that has timed out is gone by the time of its reply.
        self._server.handle_error = lambda *_: None
        self.address = self._server.server_address
        self.url = f"http://127.0.0.1:{self.address[1]}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def _respond(self, asked):
        with self._lock:
            asked.turn = self._turns[asked.texts]
            self._turns[asked.texts] += 1
            self.asked.append(asked)
        given = self.answer(asked)
        return completion(given) if isinstance(given, str) else given

    def _handler(stand_in):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                headers = {name.lower(): value for name, value in self.headers.items()}
                if raw := stand_in._respond(Asked(self.path, headers, body)):
                    self.send_response(raw.status)
                    for name, value in ({"Content-Type": "application/json"} | raw.headers).items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(raw.body.encode())

            def log_message(self, *_):
                pass

        return Handler
