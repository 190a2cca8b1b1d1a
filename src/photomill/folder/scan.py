"""Turns the sources on a command line into entries, in an order that does not depend on the file system."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from photomill.domain.errors import UsageError
from photomill.domain.limits import Limits
from photomill.domain.media import HEAD_BYTES, is_picture
from photomill.domain.work import locate
from photomill.folder.archive import scan_archive
from photomill.folder.entries import STATE, Scan, broken, file_source, is_hidden_other, is_litter, tree_entry
from photomill.folder.manifest import Columns, scan_manifest
from photomill.folder.scratch import Scratch


def scan_sources(sources: Sequence[str], out: Path, columns: Columns, limits: Limits) -> Scan:
    scan = Scan()
    for given in sources:
        source = Path(given).parent.resolve() / Path(given).name
        if given.startswith("s3://"):
            from photomill.folder.buckets import scan_bucket

            scan_bucket(given, limits, scan)
        elif not given:
            raise UsageError("a source is empty. Is a variable unset?")
        elif source.is_dir():
            if source.resolve() == out:
                raise UsageError(f"{given} is both a source and the output folder. Choose another --out")
            _walk(source.resolve(), "", locate(source.resolve()), out, set(), scan)
        elif not source.exists():
            raise UsageError(f"there is no file or folder {given}")
        elif source.suffix.lower() == ".zip":
            scan_archive(source, scan)
        elif source.suffix.lower() in (".csv", ".tsv"):
            for entry in scan_manifest(source, columns):
                scan.add(entry)
        elif source.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
            raise UsageError(f"{given} is a workbook. Save its sheet as CSV, and name that file")
        elif not is_litter(source.name):
            scan.add(tree_entry(source.name, file_source(str(source)), locate(source.parent)))
    return scan


def _walk(folder: Path, prefix: str, origin: str, out: Path, above: set[Path], scan: Scan) -> None:
    try:
        with os.scandir(folder) as listing:
            children = Scratch((child.name, (child.name, _is_folder(child))) for child in listing)
    except OSError as error:
        if not prefix:
            raise UsageError(f"{folder} cannot be listed: {error.strerror}") from error
        scan.add(tree_entry(prefix[:-1], broken(f"This folder cannot be listed: {error.strerror}."), origin))
        return
    for name, is_folder in children.values(by_key=True):
        path = f"{folder}/{name}"
        if is_litter(name):
            continue
        if is_folder:
            real = Path(path).resolve()
            # Links are followed, but not in a circle, and no run's outputs are taken for sources.
            if real not in above | {folder, out, *folder.parents} and not os.access(real / STATE, os.F_OK):
                _walk(real, f"{prefix}{name}/", origin, out, above | {folder}, scan)
        elif is_hidden_other(name):
            continue
        elif is_picture(name, partial(_head, path)):
            scan.add(tree_entry(prefix + name, file_source(path), origin))
        else:
            scan.skipped += 1


def _is_folder(child: os.DirEntry[str]) -> bool:
    try:
        return child.is_dir()
    except OSError:
        return False


def _head(path: str) -> bytes:
    try:
        if not Path(path).is_file():
            return b""
        with Path(path).open("rb") as file:
            return file.read(HEAD_BYTES)
    except OSError:
        return b""
