"""The product's settings, kept away from any real installation.

The tests use SQLite, or the PostgreSQL server that KEYLORE_TEST_DATABASE_URL names.
"""

import atexit
import os
import shutil
import tempfile

for _name in (
    "REDIS_URL",
    "KEYLORE_ALLOWED_PATHS",
    "KEYLORE_FILES",
    "KEYLORE_PUBLIC_URL",
    "KEYLORE_SECRET_KEY",
):
    os.environ.pop(_name, None)
os.environ["DATABASE_URL"] = os.environ.get("KEYLORE_TEST_DATABASE_URL", "")
os.environ["KEYLORE_HOME"] = _home = tempfile.mkdtemp(prefix="keylore-tests-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)

from annotate.settings import *  # noqa: E402, F403
from annotate.settings import DATABASES  # noqa: E402

# Processes that a test starts get the product's own settings, and no database by accident.
del os.environ["DATABASE_URL"]

if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # A file, so that threads meet the same locks as in production.
    DATABASES["default"]["TEST"] = {"NAME": f"{_home}/test.sqlite3"}
DATABASES["default"]["CONN_MAX_AGE"] = 0
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
