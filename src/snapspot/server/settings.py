"""What the owner decides when starting a server."""

from dataclasses import dataclass, field
from pathlib import Path

from snapspot.cores import usable_cores

MEGABYTE = 1 << 20


@dataclass(frozen=True)
class SyncSource:
    """What `POST /v1/sync` makes the index match. It is fixed at start, so that no client names a path."""

    folder: Path
    catalog: Path | None = None
    prefix: str = ""
    exclude: tuple[str, ...] = ()


@dataclass(frozen=True)
class Settings:
    token: str = field(repr=False)
    public: bool = False
    """Whether visitors, who have no token, may search."""
    public_keys: frozenset[str] = frozenset()
    """The metadata that visitors see, in any letter case."""
    public_rate: float = 10
    """Photos or frames a second for each visitor."""
    allowed_origins: frozenset[str] = frozenset()
    """Other sites whose pages may call the API, or "*" for all."""
    max_upload: int = 512 * MEGABYTE
    jobs: int = field(default_factory=usable_cores)
    """Searches that run at once."""
    sync: SyncSource | None = None

    def is_public(self, key: str) -> bool:
        return any(key.casefold() == listed.casefold() for listed in self.public_keys)
