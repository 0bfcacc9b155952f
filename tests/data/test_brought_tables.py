"""Tables as people bring them, read through `init` without editing."""

import bz2
import gzip
import json
import zipfile

import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsmdist.data.sheets import read_table
from rsmdist.errors import InputError
from rsmdist.plan.account import account, in_words
from tests.samples import TOPICS, tickets, understood, write_table

ROWS = [row[:2] for row in tickets(60)]
TEXTS, LABELS = map(list, zip(*ROWS, strict=True))
FRAME = pandas.DataFrame({"text": TEXTS, "label": LABELS})
CSV = FRAME.to_csv(index=False)
CLASSES = list(TOPICS)
FLAGS = np.random.default_rng(0).integers(2, size=(60, 3))
SETS = [[name for name, on in zip(CLASSES, row, strict=True) if on] for row in FLAGS]


def texts_of(dataset):
    return [item.content.decode() for item in dataset.items]


def names_of(dataset):
    return [dataset.classes[i] for i in dataset.labels]


def zipped(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("inner.csv", CSV)


def workbook(path):
    with pandas.ExcelWriter(path) as book:
        pandas.DataFrame({"About": ["An export"]}).to_excel(book, sheet_name="Notes", index=False)
        FRAME.to_excel(book, sheet_name="Rows", index=False, startrow=2, startcol=1)


FORMS = {
    "a.csv.gz": lambda path: path.write_bytes(gzip.compress(CSV.encode())),
    "a.csv.bz2": lambda path: path.write_bytes(bz2.compress(CSV.encode())),
    "a.csv.zip": zipped,
    "a.parquet": FRAME.to_parquet,
    "a.xlsx": workbook,
    "records.json": lambda path: FRAME.to_json(path, orient="records"),
    "columns.json": FRAME.to_json,
    "wrapped.json": lambda path: path.write_text(json.dumps({"data": FRAME.to_dict("records")})),
    "index.csv": FRAME.to_csv,
    "fenced.csv": lambda path: path.write_text(f"```csv\n{CSV}```\n"),
    "closing-fence.csv": lambda path: path.write_text(f"{CSV}```\n"),
    "header-again.csv": lambda path: path.write_text(f"{CSV}text,label\n"),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_file_format_gives_the_clean_rows(name, tmp_path):
    FORMS[name](tmp_path / name)
    dataset = understood(tmp_path / name).dataset
    assert texts_of(dataset) == TEXTS and names_of(dataset) == LABELS


def test_a_merged_label_covers_its_rows(tmp_path):
    frame = FRAME.sort_values("label")
    frame.set_index(["label", "text"]).assign(id=range(60)).to_excel(tmp_path / "a.xlsx")
    assert names_of(understood(tmp_path / "a.xlsx").dataset) == list(frame.label)


@pytest.mark.parametrize("quoted", [[7], [7, 30]])
def test_quotation_marks_that_never_close_are_text(quoted, tmp_path):
    texts = [f'"{text}' if i in quoted else text for i, text in enumerate(TEXTS)]
    lines = map("\t".join, [("text", "label"), *zip(texts, LABELS, strict=True)])
    (tmp_path / "a.tsv").write_text("\n".join(lines))
    assert texts_of(understood(tmp_path / "a.tsv").dataset) == texts


@given(st.lists(st.tuples(*[st.text('ab ,;"\n|é', min_size=1)] * 2), min_size=1, max_size=8))
def test_what_a_csv_writer_wrote_comes_back(tmp_path_factory, rows):
    rows = [[f"x{cell}" for cell in row] for row in rows]
    path = write_table(tmp_path_factory.mktemp("csv") / "a.csv", rows, ("text", "label"))
    assert [*map(list, zip(*read_table(str(path)).columns.values(), strict=True))] == rows


SEVERAL = {
    "flags": dict(zip(CLASSES, FLAGS.T, strict=True)),
    "prefixed": {f"category_{name}": own for name, own in zip(CLASSES, FLAGS.T, strict=True)},
    "truths": dict(zip(CLASSES, FLAGS.T == 1, strict=True)),
    "crosses": dict(zip(CLASSES, np.where(FLAGS.T, "x", ""), strict=True)),
    "python lists": {"labels": [*map(str, SETS)]},
    "json lists": {"labels": [*map(json.dumps, SETS)]},
    "numpy lists": {"labels": [str(np.array(names)) for names in SETS]},
    "semicolons": {"label": [*map(";".join, SETS)]},
    "commas": {"tags": [*map(", ".join, SETS)]},
}


@pytest.mark.parametrize("form", SEVERAL)
def test_several_labels_to_a_row(form, tmp_path):
    pandas.DataFrame({"comment_text": TEXTS} | SEVERAL[form]).to_csv(
        tmp_path / "a.csv", index=False
    )
    dataset = understood(tmp_path / "a.csv").dataset
    assert not FLAGS.any(1).all()  # so some cells are empty, and must be negatives
    assert dataset.classes == CLASSES and np.array_equal(dataset.labels, FLAGS)


@pytest.mark.parametrize(
    ("spellings", "classes"),
    [
        (["1", "1.0", "2", "2.00"], ["1", "2"]),
        (["007", "7"], ["007", "7"]),
        (["1234567", "1234568", "1.5"], ["1.5", "1234567", "1234568"]),
        (["billing; refunds", "login"], ["billing; refunds", "login"]),
        (["İade", "İade", "iade", "kargo"], ["İade", "kargo"]),
    ],
)
def test_one_label_to_a_row(spellings, classes, tmp_path):
    rows = [[text, spellings[i % len(spellings)]] for i, text in enumerate(TEXTS)]
    dataset = understood(write_table(tmp_path / "a.csv", rows, ("text", "label"))).dataset
    assert dataset.classes == classes and dataset.labels.ndim == 1


def test_text_columns_are_joined_and_the_others_named(tmp_path):
    rows = [
        [i, text[:40].strip(), text, label, "2026-01-02"] for i, (text, label) in enumerate(ROWS)
    ]
    header = "id", "Subject", "Body", "Queue", "date"
    corpus = understood(write_table(tmp_path / "a.csv", rows, header))
    assert texts_of(corpus.dataset) == [f"{row[1]}\n{row[2]}" for row in rows]
    assert account(corpus)["data"] == {
        "rows": {"train": 39, "validation": 9, "test": 12},
        "unlabelled": 0,
        "classes": CLASSES,
        "multilabel": False,
    }
    for line in (
        "billing (20)",
        "text from Subject, Body; label from Queue",
        "2 columns: id, date",
    ):
        assert line in in_words("a", corpus)


@pytest.mark.parametrize("labelled", [True, False])
def test_a_folder_with_a_table_for_each_part(labelled, tmp_path):
    (folder := tmp_path / "data").mkdir()
    FRAME[:45].to_csv(folder / "train.csv", index=False)
    FRAME[45:][["text", "label"][: 1 + labelled]].to_csv(folder / "test.csv", index=False)
    FRAME[45:].to_csv(folder / "sample_submission.csv", index=False)
    corpus = understood(folder)
    assert "sample_submission.csv" in in_words("a", corpus)
    if labelled:
        assert corpus.parts.test.tolist() == list(range(45, 60))
    else:
        assert len(corpus.parts.test) == 9 and max(map(max, corpus.parts[:3])) < 45
        assert "Not using 15 rows of the test set" in in_words("a", corpus)


def test_a_doubtful_label_column_is_settled_on_the_command_line(tmp_path):
    rows = [[text, label, "ab"[i % 2]] for i, (text, label) in enumerate(ROWS)]
    path = write_table(tmp_path / "a.csv", rows, ("text", "team", "shift"))
    with pytest.raises(InputError, match="could be in team, shift.*data.columns.label"):
        understood(path)
    assert names_of(understood(path, "data.columns.label=team").dataset) == LABELS


SENTENCES = {
    "cp1251": "Посылка не пришла вовремя, прошу вернуть деньги за заказ номер",
    "shift_jis": "荷物がまだ届いていません。注文の代金を返金してください。番号は",
    "gbk": "我的包裹还没有送到，请把这个订单的钱退给我，订单号是",
    "cp1252": "Le colis n’est pas arrivé à l’heure, remboursez-moi la commande numéro",
    "utf-16-le": "My parcel is late, please refund the order",
}


@pytest.mark.parametrize("encoding", SENTENCES)
@pytest.mark.parametrize("stated", [False, True])
def test_encodings(encoding, stated, tmp_path):
    texts = [f"{SENTENCES[encoding]} {i}" for i in range(60)]
    FRAME.assign(text=texts).to_csv(tmp_path / "a.csv", index=False, encoding=encoding)
    corpus = understood(tmp_path / "a.csv", *[f"data.encoding={encoding}"] * stated)
    assert texts_of(corpus.dataset) == texts


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (b"", (), "is empty"),
        (b"text,label\n", (), "no rows below its header"),
        (b"text,label\n" + b",a\n,b\n" * 9, (), "column text is empty in every row"),
        (b"text,label\n\x81 \x81,a\n", ["data.encoding=cp1252"], "line 2.*data.encoding"),
        (CSV.encode(), ["data.encoding=klingon"], "not an encoding"),
    ],
)
def test_refusals_name_the_cause(content, settings, message, tmp_path):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        understood(tmp_path / "a.csv", *settings)


def test_retyped_texts_stay_in_one_part(tmp_path):
    rows = ROWS + [[text.upper().replace(" ", "  "), label] for text, label in ROWS]
    for part in understood(write_table(tmp_path / "a.csv", rows, ("text", "label"))).parts[:3]:
        assert (np.bincount(part % 60)[part % 60] == 2).all()


def test_svmlight_labels_of_seven_digits_stay_apart(tmp_path):
    lines = [f"{1234567 + i % 3} {i}:1 {i + 1}:2" for i in range(60)]
    (tmp_path / "a.svmlight").write_text("\n".join(lines))
    assert understood(tmp_path / "a.svmlight").dataset.classes == ["1234567", "1234568", "1234569"]


def test_missing_numbers_and_withheld_test_labels_are_no_classes(tmp_path):
    (tmp_path / "data").mkdir()
    rows = [[row[0], "nan" if n < 4 else f"{n % 3}.0"] for n, row in enumerate(tickets(120))]
    write_table(tmp_path / "data" / "train.csv", rows[:100], ("text", "label"))
    write_table(tmp_path / "data" / "test.csv", [[r[0], -1] for r in rows[100:]], ("text", "label"))
    corpus = understood(tmp_path / "data")
    assert corpus.dataset.classes == ["0.0", "1.0", "2.0"] and len(corpus.parts.unlabelled) == 4


def test_a_text_with_a_row_for_each_label_is_named(tmp_path):
    rows = [row[:2] for row in tickets(60)]
    write_table(tmp_path / "t.csv", rows + [[rows[0][0], "login"]], ("text", "label"))
    assert "one cell. See 1 row: t.csv:62" in " ".join(understood(tmp_path / "t.csv").dataset.notes)
