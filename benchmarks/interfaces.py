"""The same jobs through every way in."""

import os
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx
import pyvips

from benchmarks.servers import photomill_serving
from benchmarks.timing import PHOTOMILL, Timing, table, timed, watched

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from console_kit import DESKTOP, chromium, drop

PATIENCE_MS = 3_600_000
MOST_FETCHED = 1_000
LIBRARY = """
import os, sys, photomill
from multiprocessing.pool import ThreadPool
from pathlib import Path

def make(file):
    for name, picture in photomill.process(Path(sys.argv[1], file), sys.argv[2]).outputs.items():
        Path(sys.argv[3], f"{file}-{name}").write_bytes(picture.data)

with ThreadPool() as threads:
    threads.map(make, os.listdir(sys.argv[1]), 1)
"""


def jobs(bench):
    """By name: a recipe, the files, and how many photos to make of them."""
    small, corpus = bench.scratch / "small", bench.corpus
    small.mkdir()
    for path in corpus.glob("cutouts/objects/*.jpg"):
        pyvips.Image.thumbnail(path, 320).jpegsave(small / path.name)
    thumbnails, tiny, huge = sorted(small.iterdir()), bench.resized(32, 24), bench.resized(16320, 12240)
    return {
        "One small photo": ("web", thumbnails[:1], 1),
        "One small photo, `cutout`": ("cutout", thumbnails[:1], 1),
        "240 thumbnails": ("web", thumbnails, 240),
        "240 thumbnails, `cutout`": ("cutout", thumbnails, 240),
        "480 camera JPEGs": ("web", corpus.glob("photos/*.jpg"), 480),
        "20 HEIC": ("web", corpus.glob("photos/*.heic"), 20),
        "An animation": ("web", [corpus / "formats/gif/animated-character.gif"], 1),
        "200 MP": ("web", [huge], 1),
        "10,000 tiny files": ("web", [tiny], 10_000),
        "100,000 tiny files": ("web", [tiny], 100_000),
    }


def by_run_again(bench, photos, recipe):
    return timed([PHOTOMILL, "run", photos, "--recipe", recipe, "--out", bench.scratch / "photomill"], allowed=(0, 1))


def by_library(bench, photos, recipe):
    (out := bench.scratch / "library").mkdir()
    timing = timed([sys.executable, "-c", LIBRARY, photos, recipe, out])
    shutil.rmtree(out)
    return timing


@contextmanager
def warm_server(bench):
    with photomill_serving(bench) as (server, client, key):
        client.wait(client.submit([bench.resized(64, 48)], "web", moderation="waived"))
        client.process(bench.resized(64, 48), "web")
        yield server, client, key


def by_http(bench, photos, recipe):
    """From the first request until the batch has ended, the ZIP, and what a page waits for each picture."""
    with warm_server(bench) as (server, client, _):
        with watched(server.process) as peak:
            started = time.perf_counter()
            batch = client.wait(client.submit(sorted(photos.iterdir()), recipe, moderation="waived"))
            made = time.perf_counter()
            client.download_archive(batch, bench.scratch / "all.zip")
            zipped = time.perf_counter()
        shown = [photo for _, photo in zip(range(MOST_FETCHED), client.photos(batch, published=True), strict=False)]
        outputs = [photo.outputs[-1].url for photo in shown]
        derivatives = [client.url(photo, size=200) for photo in shown]
        return Timing(made - started, peak()), f"{zipped - made:.2f} s", _fetching(outputs), _fetching(derivatives)


def _fetching(urls):
    with httpx.Client(timeout=120) as http, ThreadPoolExecutor(4) as threads:
        started = time.perf_counter()
        list(threads.map(lambda url: http.get(url).raise_for_status(), urls))
        return f"{(time.perf_counter() - started) / len(urls) * 1000:.1f} ms"


def by_run_on_server(bench, photos, recipe):
    with warm_server(bench) as (server, _, key):
        shutil.rmtree(out := bench.scratch / "remote", ignore_errors=True)
        command = [PHOTOMILL, "run", photos, "--recipe", recipe, "--out", out, "--server", server.url, "--no-moderate"]
        return timed(command, allowed=(0, 1), env=os.environ | {"PHOTOMILL_KEY": key})


def by_console(bench, photos, recipe):
    """From dropping the folder until the page shows that the batch has ended."""
    with (
        warm_server(bench) as (server, _, key),
        chromium() as browser,
        browser.new_context(viewport=DESKTOP) as context,
    ):
        context.set_default_timeout(PATIENCE_MS)
        context.request.post(f"{server.url}/sign-in", form={"key": key}, max_redirects=0)
        page = context.new_page()
        page.goto(f"{server.url}/new")
        page.locator(f"input[name=recipe][value={recipe}]").check()
        page.locator("#waive").evaluate("box => box.checked = true")
        started = time.perf_counter()
        drop(page, photos)
        page.locator("#go").click()
        page.wait_for_function("() => /Succeeded|Finished/.test(document.getElementById('state')?.textContent)")
        return f"{time.perf_counter() - started:.2f} s"


def main(bench):
    def row(name, recipe, files, count):
        photos = bench.folder("photos", files, count)
        ways = (
            bench.photomill,
            *(partial(way, bench) for way in (by_run_again, by_library, by_run_on_server, by_console)),
        )
        cells = []
        for way in ways:
            cells.append(way(photos, recipe))
            print(f"{name}: {cells[-1]}", file=sys.stderr)
        cells += by_http(bench, photos, recipe)
        shutil.rmtree(photos)
        return name, *cells

    table(
        ["Job", "`run`", "Again", "Python", "`--server`", "Console", "HTTP", "ZIP", "An output", "A derivative"],
        (row(name, *job) for name, job in jobs(bench).items() if bench.only in name),
    )
