"""Workers change a batch side by side, on the database's own clock."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from ledger_kit import add_batch, event_counts, open_ledger, success
from processes import until

from photomill.ledger import change
from photomill.ledger.audit import disagreements
from photomill.ledger.batches import cancel
from photomill.ledger.claims import claim, finish
from photomill.ledger.queries import get_batch, list_events, list_photos

WORKERS = "abcdef"


@pytest.fixture
def ledger(new_database):
    with closing(open_ledger(new_database())) as opened:
        yield opened


def drain(ledger, name):
    done = []
    while taken := claim(ledger, name, 3, idle=True):
        done += [photo.position for photo in finish(ledger, [(each, success()) for each in taken])]
    return done


@pytest.mark.parametrize("all_or_nothing", [False, True])
def test_racing_workers_never_share_a_photo_and_end_the_batch_once(ledger, all_or_nothing):
    batch = add_batch(ledger, 200, all_or_nothing=all_or_nothing)
    with ThreadPoolExecutor(len(WORKERS)) as threads:
        shares = list(threads.map(lambda name: drain(ledger, name), WORKERS))
    assert sorted(position for share in shares for position in share) == list(range(200))
    counted = event_counts(ledger, batch)
    assert (counted["photo.claimed"], counted["photo.published"]) == (200, 200)
    assert (counted["batch.running"], counted["batch.succeeded"]) == (1, 1)
    assert get_batch(ledger, batch.key).finished_at >= max(
        photo.finished_at for photo in list_photos(ledger, batch.key)
    )
    assert list(disagreements(ledger)) == []


def test_following_the_events_of_racing_workers_misses_none(ledger):
    batch, seen = add_batch(ledger, 600), []
    with ThreadPoolExecutor(len(WORKERS)) as threads:
        for name in WORKERS:
            threads.submit(drain, ledger, name)
        while not seen or seen[-1].type != "batch.succeeded":
            seen += list_events(ledger, batch.key, after=seen[-1].id if seen else 0)
    assert seen == list(list_events(ledger, batch.key))


def test_a_cancel_gets_its_turn_among_racing_workers_and_nothing_is_published_after_it(ledger):
    batch = add_batch(ledger, 5_000)
    with ThreadPoolExecutor(len(WORKERS)) as threads:
        for name in WORKERS:
            threads.submit(drain, ledger, name)
        until(lambda: get_batch(ledger, batch.key).counts.published > 30)
        at_cancel = cancel(ledger, batch.key)
    ended = get_batch(ledger, batch.key)
    assert (ended.state, ended.counts.published) == ("cancelled", at_cancel.counts.published)
    assert ended.counts.published < 2_500
    assert list(disagreements(ledger)) == []


def test_a_worker_that_hangs_before_its_write_holds_up_no_other(postgresql, monkeypatch):
    hanging, go_on, write = threading.Event(), threading.Event(), change.write_around

    def hang_once(*arguments):
        if not hanging.is_set():
            hanging.set()
            assert go_on.wait(20)
        return write(*arguments)

    with closing(open_ledger(postgresql.new_database())) as ledger, ThreadPoolExecutor(1) as thread:
        batch = add_batch(ledger, 10)
        monkeypatch.setattr(change, "write_around", hang_once)
        slow = thread.submit(drain, ledger, "slow")
        assert hanging.wait(20)
        assert sorted(drain(ledger, "quick")) == list(range(3, 10))
        go_on.set()
        assert sorted(slow.result()) == [0, 1, 2]
        assert get_batch(ledger, batch.key).state == "succeeded"
