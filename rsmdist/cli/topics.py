"""The command that shows an exported model's topics."""

import json

from rsmdist.cli.models import Folder, Trusted
from rsmdist.cli.options import Shown
from rsmdist.cli.printing import print_json, print_table, say
from rsmdist.errors import InputError

EXAMPLES, LETTERS = 2, 70  # that the table shows


def topics(
    folder: Folder,
    format_: Shown = "table",
    trust: Trusted = None,
) -> None:
    """Show each topic's size, words and most typical rows."""
    from rsmdist.estimators.saved import SHEET, TOPICS, load_model

    model = load_model(folder, trust=trust or ())
    if not model.topics:
        raise InputError(
            f"The model in {folder} has no topics. Run a sweep with objective: topic_quality, "
            "and export its winner."
        )
    try:
        stored = {own["topic"]: own for own in json.loads((folder / TOPICS).read_bytes())}
    except OSError, ValueError, KeyError, TypeError:
        stored = {}
        say(f"Note: There are no examples, as {folder / TOPICS} is missing or damaged.")
    nothing: dict[str, list[str]] = {"examples": [], "previews": []}
    found = [own | nothing | stored.get(own["topic"], {}) for own in model.topics]
    if format_ == "json":
        print_json(found)
    else:
        rows = []
        for number, own in enumerate(found, 1):
            words = ", ".join(own["words"]) if model.medium != "images" else ""
            pairs = zip(own["examples"][:EXAMPLES], own["previews"], strict=False)
            lines = [words] * bool(words) + [f"  {name}  {text[:LETTERS]}" for name, text in pairs]
            rows.append([f"{number}", f"{own['size']:,}", lines[0] if lines else ""])
            rows += [["", "", line] for line in lines[1:]]
        print_table(["topic", "rows", "words and typical rows"], rows)
    if (folder / SHEET).exists():
        say(f"Each topic's patches are in {folder / SHEET}.")
