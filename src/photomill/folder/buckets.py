"""The pictures below an s3:// prefix."""

from functools import partial

from photomill.domain.limits import Limits
from photomill.domain.media import HEAD_BYTES
from photomill.domain.work import Source
from photomill.folder.entries import Scan
from photomill.folder.scratch import Scratch
from photomill.storage.bucket import answering, bucket


def scan_bucket(url: str, limits: Limits, scan: Scan) -> None:
    name, _, prefix = url.removeprefix("s3://").partition("/")
    store, folder = bucket(f"s3://{name}", limits.storage_seconds), prefix.strip("/")

    def head(key: str, size: int) -> bytes:
        return bytes(store.get_range(key, start=0, length=min(size, HEAD_BYTES))) if size else b""

    with answering():
        listed = Scratch((each["path"], each) for page in store.list(folder or None) for each in page)
        for found in listed.values(by_key=True):
            key = found["path"]
            source = Source(kind="bucket", location=f"s3://{name}/{key}", stamp=f"{found['size']}:{found['e_tag']}")
            scan.add_member(
                key.removeprefix(folder), source, f"s3://{name}/{folder}", partial(head, key, found["size"])
            )
