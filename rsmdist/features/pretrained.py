"""A vision encoder's patch features as descriptors, and its pooled vector as an embedding."""

import inspect
import math
from collections.abc import Iterable, Iterator
from itertools import batched
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from rsmdist.errors import InputError
from rsmdist.features.encoders import PICTURES
from rsmdist.features.settings import Described, Describer, Pooled
from rsmdist.settings import Limits, setting

if TYPE_CHECKING:
    from torch import Tensor

    from rsmdist.features.loading import Loaded

MOST_BYTES = 144_000  # of a picture's descriptors; beyond it, neighbouring patches are averaged
DEVIATION = 20  # of a descriptor's bytes around 128, which leaves room for six of them


class Pretrained(Describer):
    meaning = "The patch features of a [pretrained encoder](encoders.md). Far more accurate on photographs."
    uses_gpu = True
    encoded = True

    kind: str = "pretrained"
    side: Annotated[int, Limits(ge=32, le=1024)] = setting(
        "`pretrained`: each picture is scaled to a square of this many pixels.", default=224
    )

    @property
    def rgb(self) -> bool:
        return True

    def describe_on(self, device: str, image: np.ndarray, learnt: Any = None) -> Described:
        return next(self.describe_all(device, [image], learnt))

    def describe_all(
        self, device: str, images: Iterable[np.ndarray], learnt: Any = None
    ) -> Iterator[Described]:
        """A few pictures share the cost of each call, and more would leave a core's cache."""
        from PIL import Image

        from rsmdist.features.loading import loaded

        encoder, size = loaded(learnt, device), (self.side, self.side)
        for batch in batched(images, 4 if device == "cpu" else 32):
            squares = [Image.fromarray(own).resize(size, Image.Resampling.BICUBIC) for own in batch]
            yield from _described(*_encoded(encoder, np.stack([*map(np.asarray, squares)])))


def _encoded(encoder: "Loaded", pixels: np.ndarray) -> tuple["Tensor", "Tensor"]:
    """The features as (pictures, depth, height, width), and the pooled vectors."""
    import torch

    from rsmdist.features.loading import unit

    network, usual = encoder.network, encoder.settings(PICTURES)
    mean, deviation = (
        torch.tensor(usual.get(name, 0.5), device=network.device)
        for name in ("image_mean", "image_std")
    )
    values = (torch.from_numpy(pixels).to(network.device) / 255 - mean) / deviation
    fixed = "interpolate_pos_encoding" in inspect.signature(network.forward).parameters
    more = {"interpolate_pos_encoding": True} if fixed else {}
    states = encoder.states(pixel_values=values.permute(0, 3, 1, 2).to(network.dtype), **more)
    if states.ndim == 4:
        return states, states.mean((2, 3))
    side = math.isqrt(states.shape[1])  # any class and register tokens come before the patches
    if side != pixels.shape[1] // getattr(network.config, "patch_size", 1):
        raise InputError(
            f"A {network.config.model_type} does not give a feature for each of its patches. "
            "Choose an encoder such as DINOv2, ViT or ResNet."
        )
    patches = states[:, -side * side :]
    vectors = torch.cat([unit(states[:, 0]), unit(patches.mean(1))], 1)
    return patches.mT.unflatten(2, (side, side)), vectors


def _described(features: "Tensor", vectors: "Tensor") -> Iterator[Pooled]:
    from torch.nn.functional import adaptive_avg_pool2d

    from rsmdist.features.loading import rounded, unit

    depth = features.shape[1]
    side = min(features.shape[2], math.isqrt(MOST_BYTES // depth))
    patches = unit(adaptive_avg_pool2d(features, side).flatten(2).mT)
    found = (128 + DEVIATION * depth**0.5 * patches).round().clamp(0, 255).byte().cpu().numpy()
    steps = (256 * (np.arange(side) + 0.5) / side).astype(np.uint8)
    positions = np.stack(np.meshgrid(steps, steps), 2).reshape(-1, 2)
    for descriptors, vector in zip(found, rounded(vectors), strict=True):
        yield Pooled(np.ascontiguousarray(descriptors), positions).with_vector(vector)
