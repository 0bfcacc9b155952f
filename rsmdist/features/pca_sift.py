"""PCA-SIFT (Ke and Sukthankar 2004): the gradients of a patch at each keypoint, projected."""

from collections.abc import Iterable
from itertools import islice
from typing import Annotated

import numpy as np

from rsmdist.errors import InputError
from rsmdist.features.settings import Described
from rsmdist.features.sift import Detected, positions_of
from rsmdist.settings import Limits, setting

PROJECTION_IMAGES = 200
SIDE = 41
WIDTH = 2 * (SIDE - 2) ** 2
SPAN = 6.0  # a patch is this many keypoint diameters wide, like SIFT's own window
LEVELS = 2  # of blur in each octave


class PcaSift(Detected):
    meaning, projected = "The gradients around each keypoint, projected to few dimensions.", True

    kind: str = "pca-sift"
    dimensions: Annotated[int, Limits(ge=1, le=256)] = setting("Of PCA-SIFT.", default=36)

    def patches(self, image: np.ndarray) -> Described:
        """(count, WIDTH) gradients of unit length, in place of descriptors."""
        import cv2

        from rsmdist.kernels.patches import patch_gradients

        keypoints = self.detector().detect(image)
        frames = np.array([(*k.pt, k.size, np.radians(k.angle)) for k in keypoints]).reshape(-1, 4)
        blurs = frames[:, 2] / 2  # half the size
        levels = np.rint(LEVELS * np.log2(blurs)).clip(0).astype(int)
        out = np.zeros((len(frames), WIDTH), np.float32)
        plane = image.astype(np.float32)
        scale = 1.0
        for level in range(levels.max(initial=-1) + 1):
            wanted, present = (scale * 2 ** (k / LEVELS) for k in (level, level - 1))
            more = np.sqrt(wanted**2 - (present**2 if level else 0.25))
            plane = cv2.GaussianBlur(plane, (0, 0), more)  # type: ignore[assignment]
            if wanted > 3.9 and min(plane.shape) > 8:
                plane, scale = np.ascontiguousarray(plane[::2, ::2]), scale / 2
            patch_gradients(plane, frames, scale, SPAN, SIDE, np.flatnonzero(levels == level), out)
        return Described(out, positions_of(frames[:, :2], image.shape))

    def learn_projection(self, images: Iterable[np.ndarray]) -> np.ndarray:
        """(WIDTH + 1, dimensions), with the offset last. One scale for all keeps distances true."""
        from sklearn.decomposition import PCA

        found = (self.patches(image).descriptors for image in islice(images, PROJECTION_IMAGES))
        sample = np.concatenate([rows[:: 1 + len(rows) // 100].copy() for rows in found])
        if len(sample) <= (dimensions := self.dimensions):
            raise InputError(
                f"PCA-SIFT needs over {dimensions} keypoints, but the training images have {len(sample)}."
            )
        pca = PCA(dimensions, svd_solver="randomized", random_state=0).fit(sample)
        axes = pca.components_.T * (127 / (3.5 * np.sqrt(pca.explained_variance_[0])))
        return np.vstack([axes, 128 - pca.mean_ @ axes]).astype(np.float32)

    def describe(self, image: np.ndarray, projection: np.ndarray | None = None) -> Described:
        assert projection is not None
        gradients, positions = self.patches(image)
        codes = gradients @ projection[:-1] + projection[-1]
        return Described(np.rint(codes).clip(0, 255).astype(np.uint8), positions)
