import csv
import io
import json

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file

from rsmdist.data.dataset import Source
from rsmdist.data.readers import FORMATS
from rsmdist.errors import InputError
from tests.samples import counts_folder

HEADER = ["text", "label", "split"]
ROWS = [
    ['Said "no"; then, left', "NA", "train"],
    ["two\nlines", "007", "train"],
    ["", "café (hot)", "test"],
    ["no label", "", "train"],
]


def as_csv(rows=(HEADER, *ROWS), **dialect):
    csv.writer(stream := io.StringIO(), **{"lineterminator": "\n"} | dialect).writerows(rows)
    return stream.getvalue()


def read(content, tmp_path, **settings):
    (tmp_path / "table").write_bytes(content.encode() if isinstance(content, str) else content)
    return FORMATS["table"].read(Source(str(tmp_path / "table"), "text", **settings))


FORMS = {
    "clean": as_csv(),
    "semicolons": as_csv(delimiter=";"),
    "tabs": as_csv(delimiter="\t"),
    "all quoted": as_csv(quoting=csv.QUOTE_ALL),
    "crlf": as_csv().replace("\n", "\r\n"),
    "byte-order mark": as_csv().encode("utf-8-sig"),
    "utf-16": as_csv(delimiter="\t").encode("utf-16"),
    "latin-1": as_csv().encode("latin-1"),
    "header case": as_csv([[" Text", "LABEL", "Split "], *ROWS]),
    "empty rows": as_csv([[], HEADER, ["", "", ""], *ROWS, [], []]),
    "title": "Tickets, March export\n\n" + as_csv(delimiter=";"),
    "separator line": "sep=;\n" + as_csv(delimiter=";"),
    "json lines": "\n".join(json.dumps(dict(zip(HEADER, row, strict=True))) for row in ROWS),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_a_table_reads_the_same(form, tmp_path):
    dataset = read(FORMS[form], tmp_path)
    assert [item.content.decode() for item in dataset.items] == [row[0] for row in ROWS]
    assert dataset.classes == ["007", "café (hot)", "NA"] and dataset.labels.tolist() == [
        2,
        0,
        1,
        -1,
    ]
    assert dataset.parts.tolist() == [row[2] for row in ROWS]


def test_several_labels_in_a_cell(tmp_path):
    assert read("text,label\nx,a;b\ny,b\nz,\n", tmp_path).labels.tolist() == [
        [1, 1],
        [0, 1],
        [0, 0],
    ]
    assert read('text,label\nx,"a, b"\ny,b\n', tmp_path, label_separator=",").labels.tolist() == [
        [1, 1],
        [0, 1],
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('text,label\nx,"a, b"\ny,b\n', "one class or several"),
        ("text,label\nhello, world,a\nx,b\n", "line 2 has 3 cells"),
        ('text,label\n"open, and shut,a\nx,b\n', "quote"),
        ("message,topic\nx,a\n", "data.columns"),
        ("text,label,split\nx,a,later\n", "row 2: split must be"),
        (b"PK\3\4", "not a zip file"),
        ('{"text": "x"}\n{"text"', "line 2"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(content, tmp_path)


@pytest.mark.parametrize("suffix", ["mtx", "svmlight"])
def test_other_count_files_equal_npz(suffix, tmp_path):
    folder = counts_folder(tmp_path)
    wanted = FORMATS["counts"].read(Source(str(folder), "counts"))
    for part in ("train", "test"):
        counts, labels = sp.load_npz(folder / f"{part}.npz"), folder / f"{part}_labels.npy"
        (folder / f"{part}.npz").unlink()
        if suffix == "mtx":
            scipy.io.mmwrite(folder / f"{part}.mtx", counts)
        else:
            dump_svmlight_file(counts, np.load(labels), str(folder / f"{part}.svmlight"))
            labels.unlink()
    found = FORMATS["counts"].read(Source(str(folder), "counts"))
    assert found.items == wanted.items and np.array_equal(found.labels, wanted.labels)


def test_labels_are_never_an_input(tmp_path):
    table = "text,tags\nx,a\ny,b\n"
    assert not any(
        item.caption for item in read(table, tmp_path, columns={"label": ["Tags"]}).items
    )
    with pytest.raises(InputError, match="both caption and label"):
        read(table, tmp_path, columns={"label": ["tags"], "caption": ["tags"]})
