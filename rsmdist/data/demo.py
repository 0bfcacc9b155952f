"""A small multi-label set, cut from public-domain and CC0 photographs that scikit-image ships."""

import io

import numpy as np
from PIL import Image

from rsmdist.data.classes import from_names
from rsmdist.data.dataset import TEST, TRAIN, Dataset, Item, Source

PHOTOGRAPHS = ["astronaut", "brick", "camera", "chelsea", "coffee", "grass", "gravel"]
PHOTOGRAPHS += ["hubble_deep_field"]
SIDE = 80
ROWS = {TRAIN: 400, TEST: 120}


def read(source: Source) -> Dataset:
    """Each image is two crops side by side. Test crops come from a band that training never sees."""
    from skimage import data

    originals = (Image.fromarray(getattr(data, name)()) for name in PHOTOGRAPHS)
    photographs = [original.convert("L").resize((512, 512)) for original in originals]
    lefts = {TRAIN: np.r_[0 : 192 - SIDE, 320 : 512 - SIDE], TEST: np.arange(192, 320 - SIDE)}
    rng, items, names, parts = np.random.default_rng(0), [], [], []
    for part, count in ROWS.items():
        for row in range(count):
            chosen, image = rng.integers(len(PHOTOGRAPHS), size=2), Image.new("L", (2 * SIDE, SIDE))
            for slot, index in enumerate(chosen):
                left, top = int(rng.choice(lefts[part])), int(rng.integers(512 - SIDE))
                crop = photographs[index].crop((left, top, left + SIDE, top + SIDE))
                image.paste(crop, (slot * SIDE, 0))
            image.save(stream := io.BytesIO(), "BMP")
            items.append(Item(f"{part}/{row}", content=stream.getvalue()))
            names.append(tuple(PHOTOGRAPHS[index].split("_")[0] for index in chosen))
            parts.append(part)
    return from_names(names).of(items, parts)
