"""New files, checked on the workers of a real Ray."""

import os
import shutil

import pytest

from rsmdist.cluster.checking import OnWorkers
from rsmdist.data.dataset import Item, Source
from rsmdist.data.locations import File
from rsmdist.data.scanning import look
from rsmdist.plan.account import account
from rsmdist.plan.corpus import load_corpus
from rsmdist.spec.file import load
from tests.samples import picture, picture_folder

pytestmark = pytest.mark.usefixtures("local_ray")


def test_workers_read_the_data_as_the_driver_does(tmp_path, monkeypatch):
    monkeypatch.setattr("rsmdist.cluster.checking.BLOCK", 7)
    folder = picture_folder(tmp_path / "pictures")
    (folder / "train/ellipse/bad.png").write_bytes(b"no picture")
    picture("ellipse", 0).save(folder / "test/ellipse/copy.jpg")
    data = {"format": "folders", "path": str(folder), "unreadable": "skip"}
    sweep = load({"name": "pictures", "data": data, "features": {"kind": "sift"}})
    here, there = (
        load_corpus(sweep, tmp_path / "a"),
        load_corpus(sweep, tmp_path / "b", OnWorkers(False)),
    )
    assert there.fingerprint == here.fingerprint and account(there) == account(here)
    assert all(word in " ".join(there.dataset.notes) for word in ("bad.png", "copy.jpg"))


@pytest.mark.skipif(not os.path.exists("/proc/self/cwd"), reason="needs /proc")
def test_a_file_that_only_the_driver_sees_is_not_called_unreadable(tmp_path, monkeypatch):
    picture("ellipse", 0).save(tmp_path / "shared.png")
    shutil.copy(tmp_path / "shared.png", tmp_path / "private.png")
    scanner, source = OnWorkers(False), Source(str(tmp_path), "images")
    monkeypatch.chdir(tmp_path)
    places = f"{tmp_path}/shared.png", "/proc/self/cwd/private.png"
    items = [Item(place, File(place, (), 0, "")) for place in places]
    assert scanner.compute(look, items[1], source).defect
    ((_, (shared, private)),) = scanner.look(items, source)
    assert private == shared and shared.digest
