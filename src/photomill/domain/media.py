"""What kind of file some bytes are, whatever the file is called."""

import re
from collections.abc import Callable

HEAD_BYTES = 4096

JPEG = "image/jpeg"
PNG = "image/png"
APNG = "image/apng"
GIF = "image/gif"
WEBP = "image/webp"
AVIF = "image/avif"
HEIC = "image/heic"
TIFF = "image/tiff"
BMP = "image/bmp"
JXL = "image/jxl"
SVG = "image/svg+xml"
RAW = "image/x-camera-raw"
PSD = "image/vnd.adobe.photoshop"
JPEG_2000 = "image/jp2"
PDF = "application/pdf"
VIDEO = "video/*"

EXTENSIONS: dict[str, tuple[str, ...]] = {
    JPEG: ("jpg", "jpeg", "jpe", "jfif", "mpo"),
    PNG: ("png",),
    APNG: ("png", "apng"),
    GIF: ("gif",),
    WEBP: ("webp",),
    AVIF: ("avif", "avifs"),
    HEIC: ("heic", "heif", "hif"),
    TIFF: ("tif", "tiff"),
    BMP: ("bmp", "dib"),
    JXL: ("jxl",),
    SVG: ("svg", "svgz"),
    RAW: (
        *("dng", "cr2", "cr3", "crw", "nef", "nrw", "arw", "srf", "sr2", "raf", "orf"),
        *("rw2", "rwl", "pef", "srw", "x3f", "mrw", "3fr", "iiq", "kdc", "dcr", "erf"),
    ),
    PSD: ("psd", "psb"),
    JPEG_2000: ("jp2", "j2k"),
}
"""The extensions of each kind of picture, the usual one first."""

NAMES = {
    JPEG: "JPEG",
    PNG: "PNG",
    APNG: "PNG",
    GIF: "GIF",
    WEBP: "WebP",
    AVIF: "AVIF",
    HEIC: "HEIC",
    TIFF: "TIFF",
    BMP: "BMP",
    JXL: "JPEG XL",
    SVG: "SVG",
    RAW: "camera raw",
    PSD: "Photoshop",
    JPEG_2000: "JPEG 2000",
    PDF: "PDF",
    VIDEO: "video",
}
READABLE = frozenset({JPEG, PNG, APNG, GIF, WEBP, AVIF, HEIC, TIFF, BMP, JXL})

_PICTURE_EXTENSIONS = frozenset(each for extensions in EXTENSIONS.values() for each in extensions)
_SIGNATURES = {
    JPEG: rb"\xff\xd8\xff",
    PNG: rb"\x89PNG\r\n\x1a\n",
    GIF: rb"GIF8[79]a",
    WEBP: rb"RIFF....WEBP",
    RAW: rb"II\*\0....CR\x02|II\x1a\0\0\0HEAPCCDR|IIR[OS]\x08\0|MMOR\0\0|IIU\0|FUJIFILMCCD-RAW|FOVb|\0MRM",
    TIFF: rb"II[*+]\0|MM\0[*+]",
    BMP: rb"BM.{12}[\x0c\x10\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    JXL: rb"\xff\x0a|\0\0\0\x0cJXL \r\n\x87\n",
    JPEG_2000: rb"\0\0\0\x0cjP  \r\n|\xff\x4f\xff\x51",
    PSD: rb"8BPS\0[\x01\x02]",
    PDF: rb"\s*%PDF-",
    VIDEO: rb"\x1a\x45\xdf\xa3|RIFF....AVI |\0\0\x01[\xba\xb3]|FLV\x01|\x30\x26\xb2\x75|\0...(?:moov|mdat|wide)",
    SVG: rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?(?:<!(?!DOCTYPE html).*)?<svg[\s>]",
}
_BRANDS = {
    RAW: {b"crx "},
    AVIF: {b"avif", b"avis"},
    HEIC: {b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1"},
}


def sniff(head: bytes) -> str | None:
    """The media type of a file that starts with these bytes.

    APNG reads as PNG, and raw formats that are TIFF inside read as TIFF: what tells them apart may lie anywhere
    in the file, and `imaging.inspect` finds it.
    """
    if head[4:8] == b"ftyp":
        end = min(int.from_bytes(head[:4]), len(head))
        brands = {head[at : at + 4] for at in range(8, end, 4)}
        return next((kind for kind, known in _BRANDS.items() if brands & known), VIDEO)
    return next((kind for kind, start in _SIGNATURES.items() if re.match(start, head[:HEAD_BYTES], re.DOTALL)), None)


def has_picture_extension(name: str) -> bool:
    _, dot, suffix = name.rpartition(".")
    return bool(dot) and suffix.lower() in _PICTURE_EXTENSIONS


def is_picture(name: str, head: Callable[[], bytes]) -> bool:
    """Whether a file in a folder is one that its owner expects a result for, readable or not."""
    return has_picture_extension(name) or sniff(head()) in EXTENSIONS


def picture_pattern() -> str:
    """A regular expression for the start of what `sniff` calls a picture, which JavaScript can read too."""
    brands = b"|".join(sorted(brand for known in _BRANDS.values() for brand in known))
    starts = [start for kind, start in _SIGNATURES.items() if kind in EXTENSIONS]
    return (b"^(?:" + b"|".join([*starts, b"....ftyp(?:....){0,15}(?:" + brands + b")"]) + b")").decode()


def extension(media_type: str) -> str:
    return EXTENSIONS[media_type][0]
