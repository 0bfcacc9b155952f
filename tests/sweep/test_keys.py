"""Whatever decides a stage's output is in its key."""

import json
import os
import shutil
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

import rsmdist
from rsmdist.store.constants import DECIDING, constants_in
from rsmdist.store.stages import VERSIONS
from tests.sweep import pins

PACKAGE = Path(rsmdist.__file__).parent
# These decide no output, or reach a key through a stage's settings.
HARMLESS = {
    "features/counters.py": "BLOCK",
    "features/settings.py": "MAX_CELLS MAX_NEAREST COLOUR",
    "features/descriptors.py": "DESCRIPTORS",
    "features/encoders.py": "EMBEDDING CONFIG WEIGHTS PICTURES TOKENIZER POOLING SENTENCES NEEDED OPTIONAL USUAL",
    "features/loading.py": "_UNSAFE",
    "models/design.py": "TOPIC_UNITS",
    "models/rivals.py": "TOPICS",
    "metrics/objectives.py": "OBJECTIVES",
    "metrics/review.py": "MEASURES RESAMPLES SHOWN",
    "models/kinds.py": "SOFTMAX BLEND KINDS",
    "models/networks.py": "OUTPUT_SETTINGS",
    "models/own.py": "PARAMS LIBRARIES",
    "metrics/retrieval.py": "CHUNK_CELLS",
    "models/unit_names.py": "HIDDEN_UNITS VISIBLE_UNITS EMBEDDED",
    "models/model.py": "CHUNK_ROWS _STEPS",
    "models/self_training.py": "UNUSED",
    "models/settings.py": "RECIPES",
    "models/units.py": "_FAMILIES",
}
PLANNING = """
import json, sys
from pathlib import Path
from rsmdist.spec.file import load
from rsmdist.plan.grid import make_plan
from rsmdist.plan.schedule import Schedule
from rsmdist.store.stages import walk

schedule = Schedule(make_plan(load(json.loads(sys.argv[1])), Path("work")))
assert not {"torch", "cv2", "numba", "ray"} & set(sys.modules)
stages = walk(point.scores for point in schedule.pending)
print(json.dumps({stage.key: stage.kind for stage in stages} | {schedule.journal: "search"}))
"""


def test_every_constant_is_in_a_key_or_known_to_be_harmless():
    files = [
        path for name in ("features", "metrics", "models") for path in PACKAGE.glob(f"{name}/*.py")
    ]
    left = {
        f"{file}:{name}"
        for file in (path.relative_to(PACKAGE).as_posix() for path in files)
        for name in constants_in(file)
        if name not in HARMLESS.get(file, "").split()
    }
    for place in (place for places in DECIDING.values() for place in places):
        file, _, pattern = place.partition(":")
        assert pattern == "*" or any(fnmatchcase(n, pattern) for n in constants_in(file)), place
        left -= {name for name in left if fnmatchcase(name, place)}
    assert not left, "Name each in DECIDING, or in HARMLESS."


def test_an_edited_constant_changes_the_keys_that_depend_on_it(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "rsmdist", ignore=shutil.ignore_patterns("__pycache__"))
    sweep = json.dumps(pins.sweeps(tmp_path)["dense"])

    def keys():
        command, environment = (
            [sys.executable, "-c", PLANNING, sweep],
            os.environ | {"PYTHONPATH": "."},
        )
        return json.loads(subprocess.check_output(command, cwd=tmp_path, env=environment))

    def changed_by(file, old, new):
        nonlocal known
        text = (path := tmp_path / "rsmdist" / file).read_text()
        assert old in text
        path.write_text(text.replace(old, new))
        before, known = known, keys()
        return {kind for key, kind in known.items() if key not in before}

    known, training = keys(), {"run", "layer", "model", "scores", "search"}
    assert not changed_by("features/kmeans.py", "\nSTARVED = ", "\n# A comment.\nSTARVED  = ")
    assert changed_by("models/optimizer.py", "ADAM_FLOOR = ", "ADAM_FLOOR = -") == training
    counting = training | {"codebook", "words", "matrix"}
    assert changed_by("features/kmeans.py", "PASSES = ", "PASSES = 1") == counting


@pytest.mark.parametrize("kernels", pins.KERNELS)
def test_outputs_are_those_that_were_pinned(kernels, tmp_path):
    found, pinned = pins.compute(kernels, tmp_path), pins.read()[kernels]
    assert not (unannounced := pins.unannounced(kernels, pinned, found)), "\n".join(unannounced)
    assert {name: pin["key"] for name, pin in found.items()} == {
        name: pin["key"] for name, pin in pinned.items()
    }, "Keys have changed. If that is meant, run `make pins`."
    assert {name.split()[1] for name in found} == set(VERSIONS) - {"learnt"}


def test_pinning_refuses_other_output_under_the_same_key(tmp_path):
    pinned = pins.read()
    (path := tmp_path / "pins.json").write_text(text := pins.FILE.read_text())
    name = next(name for name in pinned["plain"] if " layer " in name)
    pin = pinned["plain"][name]
    pin["output"]["weights"][1] *= 1.1
    with pytest.raises(SystemExit, match="version of layer"):
        pins.write(pinned, path)
    assert path.read_text() == text
    pin["key"] = "another"
    pins.write(pinned, path)
    assert pins.read(path) == pinned
