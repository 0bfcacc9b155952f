import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from rsmdist.spec import reference
from rsmdist.spec.file import load
from tests.samples import tickets, write_table

ROOT = Path(__file__).parents[1]


def examples(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S)
    assert found
    return found


def test_the_generated_files_are_current():
    page = (ROOT / "docs" / "sweep-file.md").read_text("utf-8")
    assert reference.settings_page(page) == page, "run `make docs`"
    assert reference.json_schema() == (ROOT / "sweeps" / "schema.json").read_text("utf-8")


def test_the_shipped_files_meet_the_json_schema():
    import json

    import jsonschema
    from ruamel.yaml import YAML

    schema = json.loads(reference.json_schema())
    for path in (ROOT / "sweeps").rglob("*.yaml"):
        jsonschema.validate(YAML(typ="safe").load(path), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(
            {"name": "x", "data": {"format": "demo"}, "model": {"hiden": 3}}, schema
        )


def test_the_sweep_files_in_the_manual_load(tmp_path):
    for text in examples("sweep-file.md", "yaml"):
        (tmp_path / "sweep.yaml").write_text(text)
        assert load(tmp_path / "sweep.yaml").model


@pytest.mark.slow
def test_the_examples_run(tmp_path):
    write_table(tmp_path / "tickets.csv", tickets())
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    runs = [["sh", "-ec", code] for code in examples("own-data.md", "sh")]
    for arguments in runs + [
        [sys.executable, "-c", code] for code in examples("python.md", "python")
    ]:
        done = subprocess.run(
            arguments, cwd=tmp_path, env=os.environ | path, capture_output=True, text=True
        )
        assert done.returncode == 0 and done.stdout, done.stderr


def test_the_manual_shows_the_example_as_it_is():
    (shown,) = examples("extending.md", "yaml")
    assert (ROOT / "examples" / "own-parts.yaml").read_text().endswith(shown)


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page, target)
