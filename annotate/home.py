"""The folder that holds an installation's local state."""

import os
import secrets
from pathlib import Path

from platformdirs import user_data_path


def home_folder() -> Path:
    given = os.environ.get("KEYLORE_HOME")
    home = Path(given).expanduser().resolve() if given else user_data_path("keylore", False)
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


def secret_key(home: Path) -> str:
    """The installation's signing key, made on first use and readable only by its owner."""
    path = home / "secret_key"
    if not path.exists():
        draft = home / f".secret_key.{secrets.token_hex(4)}"
        draft.touch(mode=0o600)
        try:
            draft.write_text(secrets.token_urlsafe(50), encoding="utf-8")
            # A link fails if the name is taken, so processes that start together agree on one key.
            path.hardlink_to(draft)
        except FileExistsError:
            pass
        finally:
            draft.unlink()
    return path.read_text(encoding="utf-8").strip()
