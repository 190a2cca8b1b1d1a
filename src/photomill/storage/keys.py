"""The names of stored objects."""

from photomill.domain.work import digest

ORIGINALS = "originals"
OUTPUTS = "outputs"
PREVIEWS = "previews"
MATTES = "mattes"
REDUCED = "reduced"


def output_key(sha256: str, photo_id: str, index: int) -> str:
    """A repeated attempt converges on the same object, and other bytes cannot replace it.

    Equal outputs do not share an object, because a run moves each one out of the store and into its folder.
    """
    return f"{OUTPUTS}/{sha256}-{photo_id}-{index}"


def original_key(workspace: str, sha256: str) -> str:
    return f"{ORIGINALS}/{digest(workspace)[:16]}/{sha256}"


def matte_key(workspace: str, original_sha256: str, model_identity: str) -> str:
    return f"{MATTES}/{digest(workspace, original_sha256, model_identity)}"


def reduced_key(operation_id: str) -> str:
    return f"{REDUCED}/{operation_id}"


def preview_key(operation_id: str) -> str:
    return f"{PREVIEWS}/{operation_id}"
