"""Keeping secrets out of the log, where Django names the path of each request that it refuses."""

import logging
import re

_SECRET = re.compile(r"(/(?:join|take-part|return)/)[\w-]+")


class WithoutSecrets(logging.Filter):
    """An invitation, a study's link and a return address each let their reader in."""

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name.startswith("django."):
            record.msg, record.args = _SECRET.sub(r"\1…", record.getMessage()), None
        return True
