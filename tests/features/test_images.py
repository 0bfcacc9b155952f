import cv2
import numpy as np
import pytest
import torch
from scipy import stats
from scipy.spatial.distance import cdist, pdist
from skimage import data
from sklearn.cluster import KMeans

import rsmdist
from rsmdist.data.pictures import load_image
from rsmdist.features import pca_sift
from rsmdist.features.dense_sift import DenseSift
from rsmdist.features.descriptors import restore_describer
from rsmdist.features.sift import Sift
from rsmdist.features.visual import distance_counts, word_counts
from tests.samples import picture

PHOTO = data.camera()[::2, ::2].copy()


def test_sift_is_that_of_opencv():
    wanted = cv2.SIFT.create().detectAndCompute(PHOTO, None)[1]
    assert np.array_equal(Sift(root=False).describe(PHOTO).descriptors, wanted)


def test_dense_sift_agrees_with_opencv_on_which_patches_are_alike():
    found, _ = DenseSift(root=False, step=8, sizes=(4,)).describe(PHOTO)
    centres = np.arange(0, 256 - 12.5, 8) + 6
    keypoints = [cv2.KeyPoint(x, y, 4 / 1.5, 0) for y in centres for x in centres]
    wanted = cv2.SIFT.create(sigma=0.8).compute(PHOTO, keypoints)[1]
    textured = found.any(1)
    assert stats.spearmanr(pdist(found[textured]), pdist(wanted[textured])).statistic > 0.9


def test_pca_sift_matches_keypoints_across_a_rotation():
    settings = pca_sift.PcaSift()
    projection = settings.learn_projection([data.coins(), data.text(), data.brick()] * 2)
    one, other = (settings.describe(image, projection) for image in (PHOTO, np.rot90(PHOTO).copy()))
    nearest = torch.cdist(*(torch.tensor(d.descriptors).float() for d in (one, other))).argmin(1)
    x, y = one.positions.T.astype(int)
    assert one.descriptors.shape[1] == 36
    assert (np.abs(other.positions[nearest] - np.c_[y, 255 - x]).max(1) <= 3).mean() > 0.7


@pytest.mark.parametrize("kind", ["sift", "dense-sift", "pca-sift"])
def test_blank_and_tiny_images_are_valid_documents(kind):
    words = rsmdist.VisualWords(8, kind=kind, cells="1x1+2x1").fit(
        [picture("ellipse", s) for s in range(8)]
    )
    counts = words.transform(
        [np.zeros((1, 1), np.uint8), np.zeros((64, 64), np.uint8), PHOTO]
    ).toarray()
    assert not counts[0].any() and (counts[1, :8] > 0).sum() <= 1 and counts[2].any()
    assert np.array_equal(counts[:, :8], counts[:, 8:16] + counts[:, 16:])


@pytest.mark.parametrize(
    ("kind", "colour", "width"),
    [
        ("sift", False, 128),
        ("dense-sift", False, 128),
        ("dense-sift", True, 160),
        ("pca-sift", False, 36),
    ],
)
@pytest.mark.parametrize("shape", [(1, 3000), (5000, 2), (1, 1)])
def test_a_thin_picture_has_no_descriptors(kind, colour, width, shape):
    pixels = np.random.default_rng(0).integers(256, size=shape + (3,) * colour, dtype=np.uint8)
    projection = np.ones((pca_sift.WIDTH + 1, width), np.float32) if kind == "pca-sift" else None
    pixels = load_image(pixels, 640, colour)
    found, positions = restore_describer({"kind": kind, "colour": colour}).describe(
        pixels, projection
    )
    assert found.shape == (0, width) and positions.shape == (0, 2)


def test_cells_are_rows_by_columns():
    positions = np.array([[250, 10], [10, 250]], np.uint8)
    assert word_counts(np.array([[0], [1]]), positions, 2, "2x1").tolist() == [1, 0, 0, 1]


def test_each_descriptor_counts_for_its_nearest_words():
    words = rsmdist.VisualWords(128).fit([PHOTO])
    descriptors = Sift().describe(PHOTO).descriptors
    order = cdist(descriptors, words.counter_.centres, "sqeuclidean").argsort(kind="stable")
    wanted = np.bincount(order[:, :2].ravel(), minlength=128)
    assert np.array_equal(words.transform([PHOTO]).toarray()[0], wanted)
    with pytest.raises(rsmdist.InputError, match="nearest must be at most"):
        rsmdist.VisualWords(4, nearest=5).fit([PHOTO])


def test_distance_counts_are_scaled_down_to_the_words():
    descriptors = Sift(root=False).describe(PHOTO).descriptors
    assert distance_counts(descriptors, torch.device("cpu")).sum() == len(descriptors)


def test_weibull_fits_recover_their_parameters():
    distances = 0.7 + stats.weibull_min(4, scale=0.3).rvs(200_000, random_state=0)
    shape, scale = rsmdist.fit_weibull(np.histogram(distances, 1000, (0.7, 1.3))[0][None])
    assert (shape[0], scale[0]) == pytest.approx((4, 0.3), rel=0.01)


@pytest.mark.parametrize("seeding", ["random", "k-means++"])
@pytest.mark.parametrize("scale", [1, 0.01])
def test_a_codebook_is_close_to_full_k_means(seeding, scale):
    points = DenseSift(step=4).describe(PHOTO).descriptors * scale
    codebook = rsmdist.Codebook(64, seeding=seeding).fit(points)
    wanted = KMeans(64, n_init=1, random_state=0).fit(points).inertia_ / len(points)
    assert -codebook.score(points) < 1.04 * wanted
    assert len(np.unique(codebook.predict(points))) == 64
