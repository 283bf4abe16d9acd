"""A Keylore server, through its API."""

import io
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keylore.runs import Run, StrPath, new_folder
from mining.errors import UserError

if TYPE_CHECKING:
    import httpx2
    import pandas

_SECONDS = 600
"""The server builds a table, or imports a run, before it answers."""


class Server:
    """`token` is made on the server under Account. It defaults to KEYLORE_TOKEN."""

    def __init__(self, url: str, token: str | None = None) -> None:
        self.url = url.rstrip("/").removesuffix("/api/v1")
        self._token = (token or os.environ.get("KEYLORE_TOKEN", "")).strip()
        if not (self._token and self._token.isascii() and self._token.isprintable()):
            raise UserError("Give a token, or set KEYLORE_TOKEN. Make one under Account.")

    def __repr__(self) -> str:
        return f"Server({self.url!r})"

    def send(self, run: Run | StrPath, name: str = "") -> int:
        """Import a run, or a run file, and give its id there. Only an admin may."""
        with new_folder() as folder:
            path = Path(folder, "run.keylore") if isinstance(run, Run) else Path(run).expanduser()
            if isinstance(run, Run):
                run.save(path)
            with path.open("rb") as file:
                made = self._ask("POST", "imports/", files={"file": file}, data={"name": name})
        return int(made.json()["id"])

    def table(self, study: int, name: str = "labels") -> "pandas.DataFrame":
        """One of a study's exported tables. It shows the keys, so a blind rater is refused."""
        import pandas

        query = {"format": "parquet", "table": name}
        content = self._ask("GET", f"studies/{study:d}/export/", params=query).content
        return pandas.read_parquet(io.BytesIO(content))

    def call(self, method: str, route: str, /, **body: Any) -> Any:
        """The JSON of any route under /api/v1/: `server.call("POST", "studies/", run=3)`."""
        sent = {"params" if method.upper() == "GET" else "json": body or None}
        response = self._ask(method, route, **sent)
        return response.json() if response.content else None

    def _ask(self, method: str, route: str, **options: Any) -> "httpx2.Response":
        import httpx2

        address = f"{self.url}/api/v1/{route.lstrip('/')}"
        headers = {"Authorization": f"Bearer {self._token}"}
        try:
            response = httpx2.request(method, address, headers=headers, timeout=_SECONDS, **options)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise UserError(f"{self.url} could not be reached: {error}") from error
        if not response.is_success:
            reason = response.headers.get("Location") or response.text[:1000]
            raise UserError(f"{address} answered {response.status_code}: {reason}")
        return response
