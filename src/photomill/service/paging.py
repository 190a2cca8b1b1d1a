"""Turns changes of the verdict into recorded stalls and pages."""

import logging

from photomill.domain.errors import Outage
from photomill.domain.health import ClassHealth, RecordedStall, Stall
from photomill.ledger.access import add_secret, list_secrets
from photomill.ledger.backlog import read_backlog
from photomill.ledger.stalls import begin_stall, draft_page, draft_stall, end_stall, open_stalls, record_draft
from photomill.ledger.tallies import hold_bookmark
from photomill.ledger.webhooks import Pager
from photomill.ledger.write_lock import stuck_lock
from photomill.service.home import Home
from photomill.service.sending import Sender
from photomill.service.verdict import judge

log = logging.getLogger(__name__)


class Watch:
    """Every API process has one. One that sees a change looks again under a lock, so each is recorded once."""

    def __init__(self, home: Home) -> None:
        self._ledger, self._settings, self._sender = home.ledger, home.settings, Sender(home, pages=True)
        self._drafts: dict[str, RecordedStall] = {}
        """By class, the stalls that were paged while the ledger could not be written."""
        with self._ledger.writing() as connection:
            hold_bookmark(self._ledger, connection)
            # Its secret cannot be made any more when the ledger is locked.
            self._pager()

    def look(self) -> None:
        stalled, recorded = self._stalled(), open_stalls(self._ledger)
        if stalled.keys() == recorded.keys() and not self._drafts:
            return
        if stuck_lock(self._ledger):
            for name in sorted(stalled.keys() - recorded.keys() - self._drafts.keys()):
                self._page_past_the_lock(*stalled[name])
        else:
            self._record_changes()

    def _stalled(self, writing: bool = False) -> dict[str, tuple[ClassHealth, Stall]]:
        health = judge(self._ledger, self._settings, read_backlog(self._ledger), writing=writing)
        return {each.workload: (each, each.stall) for each in health.classes if each.stall}

    def _record_changes(self) -> None:
        ledger = self._ledger
        with ledger.writing() as connection:
            hold_bookmark(ledger, connection)
            for draft in self._drafts.values():
                record_draft(ledger, draft)
            stalled, recorded, pager = self._stalled(writing=True), open_stalls(ledger), self._pager()
            ended = [end_stall(ledger, recorded[name].id, pager) for name in recorded.keys() - stalled.keys()]
            began = [begin_stall(ledger, *stalled[name], pager) for name in stalled.keys() - recorded.keys()]
        self._drafts.clear()
        for stall in ended:
            log.info("The stall is over.", extra={"stall": stall.id, "batch": stall.batch_id, "seconds": stall.seconds})
        for stall in began:
            _log_page(stall)

    def _page_past_the_lock(self, health: ClassHealth, stall: Stall) -> None:
        draft = draft_stall(self._ledger, health, stall, earlier_drafts=len(self._drafts))
        _log_page(draft)
        if (pager := self._pager()) and (failure := self._sender.post(draft_page(draft, pager)).failure):
            raise Outage(f"a page did not reach stall_webhook_url: {failure}")
        self._drafts[draft.workload] = draft

    def _pager(self) -> Pager | None:
        url, workspace = self._settings.stall_webhook_url, self._settings.operator_workspace
        if url is None:
            return None
        if not list_secrets(self._ledger, workspace, "webhooks"):
            add_secret(self._ledger, workspace, "webhooks")
        return Pager(url, workspace)


def _log_page(stall: RecordedStall) -> None:
    log.error(stall.message, extra={"stall": stall.id, "batch": stall.batch_id})
