"""Webhooks and the address guard. Nothing here connects anywhere but to its own loopback site."""

import gzip
import json
import socket
import time

import pytest
import standardwebhooks
from moderation_kit import BORDERLINE
from processes import until
from run_kit import picture
from service_kit import Server, coloured, loopback_site

from photomill.domain.errors import PhotoError
from photomill.domain.limits import Limits
from photomill.worker.fetch import fetch
from photomill.worker.outbound import is_allowed


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.0.1", "169.254.1.1", "100.64.0.1", "224.0.0.1"),
        *("::1", "::", "fe80::1", "fd00::1", "fec0::1", "ff02::1"),
        *("::ffff:127.0.0.1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "::10.0.0.1"),
    ],
)
def test_addresses_that_are_not_public_are_refused(address):
    assert not is_allowed(address, ["192.0.2.0/24"])


def test_public_addresses_and_the_operators_networks_are_allowed():
    assert all(is_allowed(address, []) for address in ("93.184.216.34", "2606:2800:220:1::1", "64:ff9b::5db8:d822"))
    assert is_allowed("10.1.2.3", ["10.0.0.0/8"])


def test_the_address_that_was_checked_is_the_one_dialled_on_every_hop(monkeypatch):
    real, answers = socket.getaddrinfo, {b"shop.test": ["127.0.0.1", "127.0.0.2"], b"inner.test": ["127.0.0.2"]}

    def resolver(host, *arguments, **options):
        return real(
            answers[host].pop(0) if isinstance(host, bytes) and host in answers else host, *arguments, **options
        )

    monkeypatch.setattr(socket, "getaddrinfo", resolver)
    with loopback_site(lambda _: (302, {"location": f"http://inner.test:{port}/"}, b"")) as (site, requests):
        port = site.rpartition(":")[2]
        with pytest.raises(PhotoError, match=r"inner\.test is not a public address"):
            fetch(f"http://shop.test:{port}/", Limits(), ["127.0.0.1/32"])
    assert [request.headers["host"] for request in requests] == [f"shop.test:{port}"]
    assert answers[b"shop.test"] == ["127.0.0.2"]


def test_a_trickle_is_cut_off_and_never_taken_for_a_whole_file():
    def trickle():
        for _ in range(100):
            time.sleep(0.05)
            yield b"x"

    with loopback_site(lambda _: (200, {}, trickle())) as (site, _), pytest.raises(PhotoError, match="fetch_seconds"):
        fetch(site, Limits(fetch_seconds=0.3), None)


def test_a_download_may_be_compressed_once_but_not_twice():
    once = gzip.compress(b"photo")
    with loopback_site(lambda _: (200, {"content-encoding": "gzip"}, once)) as (site, _):
        assert fetch(site, Limits(), None) == b"photo"
    with (
        loopback_site(lambda _: (200, {"content-encoding": "gzip, GZIP"}, gzip.compress(once))) as (site, _),
        pytest.raises(PhotoError, match="gzip and gzip"),
    ):
        fetch(site, Limits(), None)


def test_by_default_neither_a_fetch_nor_a_webhook_reaches_loopback(tmp_path):
    with Server(tmp_path) as server, loopback_site(lambda _: (200, {}, picture())) as (site, requests):
        caller = server.caller()
        urls = [site, site.replace("127.0.0.1", "localhost"), site.replace("127.0.0.1", "2130706433")]
        batch, photos = caller.settle(caller.create([{"name": "a", "url": url} for url in urls], webhook_url=site))
        until(lambda: caller.events(batch)[-1]["type"] == "webhook.failed")
    assert [photo["error"]["code"] for photo in photos] == ["address_forbidden"] * 3
    assert "A webhook was not delivered: 127.0.0.1 is not a public address" in server.log
    assert requests == []


def test_webhooks_are_signed_retried_under_one_id_and_tell_each_turn(admin):
    statuses = iter([500, 302])
    with loopback_site(lambda _: (next(statuses, 204), {"location": "/elsewhere"}, b"")) as (site, requests):
        old = admin.json("GET", "/v1/secrets/webhooks")["items"][0]
        new = admin.json("POST", "/v1/secrets/webhooks", 201)
        batch, (photo,) = admin.finish(coloured(BORDERLINE), moderation="required", webhook_url=f"{site}/hook")
        for count, decision in ((3, "approved"), (4, "rejected"), (5, None)):
            until(lambda count=count: len(requests) == count)
            if decision:
                admin.decide(photo, decision)
        until(lambda: admin.events(batch)[-1]["type"] == "webhook.delivered")
    for request in requests:
        for secret in (old, new):
            standardwebhooks.Webhook(secret["secret"]).verify(request.body, dict(request.headers))
    told = [json.loads(request.body) for request in requests]
    assert [each["type"] for each in told] == [*["batch.awaiting_review"] * 3, "batch.succeeded", "photo.unpublished"]
    assert len({request.headers["webhook-id"] for request in requests[:3]}) == 1
    assert (told[3]["data"]["counts"]["published"], told[4]["data"]["id"]) == (1, photo["id"])
    assert {request.path for request in requests} == {"/hook"}


def test_a_receiver_that_asks_for_a_pause_gets_it(admin):
    times = []

    def busy_at_first(_):
        times.append(time.monotonic())
        return (429, {"retry-after": "3"}, b"") if len(times) == 1 else (204, {}, b"")

    with loopback_site(busy_at_first) as (site, _):
        admin.finish(picture(), webhook_url=site)
        until(lambda: len(times) == 2)
    assert times[1] - times[0] >= 3
