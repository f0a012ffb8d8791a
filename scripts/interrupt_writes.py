"""Interrupts writes to an index at random moments, and checks each time that nothing is lost or half done.

    python scripts/interrupt_writes.py --kills 200 --interrupts 50 --full-disks 50

Each round draws an add, a sync, a remove, a compact or a reindex, and runs it to its end on a copy of the index, which
gives its duration and its result. It then runs it on the index itself, in a forked process that gets SIGKILL or SIGINT
at a random moment of that duration, or that may write files up to a random size only. Needs Linux or macOS.
"""

import argparse
import os
import random
import resource
import shutil
import signal
import tempfile
import time
import traceback
import zlib
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path

from snapspot.cores import ONE_THREAD

os.environ.update(ONE_THREAD)  # a forked child has none of its parent's threads

from PIL import Image

import snapspot
from snapspot.evaluation import samples
from snapspot.ingest import pipeline
from snapspot.results import Event, OnEvent

Operation = Callable[[snapspot.Index, OnEvent], object]
State = dict[str, tuple[int, ...]]
PICTURES = [f"{number}.jpg" for number in range(10)]


@cache
def picture(seed: int) -> Image.Image:
    return Image.fromarray(samples.product(seed))


def state_of(index: snapspot.Index) -> State:
    """A checksum of each sheet of each item."""
    return {
        item.id: tuple(zlib.crc32(index.preview(item.id, sheet + 1).tobytes()) for sheet in range(item.sheets))
        for item in index.items()
    }


def draw(rng: random.Random, folder: Path, ids: list[str], with_pdfs: bool) -> tuple[str, Operation]:
    """Changes the source folder as the operation needs."""
    if rng.random() < 0.7:  # leaves an item with no source, for a sync or a reindex to meet
        (folder / "book.pdf").unlink(missing_ok=True)
    kind = rng.choice(["add", "add", "add", "sync", "remove", "compact", "reindex"]) if len(ids) > 3 else "add"
    if kind == "remove":
        doomed = rng.sample(ids, rng.randint(1, 3))
        return kind, lambda index, listen: index.remove(*filter(index.__contains__, doomed), on_event=listen)
    if kind == "compact":
        return kind, lambda index, listen: index.compact(listen)
    if kind == "reindex":
        return kind, lambda index, listen: index.reindex(on_event=listen)
    for name in rng.sample(PICTURES, rng.randint(1, 4)):
        picture(rng.randrange(24)).save(folder / name, quality=rng.randint(85, 95))
    if kind == "sync":
        old, new = rng.sample(PICTURES, 2)
        if (folder / old).exists():
            (folder / old).replace(folder / new)
    if with_pdfs and rng.random() < 0.08:
        samples.write_book(folder / "book.pdf", pages=11, seed=rng.randrange(1000))
    return kind, lambda index, listen: index.add(folder, sync=kind == "sync", confirmed=True, on_event=listen)


def run_forked(path: Path, operation: Operation, fault: str = "", amount: float = 0) -> tuple[float, bool, list[str]]:
    """Returns the seconds taken, whether the fault struck before the end, and the ids reported as committed."""
    read_end, write_end = os.pipe()
    if not (child := os.fork()):

        def listen(event: Event) -> None:
            if isinstance(event, snapspot.Committed):
                os.write(write_end, f"{event.id}\n".encode())

        try:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            if fault == "full disk":
                resource.setrlimit(resource.RLIMIT_FSIZE, (int(amount), int(amount)))
            os.write(write_end, b"\n")
            with snapspot.Index(path) as index:
                operation(index, listen)
            os._exit(0)
        except (KeyboardInterrupt, snapspot.StoreError):
            os._exit(1)
        except BaseException as error:
            traceback.print_exc()
            os._exit(1 if isinstance(error.__context__, KeyboardInterrupt) else 2)
    os.close(write_end)
    with os.fdopen(read_end) as reports:
        reports.readline()
        started = time.monotonic()
        if fault.startswith("SIG"):
            time.sleep(amount)
            os.kill(child, getattr(signal, fault))
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status != 2 and (fault or not status), "the operation failed by itself"
        return time.monotonic() - started, status != 0, reports.read().split()


def one_round(rng: random.Random, home: Path, fault: str, with_pdfs: bool) -> str | None:
    """The kind of operation, if the fault struck it."""
    path, twin = home / "index", home / "twin"
    with snapspot.Index(path) as index:
        before = state_of(index)
    kind, operation = draw(rng, home / "files", list(before), with_pdfs)
    shutil.rmtree(twin, ignore_errors=True)
    if path.exists():
        shutil.copytree(path, twin)
    seconds = run_forked(twin, operation)[0]
    with snapspot.Index(twin) as index:
        after = state_of(index)

    amount = 2 ** rng.uniform(10, 19) if fault == "full disk" else rng.uniform(0, seconds)
    _, struck, reported = run_forked(path, operation, fault, amount)

    with snapspot.Index(path) as index:
        report, now = index.check(), state_of(index)
        assert report.ok, report
        for item_id in before | after | now:
            assert now.get(item_id) in (before.get(item_id), after.get(item_id)), f"{item_id} is neither old nor new"
        for item_id in reported:
            assert now.get(item_id) == after.get(item_id), f"{item_id} was reported, and is not committed"
            if item_id in now:
                answer = index.find(index.preview(item_id, len(now[item_id])))
                assert item_id in [match.id for match in answer.matches], f"{item_id} is not found: {answer}"
        operation(index, lambda event: None)
        assert state_of(index) == after, "running it again did not finish the work"
        assert index.check().files == 1 + len(list((path / "data").iterdir())) or kind == "remove", "litter is left"
    return kind if struck else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--interrupts", type=int, default=50)
    parser.add_argument("--full-disks", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-pdfs", action="store_true", help="quicker, since no worker has to start")
    options = parser.parse_args()
    rng = random.Random(options.seed)
    pipeline.BATCH_SECONDS = 0  # a commit for every task, so that a short add has many
    with tempfile.TemporaryDirectory() as temporary:
        home = Path(temporary)
        (home / "files").mkdir()
        for seed, name in enumerate(PICTURES[:2]):
            picture(seed).save(home / "files" / name)
        with snapspot.Index(home / "warm") as index:  # loads the kernels once, for all the children
            index.add(home / "files")
        faults = {"SIGKILL": options.kills, "SIGINT": options.interrupts, "full disk": options.full_disks}
        for fault, wanted in faults.items():
            struck: Counter[str] = Counter()
            while struck.total() < wanted:
                if rng.random() < 0.04:
                    shutil.rmtree(home / "index", ignore_errors=True)  # so that some strike an index's first add
                if kind := one_round(rng, home, fault, not options.no_pdfs):
                    struck[kind] += 1
            kinds = ", ".join(f"{count} {kind}" for kind, count in sorted(struck.items()))
            print(f"{fault}: {struck.total()} struck ({kinds}), nothing lost", flush=True)


if __name__ == "__main__":
    main()
