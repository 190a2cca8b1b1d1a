"""Delivers webhooks, signed as Standard Webhooks describes."""

import logging
import threading
from contextlib import suppress
from datetime import UTC, datetime

import httpx
import standardwebhooks

from photomill.domain.errors import Outage
from photomill.ledger.access import list_secrets
from photomill.ledger.webhooks import Delivery, Webhook, end_delivery, take_webhooks
from photomill.service.home import Home
from photomill.worker.outbound import NotPublic, request

_AT_ONCE = 16

log = logging.getLogger(__name__)


class Sender:
    """Pages have a sender of their own, which clients' slow receivers cannot fill. Their address may be private."""

    def __init__(self, home: Home, pages: bool = False) -> None:
        self._home, self._pages = home, pages
        self._networks = None if pages else home.settings.networks
        self._sending: list[threading.Thread] = []

    def send_due(self) -> None:
        """Each in a thread of its own, so that a slow receiver holds up no other."""
        self._sending = [thread for thread in self._sending if thread.is_alive()]
        lease = 2 * self._home.settings.webhook_seconds
        for webhook in take_webhooks(self._home.ledger, _AT_ONCE - len(self._sending), lease, self._pages):
            self._sending.append(threading.Thread(target=self._send, args=(webhook,), daemon=True))
            self._sending[-1].start()

    def _send(self, webhook: Webhook) -> None:
        # If the ledger cannot be told, the lease runs out and the same ID is sent again.
        with suppress(Outage):
            delivery = self.post(webhook)
            if (failure := delivery.failure) and self._pages:
                log.error("A page did not reach stall_webhook_url: %s", failure, extra={"webhook": webhook.id})
            elif failure:
                log.warning("A webhook was not delivered: %s", failure, extra={"webhook": webhook.id})
            end_delivery(self._home.ledger, webhook, delivery)

    def post(self, webhook: Webhook) -> Delivery:
        """Once, and without the outbox."""
        now, settings = datetime.now(UTC), self._home.settings
        secrets = list_secrets(self._home.ledger, webhook.workspace, "webhooks")
        signatures = (standardwebhooks.Webhook(each.secret).sign(webhook.id, now, webhook.body) for each in secrets)
        headers = {
            "content-type": "application/json",
            "webhook-id": webhook.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(signatures),
        }
        try:
            with request(
                "POST", webhook.url, settings.webhook_seconds, self._networks, headers, webhook.body
            ) as answer:
                failure = None if answer.is_success else f"the receiver answered {answer.status_code}"
                wait = answer.headers.get("retry-after", "")
                return Delivery(failure, answer.status_code == httpx.codes.GONE, float(wait) if wait.isdecimal() else 0)
        except (NotPublic, httpx.InvalidURL, UnicodeError, OverflowError) as error:
            return Delivery(str(error), final=True)
        except httpx.HTTPError as error:
            return Delivery(str(error) or type(error).__name__)
