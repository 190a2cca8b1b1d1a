import pytest

from photomill.domain.errors import UsageError
from photomill.folder.manifest import Columns, scan_manifest

ROWS = [("shoes/größe.jpg", "00123"), ("café, noir.jpg", "É-7")]


def read(folder, data, **columns):
    (folder / "shoes").mkdir(exist_ok=True)
    for name, _ in ROWS:
        (folder / name).touch()
    (folder / "list.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
    entries = list(scan_manifest(folder / "list.csv", Columns(**columns)))
    return [(str(entry.source.path.relative_to(folder)), entry.reference) for entry in entries]


CLEAN = 'path,sku\nshoes/größe.jpg,00123\n"café, noir.jpg",É-7\n'
SEMICOLONS = "path;sku\nshoes/größe.jpg;00123\ncafé, noir.jpg;É-7\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace("\n", "\r"),
        SEMICOLONS,
        f"sep=;\n{SEMICOLONS}",
        SEMICOLONS.replace(";", "\t").encode("utf-16"),
        f"Spring range, 2027\nPhoto\n\n{SEMICOLONS};\n\n",
        CLEAN.replace("path,sku", " Image Path , SKU "),
        CLEAN.replace("shoes/größe.jpg", "Shoes\\GRÖßE.JPG"),
        CLEAN.replace("00123", '="00123"'),
        CLEAN.replace("00123", "'00123"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace("00123\n", "00123\n,\npath,sku\n"),
        ',SKU,price,file,\n,00123,"1,5",shoes/größe.jpg,\n,É-7,2,"café, noir.jpg"\n',
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(tmp_path, saved):
    assert read(tmp_path, saved) == ROWS


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ("a.jpg,1\n", "no column headed 'path' or 'url'"),
        ("", "no column headed 'path' or 'url'"),
        ("path,name\np/a.jpg,Иван Петров\n".encode("cp1251"), "Save it as UTF-8"),
        ("path,sku,name\na.jpg,1,Mug\n", "could name the outputs: 'sku', 'name'"),
        ("path,Artikelnummer\na.jpg,1\n", "--name-column"),
        ("path,url,sku\na.jpg,b.jpg,1\n", "line 2 has a photo under both 'path' and 'url'"),
        ("path,sku\na.jpg,1\nb,c.jpg,2\n", "line 3 has more cells"),
        ("path,sku\na.jpg,4.00638E+12\n", "shortened a number to 4.00638E"),
        ('path,sku\n"a.jpg,1\nb.jpg,2\n', "quote"),
    ],
)
def test_an_ambiguous_sheet_is_refused_with_its_cause(tmp_path, saved, cause):
    with pytest.raises(UsageError, match=cause):
        read(tmp_path, saved)


def test_flags_choose_the_columns(tmp_path):
    saved = "Bild;Name;Art.-Nr.\nshoes/größe.jpg;Schuh;007\n"
    assert read(tmp_path, saved, photo="bild", name="Art.-Nr.") == [("shoes/größe.jpg", "007")]


def test_numbered_columns_are_several_photos_of_one_product(tmp_path):
    saved = f"SKU;Image 1;Image 2;Image 3\n007;{(tmp_path / ROWS[0][0]).as_uri()};;café, noir.jpg\n"
    assert read(tmp_path, saved) == [(path, "007") for path, _ in ROWS]
