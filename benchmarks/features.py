"""Times each feature through Python and the command line, on small and large inputs that it makes itself.

    python benchmarks/features.py [--pages 200] [--inputs DIR] [--cpu] [WORD ...]

Python is the median of warm calls. The command is a whole process, start to exit. WORDs choose rows by name.
Writing the HEIC inputs needs the `test` extra.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import av
import cv2
import pillow_heif
from PIL import Image

from snapspot import Index, drawing
from snapspot.evaluation import samples
from snapspot.evaluation.camera import Shot, photograph
from snapspot.live import find_video
from snapspot.media.photo import open_photo

MEGAPIXELS = {2: (1200, 1600), 12: (3000, 4000), 48: (6000, 8000)}
VIDEOS = {"720p": (720, 1280), "4K": (2160, 3840)}
Row = tuple[str, Callable[[], object] | None, list[str]]


def write_inputs(pages: int) -> None:
    samples.write_book("refs/book.pdf", pages)
    samples.write_catalogue("refs", 20)
    Path("product.jpg").write_bytes(photograph(samples.product(1), 1).jpeg)
    Path("absent.jpg").write_bytes(photograph(samples.page(seed=1), 1).jpeg)
    for megapixels, size in MEGAPIXELS.items():
        # Taken at up to 12 megapixels, so that its noise costs the decoders what a camera's would.
        shot = photograph(samples.page(side=3000), 1, Shot(view=0.7, side=min(size[1], 4000), quality=92))
        photo = Image.fromarray(cv2.resize(open_photo(shot.jpeg).colour(size[1]), size))
        photo.save(f"{megapixels}.jpg", quality=92)
        if megapixels > 2:
            settings = {"preset": "ultrafast", "x265:log-level": "none"}
            pillow_heif.from_pillow(photo).save(f"{megapixels}.heic", quality=45, enc_params=settings, tile_size=512)
    scans = [Image.fromarray(samples.page(number=number, side=3508)) for number in range(1, 11)]
    scans[0].save("scan-1.pdf", resolution=300)
    scans[0].save("scan-10.pdf", resolution=300, save_all=True, append_images=scans[1:])
    for name, (width, height) in VIDEOS.items():
        with av.open(f"{name}.mp4", "w") as container, Image.open("12.jpg") as photo:
            stream = container.add_stream("h264", 30, {"preset": "ultrafast"}, width=width, height=height)
            scene = photo.resize((width + 120, height + 120))
            for shift in range(60):
                frame = av.VideoFrame.from_image(scene.crop((shift, shift, shift + width, shift + height)))
                container.mux(stream.encode(frame))
            container.mux(stream.encode())


def rows(index: Index) -> Iterator[Row]:
    """Each feature's name, its Python call, and its command."""

    def find(name: str, photo: str, *flags: str, **options: object) -> Row:
        def call() -> None:
            for answer in index.find_all(photo, **options):
                assert answer.status == ("not_found" if photo == "absent.jpg" else "found"), answer

        return f"find, {name}", call, ["find", "idx", photo, *flags]

    def draw(photo: str) -> None:
        opened = open_photo(photo)
        match = index.find(opened).matches[0]
        sheet = index.preview(match.id, match.sheet)
        drawing.to_jpeg(drawing.beside(opened, [(sheet, match)]))
        drawing.to_jpeg(drawing.flattened(opened, match, sheet.shape[1::-1]))

    def add(source: str) -> None:
        with Index("scratch") as new:
            new.add(source)

    yield "--help", None, ["--help"]
    for megapixels in MEGAPIXELS:
        yield find(f"{megapixels} MP JPEG", f"{megapixels}.jpg")
    for megapixels in (12, 48):
        yield find(f"{megapixels} MP HEIC", f"{megapixels}.heic")
    yield find("2 MP, a product", "product.jpg")
    yield find("2 MP, not in the index", "absent.jpg")
    yield find("2 MP, --text", "2.jpg", "--text", text=True)
    yield find("2 MP, a product, --where", "product.jpg", "--where", "price=11.50", where={"price": "11.50"})
    for megapixels in (2, 48):
        command = ["find", "idx", f"{megapixels}.jpg", "--draw", "scratch", "--flatten"]
        yield f"find, {megapixels} MP, --draw --flatten", lambda photo=command[2]: draw(photo), command
    for pages in (1, 10):
        yield find(f"{pages}-page scanned PDF, 300 dpi", f"scan-{pages}.pdf")
    for name in VIDEOS:
        command = ["find", "idx", f"{name}.mp4"]
        yield f"find, 2 s of {name} video", lambda clip=command[2]: find_video(index, clip), command
    for name, source in {
        "one picture": "refs/product-000.jpg",
        "48 MP JPEG": "48.jpg",
        "12 MP HEIC": "12.heic",
        "10-page scanned PDF": "scan-10.pdf",
        "the whole collection": "refs",
    }.items():
        yield f"add, {name}", lambda source=source: add(source), ["add", "scratch", source]
    yield (
        "add --sync, nothing changed",
        lambda: index.add("refs", catalog="refs/catalogue.csv", sync=True),
        ["add", "idx", "refs", "--catalog", "refs/catalogue.csv", "--sync"],
    )
    yield "list", lambda: list(index.items()), ["list", "idx"]
    yield "check", index.check, ["check", "idx"]
    yield "compact", index.compact, ["compact", "idx"]
    yield "backup", lambda: index.backup("scratch"), ["backup", "idx", "scratch"]
    yield "duplicates", index.duplicates, ["duplicates", "idx"]


def median_ms(call: Callable[[], object], clock: Callable[[], float]) -> float:
    """Of up to seven calls; of fewer once they have taken a second."""
    times: list[float] = []
    while len(times) < 7 and sum(times) < 1:
        shutil.rmtree("scratch", ignore_errors=True)
        start = clock()
        call()
        times.append(clock() - start)
    return 1000 * statistics.median_low(times)


def run(command: list[str]) -> None:
    done = subprocess.run([sys.executable, "-m", "snapspot", *command], capture_output=True, text=True)
    assert done.returncode == int("absent.jpg" in command), done.stdout + done.stderr


def cpu_seconds() -> float:
    return time.process_time() + os.times().children_user + os.times().children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--pages", type=int, default=200, help="the book's length; the index also has 20 products")
    parser.add_argument("--inputs", type=Path, help="keep the inputs in this new folder, or reuse those kept there")
    parser.add_argument("--cpu", action="store_true", help="count processor time, for a machine that is busy")
    options = parser.parse_args()
    clock = cpu_seconds if options.cpu else time.perf_counter
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as temporary:
        inputs = (options.inputs or Path(temporary, "inputs")).resolve()
        if not inputs.exists():
            inputs.mkdir(parents=True)
            os.chdir(inputs)
            write_inputs(options.pages)
        os.chdir(shutil.copytree(inputs, Path(temporary, "work")))
        with Index("idx") as index:
            index.add("refs", catalog="refs/catalogue.csv")
            index.warm_up()
            print(f"| feature, with {index.info().sheets} sheets indexed | Python, ms | command, ms |\n|---|--:|--:|")
            for name, call, command in rows(index):
                if not options.words or any(word in name for word in options.words):
                    in_python = f"{median_ms(call, clock):,.1f}" if call else ""
                    as_command = median_ms(lambda command=command: run(command), clock)
                    print(f"| {name} | {in_python} | {as_command:,.0f} |", flush=True)
        os.chdir(Path.home())


if __name__ == "__main__":
    main()
