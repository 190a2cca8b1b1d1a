from pathlib import PurePosixPath

from hypothesis import given
from hypothesis import strategies as st

from photomill.folder.entries import Entry, broken
from photomill.folder.names import Template, output_paths, slot
from photomill.recipes.schema import Recipe

RECIPE = Recipe.model_validate({"renditions": {"x": {"format": "png"}, "a-x": {"format": "png"}}})
texts = st.lists(st.sampled_from(["a", "A", "-2", "-a", "é", "e\u0301", "..", "/", "\\", "{", "|", ".jpg", "ß" * 200]))
entries = st.builds(
    Entry,
    name=st.just("n"),
    source=st.just(broken("")),
    origin=st.just("o"),
    folder=texts.map("".join) | st.sampled_from(["needs-a-look", ".photomill"]),
    file=texts.map("".join),
    reference=st.none() | texts.map("".join),
)


@given(st.lists(entries), st.sampled_from([None, "{rendition}/{name}", "../{stem}_{rendition}", "/{name}/{rendition}"]))
def test_output_paths_never_collide_and_never_leave_the_folder(found, text):
    targets = Template(text, RECIPE).assign(found)
    paths = [next(output_paths(target, name, "image/png")) for target in targets for name in RECIPE.renditions]
    assert len(set(map(slot, paths))) == 2 * len(found)
    for parts in (PurePosixPath(path).parts for path in paths):
        assert parts[0] not in ("/", ".photomill", "needs-a-look")
        assert ".." not in parts
        assert all(len(part.encode()) <= 255 for part in parts)


def test_a_name_that_windows_keeps_for_a_device_is_changed():
    found = [Entry("n", broken(""), "o", "", "a.jpg", sku) for sku in ("AUX", "AUX-2M")]
    recipe = Recipe.model_validate({"renditions": {"x": {"format": "png"}}})
    assert list(Template(None, recipe).assign(found)) == ["_AUX", "AUX-2M"]
