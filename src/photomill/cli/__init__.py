"""The command line. A command imports what it needs when it runs, so that `--help` answers at once."""

import os
import signal
import sys
import threading

from photomill.cli.exits import Exit
from photomill.domain.collector import collect_rarely
from photomill.domain.errors import Conflict, NotFound, Outage, Overloaded, UsageError


def main() -> None:
    collect_rarely()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.unraisablehook = _interrupt_again
    try:
        from photomill.cli.commands import app

        app(prog_name="photomill")
    except KeyboardInterrupt:
        sys.exit(Exit.INTERRUPTED)
    except (UsageError, Conflict, NotFound, Outage, Overloaded) as error:
        from photomill.cli.terminal import printable

        print("photomill:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        sys.exit(Exit.OUTAGE if isinstance(error, Outage | Overloaded) else Exit.USAGE)


def _interrupt_again(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception that is raised inside a finaliser, and Ctrl-C can land in one."""
    if isinstance(lost.exc_value, KeyboardInterrupt):
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    else:
        sys.__unraisablehook__(lost)
