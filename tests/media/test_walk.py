import os

import pytest

from snapspot.errors import MediaError
from snapspot.media.walk import walk

from .making import encoded, picture

JPEG = encoded(picture(16, 16), "JPEG")


def fill(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def names(folder, **options):
    return [path.relative_to(folder).as_posix() for path in walk(folder, **options)]


def test_clutter_is_passed_over(tmp_path):
    wanted = {"B.JPG": JPEG, "empty.png": b"", "no extension": JPEG, "sub/é 本.pdf": b"%PDF-1.4", "wrong.txt": JPEG}
    hidden = [
        ".DS_Store",
        "._B.JPG",
        ".git/a.jpg",
        ".Trash-1000/a.jpg",
        "$RECYCLE.BIN/a.jpg",
        "@eaDir/a.jpg",
        "my.idx/a.jpg",
    ]
    other = {
        "Thumbs.db": b"\xd0\xcf\x11\xe0",
        "notes.txt": b"BMW files start with %PDF-",
        "clip.mp4": b"",
        "raw.dng": b"II*\0",
    }
    fill(tmp_path, wanted | other | dict.fromkeys(hidden, JPEG))
    assert names(tmp_path, skip=[tmp_path / "my.idx"]) == list(wanted)
    assert "clip.mp4" in names(tmp_path, videos=True)


def test_a_folder_that_is_named_is_entered_even_if_hidden(tmp_path):
    fill(tmp_path, {".cache/a.jpg": JPEG})
    assert names(tmp_path / ".cache") == ["a.jpg"]


@pytest.mark.skipif(os.name == "nt", reason="links need privileges on Windows")
def test_links_that_loop_or_leave_are_not_followed(tmp_path):
    fill(tmp_path, {"in/a.jpg": JPEG, "in/sub/b.jpg": JPEG, "out/c.jpg": JPEG})
    links = {
        "loop": ".",
        "self.jpg": "self.jpg",
        "away": "../out",
        "away.jpg": "../out/c.jpg",
        "gone.jpg": "x",
        "near.jpg": "a.jpg",
    }
    for name, target in links.items():
        (tmp_path / "in" / name).symlink_to(target)
    os.mkfifo(tmp_path / "in" / "pipe.jpg")
    (tmp_path / "door").symlink_to("in")
    assert names(tmp_path / "in") == names(tmp_path / "door") == ["a.jpg", "near.jpg", "sub/b.jpg"]


@pytest.mark.parametrize(
    ("glob", "left"),
    [
        ("*.png", ["a.jpg", "old/c.jpg"]),
        ("old/", ["a.jpg", "new/b.png"]),
        ("new/*", ["a.jpg", "old/c.jpg"]),
        ("**/a.jpg", ["new/b.png", "old/c.jpg"]),
    ],
)
def test_exclude(tmp_path, glob, left):
    fill(tmp_path, dict.fromkeys(["a.jpg", "new/b.png", "old/c.jpg"], JPEG))
    assert names(tmp_path, exclude=[glob]) == left


def test_a_folder_that_cannot_be_listed_is_named(tmp_path):
    with pytest.raises(MediaError, match="gone: the folder cannot be listed"):
        names(tmp_path / "gone")
    failed = []
    assert names(tmp_path / "gone", on_error=lambda path, cause: failed.append(path)) == []
    assert failed == [tmp_path / "gone"]
