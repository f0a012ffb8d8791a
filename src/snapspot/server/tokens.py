"""The owner's token, and the cookie that a browser trades it for."""

import hashlib
import hmac
import os
import secrets
import tempfile
import time
from pathlib import Path

SESSION_SECONDS = 30 * 24 * 3600


def write_secret(path: Path, content: bytes) -> None:
    """Replaces `path` in one step with a file that only its owner can read."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
        draft.write(content)
    Path(draft.name).replace(path)


def stored_token(state: Path, index: Path, rotate: bool = False) -> str:
    """The token for an index, made on first use. It is kept outside the index, which may be read-only or shared."""
    path = state / f"token-{hashlib.sha256(os.fsencode(index.resolve())).hexdigest()[:16]}"
    token = "" if rotate or not path.exists() else path.read_text("utf-8").strip()
    if not token:
        token = secrets.token_urlsafe(24)
        write_secret(path, token.encode())
    return token


class Keys:
    """Checks what clients present. Sessions are signed with the token, so a new token ends them all."""

    def __init__(self, token: str) -> None:
        self._token = token.encode()
        # Browsers share cookies between ports: two servers on one host must not overwrite each other's.
        self.cookie_name = f"snapspot-{self._sign('name')[:4]}"

    def is_token(self, presented: str) -> bool:
        return hmac.compare_digest(presented.encode(), self._token)

    def new_session(self) -> str:
        expiry = str(int(time.time()) + SESSION_SECONDS)
        return f"{expiry}.{self._sign(expiry)}"

    def is_session(self, cookie: str) -> bool:
        expiry, _, signature = cookie.partition(".")
        return hmac.compare_digest(signature.encode(), self._sign(expiry).encode()) and int(expiry) > time.time()

    def _sign(self, message: str) -> str:
        return hmac.new(self._token, message.encode(), "sha256").hexdigest()
