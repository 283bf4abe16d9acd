"""Random secrets, of which only a digest is stored."""

import hashlib
import secrets


def digest(secret: str) -> str:
    # The secrets are 256 random bits, so a slow password hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def new_secret(prefix: str = "") -> str:
    return prefix + secrets.token_urlsafe(32)
