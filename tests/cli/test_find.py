import os
import re
import shutil
import signal
import subprocess

import av
import pytest
from PIL import Image

from snapspot.evaluation import samples
from tests.cli.conftest import COMMAND, snapspot


@pytest.mark.parametrize("jobs", [1, 3])
def test_every_photo_is_answered_in_order_and_the_worst_sets_the_status(home, tmp_path, jobs):
    photos = ["./photos/page.jpg", "empty.jpg", "stranger.jpg", "nowhere.jpg", str(tmp_path), "-", "photos"]
    tin = (home / "photos/tin.jpg").read_bytes()
    done = snapspot(home, "find", "idx", *photos, *["empty.jpg"] * 9, "--json", "--jobs", jobs, stdin=tin, status=2)
    assert [(row["photo"], row["status"], [match["id"] for match in row["matches"]]) for row in done.rows] == [
        ("./photos/page.jpg", "found", ["book.pdf"]),
        ("empty.jpg", "error", []),
        ("stranger.jpg", "not_found", []),
        ("nowhere.jpg", "error", []),
        (str(tmp_path), "error", []),
        ("-", "found", ["P001"]),
        (f"photos{os.sep}page.jpg", "found", ["book.pdf"]),
        (f"photos{os.sep}tin.jpg", "found", ["P001"]),
        *[("empty.jpg", "error", [])] * 9,
    ]
    assert "empty.jpg: the file is empty" in done.err and "nowhere.jpg: no such file" in done.err


def test_a_batch_large_enough_for_a_worker_is_answered_as_one_process_does(home, tmp_path):
    photos = ["photos/page.jpg", "photos/tin.jpg", "empty.jpg"]
    alone = snapspot(home, "find", "idx", *photos, "--json", "--text", "--jobs", 1, status=2).rows
    batch = snapspot(home, "find", "idx", *photos * 50, "--json", "--text", "--jobs", 2, "--draw", tmp_path, status=2)
    assert [row | {"ms": 0, "drawn": []} for row in batch.rows] == [row | {"ms": 0, "drawn": []} for row in alone] * 50
    assert len(list(tmp_path.iterdir())) == 100


def test_plain_output_gives_the_page_the_place_the_words_and_the_metadata(home):
    done = snapspot(home, "find", "idx", "photos/page.jpg", "photos/tin.jpg", "stranger.jpg", "--text", status=1)
    assert re.match(r"photos/page.jpg: book.pdf, page 2  \[\d+ ms]\n  2\d% of the sheet, at the top left;", done.out)
    assert re.search(r"\n  \| .*2\.1 The", done.out)
    assert f"name: {samples.product_name(1)}" in done.out
    assert re.search(r"\nstranger.jpg: not found: \w+", done.out)
    assert done.err == ""


def test_where_narrows_the_search(home):
    own, other = (["--where", f"name={samples.product_name(seed)}"] for seed in (1, 2))
    snapspot(home, "find", "idx", "photos/tin.jpg", *other, status=1)
    snapspot(home, "find", "idx", "photos/tin.jpg", *own, *other)


def test_drawing_leaves_existing_files_alone(home, tmp_path):
    (tmp_path / "page-match.jpg").write_text("mine")
    photos = "photos/page.jpg", "photos/page.jpg", "stranger.jpg"
    done = snapspot(home, "find", "idx", *photos, "--draw", tmp_path, "--flatten", "--json", status=1)
    assert [[os.path.basename(path) for path in row["drawn"]] for row in done.rows] == [  # noqa: PTH119
        ["page-match-2.jpg", "page-flat.jpg"],
        ["page-match-3.jpg", "page-flat-2.jpg"],
        [],
    ]
    assert (tmp_path / "page-match.jpg").read_text() == "mine"
    with Image.open(tmp_path / "page-flat.jpg") as flat:
        assert flat.width / flat.height == pytest.approx(595 / 842, abs=0.005)


def test_a_scan_is_answered_and_drawn_page_by_page(home, tmp_path):
    with Image.open(home / "stranger.jpg") as first, Image.open(home / "photos/page.jpg") as second:
        first.save(tmp_path / "scan.pdf", save_all=True, append_images=[second], resolution=150)
    scans = [tmp_path / "scan.pdf"] * 2
    done = snapspot(home, "find", "idx", *scans, "--json", "--draw", tmp_path, "--jobs", 2, status=1)
    assert [(row["photo_page"], row["status"]) for row in done.rows] == [(1, "not_found"), (2, "found")] * 2
    assert (tmp_path / "scan-page-2-match.jpg").exists()


def test_a_video_gets_the_majority_answer_and_a_timeline(home, tmp_path):
    clip = tmp_path / "clip.mp4"
    with av.open(clip, "w") as container:
        stream = container.add_stream("mpeg4", 5, width=900, height=1200, bit_rate=8_000_000)
        for name in ["page"] * 3 + ["tin"] * 7:
            with Image.open(home / f"photos/{name}.jpg") as photo:
                container.mux(stream.encode(av.VideoFrame.from_image(photo.resize((900, 1200)))))
        container.mux(stream.encode())
    done = snapspot(home, "find", "idx", clip, "-", "--draw", tmp_path, stdin=clip.read_bytes())
    assert f"{clip}: P001" in done.out and "\n-: P001" in done.out
    assert len(re.findall(r"0\.0 to \d\.\d s: book.pdf, page 2\n  .* to 1\.8 s: P001\n", done.out)) == 2
    assert (tmp_path / "clip-match.jpg").exists() and (tmp_path / "stdin-match.jpg").exists()
    if os.name == "posix":
        assert "/dev/stdin: P001" in snapspot(home, "find", "idx", "/dev/stdin", stdin=clip.read_bytes()).out


def test_names_and_metadata_cannot_steer_the_terminal(home, tmp_path):
    shutil.copy(home / "refs/product-001.jpg", tmp_path / "tin.jpg")
    (tmp_path / "c.csv").write_text('file,id,note\ntin.jpg,茶,"\x1b[2Jone\nforged.jpg: two\u202e"\n', "utf-8")
    snapspot(tmp_path, "add", "idx", "--catalog", "c.csv", "--jobs", 1)
    done = snapspot(tmp_path, "find", "idx", home / "photos/tin.jpg", PYTHONIOENCODING="ascii")
    assert r": \u8336  [" in done.out and r"note: \x1b[2Jone\nforged.jpg: two\u202e" in done.out


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and pipes")
@pytest.mark.parametrize(("stop", "status"), [("interrupt", 130), ("close the pipe", 141)])
def test_it_stops_quietly(home, stop, status):
    with subprocess.Popen(
        [*COMMAND, "find", "idx", "--jobs", "2", *["photos/page.jpg"] * 5000],
        cwd=home,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job inherits "ignore".
    ) as process:
        assert b"book.pdf" in process.stdout.readline()
        if stop == "interrupt":
            process.send_signal(signal.SIGINT)
        else:
            process.stdout.close()
        assert process.wait(timeout=60) == status
        assert [line for line in process.stderr if not line.startswith(b"Answered")] == []
