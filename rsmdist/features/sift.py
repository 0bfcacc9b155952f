"""OpenCV's SIFT at detected keypoints."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rsmdist.features.settings import Described, Describer
from rsmdist.settings import Amount, Positive, setting


class Detected(Describer):
    contrast_threshold: Amount = setting("Lower finds more keypoints.", default=0.04)
    edge_threshold: Positive = setting("Higher finds more keypoints.", default=10.0)

    def detector(self) -> Any:
        import cv2

        return cv2.SIFT.create(0, 3, self.contrast_threshold, self.edge_threshold)  # 3 layers


class Sift(Detected):
    meaning, distances = "SIFT at detected keypoints.", True

    kind: str = "sift"
    root: bool = setting(
        "RootSIFT: the square roots of a descriptor at unit sum. Off in the thesis' recipe.",
        default=True,
    )

    def describe(self, image: np.ndarray, projection: np.ndarray | None = None) -> Described:
        keypoints, found = self.detector().detectAndCompute(image, None)
        if not keypoints:
            found = np.empty((0, 128))
        if self.root:
            found = np.rint(512 * np.sqrt(found / found.sum(1, keepdims=True).clip(1))).clip(0, 255)
        points = np.array([keypoint.pt for keypoint in keypoints], np.float32)
        return Described(found.astype(np.uint8), positions_of(points, image.shape))


def positions_of(points: np.ndarray | Sequence, shape: tuple[int, ...]) -> np.ndarray:
    shares = (np.reshape(points, (-1, 2)) + 0.5) / (shape[1], shape[0])
    return (256 * shares).clip(0, 255).astype(np.uint8)
