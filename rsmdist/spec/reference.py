"""The JSON Schema and the manual page of the sweep file, both generated from its settings."""

import json
from pathlib import Path
from typing import Any

from rsmdist.spec.file import settings_of
from rsmdist.spec.schema import Sweep

MARK = "<!-- Below this line, `make docs` writes the page from the schema. -->"


def json_schema() -> str:
    schema = Sweep.model_json_schema()
    return (
        json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema, indent=1)
        + "\n"
    )


def settings_page(page: str) -> str:
    """`page`, with a fresh table of all settings below its mark."""
    lines = ["| Setting | Meaning |", "| --- | --- |"]
    for name, field in settings_of(Sweep):
        if field.description and not name.startswith(("model.features.", "model.finetune.")):
            parts = [field.description.replace("|", "\\|")]
            if choices := [
                f"`{value}`" for value in _choices(field.annotation) if value != "words"
            ]:
                parts.append(f"One of {', '.join(choices)}.")
            if isinstance(field.default, str | int | float) and field.default != "":
                parts.append(f"Default: `{field.default}`.")
            lines.append(f"| `{name}` | {' '.join(parts)} |")
    return f"{page.partition(MARK)[0]}{MARK}\n\n" + "\n".join(lines) + "\n"


def _choices(kind: Any) -> list[str]:
    inner = getattr(kind, "__args__", ())
    return (
        [kind] if isinstance(kind, str) else [value for part in inner for value in _choices(part)]
    )


if __name__ == "__main__":
    manual = Path("docs/sweep-file.md")
    manual.write_text(settings_page(manual.read_text(encoding="utf-8")), encoding="utf-8")
    Path("sweeps/schema.json").write_text(json_schema(), encoding="utf-8")
