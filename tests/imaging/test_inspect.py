import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import pyvips
from imaging.making import animation, failure, output, photo, pixels, rendered, saved
from PIL import Image

from photomill.domain import media
from photomill.domain.errors import ErrorCode, PhotoError
from photomill.domain.limits import Limits
from photomill.imaging.formats.png_chunks import assembled, chunks
from photomill.imaging.inspect import inspect

SVG = b'<?xml version="1.0"?>\n<!-- drawn -->\n<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'
KINDS = ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "TIFF", "BMP")


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (SVG, "SVG"),
        (b"\xef\xbb\xbf<svg>", "SVG"),
        (b"%PDF-1.7\n", "PDF"),
        (b"\0\0\0\x14ftypqt  \0\0\0\0qt  ", "video"),
        (b"\0\0\0\x18ftypmp42\0\0\0\0isommp42", "video"),
        (b"\x1a\x45\xdf\xa3....", "video"),
        (b"\0\0\0\x18ftypcrx \0\0\0\1crx isom", "camera raw"),
        (b"II*\0\x10\0\0\0CR\2\0", "camera raw"),
        (b"FUJIFILMCCD-RAW 0201", "camera raw"),
        (saved(photo(16, 16), "TIFF", tiffinfo={50706: b"\1\4\0\0"}), "camera raw"),
        (b"8BPS\0\1", "Photoshop"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_read_is_refused_by_name(data, name):
    error = failure(data)
    assert error.code == ErrorCode.UNSUPPORTED_FORMAT
    assert f"does not read {name} files" in error.message


def test_a_raw_file_does_not_pass_as_the_preview_in_its_first_directory():
    preview = saved(photo(16, 16), "TIFF", tiffinfo={330: 0x7A7A7A7A})
    sensor = struct.pack("<HHHIII", 1, 262, 3, 1, 32803, 0)
    assert "camera raw" in failure(preview.replace(b"zzzz", struct.pack("<I", len(preview)), 1) + sensor).message


def test_the_svg_loader_cannot_be_reached():
    with pytest.raises(pyvips.Error, match="blocked"):
        pyvips.Image.svgload_buffer(SVG)


def test_a_folder_s_pictures_are_known_by_name_or_content():
    def unread():
        raise AssertionError("the name is enough")

    assert all(media.is_picture(name, unread) for name in ("a.JPG", "b.svg", "c.NEF", "d.heic"))
    assert media.is_picture("scan", lambda: saved(photo(), "JPEG"))
    for head in (
        b"%PDF-1.4",
        b"\0\0\0\x14ftypqt  \0\0\0\0qt  ",
        b"BMW price list, second quarter",
        b"<html><svg>",
        b"",
    ):
        assert not media.is_picture("file.dat", lambda head=head: head)


@pytest.mark.parametrize(
    ("setting", "value"),
    [("max_file_bytes", 50), ("max_pixels", 64 * 48 - 1), ("max_frames", 2), ("max_total_pixels", 64 * 48 * 3 - 1)],
)
def test_a_limit_is_named_when_it_is_passed(setting, value):
    with pytest.raises(PhotoError, match=f"raise {setting}") as caught:
        inspect(animation("GIF"), Limits(**{setting: value}))
    assert caught.value.code == ErrorCode.TOO_LARGE
    assert inspect(animation("GIF"), Limits(max_pixels=64 * 48, max_frames=3, max_total_pixels=64 * 48 * 3)).frames == 3


def test_a_huge_picture_is_refused_on_its_header_alone():
    header = b"IHDR" + struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0)
    data = b"\x89PNG\r\n\x1a\n\0\0\0\x0d" + header + zlib.crc32(header).to_bytes(4)
    assert failure(data).code == ErrorCode.TOO_LARGE


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("share", [0.002, 0.5, 0.95])
def test_a_file_cut_short_fails_plainly(kind, share, capfd):
    data = saved(photo(), kind)
    error = failure(data[: max(16, int(len(data) * share))], size=40)
    assert error.code == ErrorCode.CORRUPT
    assert "damaged or cut short" in error.message
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_with_a_hole_is_not_painted_over(progressive):
    data = saved(photo(), "JPEG", progressive=progressive)
    assert failure(data[: len(data) // 2] + b"\xff\xd9").code == ErrorCode.CORRUPT


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: data[:-2],
        lambda data: data + b"a phone's video follows",
        lambda data: data[:-2] + bytes(40) + b"\xff\xd9",
        lambda data: data.replace(b"\xff\xdb", b"\0\0\0\xff\xdb", 1),
        lambda data: data.replace(b"\x00\x3f\x00", b"\x00\x00\x00", 1),
        lambda data: data[:2] + b"\xff\xe1\0\x12Exif\0\0II*\0\xff\xff\xff\xff.." + data[2:],
        lambda data: data[:2] + b"\xff\xe2\0\x14ICC_PROFILE\0\1\1junk" + data[2:],
    ],
    ids=["no end", "trailer", "padding", "stray bytes", "Samsung's scan header", "broken EXIF", "broken profile"],
)
def test_a_camera_s_harmless_quirk_changes_nothing(spoil):
    data = saved(photo(), "JPEG")
    assert spoil(data) != data
    assert np.abs(pixels(spoil(data)) - pixels(data)).max() <= 1
    assert rendered(spoil(data), "compress").outputs[0].width == 320


@pytest.mark.parametrize("kind", KINDS)
def test_damage_anywhere_gives_a_picture_or_a_photo_error(kind, capfd):
    random, exif = np.random.default_rng(0), Image.Exif()
    exif.update({274: 6, 315: "Ada", 271: "Maker"})
    data, failed = saved(photo(24, 16), kind, exif=exif), 0
    for _ in range(150):
        damaged = bytearray(data)
        for at in random.integers(0, min(len(data), 500), 2):
            damaged[at] = random.integers(256)
        try:
            inspect(bytes(damaged), Limits(max_pixels=100_000))
            assert output(bytes(damaged), format="same", never_larger=True).data
        except PhotoError:
            failed += 1
    assert 0 < failed < 150
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("picture", [photo(), Image.new("RGB", (320, 240))], ids=["inflated ahead", "streamed"])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda rows: zlib.compress(rows[: len(rows) * 9 // 10]),
        lambda rows: zlib.compress(rows)[:-100],
        lambda rows: b"\x78\x9c\xff" + zlib.compress(rows),
    ],
    ids=["too few rows", "cut short", "nonsense"],
)
def test_a_png_whose_stream_is_bad_under_good_checksums_is_corrupt(picture, spoil):
    header, *coded = chunks(saved(picture))
    rows = zlib.decompress(b"".join(body for _, body in coded))
    assert failure(assembled([header, (b"IDAT", spoil(rows))])).code == ErrorCode.CORRUPT


def test_a_lossless_jpeg_can_be_shrunk():
    picture = photo(1200, 900)
    data = bytes(imagecodecs.jpeg8_encode(np.asarray(picture), lossless=True))
    assert (pixels(data, size=100) == pixels(saved(picture), size=100)).all()


@pytest.mark.parametrize(
    "data",
    [
        imagecodecs.jpeg8_encode(np.full((16, 16, 3), 2048, np.uint16), bitspersample=12),
        imagecodecs.tiff_encode(np.full((16, 16), 2048, np.uint16), bitspersample=12),
        imagecodecs.tiff_encode(np.asarray(photo(16, 16)), compression="zstd"),
    ],
    ids=["12-bit JPEG", "12-bit TIFF", "Zstandard TIFF"],
)
def test_a_sound_file_in_a_rare_encoding_is_not_called_damaged(data):
    assert failure(bytes(data)).code == ErrorCode.UNSUPPORTED_FORMAT
