"""The child process of `provide_checks`: finds the models, compiles them and tries them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import psutil

from photomill.domain.errors import Outage, UsageError
from photomill.domain.work import digest
from photomill.moderation import classifier, nudenet
from photomill.moderation.checks import Check, Model
from photomill.moderation.examine import scores_of
from photomill.moderation.pieces import ASPECT
from photomill.moderation.policy import Classifier, NudeNet, Threshold

_RUNTIME_BYTES = 200_000_000
_BLANK = np.zeros((64, 64, 3), np.uint8)


def prepare(detector: NudeNet | None, own: Classifier | None) -> list[Check]:
    checks = []
    if detector:
        checks.append(_tried("nudenet", nudenet.find, detector.thresholds))
    if own:
        checks.append(_tried("classifier", lambda: classifier.find(own.model), own.thresholds))
    return checks


def _tried(name: str, find: Callable[[], Model], thresholds: dict[str, Threshold]) -> Check:
    try:
        model = find()
        if unknown := sorted(thresholds.keys() - model.labels):
            shown = ", ".join(model.labels[:30]) + ", ..." * (len(model.labels) > 30)
            raise UsageError(
                f"moderation.{name} has a threshold for {unknown[0]!r}, and its model's labels are {shown}"
            )
        identity = digest(repr(replace(model, path="")))
        check = Check(name, model, tuple(thresholds.items()), identity, ASPECT * max(model.size), 0)
        before = psutil.Process().memory_info().rss
        scores_of(check, _BLANK, threads=1)
        return replace(check, memory=_RUNTIME_BYTES + max(0, psutil.Process().memory_info().rss - before))
    except (UsageError, Outage, OSError, MemoryError):
        raise
    except Exception as error:  # protobuf, onnx, pydantic and the runtime share no base class
        raise UsageError(f"cannot use the model of moderation.{name}: {' '.join(str(error).split())}") from error
