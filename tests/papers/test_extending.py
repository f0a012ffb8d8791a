"""docs/extending.md runs as written."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

from PIL import Image

from snapspot.evaluation import samples

PAGE = Path(__file__).parents[2] / "docs" / "extending.md"


def test_a_method_from_another_package_is_added_and_compared(tmp_path):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL))
    assert sum(len(block.splitlines()) for block in blocks.values()) < 50
    (tmp_path / "tiny.py").write_text(blocks["python"])
    installed = tmp_path / "tiny-1.dist-info"
    installed.mkdir()
    (installed / "METADATA").write_text("Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
    ((group, points),) = tomllib.loads(blocks["toml"])["project"]["entry-points"].items()
    (installed / "entry_points.txt").write_text(f"[{group}]\ntiny = {points['tiny']}\n")
    samples.write_book(tmp_path / "book.pdf", 3)
    Image.fromarray(samples.page(0, 2)).save(tmp_path / "scan.jpg")
    (tmp_path / "truth.csv").write_text("query,reference,page\nscan.jpg,book.pdf,2\n")

    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    for line in blocks["sh"].splitlines():
        command = [sys.executable, "-m", *line.split()]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(each["method"], each["groups"]["all"]["right"]) for each in results] == [("tiny", 1), ("srif", 1)]
