"""A hash of everything that decides a recipe's output bytes."""

import hashlib
import json

from photomill.recipes.schema import Recipe

ALGORITHM_VERSION = 2
"""Raise this when the same recipe starts to give other pixels, so that finished work is not reused."""


def fingerprint(recipe: Recipe, model_identity: str | None) -> str:
    """Leave out the recipe's name, the order of its tables and where its pictures lie: none reaches an output."""
    unseen = {"background": {"path"}, "watermark": {"picture": {"path"}}}
    fields = recipe.model_dump(mode="json", exclude_defaults=True, exclude={"name", "renditions"})
    renditions = {
        name: rendition.model_dump(mode="json", exclude_defaults=True, exclude=unseen)  # type: ignore[arg-type]
        for name, rendition in recipe.renditions.items()
    }
    model = model_identity if recipe.cutout else None
    text = json.dumps([ALGORITHM_VERSION, model, fields, renditions], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()
