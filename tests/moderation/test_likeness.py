from io import BytesIO
from itertools import combinations

import numpy as np
import pytest
from moderation_kit import CALM, plain
from PIL import Image

from photomill.domain.limits import Limits
from photomill.imaging.inspect import inspect
from photomill.imaging.views import views
from photomill.moderation.likeness import alike, distance, picture_hash

FOLDERS = ("photos", "products", "references", "cutouts/people", "cutouts/objects")


def first_view(data):
    return next(views(data, inspect(data, Limits()), Limits(), 512))


@pytest.fixture(scope="module")
def photos(corpus):
    return {file.name: first_view(file.read_bytes()) for name in FOLDERS for file in (corpus / name).iterdir()}


@pytest.mark.parametrize(("side", "kind", "quality"), [(240, "JPEG", 40), (240, "WEBP", 50), (512, "JPEG", 30)])
def test_a_resized_and_recompressed_photo_is_alike(photos, side, kind, quality):
    pairs = []
    for view in photos.values():
        copy = Image.fromarray(view)
        copy.thumbnail((side, side))
        copy.save(file := BytesIO(), kind, quality=quality)
        pairs.append((picture_hash(view), picture_hash(first_view(file.getvalue()))))
    assert all(alike(*pair) for pair in pairs)
    assert max(distance(*pair) for pair in pairs) <= 30


def test_a_recoloured_photo_is_alike(photos):
    """So is the same product shot in another colour, which costs only a person's look."""
    for view in photos.values():
        for recoloured in (Image.fromarray(view).convert("L").convert("RGB"), view[..., ::-1]):
            assert alike(picture_hash(view), picture_hash(np.array(recoloured)))


def test_no_two_different_photos_are_alike(photos):
    pairs = list(combinations(map(picture_hash, photos.values()), 2))
    assert len(pairs) > 10_000
    assert not any(alike(*pair) for pair in pairs)
    assert min(distance(*pair) for pair in pairs) >= 90


def test_a_featureless_picture_has_no_hash():
    gradient = np.broadcast_to(np.arange(256, dtype=np.uint8)[:, None], (200, 256, 3))
    grain = np.random.default_rng(0).integers(250, 256, (400, 400, 3), np.uint8)
    square = plain(CALM, 200, 200)
    square[50:150, 50:150] = 255
    for picture in (plain(CALM), plain(0, 1, 1), gradient, grain, square):
        assert picture_hash(picture) is None
    assert len(picture_hash(np.random.default_rng(0).integers(0, 256, (40, 40, 3), np.uint8))) == 64
