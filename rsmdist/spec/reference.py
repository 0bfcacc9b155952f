"""The JSON Schema and the manual page of the sweep file, both generated from its settings."""

import json
from pathlib import Path
from typing import Any

from rsmdist.data.readers import FORMATS
from rsmdist.features.descriptors import DESCRIPTORS
from rsmdist.metrics.objectives import OBJECTIVES
from rsmdist.models.kinds import KINDS
from rsmdist.spec.file import settings_of
from rsmdist.spec.schema import Sweep

MARK = "<!-- Below this line, `make docs` writes the page from the schema. -->"
TABLES: dict[str, Any] = {"Formats": FORMATS, "Descriptors": DESCRIPTORS}
TABLES |= {"Kinds of model": KINDS, "Objectives": OBJECTIVES}


def json_schema() -> str:
    schema = Sweep.model_json_schema()
    draft = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(draft | schema, indent=1) + "\n"


def settings_page(page: str) -> str:
    """`page`, with fresh tables below its mark."""
    lines = ["| Setting | Meaning | Stage |", "| --- | --- | --- |"]
    for name, field in settings_of(Sweep):
        if field.description and not name.startswith(("model.features.", "model.finetune.")):
            parts, about = [field.description.replace("|", "\\|")], field.json_schema_extra or {}
            if choices := [f"`{own}`" for own in _choices(field.annotation) if own != "words"]:
                parts.append(f"One of {', '.join(choices)}.")
            if usual := about.get("usual", not isinstance(field.default, list) and field.default):
                plain = isinstance(usual, str | int | float | tuple)
                parts += [f"Default: `{json.dumps(usual).strip(chr(34))}`."] if plain else []
            lines.append(f"| `{name}` | {' '.join(parts)} | {about.get('stage', '')} |")
    for title, table in TABLES.items():
        lines += ["", f"## {title}", "", "| Name | Meaning |", "| --- | --- |"]
        lines += [f"| `{name}` | {entry.meaning} |" for name, entry in table.items()]
    return f"{page.partition(MARK)[0]}{MARK}\n\n" + "\n".join(lines) + "\n"


def _choices(kind: Any) -> list[str]:
    inner = getattr(kind, "__args__", ())
    return [kind] if isinstance(kind, str) else [own for part in inner for own in _choices(part)]


if __name__ == "__main__":
    manual = Path("docs/sweep-file.md")
    manual.write_text(settings_page(manual.read_text(encoding="utf-8")), encoding="utf-8")
    Path("sweeps/schema.json").write_text(json_schema(), encoding="utf-8")
