"""Follows sources that a camera or a sync client is still writing to.

It polls, because change notifications do not cross network shares or container mounts.
"""

import time
from collections.abc import Callable, Iterator

from photomill.domain.errors import UsageError
from photomill.folder.entries import Scan
from photomill.folder.scratch import Scratch

_POLL_SECONDS = 0.5


def settled_scans(
    scan: Callable[[], Scan], settle_seconds: float, on_problem: Callable[[UsageError], None]
) -> Iterator[Scan]:
    """Each new set of the files that have not changed for `settle_seconds`."""
    first_seen, last, problem = Scratch[float](), Scan(), ""
    while True:
        started = time.monotonic()
        try:
            found, problem = scan(), ""
        except UsageError as error:
            # A manifest or a ZIP may be half-saved, or a share gone for a moment.
            if str(error) != problem:
                on_problem(error)
            problem = str(error)
        else:
            now, seen, settled = time.monotonic(), Scratch[float](), Scan(skipped=found.skipped)
            for entry in found:
                seen.add(entry.key, since := first_seen.get(entry.key) or now)
                if started - since >= settle_seconds:
                    settled.add(entry)
            first_seen = seen
            # A file that is being rewritten has left the set only for a moment, which is no news.
            quiet = len(settled) == len(found)
            if settled and settled.digest != last.digest and (quiet or any(entry not in last for entry in settled)):
                last = settled
                yield settled
                continue
        time.sleep(max(_POLL_SECONDS, 4 * (time.monotonic() - started)))
