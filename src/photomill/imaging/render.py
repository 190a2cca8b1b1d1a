"""A file's bytes and a recipe to finished outputs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import pyvips

from photomill.domain import media
from photomill.domain.errors import ErrorCode, PhotoError
from photomill.imaging.compose import Master, compose
from photomill.imaging.decode import decode
from photomill.imaging.encode import check_size, encode, output_type
from photomill.imaging.failures import FIRST_FRAME, raise_if_out_of_memory, reading
from photomill.imaging.formats.registry import codec
from photomill.imaging.header import Header
from photomill.imaging.layout import PREVIEW_SIDE, lay_out, working_size
from photomill.imaging.metadata import Metadata
from photomill.imaging.pixels import Clip, Pixels, has_alpha
from photomill.imaging.previews import before_and_after, placeholder
from photomill.imaging.resize import thumbnail
from photomill.recipes.schema import Recipe, Rendition

if TYPE_CHECKING:
    from photomill.cutout.matte import Matte

FindMatte = Callable[[Callable[[], Pixels], Pixels | None], "Matte"]

_MAX_OUTPUT_PIXELS = 1_000_000_000
_WORTH_A_LOSS = 0.95
"""A lossy copy must come under this share of the original's bytes to replace it."""


@dataclass(frozen=True)
class Encoded:
    rendition: str
    media_type: str
    width: int
    height: int
    data: bytes


@dataclass(frozen=True)
class Rendered:
    outputs: tuple[Encoded, ...]
    placeholder: str | None = None
    previews: tuple[bytes, bytes] | None = None
    """A small JPEG of the photo, and what was made from it: the same JPEG if it looks the same, or else a WebP."""


@dataclass(frozen=True)
class _Original:
    data: bytes
    header: Header
    metadata: Metadata
    kept: dict[str, Metadata]
    """What goes with new pixels, for each policy that a rendition has."""


def render(
    data: bytes, header: Header, recipe: Recipe, find_matte: FindMatte | None = None, previews: bool = False
) -> Rendered:
    """`find_matte` is needed for a cutout. It gets a function that gives the photo, and the photo's own alpha."""
    frames = _frames_wanted(header, recipe)
    photo_size = (header.width, header.height)
    for rendition in recipe.renditions.values():
        _check_output(header, rendition, frames)
    with reading(header.media_type):
        found = codec(header.media_type).metadata(data)
    policies = {each.metadata for each in recipe.renditions.values()}
    original = _Original(data, header, found, {policy: found.for_new_pixels(policy) for policy in policies})
    try:
        master = Master(decode(data, header, working_size(photo_size, recipe), frames), photo_size)
        before = thumbnail(master.clip.frames[0], PREVIEW_SIDE) if previews and recipe.cutout else None
        if recipe.cutout:
            master = cut_out(master, recipe, find_matte)
        return _outputs(original, master, recipe, before, previews)
    except pyvips.Error as error:
        raise_if_out_of_memory(error)
        raise


def _frames_wanted(header: Header, recipe: Recipe) -> int:
    if header.frames == 1 or recipe.first_frame:
        return 1
    if not header.animated:
        problem = f"This file holds {header.frames} pages or pictures, and an output holds one"
    elif recipe.cutout:
        problem = f"This is an animation of {header.frames} frames, and a cutout is made of one"
    elif any(each.format == "jpeg" for each in recipe.renditions.values()):
        problem = f"This is an animation of {header.frames} frames, which JPEG cannot hold (WebP, AVIF and PNG can)"
    else:
        return header.frames
    raise PhotoError(ErrorCode.MULTIPLE_FRAMES, f"{problem}. To take the first, {FIRST_FRAME}.")


def _check_output(header: Header, rendition: Rendition, frames: int) -> None:
    """Refuse before the expensive steps what can be seen from the header."""
    layout = lay_out((header.width, header.height), rendition)
    if not rendition.trim:
        check_size(output_type(rendition, header, frames > 1), layout.canvas)
    width, height = max(layout.scaled, layout.canvas, key=lambda size: size[0] * size[1])
    if width * height * frames > max(_MAX_OUTPUT_PIXELS, header.width * header.height * frames):
        message = f"This output would need {width * height * frames:,} pixels. Give a smaller size, or do not enlarge."
        raise PhotoError(ErrorCode.TOO_LARGE, message)


def cut_out(master: Master, recipe: Recipe, find_matte: FindMatte | None) -> Master:
    from photomill.cutout.edges import apply_matte
    from photomill.imaging.subject import without_specks
    from photomill.imaging.transparency import alpha_of, flattened, without_alpha

    if find_matte is None:
        raise TypeError("a cutout recipe needs find_matte")
    photo = master.clip.frames[0]
    alpha = alpha_of(photo) if has_alpha(photo) else None
    matte = find_matte(lambda: flattened(photo), alpha)
    matte = replace(matte, alpha=without_specks(matte.alpha))
    cutout = apply_matte(photo if alpha is None else without_alpha(photo), matte, alpha)
    blurs = any(each.background == "blur" for each in recipe.renditions.values())
    return Master(Clip((cutout,)), master.photo_size, flattened(photo) if blurs else None)


def _outputs(original: _Original, master: Master, recipe: Recipe, before: Pixels | None, previews: bool) -> Rendered:
    """Largest first, so that each size can be made from the one before."""
    by_size = sorted(recipe.renditions.items(), key=lambda item: lay_out(master.photo_size, item[1]).scaled)
    shown = next((name for name, each in recipe.renditions.items() if not each.mask), next(iter(recipe.renditions)))
    outputs: dict[str, Encoded] = {}
    last: tuple[Clip, Rendition] | None = None
    for name, rendition in reversed(by_size):
        media_type = output_type(rendition, original.header, master.clip.animated)
        clip = compose(master, rendition, opaque=media_type == media.JPEG)
        is_whole = not recipe.cutout and clip is master.clip and clip.size == master.photo_size
        # A photo that is smaller than several renditions is the same in all of them.
        if not (last and last[0] is clip and last[1].model_copy(update={"size": rendition.size}) == rendition):
            data = _bytes(
                original, clip, media_type, rendition, is_whole and len(clip.frames) == original.header.frames
            )
        last = clip, rendition
        outputs[name] = Encoded(name, media_type, *clip.size, data)
        if name == shown:
            after = clip
    if master.holds(after):
        after = master.smallest(PREVIEW_SIDE)
    before = master.smallest(PREVIEW_SIDE).frames[0] if before is None else before
    return Rendered(
        tuple(outputs[name] for name in recipe.renditions),
        placeholder(after.frames[0]) if recipe.placeholder else None,
        before_and_after(before, after.frames[0]) if previews else None,
    )


def _bytes(original: _Original, clip: Clip, media_type: str, rendition: Rendition, untouched: bool) -> bytes:
    """An untouched picture in its own format can also be given as it came, less its private metadata."""
    header = original.header
    fresh = original.kept[rendition.metadata]
    if untouched and (dpi := original.metadata.dpi):
        fresh = replace(fresh, dpi=(dpi[1], dpi[0]) if header.orientation >= 5 else dpi)
    unwritable = media_type == media.HEIC or (media_type == media.JXL and clip.animated)
    if not (untouched and media_type == header.media_type and (rendition.never_larger or unwritable)):
        return encode(clip, media_type, rendition, header, fresh)
    with reading(media_type):
        stored = codec(media_type).scrub(original.data, original.metadata.for_stored_pixels(rendition.metadata))
    ceiling = len(original.data)
    limit = min(ceiling, rendition.max_bytes or ceiling)
    # A few more bytes of credits are no reason to degrade a lossless picture.
    if len(stored) > limit and (limit < ceiling or not header.lossless):
        return encode(clip, media_type, rendition.model_copy(update={"max_bytes": limit}), header, fresh)
    if not unwritable:
        data = encode(clip, media_type, rendition.model_copy(update={"max_bytes": None}), header, fresh)
        stored = data if len(data) < len(stored) * (1 if header.lossless else _WORTH_A_LOSS) else stored
    if len(stored) > ceiling:
        message = 'It cannot be made smaller, and it would grow if its credits were kept. Set metadata = "none".'
        raise PhotoError(ErrorCode.CANNOT_ENCODE, message)
    return stored
