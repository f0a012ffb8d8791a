"""Times each feature through Python, the command line and HTTP, on small and large inputs that it makes itself.

    taskset -c 0 python benchmarks/features.py [--pages 100] [--inputs DIR] [WORD ...]

Python and HTTP are medians of warm calls. The command is a whole process, start to exit. WORDs choose rows by name.
The photos are simulated. It needs the `test` and `surf` extras.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import pillow_heif
from PIL import Image
from serving import CORES, Client, serving

from snapspot import Index, drawing
from snapspot.evaluation import samples
from snapspot.evaluation.camera import Shot, photograph
from snapspot.live import find_video
from snapspot.media.photo import open_photo

MEGAPIXELS = {2: (1200, 1600), 12: (3000, 4000), 48: (6000, 8000)}
VIDEOS = {"720p": (720, 1280), "4K": (2160, 3840)}
METHODS = {
    **dict.fromkeys(["srif", "llah", "sift", "surf", "orb"], ("short.pdf", "5 pages", "2.jpg")),
    "contour": ("products", "5 products", "product.jpg"),
}


class Row(NamedTuple):
    """One feature, by each way in."""

    name: str
    call: Callable[[], object]
    command: str
    request: Callable[[], object] | None = None


def write_inputs(pages: int) -> None:
    samples.write_book("refs/book.pdf", pages)
    samples.write_catalogue("refs", 20)
    samples.write_book("short.pdf", 5)
    samples.write_catalogue("products", 5)
    Image.fromarray(samples.product(100)).save("new.jpg")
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
            stream = container.add_stream("h264", 30, {"preset": "ultrafast", "bf": "3"}, width=width, height=height)
            scene = photo.resize((width + 120, height + 120))
            for shift in range(60):
                frame = av.VideoFrame.from_image(scene.crop((shift, shift, shift + width, shift + height)))
                container.mux(stream.encode(frame))
            container.mux(stream.encode())


def finding(index: Index, client: Client, name: str, photo: str, flags: str = "", **options: Any) -> Row:
    status, content = "not_found" if photo == "absent.jpg" else "found", Path(photo).read_bytes()
    query = {"": "", "--text": "?text=true"}.get(flags, "?where=" + flags.removeprefix("--where "))

    def call() -> None:
        for answer in index.find_all(photo, **options):
            assert answer.status == status, answer

    def request() -> None:
        answer = client.ask("POST", "/v1/find" + query, content)[1]
        assert answer["status"] == status, answer

    return Row(name, call, f"find {index.path.name} {photo} {flags}", request)


def rows(index: Index, client: Client) -> Iterator[Row]:
    def find(name: str, photo: str, flags: str = "", **options: Any) -> Row:
        return finding(index, client, f"find, {name}", photo, flags, **options)

    def draw(photo: str) -> None:
        opened = open_photo(photo)
        match = index.find(opened).matches[0]
        sheet = index.preview(match.id, match.sheet)
        drawing.to_jpeg(drawing.beside(opened, [(sheet, match)]))
        drawing.to_jpeg(drawing.flattened(opened, match, sheet.shape[1::-1]))

    def watch(clip: str) -> None:
        assert find_video(index, clip).status == "found"

    def add(source: str) -> None:
        with Index("scratch") as new:
            assert new.add(source).sheets

    def upload(source: str) -> None:
        assert client.put("scratch", Path(source).read_bytes())[0] == 201

    def get(path: str) -> None:
        assert client.ask("GET", path)[0] == 200

    for megapixels in MEGAPIXELS:
        yield find(f"{megapixels} MP JPEG", f"{megapixels}.jpg")
    for megapixels in (12, 48):
        yield find(f"{megapixels} MP HEIC", f"{megapixels}.heic")
    yield find("2 MP, not in the index", "absent.jpg")
    yield find("2 MP, `--text`", "2.jpg", "--text", text=True)
    yield find("a product", "product.jpg")
    yield find("a product, `--where`", "product.jpg", "--where price=11.50", where={"price": "11.50"})
    yield Row("find, 12 MP, `--draw --flatten`", partial(draw, "12.jpg"), "find idx 12.jpg --draw scratch --flatten")
    yield find("scanned PDF, 1 page at 300 dpi", "scan-1.pdf")
    yield find("scanned PDF, 10 pages", "scan-10.pdf")._replace(request=None)  # HTTP answers the first page alone
    for name in VIDEOS:
        yield Row(f"find, 2 s of {name} video", partial(watch, f"{name}.mp4"), f"find idx {name}.mp4")
    for name, source in {
        "one picture": "new.jpg",
        "48 MP JPEG": "48.jpg",
        "12 MP HEIC": "12.heic",
        "scanned PDF, 10 pages": "scan-10.pdf",
    }.items():
        yield Row(f"add, {name}", partial(add, source), f"add scratch {source}", partial(upload, source))
    sync = partial(index.add, "refs", catalog="refs/catalogue.csv", sync=True)
    yield Row("add `--sync`, nothing changed", sync, "add idx refs --catalog refs/catalogue.csv --sync")
    yield Row("list", lambda: list(index.items()), "list idx", partial(get, "/v1/items"))
    yield Row("check", index.check, "check idx")
    yield Row("backup", partial(index.backup, "scratch"), "backup idx scratch")
    yield Row("duplicates", index.duplicates, "duplicates idx", partial(get, "/v1/duplicates"))


def median_ms(call: Callable[[], object], tidy: Callable[[], object]) -> float:
    """Of up to seven calls, and of fewer if they are slow. The lower median leaves out a first, cold one."""
    times: list[float] = []
    while len(times) < 7 and sum(times) < (0.5 if len(times) > 1 else 2.5):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
        tidy()
    return 1000 * statistics.median_low(times)


def run(command: str) -> None:
    done = subprocess.run([sys.executable, "-m", "snapspot", *command.split()], capture_output=True, text=True)
    assert done.returncode == int("absent.jpg" in command), done.stdout + done.stderr


def report(row: Row, client: Client) -> None:
    def tidy() -> None:
        shutil.rmtree("scratch", ignore_errors=True)
        client.ask("DELETE", "/v1/items/scratch")

    times = [call and median_ms(call, tidy) for call in (row.call, partial(run, row.command), row.request)]
    cells = ["" if ms is None else f"{ms:,.{int(ms < 10)}f}" for ms in times]
    print("|", " | ".join([row.name, *cells]), "|", flush=True)


@contextmanager
def served(index: Index) -> Iterator[Client]:
    index.warm_up()
    with serving(index.path, len(CORES)) as (_, port), closing(Client(port)) as client:
        client.find(Path("2.jpg").read_bytes())
        yield client


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--pages", type=int, default=100, help="the book's length; the index also has 20 products")
    parser.add_argument("--inputs", type=Path, help="keep the inputs in this new folder, or reuse those kept there")
    options = parser.parse_args()
    cv2.setNumThreads(1)

    def is_chosen(name: str) -> bool:
        return not options.words or any(word in name for word in options.words)

    with tempfile.TemporaryDirectory() as temporary:
        inputs = (options.inputs or Path(temporary, "inputs")).resolve()
        if not inputs.exists():
            inputs.mkdir(parents=True)
            with chdir(inputs):
                write_inputs(options.pages)
        with chdir(shutil.copytree(inputs, Path(temporary, "work"))):
            with Index("idx") as index:
                index.add("refs", catalog="refs/catalogue.csv")
                print(f"| ms, with {index.info().sheets} sheets | Python | command | HTTP |\n|---|--:|--:|--:|")
                with served(index) as client:
                    for row in rows(index, client):
                        if is_chosen(row.name):
                            report(row, client)
            for method, (source, sheets, photo) in METHODS.items():
                if is_chosen(name := f"find, method `{method}`, {sheets}"):
                    with Index(method, method=method) as index:
                        index.add(source)
                        with served(index) as client:
                            report(finding(index, client, name, photo), client)


if __name__ == "__main__":
    main()
