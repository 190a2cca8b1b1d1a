"""Prepares a model in a child process, since that takes a gigabyte that the allocator would never hand back."""

import os
import pickle
import pkgutil
import signal
import subprocess
import sys
from typing import Any

from photomill.domain.errors import Outage, UsageError


def in_child(function: str, *arguments: object) -> Any:
    """Call `module:function` there. It is named, so that this process need not import it.

    multiprocessing would import the caller's main module again, which a script without a guard does not survive.
    """
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__, function],
        env={**os.environ, "HF_HUB_DISABLE_TELEMETRY": "1"},
        input=pickle.dumps(arguments),
        stdout=subprocess.PIPE,
    )
    if child.returncode:
        raise Outage(f"Preparing the model ended with status {child.returncode}.")
    if isinstance(answer := pickle.loads(child.stdout), Exception):
        raise answer
    return answer


def _answer(function: str, arguments: tuple[object, ...]) -> object:
    try:
        return pkgutil.resolve_name(function)(*arguments)
    except (UsageError, Outage) as error:
        return error
    except (OSError, MemoryError) as error:
        return Outage(f"Cannot prepare the model: {str(error) or 'there is not enough memory'}")


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the parent reports Ctrl-C; no second traceback from here
    with os.fdopen(os.dup(1), "wb") as parent:
        os.dup2(2, 1)  # what a library prints must not get into the answer
        pickle.dump(_answer(sys.argv[1], pickle.load(sys.stdin.buffer)), parent)
