"""The embedded broker: kombu's folder of messages, made safe for several processes."""

import logging
from contextlib import suppress
from pathlib import Path
from queue import Empty
from time import time_ns
from typing import Any
from uuid import uuid4

from kombu.transport import filesystem
from kombu.utils.json import dumps, loads

from mining.files import atomic_path

logger = logging.getLogger(__name__)


class Channel(filesystem.Channel):
    # Fan-out needs a routing file, which processes that start together can corrupt.
    supports_fanout = False

    def _put(self, queue: str, payload: Any, **kwargs: Any) -> None:  # type: ignore[override]
        # kombu writes in place, so a reader can take a message that is still empty.
        message = Path(self.data_folder_out, f"{time_ns()}_{uuid4()}.{queue}.msg")
        with atomic_path(message) as scratch:
            scratch.write_text(dumps(payload), encoding="utf-8")

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        # kombu moves it to the temporary folder, and a move between disks can have two winners.
        for message in sorted(Path(self.data_folder_in).glob(f"[0-9]*.{queue}.msg")):
            try:
                content = message.read_bytes()
                message.unlink()
            except FileNotFoundError:
                continue
            # A crash or a full disk can leave a file empty or cut short. Losing a nudge is
            # harmless, since idle workers look for work themselves.
            with suppress(ValueError):
                return loads(content)
            logger.warning("Dropped the unreadable message %s", message.name)
        raise Empty


class Transport(filesystem.Transport):
    Channel = Channel
