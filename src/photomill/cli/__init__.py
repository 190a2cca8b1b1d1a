"""The command line. A command imports what it needs when it runs, so that `--help` answers at once."""

import signal
import sys

from photomill.cli.exits import Exit
from photomill.domain.collector import collect_rarely
from photomill.domain.errors import Conflict, NotFound, Outage, Overloaded, UsageError


def main() -> None:
    collect_rarely()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        from photomill.cli.commands import app

        app(prog_name="photomill")
    except KeyboardInterrupt:
        sys.exit(Exit.INTERRUPTED)
    except (UsageError, Conflict, NotFound, Outage, Overloaded) as error:
        from photomill.cli.terminal import printable

        print("photomill:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        sys.exit(Exit.OUTAGE if isinstance(error, Outage | Overloaded) else Exit.USAGE)
