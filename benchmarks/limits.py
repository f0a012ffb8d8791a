"""Time and peak memory of whole commands on the largest real inputs, on endless detail, and past the limits.

    python benchmarks/limits.py [--inputs DIR] [--pages 10000] [WORD ...]

WORDs choose rows by name. Memory is that of the command's largest process. For Linux and macOS, with the `test` extra.
"""

import argparse
import multiprocessing
import os
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CASES = {
    "an ordinary photo": ("find", "ordinary.jpg"),
    "200-megapixel JPEG photo": ("find", "200.jpg"),
    "120-megapixel PNG map": ("add", "120.png"),
    "120-megapixel JPEG map": ("add", "120.jpg"),
    "long PDF": ("add", "long.pdf"),
    "noise as a photo": ("find", "noise.jpg"),
    "noise as a reference": ("add", "noise.jpg"),
    "halftone as a photo": ("find", "halftone.png"),
    "halftone as a reference": ("add", "halftone.png"),
    "4 gigapixels declared, as a photo": ("find", "declared.jpg"),
    "4 gigapixels declared, as a reference": ("add", "declared.jpg"),
    "a page 4 miles wide, as a photo": ("find", "miles.pdf"),
    "a page 4 miles wide, as a reference": ("add", "miles.pdf"),
}


def write_inputs(pages: int) -> None:
    import cv2
    import numpy as np
    import pypdfium2

    from snapspot.evaluation import samples
    from snapspot.evaluation.camera import photograph

    samples.write_book("book.pdf", 3)
    samples.write_book("long.pdf", pages)
    jpeg = photograph(samples.page()).jpeg
    Path("ordinary.jpg").write_bytes(jpeg)
    cv2.imwrite("200.jpg", cv2.resize(cv2.imread("ordinary.jpg"), (12_240, 16_320)))
    tiles = [[cv2.resize(samples.product(12 * row + n), (1000, 1000)) for n in range(12)] for row in range(10)]
    for name in ("120.png", "120.jpg"):
        cv2.imwrite(name, np.vstack([np.hstack(row) for row in tiles]))
    noise = np.random.default_rng(0).integers(0, 256, (750, 1000, 3), np.uint8)
    cv2.imwrite("noise.jpg", cv2.resize(noise, (4000, 3000), interpolation=cv2.INTER_NEAREST))
    y, x = np.ogrid[:3000, :4000]
    cv2.imwrite("halftone.png", np.uint8(255) * (np.sin(x / 3) * np.sin(y / 3) < 0.4))
    at = jpeg.index(b"\xff\xc0") + 5
    Path("declared.jpg").write_bytes(jpeg[:at] + struct.pack(">HH", 65_000, 65_000) + jpeg[at + 4 :])
    with pypdfium2.PdfDocument.new() as document:
        document.new_page(20_000_000, 20_000_000)
        document.save("miles.pdf")


def run(*arguments: object) -> str:
    start = time.perf_counter()
    command = [sys.executable, "-m", "snapspot", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    megabytes = usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    seconds = f"{time.perf_counter() - start:.2f} | {usage.ru_utime + usage.ru_stime:.2f}"
    return f"{process.returncode} | {seconds} | {megabytes:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--inputs", type=Path, help="keep the inputs here, for the next run")
    parser.add_argument("--pages", type=int, default=10_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (options.inputs or Path(scratch)).mkdir(parents=True, exist_ok=True)
        os.chdir(options.inputs or scratch)
        if not Path("miles.pdf").exists():
            # In another process, since a child's peak memory starts from its parent's.
            writer = multiprocessing.get_context("spawn").Process(target=write_inputs, args=[options.pages])
            writer.start()
            writer.join()
        index = Path(scratch, "book.idx")
        run("add", index, "book.pdf")
        run("find", index, "ordinary.jpg")  # Compiles the kernels.
        print("| input | command | exit status | seconds | CPU seconds | MB |\n|---|---|---|---|---|---|")
        for number, (name, (command, file)) in enumerate(CASES.items()):
            if not options.words or any(word in name for word in options.words):
                result = run(command, index if command == "find" else Path(scratch, f"{number}.idx"), file)
                print(f"| {name} | `{command}` | {result} |", flush=True)


if __name__ == "__main__":
    main()
