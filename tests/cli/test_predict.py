"""`predict`, `index` and `search` on a small model that is written by hand."""

import csv
import io
import json
import shutil
import tracemalloc
from contextlib import redirect_stdout

import numpy as np
import pandas
import pytest
import safetensors.numpy
from typer.testing import CliRunner

import rsmdist
from rsmdist.cli.main import app
from rsmdist.errors import InputError
from rsmdist.tracking.models import Served
from tests.samples import command, word_model, write_table


def invoke(*args):
    return CliRunner().invoke(app, [*map(str, args)], catch_exceptions=False)


def printed(*args):
    return json.loads(invoke(*args, "--format", "json").stdout)


@pytest.fixture
def model(tmp_path):
    word_model().save(tmp_path / "model")
    return tmp_path / "model"


def test_empty_and_unknown_rows_stay_and_are_marked_in_each_format(model, tmp_path):
    (table := tmp_path / "new.csv").write_text('text\nparcel\n\nzebra\n""\npassword\n')
    marks = ["", *["no known word"] * 3, ""]
    rows = printed("predict", model, table)
    assert [row["path"] for row in rows] == [f"{table}:{n}" for n in range(2, 7)]
    assert [row.get("warning", "") for row in rows] == marks
    assert rows[0]["scores"] == {"billing": 0, "login": 0, "shipping": 1}
    output = invoke("predict", model, table, "--format", "csv")
    cells = list(csv.DictReader(io.StringIO(output.stdout)))
    assert [row["warning"] for row in cells] == marks and cells[4]["score login"] == "1"
    assert "3 rows with no known word" in output.stderr
    lines = invoke("predict", model, table).stdout.splitlines()[1:]
    assert ["no known word" in line for line in lines] == [*map(bool, marks)]
    texts = ["parcel", "", "zebra", "", "password"]
    served = Served(word_model()).predict(pandas.DataFrame({"text": [t or None for t in texts]}))
    assert list(served.warning) == marks
    with pytest.warns(UserWarning, match="3 inputs with no known word.*1, 2, 3"):
        rsmdist.load_model(model).predict(texts)


def test_labels_and_splits_play_no_part(model, tmp_path):
    table = write_table(tmp_path / "new.csv", [["parcel", "a, b", "later"], ["tax", "a", "?"]])
    assert [row["labels"] for row in printed("predict", model, table)] == [
        ["shipping"],
        ["billing"],
    ]


def test_each_text_column_of_training_is_needed(tmp_path):
    word_model(columns={"text": ["Subject", "Body"]}).save(tmp_path)
    both = write_table(tmp_path / "both.csv", [["tax", "parcel box"]], ("body", "subject"))
    joined = write_table(tmp_path / "joined.csv", [["parcel box tax"]], ["text"])
    for row in printed("predict", tmp_path, both, joined):
        assert row["scores"] == {"billing": 1, "login": 0, "shipping": 2}
    with pytest.raises(InputError, match="lacks the column Subject"):
        invoke("predict", tmp_path, write_table(tmp_path / "one.csv", [["tax"]], ["Body"]))


def test_documents_take_the_sweeps_encoding_or_a_given_one(tmp_path):
    word_model({"no": "нет", "yes": "да"}, encoding="koi8-r").save(tmp_path)
    for encoding, options in (("koi8-r", ()), ("cp866", ("--encoding", "cp866")), ("utf-8", ())):
        (tmp_path / "a.txt").write_text("да", encoding)
        assert printed("predict", tmp_path, tmp_path / "a.txt", *options)[0]["labels"] == ["yes"]


def test_svmlight_may_end_before_the_last_column(tmp_path):
    word_model(medium="counts", width=30, sources=["words"]).save(tmp_path)
    (tmp_path / "a.svmlight").write_text("0 1:1\n0 12:3\n0\n")
    rows = printed("predict", tmp_path, tmp_path / "a.svmlight")
    assert [row["labels"] for row in rows[:2]] == [["billing"], ["login"]]
    assert rows[2]["warning"] == "no counts"


@pytest.mark.parametrize("format_", ["json", "csv", "table"])
def test_scores_are_streamed(format_, tmp_path, monkeypatch):
    monkeypatch.setattr("rsmdist.estimators.saved.BLOCK", 16)
    word_model({f"c{i}": f"w{i}" for i in range(500)}).save(tmp_path)
    peaks = []
    for rows in (16, 16, 1016):  # the first loads the libraries
        table = write_table(tmp_path / "a.csv", [["w7"]] * rows, ["text"])
        tracemalloc.start()
        with open(tmp_path / "out", "w") as stream, redirect_stdout(stream):
            app(["predict", str(tmp_path), str(table), "--format", format_], standalone_mode=False)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 1000 * 500 * 4  # less than the scores would take as float32


def test_escape_codes_never_reach_the_terminal(tmp_path):
    name = "\x1b]0;owned\x07\x1b[31mred"
    rows = [[f"word{i} and more", name if i < 2 else "ab"[i % 2], "train"] for i in range(40)]
    write_table(tmp_path / "a.csv", [*rows, ["one more", f"{name}2", "test"]])
    word_model({name: "tax", "b": "box"}).save(tmp_path / "model")
    for arguments in (["init", "a.csv"], ["plan", "sweep.yaml"], ["predict", "model", "a.csv"]):
        done = command(*arguments, cwd=tmp_path)
        assert "\\x1b[31mred" in (shown := done.stdout + done.stderr) and "\x1b" not in shown


def hits(model):
    return sorted(hit["path"].rpartition("/")[2] for hit in printed("search", model, "tax"))


@pytest.mark.parametrize("released", [False, True])
def test_the_index_forgets_what_is_gone(released, model, tmp_path):
    for name in ("one/a.txt", "one/b.txt", "two/c.txt", "two/d.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("tax")
    table = write_table(tmp_path / "t.csv", [["tax"], ["bank"], ["card"]], ["text"])
    invoke("index", model, tmp_path / "one", tmp_path / "two", table)
    if released:  # such an index knows only its entries' names
        arrays = safetensors.numpy.load((model / "index.safetensors").read_bytes())
        about = arrays["about"].tobytes().replace(b'"origins"', b'"unknown"')
        arrays["about"] = np.frombuffer(about, np.uint8)
        safetensors.numpy.save_file(arrays, model / "index.safetensors")
    (tmp_path / "one/a.txt").unlink()
    (tmp_path / "two/c.txt").unlink()
    write_table(table, [["card"]], ["text"])
    assert not {"a.txt", "c.txt"} & set(hits(model))
    assert released or "t.csv changed" in invoke("search", model, "tax").stderr
    assert "3 entries" in invoke("index", model, tmp_path / "one", table).stdout
    assert hits(model) == ["b.txt", "d.txt", "t.csv:2"]


def test_an_index_can_move_away_from_its_files(model, tmp_path):
    (folder := tmp_path / "disk" / "mail").mkdir(parents=True)
    (folder / "a.txt").write_text("tax")
    invoke("index", model, folder)
    shutil.rmtree(folder.parent)
    assert hits(model) == ["a.txt"]
