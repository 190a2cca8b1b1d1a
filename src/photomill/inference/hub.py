"""Finds model files, in a folder or on the Hugging Face hub."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from photomill.domain.errors import Outage, UsageError

GRAPH = "onnx/model.onnx"


def model_files(model: str, configs: Sequence[str]) -> tuple[Path, Path]:
    """The ONNX file of a folder or of `owner/name[@revision]`, and the folder that holds these configs."""
    folder = Path(model).expanduser().absolute()
    if not folder.is_dir():
        repository, _, revision = model.partition("@")
        folder = download(repository, revision or None, [*configs, GRAPH])
    graphs = [folder / GRAPH] if (folder / GRAPH).is_file() else sorted(folder.glob("*.onnx"))
    if len(graphs) != 1:
        raise UsageError(f"The model folder {model} must hold {GRAPH} or one .onnx file, and has {len(graphs)}.")
    for config in configs:
        if not (folder / config).is_file():
            raise UsageError(f"The model folder {model} has no {config}.")
    return graphs[0], folder


def download(repository: str, revision: str | None, names: Sequence[str]) -> Path:
    """Return a folder that holds these files, all of one commit. The folder is named after the commit."""
    # Slow to import, and a folder does not need it.
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

    for name in names:
        try:
            if not isinstance(try_to_load_from_cache(repository, name, revision=revision), str):
                # A download retries an unreachable hub for half a minute. This asks once, and any answer will do.
                with suppress(errors.HfHubHTTPError):
                    get_hf_file_metadata(hf_hub_url(repository, name, revision=revision))
            path = Path(hf_hub_download(repository, name, revision=revision))
        except errors.HFValidationError:
            raise UsageError(f"The model {repository!r} is neither a folder nor a hub id such as owner/name.") from None
        except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError, errors.RemoteEntryNotFoundError):
            raise UsageError(
                f"The model {repository!r} is not a folder, and the hub has no {name} for it at {revision or 'main'}. "
                "Check the name; a private or gated model needs HF_TOKEN."
            ) from None
        except Exception as error:  # the hub's client, its HTTP library and the disk each have their own
            raise Outage(
                f"Cannot download {name} of {repository}: {str(error.__cause__ or error).rstrip('.')}. A model's first "
                "use needs the Hugging Face hub: check the network, or copy another machine's HF_HOME"
            ) from error
        folder = path.parents[name.count("/")]
        revision = folder.name
    return folder
