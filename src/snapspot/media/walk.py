"""Finds the files in a folder that are worth opening."""

import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path

from snapspot.errors import MediaError
from snapspot.media.files import FilePath, kind_of, read_head

STILL_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .heic .heif .hif .avif .webp .tif .tiff .bmp .gif .pdf".split()  # noqa: SIM905
)
DOCUMENT_SUFFIXES = ".pdf", ".tif", ".tiff"
_ONE_SHEET_SUFFIXES = STILL_SUFFIXES.difference(DOCUMENT_SUFFIXES)
VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".webm", ".mkv", ".avi"})

_RAW_SUFFIXES = frozenset({".arw", ".cr2", ".dng", ".nef", ".pef"})
"""Camera raw files, which would open as a TIFF of their thumbnail."""
_JUNK_FOLDERS = frozenset(
    {"$recycle.bin", "recycler", "system volume information", "__macosx", "@eadir", "#recycle", "@recycle", "trash"}
    | {"#snapshot", "lost+found", "network trash folder"}
)
_HIDDEN_ON_WINDOWS, _HIDDEN_ON_MACOS = 0x2, 0x8000


def walk(
    folder: FilePath,
    exclude: Iterable[str] = (),
    skip: Iterable[FilePath] = (),
    videos: bool = False,
    on_error: Callable[[Path, str], None] | None = None,
) -> Iterator[Path]:
    """The pictures and PDFs under `folder`, in order of name. A file with a known extension is not opened.

    `exclude` holds globs for a name or for a path within the folder, and `skip` folders to stay out of. Links to
    folders are never followed: what they lead to is either outside or reached anyway. A folder that cannot be
    listed goes to `on_error` with the cause, or without it raises MediaError.
    """
    root = Path(folder).resolve()
    globs = [_composed(glob).replace("\\", "/").removeprefix("./").rstrip("/") for glob in exclude]
    globs += [glob[3:] for glob in globs if glob.startswith("**/")]
    skipped = {Path(path).resolve() for path in skip}

    def visit(here: Path, within: str) -> Iterator[Path]:
        try:
            with os.scandir(here) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            cause = f"the folder cannot be listed: {error.strerror}"
            if on_error is None:
                raise MediaError(f"{here}: {cause}") from error
            on_error(here, cause)
            return
        for entry in entries:
            name, relative = _composed(entry.name), _composed(within + entry.name)
            if name.startswith(".") or any(fnmatch(name, glob) or fnmatch(relative, glob) for glob in globs):
                continue
            path = here / entry.name
            if entry.is_symlink():
                target = Path(os.path.realpath(path))
                if target.is_relative_to(root) and os.path.isfile(target) and _is_wanted(path, videos):  # noqa: PTH113
                    yield path
            elif entry.is_dir():
                real = path.resolve()  # Windows' junctions are links that do not say so.
                if real == root / within / entry.name and real not in skipped and not _is_hidden(entry):
                    yield from visit(path, f"{within}{entry.name}/")
            elif entry.is_file() and _is_wanted(path, videos):
                yield path

    return visit(Path(folder), "")


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _is_hidden(folder: os.DirEntry[str]) -> bool:
    status = folder.stat()
    return bool(
        folder.name.lower() in _JUNK_FOLDERS
        or getattr(status, "st_file_attributes", 0) & _HIDDEN_ON_WINDOWS
        or getattr(status, "st_flags", 0) & _HIDDEN_ON_MACOS
    )


def _is_wanted(path: Path, videos: bool) -> bool:
    suffix = path.suffix.lower()
    if suffix in STILL_SUFFIXES or suffix in VIDEO_SUFFIXES:
        return videos or suffix in STILL_SUFFIXES
    try:
        head = read_head(path)
    except MediaError:
        return False
    kind = kind_of(head)
    if kind == "PDF":
        return head.startswith(b"%PDF-")  # Not an archive or a note that has one near its start.
    return kind is not None and (videos or kind != "video") and not (kind == "TIFF" and suffix in _RAW_SUFFIXES)


def are_pictures(paths: Iterable[str | Path]) -> bool:
    """Whether, by their names, these files have one sheet each."""
    return all(Path(path).suffix.lower() in _ONE_SHEET_SUFFIXES for path in paths)
