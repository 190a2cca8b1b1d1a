from contextlib import closing

import pytest
from ledger_kit import PERMANENT, SOURCE, TRANSIENT, add_batch, decide, open_ledger, success, upload
from sqlalchemy.exc import OperationalError

from photomill.domain.errors import Conflict, Outage, UsageError
from photomill.domain.states import CutoutCheck, Moderation
from photomill.domain.work import Failed, Lost, Released
from photomill.ledger.batches import NewPhoto, cancel
from photomill.ledger.claims import claim, finish, reap, renew
from photomill.ledger.erasure import erase, sweep
from photomill.ledger.queries import get_batch, latest_batches, list_photos, snapshot
from photomill.ledger.rows import Wants


def one(ledger, worker="w"):
    (taken,) = claim(ledger, worker, 1, idle=True)
    return taken


def end(ledger, outcome):
    return finish(ledger, [(one(ledger), outcome)])[0]


def test_a_stale_worker_cannot_replace_a_result_even_under_the_same_name(ledger, clock):
    add_batch(ledger)
    stale = one(ledger)
    clock.now += 31
    reap(ledger)
    fresh = one(ledger)
    assert finish(ledger, [(stale, success("outputs/stale"))]) == []
    assert list(renew(ledger, "w", [stale, fresh])) == [stale.hold]
    assert finish(ledger, [(fresh, success("outputs/fresh"))])[0].made.objects() == {"outputs/fresh"}


def test_a_renewed_lease_outlives_its_first_term(ledger, clock):
    batch = add_batch(ledger)
    held = one(ledger)
    for _ in range(6):
        clock.now += 10
        assert renew(ledger, "w", [held]) == {}
        reap(ledger)
    assert get_batch(ledger, batch.key).counts.running == 1


def test_a_lease_that_ran_out_during_an_outage_is_renewed_if_nobody_took_it_back(ledger, clock):
    add_batch(ledger)
    held = one(ledger)
    clock.now += 300
    assert renew(ledger, "w", [held]) == {}
    reap(ledger)
    assert finish(ledger, [(held, success())])[0].published


def test_no_lease_is_taken_back_for_a_term_after_an_outage(ledger, clock):
    batch = add_batch(ledger)
    one(ledger)
    clock.now += 300
    with pytest.raises(Outage), ledger.reading():
        raise OperationalError("BEGIN", None, ConnectionError())
    running = []
    for seconds in (29, 2):
        clock.now += seconds
        reap(ledger)
        running.append(get_batch(ledger, batch.key).counts.running)
    assert running == [1, 0]


def test_a_nul_in_an_error_is_recorded(ledger):
    add_batch(ledger)
    error = PERMANENT.error.model_copy(update={"message": "It has a box named \0\0."})
    assert end(ledger, Failed(error)).error == error


def test_transient_failures_back_off_and_end_after_three_attempts(ledger, clock):
    batch = add_batch(ledger)
    for longest_wait in (1, 2):
        waiting = end(ledger, TRANSIENT)
        assert longest_wait / 2 <= waiting.eligible_at - clock.now <= longest_wait
        assert claim(ledger, "w", 1, idle=True) == []
        clock.now += longest_wait
    failed = end(ledger, TRANSIENT)
    assert (failed.state, failed.attempts, failed.error.permanent) == ("failed", 3, False)
    assert [error.code for error in snapshot(ledger, batch.key).errors] == ["fetch_failed"]


def test_a_permanent_failure_is_not_tried_again(ledger):
    add_batch(ledger)
    assert end(ledger, PERMANENT).state == "failed"


def test_drains_and_outages_charge_nothing(ledger):
    add_batch(ledger)
    assert [end(ledger, Released("drain")).attempts for _ in range(5)] == [0] * 5


def test_an_unexplained_death_is_free_once_and_charged_when_alone(ledger, clock):
    add_batch(ledger, 2)
    finish(ledger, [(each, Lost("killed")) for each in claim(ledger, "w", 2, idle=True)])
    assert claim(ledger, "busy", 2, idle=False) == []
    (alone,) = claim(ledger, "w", 2, idle=True)
    assert alone.photo.attempts == 1
    assert finish(ledger, [(alone, Lost("killed"))])[0].attempts == 1
    assert end(ledger, success()).attempts == 1
    for _ in range(2):
        clock.now += 10
        poison = end(ledger, Lost("killed"))
    assert (poison.state, poison.error.code) == ("failed", "crashed")


def test_a_dead_workers_photo_starts_again_before_those_that_were_waiting(ledger, clock):
    add_batch(ledger, 100)
    lost = one(ledger, "dead")
    clock.now += 30
    reap(ledger)
    assert one(ledger).photo.id == lost.photo.id


def test_a_small_batch_behind_a_large_one_starts_at_the_next_claim_and_shares_evenly(ledger):
    large = add_batch(ledger, 5_000)
    one(ledger)
    small = add_batch(ledger, 20)
    assert [one(ledger).batch.key for _ in range(6)] == [small.key, large.key] * 3


def test_a_worker_takes_only_its_classes(ledger):
    add_batch(ledger, workload="bulk")
    wanted = add_batch(ledger, workload="interactive")
    assert [each.batch.key for each in claim(ledger, "w", 5, True, Wants(("interactive",), only=True))] == [wanted.key]
    assert claim(ledger, "w", 5, True, Wants(("interactive",), only=True)) == []


def test_a_cancel_keeps_what_was_published_and_is_acknowledged_when_the_last_lease_ends(ledger):
    batch = add_batch(ledger, 3)
    end(ledger, success())
    encoding = one(ledger)
    asked = cancel(ledger, batch.key)
    assert (asked.state, asked.cancel_acknowledged_at) == ("cancelling", None)
    assert cancel(ledger, batch.key) == asked
    finish(ledger, [(encoding, success())])
    assert [(photo.state, photo.published) for photo in list_photos(ledger, batch.key)] == [
        ("succeeded", True),
        ("cancelled", False),
        ("cancelled", False),
    ]
    assert get_batch(ledger, batch.key).cancel_acknowledged_at is not None


def test_an_expired_lease_counts_as_acknowledging_a_cancel(ledger, clock):
    batch = add_batch(ledger)
    one(ledger)
    clock.now += 31
    assert cancel(ledger, batch.key).state == "cancelled"


def test_an_approval_after_a_cancel_publishes_nothing(ledger):
    batch = add_batch(ledger, moderated=True)
    end(ledger, success())
    cancel(ledger, batch.key)
    assert not decide(ledger, batch.key, 0, Moderation.APPROVED).published


def test_a_batch_says_what_it_waits_on_and_a_rejection_is_no_failure(ledger):
    batch = add_batch(ledger, [NewPhoto("a", None), NewPhoto("b", SOURCE)], moderated=True)
    waits = [snapshot(ledger, batch.key).waiting_on]
    end(ledger, success("outputs/b", doubtful=True))
    waits.append(snapshot(ledger, batch.key).waiting_on)
    upload(ledger, batch.key, 0)
    end(ledger, success())
    waits.append(snapshot(ledger, batch.key).waiting_on)
    assert waits == ["workers", "uploads", "review"]
    decide(ledger, batch.key, 0, Moderation.REJECTED)
    assert not decide(ledger, batch.key, 1, Moderation.APPROVED).published
    assert decide(ledger, batch.key, 1, CutoutCheck.ACCEPTED).published
    assert snapshot(ledger, batch.key).state == "succeeded"


def test_a_takedown_closes_one_photo_and_leaves_the_batch_finished(ledger):
    batch = add_batch(ledger)
    end(ledger, success())
    before = get_batch(ledger, batch.key)
    assert not decide(ledger, batch.key, 0, Moderation.REJECTED).published
    after = get_batch(ledger, batch.key)
    assert (after.state, after.revision, after.counts.published) == ("succeeded", before.revision + 1, 0)
    with pytest.raises(Conflict, match="already succeeded"):
        cancel(ledger, batch.key)


@pytest.mark.parametrize(("last", "state", "published"), [(success(), "succeeded", 2), (PERMANENT, "failed", 0)])
def test_all_or_nothing_publishes_at_the_end_or_never(ledger, last, state, published):
    batch = add_batch(ledger, 2, all_or_nothing=True)
    assert not end(ledger, success()).published
    end(ledger, last)
    assert get_batch(ledger, batch.key).state == state
    assert sum(photo.published for photo in list_photos(ledger, batch.key)) == published


def test_a_manifest_past_the_limit_stores_nothing(new_database):
    with closing(open_ledger(new_database(), max_photos=2_500)) as ledger:
        with pytest.raises(UsageError, match="max_photos"):
            add_batch(ledger, 2_501)
        assert latest_batches(ledger) == []


def test_erasing_fences_workers_and_frees_only_unshared_objects_after_the_grace(ledger, clock):
    first = add_batch(ledger, 3)
    shared = end(ledger, success("outputs/shared"))
    end(ledger, success("outputs/own"))
    working = one(ledger)
    add_batch(ledger, [NewPhoto("again", SOURCE, carries=shared.key)])
    erase(ledger, first.key)
    assert list(renew(ledger, "w", [working])) == [working.hold]
    assert finish(ledger, [(working, success())]) == []
    deleted = []
    sweep(ledger, deleted.append, grace_seconds=60)
    assert deleted == []
    clock.now += 60
    sweep(ledger, deleted.append, grace_seconds=60)
    assert [key for key in deleted if key.startswith("outputs/")] == ["outputs/own"]
