"""A model's topics with their most typical rows, for the command, the report and MLflow."""

import json
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw

from rsmdist.data.dataset import Item
from rsmdist.data.decoding import decode_text
from rsmdist.data.locations import write_atomically
from rsmdist.estimators.saved import SHEET, TOPICS, SavedModel
from rsmdist.plan.corpus import Corpus
from rsmdist.report.patches import has_patches, patches
from rsmdist.store.graph import ModelStage

PREVIEW, TILE = 200, 50  # letters; pixels
_TAUGHT = ("train",), ("train", "validation"), ("train", "validation", "test")


class Topics:
    """Without the corpus there are no examples, and no patches."""

    def __init__(self, model: SavedModel, stage: ModelStage, corpus: Corpus | None) -> None:
        self.model = model
        typical, items = model.record.get("topic.typical", []), []
        if corpus and typical:
            for parts in _TAUGHT:
                corpus.select(parts, stage.train.rows.mirror)
            items = corpus.items(stage.train.rows)
        self.typical: list[list[Item]] = [[items[row] for row in own if items] for own in typical]

    def listed(self) -> list[dict[str, Any]]:
        return [
            topic
            | {"examples": [item.name for item in own], "previews": [*map(self._preview, own)]}
            for topic, own in zip(self.model.topics, self.typical, strict=True)
        ]

    def sheet(self) -> Image.Image | None:
        """A row of patches for each topic, cut from its typical pictures."""
        if not (has_patches(self.model) and any(self.typical)):
            return None
        topics = self.model.record["topic.words"]
        size = TILE * (1 + max(map(len, topics))), TILE * len(topics)
        draw = ImageDraw.Draw(sheet := Image.new("RGB", size, "white"))
        for row, (words, items) in enumerate(zip(topics, self.typical, strict=True)):
            draw.text(
                (TILE / 2, TILE * (row + 0.5)), f"{row + 1}", "black", anchor="mm", font_size=18
            )
            found = patches(self.model, items, words)
            for column, word in enumerate((own for own in words if own in found), 1):
                tile = Image.fromarray(found[word]).resize((TILE - 2, TILE - 2))
                sheet.paste(tile, (TILE * column, TILE * row))
        return sheet

    def save(self, folder: Path) -> None:
        """Beside the model and not in it, so that it can be handed on without any of its data."""
        if self.model.topics:
            write_atomically(folder / TOPICS, json.dumps(self.listed(), indent=1).encode())
        if sheet := self.sheet():
            sheet.save(folder / SHEET)

    def _preview(self, item: Item) -> str:
        if self.model.medium != "text":
            return ""
        return " ".join(decode_text(item.read(), self.model.expected.encoding).split())[:PREVIEW]
