import pytest

from rsmdist.errors import InputError
from rsmdist.plan.grid import make_plan
from rsmdist.spec.file import load
from tests.samples import counts_folder, counts_sweep

CLEAN = """name: café
data: {format: counts, path: here}
model:
  kind: [rsm, dbn]
  learning_rate: [3e-4, 1e-3]
"""


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("latin-1"),
        f"# A title\n---\n\n{CLEAN}\n\n".encode(),
        CLEAN.replace("model", "Model").replace("rsm", "RSM").replace("counts", "Counts").encode(),
        CLEAN.replace("3e-4", '"0.0003"').encode(),
        f"```yaml\n{CLEAN}```\n".encode(),
        CLEAN.replace(" ", "\xa0").encode(),
        CLEAN.replace("é", "e\u0301").encode(),
    ],
)
def test_a_file_saved_another_way_reads_the_same(content, tmp_path):
    (tmp_path / "clean.yaml").write_text(CLEAN, encoding="utf-8")
    (tmp_path / "other.yaml").write_bytes(content)
    assert load(tmp_path / "other.yaml") == load(tmp_path / "clean.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "  hiden: 3\n", "model.hiden is not a setting. Did you mean model.hidden?"),
        (CLEAN + "  hidden: -3\n", "model.hidden must be a whole number"),
        (CLEAN + "  kind: rsm\n", "duplicate key"),
        (CLEAN + "\tepochs: 3\n", "tab"),
        (CLEAN.replace("dbn", "dbm"), "model.kind must be one of rsm, dual-rsm"),
        (CLEAN.replace("name: café\n", ""), "name is required"),
        (CLEAN.replace("counts", "folders"), "features.kind is required"),
        ("", "must hold settings"),
        ("name: " + "[" * 5000, "nested deeper"),
        (
            "a: &a [1, 1, 1, 1, 1, 1, 1, 1, 1]\n"
            + "".join(
                f"{b}: &{b} [{f'*{a},' * 9}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)
            ),
            "over the limit",
        ),
        ("#" * 300_000, "over the limit"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_is_named(text, message, tmp_path):
    (tmp_path / "sweep.yaml").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        load(tmp_path / "sweep.yaml")


def test_paths_are_relative_to_the_file_or_in_an_override_to_the_current_folder(
    tmp_path, monkeypatch
):
    (tmp_path / "sweep.yaml").write_text(CLEAN, encoding="utf-8")
    monkeypatch.chdir(tmp_path.parent)
    assert load(tmp_path / "sweep.yaml").data.path == str(tmp_path / "here")
    assert load(tmp_path / "sweep.yaml", ["data.path=007"]).data.path == str(
        tmp_path.parent / "007"
    )


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"hidden": list(range(1, 200)), "epochs": list(range(200))}, "the limit is 20,000"),
        ({"learning_rate": {"loguniform": [1e-4, 1e-2]}}, "needs search.method"),
        ({"kind": "svm", "cd_steps": 3}, "model.cd_steps has no effect"),
        ({"kind": "dual-rsm"}, "needs a second wing"),
    ],
)
def test_a_plan_that_cannot_work_is_refused(model, message, tmp_path):
    with pytest.raises(InputError, match=message):
        make_plan(load(counts_sweep(counts_folder(tmp_path), model=model)), tmp_path)


def test_perplexities_of_different_counts_are_refused(tmp_path):
    sweep = counts_sweep(
        counts_folder(tmp_path), model={"scaling": ["raw", "log"]}, objective="perplexity"
    )
    with pytest.raises(InputError, match="same counts"):
        make_plan(load(sweep), tmp_path)


def test_a_stop_list_can_be_a_file(tmp_path):
    (tmp_path / "stop.txt").write_bytes(b"foo\r\nbar\r\n")
    sweep = (
        "name: x\ndata: {format: table, path: a.csv}\nfeatures: {kind: text, stop_list: stop.txt}"
    )
    (tmp_path / "sweep.yaml").write_text(sweep)
    assert load(tmp_path / "sweep.yaml").features.stop_list == [["foo", "bar"]]
