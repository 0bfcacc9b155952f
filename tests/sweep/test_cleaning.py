"""`clean` removes what rsmdist wrote and no sweep needs, and nothing else."""

import json
import shutil
import uuid
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

import rsmdist
from rsmdist.data.downloads import unpack
from rsmdist.data.locations import write_atomically
from rsmdist.errors import InputError
from rsmdist.models.rivals import Svm
from rsmdist.models.settings import Judging
from rsmdist.results.claims import stake_claim
from rsmdist.results.cleaning import cleaning
from rsmdist.results.ledger import Ledger, holding, latest_entry, sweep_names
from rsmdist.results.rows import Row
from rsmdist.store.graph import LabelsStage, LayerStage, ModelStage, RunStage, ScoresStage
from rsmdist.store.stages import walk
from rsmdist.store.store import Store
from tests.samples import command, counts_folder, counts_sweep

KEY, TAG = "ab" * 12, "cd" * 6
RECORD = {"weights": np.ones(3)}
THEIR_NAMES = [
    "labels/cats.txt", "model/best.json", "model/deep/weights.partial", f"model/{KEY}.json",
    f"model/{KEY}.{TAG}.safetensors", f"labels/{KEY}.json.{TAG}.partial", f"run/{KEY}/5.json",
    f"scores/{KEY}.json/inside", "claims/2024.json", f"claims/{KEY}.json", "words", "notes.txt",
]  # fmt: skip
THEIR_CONTENTS = [b"mine", b"[]", b'{"crc32":0,"body":{"meta":{}}}', safetensors.numpy.save(RECORD)]


def scores(point):
    layer = LayerStage(epochs=2, run=RunStage(seed=point // 2))
    model = ModelStage(
        seed=point,
        learner=Svm(kind="svm", weighting="tf"),
        judging=Judging(),
        layer=layer,
        labels=LabelsStage(),
    )
    return ScoresStage(model=model)


def records(*points):
    return {node.name for node in walk(map(scores, points)) if node.kind != "run"}


def sweep(workdir, points, store=None, name="s", complete=True, claimed=True):
    """What a run leaves, without the training."""
    before, rows = latest_entry(workdir, name), [Row(str(p), {}, scores(p)) for p in points]
    about = "accuracy", "validation", [], "counts", {}, "", "", "", store and str(store), None
    origin = before.origin if before else uuid.uuid4().hex
    (ledger := Ledger(workdir, name, *about, complete=complete, rows=rows, origin=origin)).save()
    for record in records(*points):
        if not ledger.store.has(record):
            ledger.store.write(record, RECORD)
    if claimed:
        stake_claim(ledger, ledger.store)
    return ledger


def clean(workdir, *dropped):
    with cleaning(workdir, dropped) as job:
        job.carry_out()


def left(store):
    return [p for p in range(8) if all(map(Store(str(store)).has, records(p)))]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@settings(max_examples=60)
@given(
    runs=st.lists(
        st.tuples(st.sampled_from("ab"), st.sampled_from("st"), st.sets(st.integers(0, 7), min_size=1), st.booleans()),
        min_size=1, max_size=5,
    ),
    theirs=st.dictionaries(st.sampled_from(THEIR_NAMES), st.sampled_from(THEIR_CONTENTS)),
    data=st.data(),
)  # fmt: skip
def test_exactly_the_unneeded_files_go(tmp_path_factory, runs, theirs, data):
    root = tmp_path_factory.mktemp("clean")
    store, grids = root / "a" / "store", {}
    for name, content in theirs.items():
        write_atomically(store / name, content)
    for name in ("a/sweeps/theirs.json", "b/sweeps/theirs.json", "b/sweeps/theirs.lock"):
        write_atomically(root / name, data.draw(st.sampled_from(THEIR_CONTENTS)))
    foreign = contents(root)
    store.mkdir(exist_ok=True)
    (root / "link").symlink_to(store)
    for folder, name, points, other_way in runs:
        spelling = None if folder == "a" else root / "link" if other_way else store
        sweep(root / folder, points, spelling, name, claimed=folder == "b" or other_way)
        grids[folder, name] = points
    Store(str(store)).write(twice := scores(min(points)).name, RECORD)
    for path in list(store.glob(f"{twice}.*")):
        shutil.copy(path, f"{path}.{TAG}.partial")
    shutil.copy(store / f"{twice}.json", backup := store / "scores" / "backup.json")
    foreign[backup] = backup.read_bytes()

    folder, name = data.draw(st.sampled_from(sorted(grids)))
    dropped = [name] * data.draw(st.booleans())
    clean(root / folder, *dropped)

    kept = [
        p for key, points in grids.items() if not dropped or key != (folder, name) for p in points
    ]
    needed = {store / f"{record}.json" for record in records(*kept)}
    needed |= {store / json.loads(path.read_text())["body"]["file"] for path in needed}
    assert foreign.items() <= contents(root).items()
    assert {
        p for p in contents(store).keys() - foreign.keys() if p.parent.name != "claims"
    } == needed


@pytest.mark.parametrize("link", ["model", "run/*", "scores/*.json", "scores/*.safetensors"])
def test_links_are_left_alone(tmp_path, link):
    sweep(work := tmp_path / "work", [0])
    (path,) = work.glob(f"store/{link}")
    (outside := tmp_path / "outside").mkdir()
    path.symlink_to(path.rename(outside / path.name))
    before = contents(outside)
    clean(work, "s")
    assert contents(outside) == before and path.is_symlink() and not contents(work / "store/labels")


def test_an_object_store(tmp_path):
    store = sweep(tmp_path, [0, 2], f"memory://{tmp_path.name}/").store
    store.system.pipe_file(theirs := f"{store.root}/model/{KEY}.{TAG}.safetensors", b"mine")
    sweep(tmp_path, [0], store.location)
    clean(tmp_path)
    assert left(store.location) == [0] and store.system.exists(theirs)


def test_the_command_says_what_it_keeps_and_why(tmp_path):
    sweep(tmp_path / "a", [0])
    sweep(tmp_path / "b", [2], store := tmp_path / "a" / "store", "gone", complete=False)
    shutil.rmtree(tmp_path / "b")
    (store / "labels" / "cats.txt").write_text("mine")
    said = command("clean", "--yes", "--workdir", tmp_path / "a").stdout
    assert "labels/cats.txt" in said and "the sweep gone in" in said and left(store) == [0, 2]
    clean(tmp_path / "a", said.partition("--forget ")[2][:8])
    assert left(store) == [0]
    with pytest.raises(InputError, match="no sweep named 'typo'"):
        clean(tmp_path / "a", "typo")


@pytest.mark.parametrize("spelling", ["work/store", "link", "work/sweeps/../store/"])
def test_an_earlier_release_keeps_its_default_store(tmp_path, spelling):
    unpack(Path(__file__).parents[1] / "released" / "0.1.0.tar.xz", tmp_path)
    (tmp_path / "link").symlink_to(store := tmp_path / "work" / "store")
    before = contents(store)
    sweep(tmp_path / "b", [0], f"{tmp_path}/{spelling}")
    clean(tmp_path / "b", "s")
    assert contents(store) == before
    clean(tmp_path / "work", "shapes")
    assert list(contents(store)) == [store / "format.json"]


def test_a_default_store_on_another_disk(tmp_path):
    for folder in ("a", "disk"):
        (tmp_path / folder).mkdir()
    (tmp_path / "a" / "store").symlink_to(tmp_path / "disk")
    sweep(tmp_path / "a", [0])
    sweep(tmp_path / "b", [2], tmp_path / "disk")
    clean(tmp_path / "b", "s")
    assert left(tmp_path / "disk") == [0]


@pytest.mark.parametrize("rerun", [False, True])
def test_a_moved_folder_takes_its_claim_along(tmp_path, rerun):
    sweep(tmp_path / "a", [0, 2], store := tmp_path / "store")
    moved = (tmp_path / "a").rename(tmp_path / "moved")
    sweep(tmp_path / "a", [4], store)  # a stranger, in the same place
    if rerun:
        sweep(moved, [0], store)
    clean(tmp_path / "a", "s")
    assert left(store) == ([0] if rerun else [0, 2])
    clean(moved, "s")
    assert not contents(store)


@pytest.mark.parametrize("then_moved", [False, True])
def test_a_copy_leaves_the_claim_of_its_original(tmp_path, then_moved):
    sweep(original := tmp_path / "a", [0], store := tmp_path / "store")
    copy = shutil.copytree(original, tmp_path / "copy")
    if then_moved:
        original.rename(tmp_path / "moved")
    sweep(copy, [2], store)
    clean(copy, "s")
    assert left(store) == [0]


def test_a_copy_with_its_own_store_is_independent(tmp_path):
    sweep(tmp_path / "a", [0])
    clean(copy := shutil.copytree(tmp_path / "a", tmp_path / "copy"), "s")
    assert not contents(copy / "store") and left(tmp_path / "a" / "store") == [0]


@pytest.mark.parametrize("damaged", ["a/store/claims/*.json", "a/sweeps/s.json"])
def test_what_cannot_be_read_keeps_everything(tmp_path, damaged):
    sweep(tmp_path / "a", [0], claimed=False)
    sweep(tmp_path / "c", [4], store := tmp_path / "a" / "store")
    (path,) = tmp_path.glob(damaged)
    path.write_bytes(path.read_bytes()[:20])
    sweep(tmp_path / "b", [2], store)
    clean(tmp_path / "b", "s")
    assert left(store) == [0, 2, 4]


@pytest.mark.parametrize("folder", ["a", "b"])
def test_what_is_needed_after_the_question_stays(tmp_path, folder):
    sweep(tmp_path / "a", [0, 2, 4], store := tmp_path / "store")
    sweep(tmp_path / "a", [0], store)
    with cleaning(tmp_path / "a", ()) as job:
        sweep(tmp_path / folder, [2, 6], store, "new")
        sweep(tmp_path / folder, [2], store, "new")
        job.carry_out()
    assert left(store) == [0, 2, 6]  # 6 was never shown


@pytest.mark.parametrize("name", ["store/format.json", "sweeps/tiny.json", "sweeps/tiny.lock"])
def test_a_run_overwrites_no_foreign_file(tmp_path, name):
    file = counts_sweep(counts_folder(tmp_path / "counts"))
    write_atomically(tmp_path / name, content := json.dumps(file).encode())
    with pytest.raises(InputError, match="is not rsmdist's"):
        rsmdist.run(file, workdir=tmp_path)
    assert (tmp_path / name).read_bytes() == content and not sweep_names(tmp_path)


@given(st.floats(0, 0.999))
def test_its_own_files_are_known_when_cut_short(tmp_path_factory, share):
    (store := sweep(work := tmp_path_factory.mktemp("work"), [0]).store).open(create=True)
    for path in (work / "store" / "format.json", work / "sweeps" / "s.json"):
        path.write_bytes(path.read_bytes()[: int(share**4 * path.stat().st_size)])
    with holding(work, "s"):
        store.open(create=True)
    assert store.has("format") and sweep_names(work) == ["s"]
