"""An edit recomputes exactly what depends on it."""

import json
import shutil
from collections import Counter

import pytest
from PIL import Image

import rsmdist
from rsmdist.results.export import gather_model
from rsmdist.results.ledger import Ledger
from tests.samples import picture, picture_folder

pytestmark = pytest.mark.usefixtures("local_ray")


@pytest.mark.slow
def test_edits_recompute_only_what_depends_on_them(tmp_path, workdir):
    data = picture_folder(tmp_path / "pictures")
    Image.new("L", (64, 64)).save(data / "train" / "ellipse" / "blank.png")
    sweep = {
        "name": "shapes",
        "data": {"format": "folders", "path": str(data)},
        "features": {"kind": "sift", "words": 16},
        "model": {"hidden": 8, "epochs": 2},
    }

    def recomputed(*overrides):
        """New records by kind; for shards, the files in them."""
        before, made = set(workdir.glob("store/*/**/*.json")), Counter()
        rsmdist.run(sweep, overrides, workdir=workdir)
        for path in set(workdir.glob("store/*/**/*.json")) - before:
            meta = json.loads(path.read_text())["body"]["meta"]
            made[path.relative_to(workdir).parts[1]] += len(meta.get("digests", [0]))
        return made

    assert recomputed()["descriptors"] == 53
    assert not recomputed()
    assert set(recomputed("finetune.epochs=3")) == {"model", "scores"}
    assert set(recomputed("model.hidden=6")) == {"run", "model", "scores"}
    assert set(recomputed("features.words=12")) == {"codebook", "words", "run", "model", "scores"}
    assert set(recomputed("features.nearest=[2,3]")) == {"words", "run", "model", "scores"}
    ledger = Ledger.load(workdir, "shapes")
    totals = {
        row.params["features.nearest"]: gather_model(ledger, row)
        .counts([picture("ellipse", 0)])
        .sum()
        for row in ledger.rows
    }
    assert 3 * totals[2] == 2 * totals[3] > 0
    shutil.move(data / "test" / "ellipse" / "1000.png", data / "test" / "rectangle" / "moved.png")
    assert set(recomputed()) == {"labels", "scores"}
    picture("ellipse", 77).save(data / "test" / "ellipse" / "1001.png")
    assert recomputed() == {"descriptors": 1, "words": 1, "scores": 2}
    for seed in range(100, 110):
        picture("ellipse", seed).save(data / "train" / "ellipse" / f"{seed}.png")
    assert recomputed()["descriptors"] == 10

    table = Ledger.load(workdir, "shapes").table()
    with pytest.raises(rsmdist.InputError, match="Ask for fewer words"):
        recomputed("features.words=50000")
    assert Ledger.load(workdir, "shapes").table() == table  # a mistake loses nothing
