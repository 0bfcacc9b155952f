"""OpenCV's SIFT at detected keypoints."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from rsmdist.features.settings import Describing


class Described(NamedTuple):
    descriptors: np.ndarray  # (count, dimensions) bytes
    positions: np.ndarray  # (count, 2) bytes: x and y in 256ths of the image


def detector(settings: Describing) -> cv2.SIFT:
    return cv2.SIFT.create(
        contrastThreshold=settings.contrast_threshold, edgeThreshold=settings.edge_threshold
    )


def positions_of(points: np.ndarray | Sequence, shape: tuple[int, ...]) -> np.ndarray:
    shares = (np.reshape(points, (-1, 2)) + 0.5) / (shape[1], shape[0])
    return (256 * shares).clip(0, 255).astype(np.uint8)


def describe(image: np.ndarray, settings: Describing) -> Described:
    keypoints, found = detector(settings).detectAndCompute(image, None)
    if not keypoints:
        return Described(np.empty((0, 128), np.uint8), np.empty((0, 2), np.uint8))
    if settings.root:
        found = np.rint(512 * np.sqrt(found / found.sum(1, keepdims=True).clip(1))).clip(0, 255)
    return Described(
        found.astype(np.uint8), positions_of(cv2.KeyPoint.convert(keypoints), image.shape)
    )
