"""Measures a real `snapspot serve` process over loopback, with simulated photos.

    python benchmarks/serving.py [live] [turns] [overhead] [cores] [load] [--pages 200] [--requests 10000]

live      frames a second of a 720p stream once locked on, with the server on one core
turns     frames until a page turn is followed, in a book and between near-identical forms
overhead  what HTTP adds to the median find
cores     throughput on two cores against one
load      16 clients that search, add and remove: server errors, wrong answers and memory

It needs the `test` extra, and Linux or Windows, where a process can be held to chosen cores.
"""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache
from http.client import HTTPConnection
from itertools import count, cycle, islice
from pathlib import Path

import cv2
import numpy as np
import psutil
from forms import DIFFERENCES, letter, render
from websockets.sync.client import connect

from snapspot import Index
from snapspot.cores import ONE_THREAD
from snapspot.evaluation import samples
from snapspot.evaluation.camera import Shot, photograph

BEARER = {"Authorization": f"Bearer {os.urandom(16).hex()}"}
CORES = psutil.Process().cpu_affinity()
CLIENTS, PRODUCTS, FAMILIES, VARIANTS = 16, 20, 8, 4
BOOK = "book.pdf"


def build(folder, pages):
    samples.write_book(folder / "files" / BOOK, pages)
    samples.write_catalogue(folder / "files", PRODUCTS)
    for family in range(FAMILIES):
        for variant in range(VARIANTS):
            (folder / "files" / f"{family}-{variant}.pdf").write_bytes(form(family, variant))
    with Index(folder / "index") as index:
        index.add(folder / "files")
        index.warm_up()
        print(f"{index.info().sheets} sheets; all photos are simulated")
    return folder / "index"


def form(family, variant):
    return letter(family, variant, DIFFERENCES[family % len(DIFFERENCES)])


@contextmanager
def serving(index, cores):
    """Yields the server's process and port. The clients move to the cores that it leaves free, if there are any."""
    me = psutil.Process()
    environment = os.environ | {"SNAPSPOT_TOKEN": BEARER["Authorization"].split()[1]}
    me.cpu_affinity(CORES[:cores])
    command = [sys.executable, "-m", "snapspot", "serve", index, "--port", "0", "--jobs", str(cores)]
    with psutil.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            me.cpu_affinity(CORES[cores:] or CORES)
            yield process, int(re.search(r":(\d+)/", process.stdout.readline())[1])
        finally:
            process.terminate()
            me.cpu_affinity(CORES)


class Client(HTTPConnection):
    """The standard library's client, which takes the least time from the server."""

    def __init__(self, port):
        super().__init__("127.0.0.1", port)

    def ask(self, method, path, body=None, **headers):
        self.request(method, path, body, BEARER | headers)
        response = self.getresponse()
        return response.status, json.loads(response.read() or "{}")

    def find(self, photo):
        status, answer = self.ask("POST", "/v1/find", photo)
        assert status == 200, answer
        return answer

    def put(self, item_id, content):
        edge = os.urandom(16).hex()
        head = f'--{edge}\r\nContent-Disposition: form-data; name="file"; filename="view.jpg"\r\n\r\n'
        body = head.encode() + content + f"\r\n--{edge}--\r\n".encode()
        return self.ask(
            "PUT", f"/v1/items/{item_id}", body, **{"Content-Type": f"multipart/form-data; boundary={edge}"}
        )


@contextmanager
def camera_link(port):
    """Yields a function from a frame to its answer. It asks for the text in view, as the app does."""
    url = f"ws://127.0.0.1:{port}/v1/live?text=true"
    with connect(url, additional_headers=BEARER, proxy=None, compression=None) as socket:
        yield lambda frame: socket.send(frame) or json.loads(socket.recv())


def jpeg(pixels, quality=80):
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def stream(pixels, seed, frames, view, shake=()):
    """720p frames from a hand that drifts by several pixels a frame. `shake` smears the first ones."""
    shot = Shot(view=view, side=1280)
    for step in range(frames):
        drift = 0.5 + 0.03 * np.sin(step / 4 + seed), 0.5 + 0.02 * np.cos(step / 5 + seed)
        moved = replace(shot, centre=drift, turn=3 * np.sin(step / 6), shake=shake[step] if step < len(shake) else 0)
        frame = cv2.imdecode(np.frombuffer(photograph(pixels, seed, moved).jpeg, np.uint8), cv2.IMREAD_COLOR)
        yield jpeg(frame[:, 120:-120] if frame.shape[0] > frame.shape[1] else frame[120:-120])


def named(answer):
    return [(match["id"], match["page"]) for match in answer["matches"]] if answer["status"] == "found" else []


@cache
def photos(pages):
    """2-megapixel photos and their right answers: 24 of pages, 6 of products, and 2 of pages that are absent."""
    chance, shots = random.Random(0), cycle(["whole", "quarter", "turned"])
    numbers = [chance.randint(1, pages) for _ in range(24)]
    return [
        *((photograph(samples.page(0, n), n, next(shots)).jpeg, [(BOOK, n)]) for n in numbers),
        *((photograph(samples.product(n), n).jpeg, [(f"product-{n:03}.jpg", None)]) for n in range(6)),
        *((photograph(samples.page(1, n), n, "quarter").jpeg, []) for n in (1, 2)),
    ]


def live(index, options):
    subjects = {
        "part of a page": (samples.page(0, 3), 0.6, (BOOK, 3)),
        "a whole page": (samples.page(0, 4), 1.15, (BOOK, 4)),
        "a product": (samples.product(2), 1.3, ("product-002.jpg", None)),
        "a form with 3 look-alikes": (render(form(0, 1)), 1.15, ("0-1.pdf", 1)),
    }
    with serving(index, 1) as (_, port):
        for name, (pixels, view, right) in subjects.items():
            frames = list(stream(pixels, 1, 15, view))
            with camera_link(port) as answer:
                list(map(answer, frames[:5]))
                started = time.perf_counter()
                answers = list(map(answer, (frames[5:] + frames[::-1] + frames[:5]) * 3))
                rate = len(answers) / (time.perf_counter() - started)
            fresh = sum(named(answer) == [right] and not answer["held"] for answer in answers)
            print(f"live, {name}: {rate:.0f} frames a second on one core; {fresh} of {len(answers)} placed it afresh")


def turns(index, options):
    """Every other turn starts with two smeared frames, which count."""
    runs = [("pages", [(samples.page(0, n), [(BOOK, n)]) for n in range(1, 12)], 0.7)]
    for family in range(FAMILIES):
        forms = [(render(form(family, n)), [(f"{family}-{n}.pdf", 1)]) for n in range(VARIANTS)]
        runs.append(("near-identical forms", [*forms, (render(form(family, VARIANTS)), [])], 1.15))
    delays, wrong = defaultdict(list), Counter()
    with serving(index, len(CORES)) as (_, port):
        for seed, (kind, sheets, view) in enumerate(runs):
            with camera_link(port) as answer:
                before = None
                for number, (pixels, right) in enumerate(sheets):
                    frames = stream(pixels, seed, 7, view, shake=(30, 15) if number % 2 else ())
                    shown = [named(answer(frame)) for frame in frames]
                    group = kind if right else "a form that is absent"
                    if before is not None:
                        delays[group].append(1 + max((i + 1 for i, s in enumerate(shown) if s != right), default=0))
                        wrong[group] += sum(sheet not in ([], before, right) for sheet in shown)
                    before = right
    for group, frames in delays.items():
        print(
            f"turns, {group}: {sum(delay <= 5 for delay in frames)} of {len(frames)} followed within 5 frames "
            f"(median {statistics.median(frames):g}); {wrong[group]} frames named a third sheet"
        )


def overhead(index, options):
    """Each photo is timed both ways in turn, so that a change in the machine's speed hits both."""
    direct, over_http, outside = [], [], []
    with serving(index, 1) as (_, port), closing(Client(port)) as client, Index(index) as opened:
        for photo, _ in photos(options.pages) * 5:
            started = time.perf_counter()
            opened.find(photo)
            middle = time.perf_counter()
            answer = client.find(photo)
            direct.append(1000 * (middle - started))
            over_http.append(1000 * (time.perf_counter() - middle))
            outside.append(over_http[-1] - answer["ms"])
    python, http, rest = (statistics.median(times[len(times) // 5 :]) for times in (direct, over_http, outside))
    print(
        f"overhead: median {python:.1f} ms in Python and {http:.1f} ms over HTTP, so HTTP adds {http - python:.1f} ms"
    )
    print(f"overhead: a round trip takes a median of {rest:.1f} ms more than the answer's own `ms`")


def cores(index, options):
    def throughput(how_many):
        def client(first):
            with closing(Client(port)) as connection:
                for photo, _ in islice(cycle(photos(options.pages)), first, first + 48):
                    connection.find(photo)

        with serving(index, how_many) as (_, port), ThreadPoolExecutor(8) as clients:
            list(clients.map(client, range(0, 32, 8)))  # to load each process's kernels
            started = time.perf_counter()
            list(clients.map(client, range(0, 32, 4)))
            return 8 * 48 / (time.perf_counter() - started)

    if len(CORES) < 2:
        return print("cores: this needs two")
    one, two = throughput(1), throughput(2)
    print(f"cores: {one:.0f} photos a second on one and {two:.0f} on two, which the clients share: {two / one:.2f}x")


def load(index, options):
    """Each client adds and removes a product of its own, so it knows whether its photo should be found."""
    shared, tickets, outcomes = photos(options.pages), count(1), []
    pictures = [samples.product(100 + number) for number in range(CLIENTS)]
    own = [(jpeg(pixels[..., ::-1], 92), photograph(pixels, 1).jpeg) for pixels in pictures]

    def client(number):
        chance, item_id, is_in = random.Random(number), f"own-{number}", False
        with closing(Client(port)) as connection:
            while (ticket := next(tickets)) <= options.requests:
                draw = chance.random()
                if draw < 0.02:
                    outcomes.append("removes" if is_in else "adds")
                    path = f"/v1/items/{item_id}"
                    status, _ = connection.ask("DELETE", path) if is_in else connection.put(item_id, own[number][0])
                    is_in ^= status < 300
                else:
                    photo, right = chance.choice(shared) if draw > 0.06 else (own[number][1], [(item_id, None)] * is_in)
                    status, answer = connection.ask("POST", "/v1/find", photo)
                    if status == 200 and named(answer) != right:
                        outcomes.append("wrong" if named(answer) else "missed")
                        print(f"load: client {number} expected {right} and got {named(answer)}")
                if status >= 400:
                    outcomes.append("overloads" if status == 503 else "server errors" if status >= 500 else "refused")
                if ticket % max(1, options.requests // 10) == 0 and ticket < options.requests:
                    report(ticket)

    def report(requests):
        keys = "adds", "removes", "server errors", "overloads", "refused", "wrong", "missed"
        counts = ", ".join(f"{outcomes.count(key)} {key}" for key in keys)
        memories = [process.memory_info() for process in (server, *server.children())]
        mapped = sum(getattr(one, "shared", 0) for one in memories)  # libraries and segments; Linux counts them apart
        print(
            f"load, {requests} requests: {counts}; "
            f"{(sum(one.rss for one in memories) - mapped) / 2**20:.0f} MB anonymous in {len(memories)} processes"
        )

    with serving(index, len(CORES)) as (server, port), ThreadPoolExecutor(CLIENTS) as clients:
        list(clients.map(client, range(CLIENTS)))
        report(options.requests)


def main():
    parts = {part.__name__: part for part in (live, turns, overhead, cores, load)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--pages", type=int, default=200)
    parser.add_argument("--requests", type=int, default=10_000)
    options = parser.parse_args()
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"no part is called {unknown.pop()}")
    if any(name not in os.environ for name in ONE_THREAD):  # libraries read these at import, as in the server
        sys.exit(subprocess.call([sys.executable, "-u", *sys.argv], env=os.environ | ONE_THREAD))
    with tempfile.TemporaryDirectory() as folder:
        index = build(Path(folder), options.pages)
        for name in options.parts or parts:
            parts[name](index, options)


if __name__ == "__main__":
    main()
