"""Cached kernels, in fresh processes."""

import subprocess
import sys
import time

import numba
import pytest

from snapspot import clock
from snapspot.kernel_cache import LAST_KNOWN_NUMBA

KERNELS = """
import numpy as np
from snapspot.compiled import kernel

@kernel
def inner(values):
    if not len(values):
        raise ValueError("no values")
    return np.sort(values) * np.median(values)

@kernel
def outer(values):
    return inner(values) + 1
"""


def printed(folder, code):
    start = "import sys; import numpy as np; from kernels import inner, outer; values = np.array([3.0, 1, 2])\n"
    return subprocess.run([sys.executable, "-c", start + code], cwd=folder, capture_output=True, text=True)


def test_a_cached_kernel_runs_raises_and_is_compiled_against_without_the_compiler_being_loaded(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)
    assert printed(tmp_path, "print(inner(values))").stdout == "[2. 4. 6.]\n"
    linked = printed(tmp_path, "inner(values); print(outer(values), len(inner.stats.cache_hits))")
    assert linked.stdout == "[3. 5. 7.] 1\n", linked.stderr
    alone = printed(
        tmp_path,
        "print(outer(values), len(outer.stats.cache_hits), 'numba.np.arraymath' in sys.modules); outer(values[:0])",
    )
    assert alone.stdout == f"[3. 5. 7.] 1 {numba.version_info.short > LAST_KNOWN_NUMBA}\n"
    assert alone.stderr.endswith("ValueError: no values\n")


def test_processes_that_compile_for_different_types_at_once_keep_their_own_code(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS.replace("np.sort(values) * np.median(values)", "values[0]"))
    assert printed(tmp_path, "print(inner(values))").stdout == "3.0\n"
    (table,) = tmp_path.rglob("*.nbi")
    first_ones = table.read_bytes()
    table.unlink()  # the second reads the table before the first has written it, and the first writes it last
    assert printed(tmp_path, "print(inner(values.astype(np.int64)))").stdout == "3\n"
    table.write_bytes(first_ones)
    assert printed(tmp_path, "print(inner(values))").stdout == "3.0\n"


def test_the_clock_leaves_out_a_pause_within_a_pause_once(monkeypatch):
    seconds = [time.perf_counter()]
    monkeypatch.setattr(time, "perf_counter", lambda: seconds[0])
    started = clock.now()
    seconds[0] += 1
    with clock.paused():
        seconds[0] += 10
        with clock.paused():
            seconds[0] += 100
    seconds[0] += 2
    assert clock.ms_since(started) == pytest.approx(3000)


SUMS = """
from snapspot.compiled import kernel
from snapspot.geometry import bending

@kernel
def inner(anchors):
    return bending.fit(anchors, anchors.shape[1], 1.5, 700.0)

@kernel
def outer(anchors):
    return inner(anchors) + inner(anchors[:, :50].copy())
"""


def test_the_process_that_compiled_and_those_that_load_in_any_order_agree_to_the_last_digit(tmp_path):
    (tmp_path / "kernels.py").write_text(SUMS)
    start = "values = np.random.default_rng(0).random((10, 90), np.float32) * 500; "
    end = "print(outer(values).tolist(), inner(values).tolist())"
    runs = [printed(tmp_path, start + first + end) for first in ("", "", "inner(values); ")]
    assert runs[0].stdout and len({run.stdout for run in runs}) == 1, runs[0].stderr
