"""Gets a cutout's models ready, once, before any pixel process needs them. Imports nothing heavy."""

import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from photomill.cutout.efforts import EFFORTS, FITTED
from photomill.cutout.weights import PINNED
from photomill.inference.cache import cache_folder
from photomill.inference.child import in_child
from photomill.recipes.schema import Cutout

ALGORITHM = 2
"""Raise this with any change of code that alters a matte."""


@dataclass(frozen=True)
class Provision:
    identity: str
    """Equal identities give equal mattes."""
    memory: int
    """Bytes that one loaded Cutter holds."""
    effort: str
    own_model: bool
    files: tuple[str, ...]
    """ormbg's and DINOv2's weights, or an own model's graph, preprocessing config and any separate weights."""


def identity_of(spec: Cutout) -> str:
    """`provide(spec).identity`. For the built-in model it downloads and prepares nothing."""
    if spec.model is not None:
        return provide(spec).identity
    return identify(spec.effort, sorted(FITTED.iterdir()), repr([PINNED, replace(EFFORTS[spec.effort], memory=0)]))


def identify(label: str, files: Iterable[Path], settings: str = "") -> str:
    digest = hashlib.sha256(settings.encode())
    for path in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"{label}-{ALGORITHM}-{digest.hexdigest()[:16]}"


def provide(spec: Cutout) -> Provision:
    model = spec.model
    if model is not None and Path(model).expanduser().is_dir():
        model = str(Path(model).expanduser().resolve())
    request = json.dumps([ALGORITHM, spec.effort, repr(EFFORTS), identity_of(spec) if model is None else model])
    receipt = cache_folder() / f"{hashlib.sha256(request.encode()).hexdigest()[:16]}.json"
    return read_receipt(receipt) or in_child("photomill.cutout.preparation:prepare", receipt, spec.effort, model)


def read_receipt(path: Path) -> Provision | None:
    """The provision that an earlier call made, unless its files have changed or gone since."""
    try:
        receipt = json.loads(path.read_bytes())
        provision = Provision(**{**receipt["provision"], "files": tuple(receipt["provision"]["files"])})
        return provision if receipt["stamps"] == stamps(provision) else None
    except (OSError, ValueError):
        return None


def stamps(provision: Provision) -> list[list[int]]:
    return [[status.st_size, status.st_mtime_ns] for status in map(os.stat, provision.files)]
