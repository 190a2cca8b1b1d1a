"""How often Python's cycle collector runs in photomill's own processes."""

import atexit
import gc


def collect_rarely() -> None:
    """Imports make many objects and no garbage, and a last collection would only free what the exit frees anyway."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def collect_often() -> None:
    """Once the imports are over, as a cycle may then hold a picture. What was imported stays, and its pages shared."""
    gc.freeze()
    gc.set_threshold(1_000)
