"""Every file that real software saved, beside another decoder's reading of it."""

import csv
import subprocess
import warnings
from contextlib import suppress
from io import BytesIO

import av
import cv2
import imagecodecs
import numpy as np
import pytest
from imaging.making import failure, opened, output, program, rendered
from PIL import Image, ImageCms, ImageOps, ImageSequence

from photomill.domain.errors import ErrorCode, PhotoError
from photomill.domain.limits import Limits
from photomill.imaging.decode import decode
from photomill.imaging.inspect import inspect

FOLDERS = "apng avif bad-exif bmp colour gif heic jpeg jxl mpo orientation png pngsuite tiff webp".split()  # noqa: SIM905
GRIDS = {
    "display-p3-iphone7": ((4032, 3024), 0),
    "iphone11promax": ((2566, 3313), 0),
    "iphone8plus-rotated-arrow": ((4032, 3024), -90),
}
"""Each tiled HEIC's stored size and its turn in degrees, as exiftool gives them."""
PAGED = ("three-images.heic", "multipage-mixed.tif", "multipage-tiny.tif")


def listed(corpus, folder):
    with (corpus / "formats/expected.tsv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["path"].startswith(f"{folder}/")]
    assert rows
    return [(corpus / "formats" / row["path"], row) for row in rows]


def through_profile(picture, profile):
    if picture.mode.startswith("I"):
        picture = Image.fromarray((np.asarray(picture) / 257).round().astype(np.uint8))
    if not profile:
        return picture.convert("RGBA")
    source = picture.convert({b"CMYK": "CMYK", b"GRAY": "L"}.get(profile[16:20], "RGB"))
    target, flags = ImageCms.createProfile("sRGB"), ImageCms.Flags.BLACKPOINTCOMPENSATION
    result = ImageCms.profileToProfile(source, BytesIO(profile), target, 1, "RGB", flags=flags)
    result.putalpha(picture.convert("RGBA").getchannel("A"))
    return result


def from_array(array):
    return Image.fromarray((array / 257).round().astype(np.uint8) if array.itemsize == 2 else array).convert("RGBA")


def with_gamma(array, gamma):
    """libpng gives the stored samples. A gamma of 1 / 2.2 stands for sRGB."""
    array, white = np.atleast_3d(array), np.iinfo(array.dtype).max
    if abs(gamma * 2.2 - 1) > 0.05:
        colour = array[..., : 3 if array.shape[2] > 2 else 1]
        light = (colour / white) ** (1 / gamma)
        colour[:] = (white * np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)).round()
    return array[..., 0] if array.shape[2] == 1 else array


def heic_by_ffmpeg(path):
    """FFmpeg shares no code with libheif. It gives each tile and each alpha plane as a stream of its own."""
    with av.open(path) as file:
        primary = file.streams.best("video").index
        frames = {packet.stream.index: frame for packet in file.demux() for frame in packet.decode()}
    pictures = [frames[index].to_image() for index in sorted(frames)]
    if path.stem in GRIDS:
        size, turn = GRIDS[path.stem]
        picture, across = Image.new("RGB", size), -(-size[0] // 512)
        for index, tile in enumerate(pictures):
            picture.paste(tile, (index % across * 512, index // across * 512))
        picture = picture.rotate(turn, expand=True)
    else:
        picture = pictures[primary]
    if "rgba" in path.name:
        picture.putalpha(pictures[1].convert("L"))
    data = path.read_bytes()
    at = data.find(b"colrprof") + 8
    return through_profile(picture, data[at : at + int.from_bytes(data[at : at + 4])] if at >= 8 else None)


def second_opinion(path, tmp_path):
    """The frames as RGBA, by another decoder than the product's wherever one exists."""
    data = path.read_bytes()
    if path.suffix == ".bmp":
        array = cv2.imdecode(np.frombuffer(data, np.uint8), -1 if "rgba" in path.name else cv2.IMREAD_COLOR)
        return [from_array(array[..., [2, 1, 0, 3][: array.shape[2]]])]
    if path.parent.name == "pngsuite":
        gamma = Image.open(BytesIO(data)).info.get("gamma", 1 / 2.2)
        return [from_array(with_gamma(imagecodecs.png_decode(data), gamma))]
    if path.suffix == ".avif":
        frames = imagecodecs.avif_decode(data)
        turns = {"alpha-rotated": np.rot90, "rotated-mirrored": lambda frame: np.rot90(frame, 3)[:, ::-1]}
        return [from_array(turns.get(path.stem, np.array)(each)) for each in frames.reshape(-1, *frames.shape[-3:])]
    if path.suffix == ".heic":
        return [heic_by_ffmpeg(path)]
    if path.suffix == ".jxl":
        subprocess.run([program("djxl"), path, tmp_path / "read.apng"], check=True, capture_output=True)
        data = (tmp_path / "read.apng").read_bytes()
        picture = Image.open(BytesIO(data))
        return [through_profile(each, picture.info.get("icc_profile")) for each in ImageSequence.Iterator(picture)]
    with warnings.catch_warnings(action="ignore"):
        picture = Image.open(BytesIO(data))
        frames = [picture] if picture.format in ("MPO", "TIFF") else ImageSequence.Iterator(picture)
        return [through_profile(ImageOps.exif_transpose(each), picture.info.get("icc_profile")) for each in frames]


def visible(picture):
    return np.asarray(picture.convert("RGBA").convert("RGBa"), np.int16)


@pytest.mark.parametrize("folder", FOLDERS)
def test_every_valid_file_gives_the_picture_that_another_decoder_sees(corpus, folder, tmp_path, capfd):
    wrong = {}
    for path, row in listed(corpus, folder):
        data = path.read_bytes()
        header = inspect(data, Limits())
        size = (int(row["width"]), int(row["height"]))
        assert (header.media_type, header.width, header.height) == (row["media_type"], *size), path
        assert header.frames == (1 if folder == "mpo" else int(row["frames"])), path
        clip = decode(data, header, size, header.frames if header.animated else 1)
        assert clip.size == size, path
        assert capfd.readouterr().err == "", path
        if "hdr" in path.name:
            continue  # no other decoder here maps tones: see test_colour.py
        # Pillow has no press profile for untagged CMYK, and converts it by subtraction.
        # OpenCV widens 5 bits by a shift.
        allowed = 30 if "CMYK" in row["note"] or "no profile" in row["note"] else 2 if "565" in path.name else 1.2
        for ours, theirs in zip(clip.frames, second_opinion(path, tmp_path), strict=True):
            if (error := np.abs(visible(Image.fromarray(ours)) - visible(theirs)).mean()) > allowed:
                wrong[path.name] = error
        capfd.readouterr()
    assert not wrong


def test_every_invalid_png_fails_without_noise(corpus, capfd):
    for path, _ in listed(corpus, "pngsuite-invalid"):
        assert failure(path.read_bytes()).code in (ErrorCode.CORRUPT, ErrorCode.UNSUPPORTED_FORMAT), path
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("name", PAGED)
def test_pages_fail_until_the_first_is_asked_for(corpus, name):
    data = next((corpus / "formats").glob(f"*/{name}")).read_bytes()
    assert "first_frame" in failure(data).message
    assert opened(output(data, first_frame=True, size=64)).n_frames == 1


@pytest.mark.parametrize("folder", [each for each in FOLDERS if each not in ("bad-exif", "orientation")])
def test_compress_keeps_type_size_and_picture_and_never_grows(corpus, folder):
    for path, row in listed(corpus, folder):
        if path.name in PAGED:
            continue
        data = path.read_bytes()
        result = rendered(data, "compress").outputs[0]
        before, after = inspect(data, Limits()), inspect(result.data, Limits())
        assert len(result.data) <= len(data), path
        assert (after.media_type, after.width, after.height) == (row["media_type"], before.width, before.height), path
        assert after.animated == before.animated, path
        size = (min(before.width, 128), min(before.height, 128))
        old, new = (Image.fromarray(decode(*each, size).frames[0]) for each in ((data, before), (result.data, after)))
        assert np.abs(visible(old) - visible(new)).mean() < (0.5 if before.lossless else 3), path


@pytest.mark.parametrize("folder", [each for each in FOLDERS if each not in ("bad-exif", "orientation", "pngsuite")])
def test_a_file_cut_in_half_never_gives_half_a_picture(corpus, folder, capfd):
    for path, _ in listed(corpus, folder):
        data = path.read_bytes()
        end = len(data) // (5 if folder in ("mpo", "colour") else 2)
        with suppress(PhotoError):
            # What is lost may have been only a trailer. Then, and only then, the picture is the same.
            assert output(data[:end], size=64, metadata="none").data == output(data, size=64, metadata="none").data, (
                path
            )
    assert capfd.readouterr().err == ""


def test_a_heic_whose_download_stopped_is_not_given_blank_tiles(corpus):
    data = (corpus / "formats/heic/iphone11promax.heic").read_bytes()
    for spoilt in (data[:-40_000], data[:-40_000] + bytes(40_000)):
        assert failure(spoilt, size=64).code == ErrorCode.CORRUPT
