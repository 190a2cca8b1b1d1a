"""The contact sheet: one page with its pictures inside it, so that it can be sent to someone."""

import base64
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from photomill.domain.shapes import Batch, Photo

SHOWN = 1_000
"""The most photos in each section. The other two reports have all."""

Previews = Callable[[Iterable[Photo]], Iterator[tuple[bytes, bytes]]]
"""Before and after, for each photo in turn. One that does not exist is empty."""


@dataclass
class Section:
    title: str
    total: int = 0
    photos: list[Photo] = field(default_factory=list)


class Sheet:
    def __init__(self) -> None:
        titles = {"failed": "Failed", "held": "Not published", "doubtful": "Needs a look", "done": "Done"}
        self.sections = {kind: Section(title) for kind, title in titles.items()}

    def add(self, photo: Photo) -> None:
        if photo.error or photo.outputs:
            shipped = "doubtful" if photo.doubtful and photo.cutout_check is None else "done"
            section = self.sections["failed" if photo.error else shipped if photo.published else "held"]
            section.total += 1
            if section.total <= SHOWN:
                section.photos.append(photo)

    def html(self, batch: Batch, previews: Previews) -> Iterator[str]:
        import jinja2

        def pictured(photos: list[Photo]) -> Iterator[tuple[Photo, str, str]]:
            shown = previews(filter(_is_visible, photos))
            for photo in photos:
                before, after = next(shown) if _is_visible(photo) else (b"", b"")
                yield photo, base64.b64encode(before).decode(), base64.b64encode(after).decode()

        environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
        template = environment.from_string(Path(__file__).with_name("sheet.html").read_text(encoding="utf-8"))
        sections = {kind: section for kind, section in self.sections.items() if section.total}
        return template.generate(batch=batch, sections=sections, shown=SHOWN, pictured=pictured)


def _is_visible(photo: Photo) -> bool:
    """The sheet lies among the outputs, so it shows nothing that moderation holds back."""
    return photo.published or photo.moderation == "waived"
