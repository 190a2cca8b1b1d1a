"""The child process of `provide`: downloads the models, compiles and tries them, and leaves a receipt."""

import glob
import json
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import psutil

from photomill.cutout.cutter import Cutter
from photomill.cutout.efforts import EFFORTS
from photomill.cutout.own_model import OwnModel
from photomill.cutout.provision import Provision, identify, identity_of, read_receipt, stamps
from photomill.cutout.weights import built_in_weights
from photomill.domain.errors import PhotoError, UsageError
from photomill.inference.cache import made_once
from photomill.inference.hub import model_files
from photomill.inference.preprocessing import CONFIG
from photomill.recipes.schema import Cutout

RUNTIME_BYTES = 150_000_000
BLANK = np.zeros((64, 64, 3), np.uint8)


def prepare(receipt: Path, effort: str, model: str | None) -> Provision:
    provision = _built_in(effort) if model is None else _own(model, effort)
    content = json.dumps({"provision": asdict(provision), "stamps": stamps(provision)}).encode()
    made_once(receipt, lambda: content, usable=read_receipt)
    return provision


def _built_in(effort: str) -> Provision:
    identity = identity_of(Cutout.model_validate({"effort": effort}))
    files = tuple(map(str, built_in_weights()))
    provision = Provision(identity, EFFORTS[effort].memory, effort, own_model=False, files=files)
    with suppress(PhotoError):
        Cutter(provision, threads=1).matte(BLANK)
    return provision


def _own(model: str, effort: str) -> Provision:
    graph, folder = model_files(model, [CONFIG])
    files = [graph, folder / CONFIG, *sorted(graph.parent.glob(f"{glob.escape(graph.name)}?data"))]
    provision = Provision(identify("own", files), 0, effort, own_model=True, files=tuple(map(str, files)))
    try:
        loaded = OwnModel(provision, threads=1)
        before = psutil.Process().memory_info().rss
        loaded.alpha(BLANK)
    except (OSError, MemoryError):
        raise
    except Exception as error:  # protobuf, onnx, pydantic and the runtime share no base class
        raise UsageError(f"Cannot use model {model}: {' '.join(str(error).split())}") from error
    working = max(0, psutil.Process().memory_info().rss - before)
    return replace(provision, memory=RUNTIME_BYTES + 2 * sum(path.stat().st_size for path in files) + working)
