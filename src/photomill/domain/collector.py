"""Importing this makes Python's cycle collector run less often, as imports make many objects and no garbage."""

import atexit
import gc

gc.set_threshold(100_000)
# A last collection would only free what the exit frees anyway.
atexit.register(gc.freeze)


def collect_often() -> None:
    """Once the imports are over, as a cycle may then hold a picture. What was imported stays, and its pages shared."""
    gc.freeze()
    gc.set_threshold(1_000)
