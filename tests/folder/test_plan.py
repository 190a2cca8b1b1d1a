import tempfile
import tracemalloc

import psutil

from photomill.domain.limits import Limits
from photomill.folder.manifest import Columns
from photomill.folder.names import Template
from photomill.folder.output import owned
from photomill.folder.plan import plan
from photomill.folder.scan import scan_sources
from photomill.folder.scratch import Scratch
from photomill.recipes.load import Overrides, load_recipe


def peak_of_planning_twice(root, photos):
    """The second time with one more file, so that the first batch's names are looked up."""
    (root / "photos").mkdir(parents=True)
    for number in range(photos):
        (root / "photos" / f"{number // 2}.{'jpg' if number % 2 else 'png'}").touch()
    recipe = load_recipe("cutout", Overrides())
    tracemalloc.start()
    try:
        with owned(root / "out", Limits(), print) as folder:
            for total in (photos, photos + 1):
                found = scan_sources([str(root / "photos")], folder.root, Columns(), Limits())
                assert plan(folder, found, recipe, Template(None, recipe), False).counts.total == total
                (root / "photos" / "late.jpg").touch()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_planning_more_photos_takes_no_more_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("photomill.ledger.batches._CHUNK", 100)
    monkeypatch.setattr("photomill.ledger.queries._PAGE", 100)
    _, few, many = (peak_of_planning_twice(tmp_path / str(photos), photos) for photos in (2, 300, 1_800))
    assert many < few + 200_000


def test_what_is_set_aside_while_planning_is_on_disk_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    before = psutil.Process().memory_info().rss
    held = Scratch((str(number), bytes([number % 256]) * 10_000) for number in range(6_000))
    assert psutil.Process().memory_info().rss < before + 20_000_000
    assert (held.get("5999"), list(tmp_path.iterdir())) == (bytes([5999 % 256]) * 10_000, [])
