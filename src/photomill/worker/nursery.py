"""The process that pixel processes are forked from. It imports their libraries once, and they share its memory."""

import multiprocessing
import os
from collections.abc import Sequence
from multiprocessing import forkserver

from photomill.worker.signals import on_stop_signal

CONTEXT = multiprocessing.get_context("forkserver")


def warm_for(cutouts: bool) -> None:
    for_cutouts = ["photomill.cutout.cutter", "photomill.cutout.edges", "photomill.inference.cpu"]
    warm(["photomill.worker.job", *(for_cutouts if cutouts else [])])


def warm(modules: Sequence[str]) -> None:
    """Start it without waiting, so that its imports overlap the caller's. Call this from the main thread."""
    CONTEXT.set_forkserver_preload(["photomill.worker.nursery_start", "photomill.worker.child", *modules])
    # NumPy would start a thread per core in every process.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Ctrl-C and service managers signal the whole process group, but only the supervisor decides when work stops.
    with on_stop_signal(None):
        forkserver.ensure_running()
