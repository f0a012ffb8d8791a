"""What a client may see: never a path on the server, and for a visitor only what the owner has listed."""

import re
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import Any

from snapspot.answer import Answer, Metadata
from snapspot.items import Item

_FOLDERS = re.compile(r"(?<![^\s'\"(])(?:/|[A-Za-z]:\\|\\\\)(?:[^\s/\\:][^/\\:]*(?<! )[/\\])+")
"""The folders of an absolute path that starts a word. They may have spaces inside."""
_VISITOR_ANSWER = ("photo", "status", "ms", "reason", "photo_size", "held")
_VISITOR_MATCH = ("id", "page", "label", "sheet", "confidence", "region", "outline", "homography")


def file_name(path: str) -> str:
    """The last part of a path from any system."""
    return PureWindowsPath(path).name


def without_paths(message: str, *folders: Path) -> str:
    """`message` with paths made relative to `folders`, and all other absolute paths cut to their last part."""
    names = {str(form): folder.name for folder in folders for form in (folder.absolute(), folder.resolve())}
    for path in sorted(names, key=len, reverse=True):
        if names[path]:  # the root is the start of every path
            message = re.sub(re.escape(path) + r"[/\\]", "", message).replace(path, names[path])
    return _FOLDERS.sub("", message)


def owner_view(answer: Answer) -> dict[str, Any]:
    shown = answer.to_dict()
    for candidate in (*shown["matches"], *shown["similar"]):
        candidate["source"] = file_name(candidate["source"])
    return shown


def visitor_view(answer: Answer, is_public: Callable[[str], bool]) -> dict[str, Any]:
    """Built from lists of what is allowed, so that a field added to answers later stays private."""

    def listed(metadata: Metadata) -> Metadata:
        return {key: value for key, value in metadata.items() if is_public(key)}

    whole = answer.to_dict()
    matches = [
        {field: match[field] for field in _VISITOR_MATCH}
        | {
            "metadata": listed(match["metadata"]),
            "spots": [
                {"box": spot["box"], "outline": spot["outline"], "metadata": listed(spot["metadata"])}
                for spot in match["spots"]
            ],
        }
        for match in whole["matches"]
    ]
    return {field: whole[field] for field in _VISITOR_ANSWER if field in whole} | {"matches": matches, "similar": []}


def item_view(item: Item) -> dict[str, Any]:
    return item.to_dict() | {"source": file_name(item.source), "sources": list(map(file_name, item.sources))}
