"""What the models made of a photo, kept so that they never run on it again."""

import struct
import zlib
from dataclasses import dataclass
from typing import Self

import numpy as np

from photomill.inference.pixels import Bytes

_HEADER = struct.Struct("<II?")


@dataclass(frozen=True, eq=False)
class Matte:
    alpha: Bytes
    """The photo's shape, at the resolution that the models worked at."""
    doubtful: bool

    def to_bytes(self) -> bytes:
        return _HEADER.pack(*self.alpha.shape, self.doubtful) + zlib.compress(self.alpha.tobytes(), 1)

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        height, width, doubtful = _HEADER.unpack_from(stored)
        alpha = np.frombuffer(zlib.decompress(stored[_HEADER.size :]), np.uint8)
        return cls(alpha.reshape(height, width), doubtful)
