"""A seeded run of the service while its parts are killed, frozen and restarted, and an audit of what is left.

Usage: python tests/chaos.py embedded|fleet [--photos 10000] [--seed 1]
"""

import argparse
import hashlib
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import backends
import httpx
import pysqlite3
from processes import started, until
from run_kit import picture
from service_kit import SMALL, Server

import photomill
from photomill.domain.errors import Outage
from photomill.domain.states import Counts
from photomill.ledger.audit import disagreements
from photomill.ledger.queries import Which, latest_batches, list_events, list_photos

LEASE = 2
BATCH = 50
PHOTOS_PER_ROUND = 1_000
WITHOUT_FENCE = """
import sqlalchemy as sa
from photomill.cli import main
from photomill.ledger import claims, schema

def whoever_asks(change, worker, by_hold):
    outcomes = {key: outcome for (key, _), outcome in by_hold.items()}
    rows = change.select(sa.select(schema.photos).where(schema.photos.c.key.in_(outcomes)))
    return [(row, outcomes[row.key]) for row in rows]

claims._still_held = whoever_asks
main()
"""


class Chaos(ExitStack):
    def __init__(self, folder, seed, database=None, bucket=None, fenced=True):
        super().__init__()
        self.random, self.database, self.bucket, self.fenced = random.Random(seed), database, bucket, fenced
        variables = {"lease_seconds": LEASE, "storage_seconds": 1, "cores": 1}
        if database:
            variables |= {
                "database_url": database.new_database().render_as_string(),
                "storage_url": bucket.new_prefix(),
            }
        self.server = self.enter_context(Server(folder, workers=0, **variables))
        self.ledger, self.client = self.server.home.ledger, self.server.caller().client
        self.workers = [self.start_worker() for _ in range(2)]
        self.sent, self.faults = {}, Counter()

    def start_worker(self):
        if self.fenced:
            return self.server.spawn("worker")
        log = self.enter_context((self.server.folder / "log").open("a"))
        return self.enter_context(
            started([sys.executable, "-c", WITHOUT_FENCE, "worker"], env=self.server.environment, stderr=log)
        )

    def run(self, photos, faults=None):
        """Every kind of fault happens at least once, while photos keep coming."""
        kinds = faults or [
            "kill_worker",
            "freeze_worker",
            "kill_api",
            "freeze_api",
            "restart_database",
            "stall_storage",
        ]
        with ThreadPoolExecutor(2) as threads:
            calm = []
            submitting = threads.submit(self.submit, photos, calm, random.Random(self.random.random()))
            meddling = threads.submit(self.meddle, calm, random.Random(self.random.random()))
            try:
                rounds = 0
                while not submitting.done() and (not rounds or len(self.sent) * BATCH < photos):
                    rounds += 1
                    for kind in self.random.sample(kinds, len(kinds)):
                        time.sleep(self.random.uniform(0.2, 1))
                        getattr(self, kind)()
                        self.faults[kind] += 1
                    # Without a calm spell the uploads would spend all their time backing off.
                    share = min(photos, rounds * PHOTOS_PER_ROUND)
                    until(lambda share=share: submitting.done() or len(self.sent) * BATCH >= share, seconds=600)
            finally:
                calm.append(True)
            submitting.result(), meddling.result()
        # Without the fence a worker may have died of what it tried.
        self.workers += [self.start_worker() for worker in self.workers if worker.poll() is not None]
        until(self.wind_up, seconds=300)
        return self.audit()

    def submit(self, photos, calm, chance):
        while len(self.sent) * BATCH < photos or not calm:
            first = len(self.sent) * BATCH
            contents = [
                b"junk %d" % n if chance.random() < 0.02 else picture(n, (320, 240))
                for n in range(first, first + BATCH)
            ]
            moderation = chance.choice(["required", "waived", "waived"])
            self.sent[self.client.submit(contents, SMALL, moderation=moderation).id] = contents

    def meddle(self, calm, chance):
        while not calm:
            time.sleep(0.1)
            with suppress(photomill.ApiError, IndexError):
                batch = chance.choice(list(self.sent)[-3:])
                if chance.random() < 0.03:
                    self.client.cancel(batch)
                    self.faults["cancel"] += 1
                else:
                    self.client.moderate(
                        chance.choice(list(self.client.photos(batch))), chance.choice(["approved", "rejected"])
                    )
                    self.faults["decision"] += 1

    def kill_worker(self):
        worker = self.workers.pop(self.random.randrange(len(self.workers)))
        os.killpg(worker.pid, signal.SIGKILL)
        self.workers.append(self.start_worker())

    def freeze_worker(self):
        """While it holds a photo, and until another has taken that photo."""

        def caught():
            worker = self.random.choice(self.workers)
            with frozen(worker.pid), suppress(Outage):
                running = [
                    each
                    for row in latest_batches(self.ledger)
                    if row.counts.running
                    for each in list_photos(self.ledger, row.key, Which(state="running"))
                ]
                if held := any(f":{worker.pid}:" in each.worker for each in running):
                    time.sleep(LEASE + 1.5)
                return held

        until(caught)

    def kill_api(self):
        self.server.kill()
        self.server.start()

    def freeze_api(self):
        with frozen(self.server.process.pid):
            time.sleep(self.random.uniform(0, 2 * LEASE))

    def restart_database(self):
        if self.database:
            self.database.stop()
            time.sleep(self.random.uniform(0, 2 * LEASE))
            return self.database.start()
        # An embedded database has no process to restart, but it can be unavailable.
        connection = pysqlite3.connect(self.ledger.engine.url.database, timeout=60, isolation_level=None)
        connection.execute("BEGIN IMMEDIATE")
        time.sleep(self.random.uniform(0, 2 * LEASE))
        return connection.close()

    def stall_storage(self):
        if self.bucket:
            with frozen(self.bucket.process.pid):
                return time.sleep(2)
        scratch = self.server.home.store.scratch

        def block():
            scratch.rename(scratch.with_name(f"gone{time.monotonic()}"))
            with suppress(FileExistsError):
                return scratch.touch(exist_ok=False) or True

        until(block)
        time.sleep(2)
        return scratch.unlink()

    def wind_up(self):
        time.sleep(0.2)
        for photo in list(self.client.review_queue()):
            self.client.moderate(photo.id, self.random.choice(["approved", "approved", "rejected"]))
        return all(batch.state.terminal for batch in self.client.batches())

    def audit(self):
        """Everything that must not be so, in words."""
        self.ledger.close()
        rows = latest_batches(self.ledger)
        wrong = ["a batch was lost or doubled"] if sorted(row.id for row in rows) != sorted(self.sent) else []
        wrong += map(str, disagreements(self.ledger))
        if "Traceback" in self.server.log:
            wrong.append("a process raised: " + self.server.log[self.server.log.index("Traceback") :][:3000])
        for row in rows:
            photos, events = list(list_photos(self.ledger, row.key)), list(list_events(self.ledger, row.key))
            if (
                Counts(*map(sum, zip(*(photo.tally() for photo in photos), strict=True))) != row.counts
                or len(photos) != BATCH
            ):
                wrong.append(f"{row.id}: its counters are not its rows")
            kinds = [event.type for event in events]
            if "batch.cancelling" in kinds and "photo.published" in kinds[kinds.index("batch.cancelling") :]:
                wrong.append(f"{row.id}: published after its cancel")
            for photo, data in zip(photos, self.sent[row.id], strict=True):
                story = [event.type.removeprefix("photo.") for event in events if event.photo_id == photo.id]
                wrong += [
                    f"{photo.id}: {fault} ({' '.join(story)})" for fault in self.faults_of(row, photo, data, story)
                ]
        with httpx.Client() as stranger:
            for photo in (photo for batch in self.sent for photo in self.client.photos(batch, published=True)):
                if hashlib.sha256(stranger.get(photo.outputs[0].url).content).hexdigest() != photo.outputs[0].sha256:
                    wrong.append(f"{photo.id}: its URL does not give its output")
        return wrong

    def faults_of(self, batch, photo, data, story):
        if [kind for kind in story if kind in ("succeeded", "failed", "cancelled")] != [photo.state]:
            yield "not exactly one result"
        turns = [
            kind == "claimed"
            for kind in story
            if kind in ("claimed", "lost", "released", "retrying", "succeeded", "failed")
        ]
        if turns != [number % 2 == 0 for number in range(len(turns))]:
            yield "an attempt ended twice"
        if photo.sha256 != hashlib.sha256(data).hexdigest():
            yield "not the bytes that were sent"
        if photo.state != "cancelled" and (photo.state == "failed") != data.startswith(b"junk"):
            yield f"a good photo failed, or a bad one did not: {photo.error}"
        if "published" in story:
            decisions = [kind for kind in story[: story.index("published")] if kind in ("approved", "rejected")]
            if decisions[-1:] != ["approved"] and (batch.moderated or decisions):
                yield "published unapproved"


@contextmanager
def frozen(group):
    os.killpg(group, signal.SIGSTOP)
    try:
        yield
    finally:
        os.killpg(group, signal.SIGCONT)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("backend", choices=["embedded", "fleet"])
    parser.add_argument("--photos", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder, parts = Path(stack.enter_context(tempfile.TemporaryDirectory())), []
        if arguments.backend == "fleet":
            parts = [stack.enter_context(backends.Postgresql(durable=True)), stack.enter_context(backends.Seaweed())]
            os.environ.update(parts[1].variables)
        chaos = stack.enter_context(Chaos(folder, arguments.seed, *parts))
        wrong = chaos.run(arguments.photos)
        print(*wrong, f"{len(chaos.sent) * BATCH:,} photos, {dict(chaos.faults)}: {len(wrong)} wrong", sep="\n")
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
