"""Turns what a decoder raises into a message for the photo's owner."""

import re
import struct
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import pyvips

from photomill.domain import media
from photomill.domain.errors import ErrorCode, PhotoError

FIRST_FRAME = "pass --first-frame, or put first_frame = true at the top of the recipe"
BAD_DATA = (pyvips.Error, OSError, ValueError, SyntaxError, EOFError, RuntimeError, LookupError, struct.error)
"""What the decoders and the container readers raise for bytes that make no sense."""
_RARE = re.compile(
    r"not configured|unsupported (jpeg|codec|bmp|tiff)|no decoding plugin"
    r"|tiff2vips: .*(not supported|not a whole number of bytes)|bad labq",
    re.IGNORECASE,
)
_FILTERS = threading.RLock()


def raise_if_out_of_memory(error: Exception) -> None:
    if re.search(
        r"out of memory(?! reading)|insufficient memory|memory allocation error|bad_alloc", str(error), re.IGNORECASE
    ):
        raise MemoryError from error


@contextmanager
def quietly() -> Iterator[None]:
    """Silence what Pillow says about odd EXIF. The filters are the process's, so threads take turns."""
    with _FILTERS, warnings.catch_warnings(action="ignore"):
        yield


@contextmanager
def reading(media_type: str) -> Iterator[None]:
    """Blame the file for whatever goes wrong inside."""
    name = media.NAMES[media_type]
    try:
        yield
    except BAD_DATA as error:
        raise_if_out_of_memory(error)
        if _RARE.search(str(error)):
            message = f"This {name} file uses a rare encoding that photomill cannot read. Save it as JPEG or PNG."
            raise PhotoError(ErrorCode.UNSUPPORTED_FORMAT, message) from error
        message = f"This {name} file is damaged or cut short. Copy or export it again."
        raise PhotoError(ErrorCode.CORRUPT, message) from error


def refusal(media_type: str) -> PhotoError:
    advice = "Save a frame of it" if media_type == media.VIDEO else "Export it"
    message = f"photomill does not read {media.NAMES[media_type]} files. {advice} as JPEG or PNG."
    return PhotoError(ErrorCode.UNSUPPORTED_FORMAT, message)
