"""These tests run the real command, in a folder with a book, a catalogue, photos of them and their index."""

import json
import os
import subprocess
import sys

import pytest

from snapspot.evaluation import samples
from snapspot.evaluation.camera import Shot, photograph

COMMAND = [sys.executable, "-m", "snapspot"]
TOP_LEFT = Shot(view=0.5, centre=(0.3, 0.3))


def snapspot(folder, *arguments, status=0, stdin=b"", **environment):
    """Runs the command and checks its exit status. The result has `out`, `err` and, for JSON, `rows`."""
    environment = os.environ | {"PYTHONIOENCODING": "utf-8"} | environment
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], cwd=folder, input=stdin, capture_output=True, env=environment, timeout=300
    )
    done.out, done.err = (stream.decode().replace("\r\n", "\n") for stream in (done.stdout, done.stderr))
    assert "Traceback" not in done.err and "internal error" not in done.err, done.err
    assert done.returncode == status, done.out + done.err
    if "--json" in arguments:
        done.rows = [json.loads(line) for line in done.out.splitlines()]
    return done


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    samples.write_book(folder / "refs/book.pdf", pages=3)
    samples.write_catalogue(folder / "refs", count=3)
    (folder / "photos").mkdir()
    (folder / "photos/page.jpg").write_bytes(photograph(samples.page(number=2), 0, TOP_LEFT).jpeg)
    (folder / "photos/tin.jpg").write_bytes(photograph(samples.product(1), 0).jpeg)
    (folder / "stranger.jpg").write_bytes(photograph(samples.page(seed=9), 0).jpeg)
    (folder / "empty.jpg").touch()
    snapspot(folder, "add", "idx", "refs", "--catalog", "refs/catalogue.csv", "--jobs", 1)
    return folder
