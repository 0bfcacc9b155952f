"""Visual words as people can see them."""

import numpy as np
import torch

from rsmdist.data.dataset import Item
from rsmdist.data.pictures import decode_image
from rsmdist.estimators.saved import SavedModel
from rsmdist.features.counters import ImageCounter
from rsmdist.features.visual import assign
from rsmdist.records import section

SIDE = 32


def has_patches(model: SavedModel) -> bool:
    """A user's own descriptor is not run for them."""
    return model.record.get("features.0.centres") is not None and not model.code


def patches(model: SavedModel, items: list[Item], wanted: list[int]) -> dict[int, np.ndarray]:
    """For each wanted word, the pixels around the descriptor that is nearest to its centre."""
    counter = ImageCounter.from_state(section("features.0", model.record))
    centres = model.record["features.0.centres"]
    best: dict[int, tuple[float, np.ndarray]] = {}
    for item in items:
        descriptors, positions = counter.describe(data := item.read())
        descriptors = descriptors[:, : centres.shape[1]]
        words = assign(descriptors, centres, torch.device("cpu"))[:, 0]
        pixels = decode_image(data, counter.describer.max_side, True)
        for row in np.flatnonzero(np.isin(words, wanted)):
            distance = float(np.square(descriptors[row] - centres[words[row]].astype(float)).sum())
            if distance < best.get(words[row], (np.inf,))[0]:
                middle = positions[row] / 256 * pixels.shape[1::-1]
                left, top = (middle - SIDE / 2).clip(0).astype(int)
                best[words[row]] = distance, pixels[top : top + SIDE, left : left + SIDE].copy()
    return {word: patch for word, (_, patch) in best.items()}
