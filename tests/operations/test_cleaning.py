import os
import subprocess
import time

import pytest
from ledger_kit import SOURCE, add_batch, event_counts, success
from operations_kit import scrape, take, work
from run_kit import PHOTOMILL

from photomill.domain.errors import NotFound
from photomill.ledger.answers import Answer, once
from photomill.ledger.audit import disagreements
from photomill.ledger.batches import NewPhoto
from photomill.ledger.claims import finish
from photomill.ledger.objects import orphan
from photomill.ledger.queries import get_batch
from photomill.ledger.tallies import fold
from photomill.service.cleaning import DAY, expire, hand_over_strays, sweep_store
from photomill.service.home import Home, open_home
from photomill.settings import Settings
from photomill.storage.disk import DiskStore
from photomill.storage.keys import output_key


@pytest.fixture
def home(ledger, tmp_path):
    fold(ledger)
    return Home(Settings(home=tmp_path, erase_grace_seconds=0), ledger, DiskStore(tmp_path / "store"))


def with_settings(home, **more):
    return Home(home.settings.model_copy(update=more), home.ledger, home.store)


def put(store, at, *keys):
    store.put(dict.fromkeys(keys, b"x"))
    for key in keys:
        os.utime(store.path(key), (at, at))


def clean(home):
    """What is left in storage."""
    expire(home)
    hand_over_strays(home)
    sweep_store(home)
    return {each.key for each in home.store.listing("")}


def test_by_default_only_old_events_of_finished_batches_go(home, ledger, clock):
    put(home.store, clock.now, SOURCE.location, "outputs/a", "originals/of-no-batch")
    finished = add_batch(ledger)
    work(ledger, outcome=success("outputs/a"))
    unfinished = add_batch(ledger, 2)
    work(ledger)
    clock.now += 89 * DAY
    assert expire(home).events == 0
    clock.now += 10_000 * DAY
    assert clean(home) == {SOURCE.location, "outputs/a", "originals/of-no-batch"}
    assert clean(home) and event_counts(ledger, finished) == dict.fromkeys(
        ["batch.queued", "batch.running", "batch.succeeded", "events.expired"], 1
    )
    assert event_counts(ledger, unfinished)["photo.succeeded"] == 1
    assert scrape(ledger)["completions_total"] == 2
    assert list(disagreements(ledger)) == []


@pytest.mark.parametrize("remove_originals", [False, True])
def test_an_expired_batch_takes_its_originals_only_when_told_to(home, ledger, clock, remove_originals):
    home = with_settings(home, keep_batches_days=30, remove_originals=remove_originals)
    put(home.store, clock.now, SOURCE.location, "outputs/a")
    batch = add_batch(ledger)
    work(ledger, outcome=success("outputs/a"))
    clock.now += 29 * DAY
    assert clean(home) == {SOURCE.location, "outputs/a"}
    clock.now += 2 * DAY
    assert clean(home) == (set() if remove_originals else {SOURCE.location})
    with pytest.raises(NotFound):
        get_batch(ledger, batch.key)


def test_an_expired_batch_leaves_what_its_follow_up_uses(home, ledger, clock):
    home = with_settings(home, keep_batches_days=30, remove_originals=True)
    put(home.store, clock.now, SOURCE.location, "outputs/a")
    add_batch(ledger)
    (photo,) = work(ledger, outcome=success("outputs/a"))
    clock.now += 1
    add_batch(ledger, [NewPhoto("carried", SOURCE, carries=photo.key), "unfinished"])
    clock.now += 31 * DAY
    assert expire(home).batches == 1
    assert clean(home) == {SOURCE.location, "outputs/a"}
    assert list(disagreements(ledger)) == []


def test_strays_go_unless_they_are_young_older_than_the_ledger_or_about_to_be_used(home, ledger, clock):
    put(home.store, clock.now - 1, "outputs/of-an-earlier-ledger")
    put(home.store, clock.now, "outputs/stray", "mattes/stray", "previews/stray")
    add_batch(ledger)
    (held,) = take(ledger)
    again, lost = (output_key(sha256, held.photo.id, 0) for sha256 in ("again", "lost"))
    put(home.store, clock.now, again, lost)
    clock.now += 2 * DAY
    put(home.store, clock.now - 60, "outputs/young")
    spared = {"outputs/of-an-earlier-ledger", "outputs/young", again}
    assert clean(home) == spared | {lost}
    finish(ledger, [(held, success(again))])
    assert clean(home) == spared


def test_the_command_empties_real_storage_of_expired_outputs_and_strays(new_backend, tmp_path):
    at_once = {"keep_batches_days": 1e-9, "keep_strays_days": 1e-9, "erase_grace_seconds": 0}
    chosen = {"home": tmp_path, **at_once, **new_backend()}
    with open_home(Settings(**chosen), migrating=True) as home:
        fold(home.ledger)
        # S3 dates an object to the second, and what seems older than the ledger is spared.
        time.sleep(1.1)
        home.store.put(dict.fromkeys([SOURCE.location, "outputs/expired", "outputs/kept", "mattes/stray"], b"x"))
        add_batch(home.ledger)
        work(home.ledger, outcome=success("outputs/expired"))
        add_batch(home.ledger, 2)
        work(home.ledger, outcome=success("outputs/kept"))
        variables = {f"PHOTOMILL_{name.upper()}": str(value) for name, value in chosen.items()}
        printed = subprocess.check_output([PHOTOMILL, "clean"], env=os.environ | variables, text=True)
        assert "batches: 1" in printed and "stray objects: 1" in printed
        assert {each.key for each in home.store.listing("")} == {SOURCE.location, "outputs/kept"}


def test_the_sweep_gets_through_more_than_one_transaction_holds(home, ledger):
    orphan(ledger, [f"outputs/{number}" for number in range(1_200)])
    put(home.store, 0, "outputs/0", "outputs/700", "outputs/1199")
    assert clean(home) == set()


def test_old_idempotency_keys_and_unused_derivatives_go(home, ledger, clock, tmp_path):
    cache = DiskStore(tmp_path / "cache")
    put(cache, clock.now - 25 * DAY, "pictures/op_a/unused")
    put(cache, clock.now, "pictures/op_b/used")
    once(ledger, "default", "old", "r", lambda: Answer("first"))
    clock.now += 8 * DAY
    once(ledger, "default", "new", "r", lambda: Answer("first"))
    assert expire(home) == (0, 0, 1, 1)
    assert [once(ledger, "default", key, "r", lambda: Answer("second"))[0] for key in ("old", "new")] == [
        "second",
        "first",
    ]
    assert [each.key for each in cache.listing("pictures")] == ["pictures/op_b/used"]
