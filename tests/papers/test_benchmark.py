"""The papers' rules for scoring, and the command that applies them."""

import importlib
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from snapspot.evaluation import samples
from snapspot.geometry.placement import corners

BENCHMARK = Path(__file__).parents[2] / "benchmarks" / "papers"


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARK)
    return importlib.import_module


def test_table_6_of_li(load):
    rankings = [["black", "blue", "red"], ["red", "black", "blue"], ["white", "black", "blue"]]
    assert load("li").mean_reciprocal_rank(rankings, ["red", "black", "white"]) == pytest.approx(11 / 18)
    assert load("li").mean_reciprocal_rank(rankings, ["green", "green", "white"]) == pytest.approx(1 / 3)


def test_dangs_overlap_is_a_share_of_the_reported_region(load):
    reported = (0.19, 0, 0.69, 0.5), (0.21, 0, 0.71, 0.5), (0.1, 0.1, 0.2, 0.2), (0, 0, 1, 1)
    assert [load("dang").is_right(corners(box), corners((0, 0, 0.5, 0.5))) for box in reported] == [1, 0, 1, 0]


def test_a_video_needs_8_of_its_15_frames(load):
    assert load("dang").accuracy([np.arange(15) < right for right in (0, 7, 8, 15, 15)]) == 0.6


def test_the_command_runs_both_experiments(tmp_path):
    book, catalogue = samples.write_book(tmp_path / "book.pdf", 2), samples.write_catalogue(tmp_path / "pictures", 3)
    options = ["--pages", book, "--pictures", catalogue.parent, "--videos", "1", "--photos", "1"]
    command = [sys.executable, BENCHMARK, tmp_path / "work", *options, "--rows", "llah", "contour"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
    assert done.returncode == 0, done.stderr
    assert "| `llah` | 2 | 1 | 100% | 100% | 100% |" in done.stdout
    assert np.mean(json.loads((tmp_path / "work" / "results.json").read_text())["li"]["contour"]["groups"]) > 0.8
