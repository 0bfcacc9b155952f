"""A descriptor, a classifier and an objective of one's own, for `own-parts.yaml`."""

import cv2
import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score


def orb(image):
    """From (height, width, 3) RGB bytes to a row of 256 bits for each keypoint."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    _, found = cv2.ORB.create(300, edgeThreshold=15, patchSize=15).detectAndCompute(grey, None)
    return None if found is None else 255 * np.unpackbits(found, axis=1)


def forest(**params):
    """A class would do too, such as `sklearn.ensemble:RandomForestClassifier` itself."""
    return RandomForestClassifier(class_weight="balanced", **params)


def balanced_accuracy(labels, scores):
    """`labels` are class numbers, and `scores` has a column for each class."""
    return balanced_accuracy_score(labels, scores.argmax(1))
