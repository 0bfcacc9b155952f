"""Each tuned kernel against its plain form, or against SciPy."""

import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from skimage import data

from rsmdist.features.dense_sift import DenseSift
from rsmdist.features.pca_sift import PcaSift
from rsmdist.kernels import distances
from rsmdist.kernels.batch import DenseBatch
from rsmdist.kernels.binary import binary_product
from rsmdist.kernels.cpu.batch import SparseRows
from rsmdist.kernels.cpu.simd import AVX512
from rsmdist.kernels.cpu.update import update
from rsmdist.kernels.dense import matmul
from rsmdist.kernels.outer import Outer
from rsmdist.kernels.rows import DeviceRows
from rsmdist.kernels.update import Step, plain_update

SIDES = st.sampled_from([1, 3, 17, 50, 128, 131, 300])
DENSITIES = st.sampled_from([0.0, 0.02, 0.3, 0.9])


def close(found, wanted, tolerance=1e-4):
    scale = max(1, float(wanted.abs().max()))
    torch.testing.assert_close(found, wanted, atol=tolerance * scale, rtol=0)


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def batches(rows, words, density, largest=6):
    rng = np.random.default_rng(rows + words)
    counts = rng.integers(1, largest, (rows, words)) * (rng.random((rows, words)) < density)
    counts = counts.astype(np.float32)
    sparse = SparseRows(sp.csr_array(counts)).take(torch.arange(rows))
    return sparse, DenseBatch(torch.tensor(counts))


@given(SIDES, SIDES, SIDES, DENSITIES)
def test_sparse_batches_equal_dense_ones(rows, words, hidden, density):
    (sparse, dense), weights = batches(rows, words, density), noise(words, hidden)
    close(sparse.times(weights), dense.values @ weights)
    close(sparse.column_sums(), dense.column_sums())
    close(sparse.row_sums(slice(words // 3, words)), dense.row_sums(slice(words // 3, words)))
    close(sparse.stack(sparse.like(dense.values)).dense(), dense.stack(dense).values)


@given(SIDES, SIDES, DENSITIES)
def test_device_rows_give_the_same_batch(rows, words, density):
    values = batches(rows, words, density)[1].values
    index = torch.randperm(rows, generator=torch.Generator().manual_seed(0))[: rows // 2 + 1]
    taken = DeviceRows(sp.csr_array(values.numpy()), torch.device("cpu")).take(index)
    assert torch.equal(taken.dense(), values[index])


@given(SIDES, SIDES, SIDES, st.sampled_from([0.0, 0.25]))
def test_binary_product(rows, words, hidden, offset):
    states, weights, bias = (noise(rows, hidden) > 0).float(), noise(words, hidden), noise(words)
    close(binary_product(states, offset, weights, bias), (states - offset) @ weights.T + bias)


@pytest.mark.parametrize("rough", [False, True])
def test_dense_product(rough):
    left, right = noise(700, 200), noise(200, 130)
    close(matmul(left, right, rough=rough), left @ right, 1e-2 if rough else 1e-5)
    close(matmul(right.T, left.T, rough=rough), right.T @ left.T, 1e-2 if rough else 1e-5)


@given(SIDES, SIDES, SIDES, DENSITIES, st.booleans(), st.booleans())
def test_fused_update(rows, words, hidden, density, adam, as_sparse):
    sparse, dense = batches(rows, words, density)
    terms = noise(rows, hidden), noise(2, words), noise(2, hidden)
    step, results = Step(0.01, 0.9, 0.999 * adam, 1e-3, 0.1), []
    for apply, batch in ((update, sparse if as_sparse else dense), (plain_update, dense)):
        weights, moments = noise(words, hidden), torch.ones(1 + adam, words, hidden)
        for _ in range(2):
            apply(weights, moments, Outer(batch, *terms), step)
        results.append((weights, moments))
    for found, wanted in zip(*results, strict=True):
        close(found, wanted)


@pytest.mark.parametrize("largest", [6, 400, 40_000])
@pytest.mark.parametrize("hidden", [90, 301])
def test_a_rounded_gradient_is_unbiased(largest, hidden):
    (sparse, dense), factors = batches(131, 70, 0.5, largest), noise(131, hidden)
    factors[:, 0] = 6  # sums as large as they can be
    total = torch.zeros(70, hidden)
    for key in range(400):
        gradient = Outer(sparse, factors, noise=key << 40)
        update(total, torch.zeros(1, 70, hidden), gradient, Step(1 / 400, 0.0))
    close(total[:, 0], dense.values.T @ factors[:, 0], 1e-3)
    close(total[:, 1:], dense.values.T @ factors[:, 1:], 2e-3)


@given(SIDES, SIDES, st.sampled_from([1, 36, 128, 161]), st.sampled_from([2, 256]), st.data())
def test_nearest_centres_are_exact(count, words, width, levels, drawn):
    rng, few = np.random.default_rng(count), drawn.draw(st.integers(1, words))
    points, centres = (
        rng.integers(levels, size=(n, width), dtype=np.uint8) for n in (count, words)
    )
    wanted = cdist(points, centres, "sqeuclidean").argsort(1, kind="stable")[:, :few].tolist()
    for search in (distances.nearest, distances.plain_nearest):
        assert search(torch.tensor(points), torch.tensor(centres), few).tolist() == wanted


@pytest.mark.parametrize("count", [2, 33, 400])
@pytest.mark.parametrize("tuned", [True, False])
def test_distance_counts_equal_scipy(count, tuned):
    points = (255 * np.random.default_rng(0).random((count, 128)) ** 4).astype(np.uint8)
    units = points / np.linalg.norm(points, axis=1, keepdims=True)
    wanted = np.histogram(pdist(units), 1000, (0.7, 1.3))[0]
    histogram = distances.distance_histogram if tuned else distances.plain_distance_histogram
    found = histogram(torch.tensor(points), 0.7, 1.3, 1000).numpy()
    assert wanted.sum() and np.abs(found.cumsum() - wanted.cumsum()).max() <= count / 100


def test_dense_product_without_tuning_is_exact(switch_to):
    switch_to("plain")
    left, right = noise(700, 200), noise(200, 130)
    assert torch.equal(matmul(left, right, rough=True), left @ right)


@pytest.mark.parametrize("root", [True, False])
def test_dense_sift(root, switch_to):
    picture = data.astronaut()[::3, ::4].copy()
    picture[:50] = 90 + picture[:50] // 32  # some patches are too flat to describe
    settings = DenseSift(root=root, colour=True)
    tuned = settings.describe(picture).descriptors.astype(int)
    switch_to("plain")
    apart = abs(settings.describe(picture).descriptors - tuned)
    assert 0.5 < tuned[:, :128].any(1).mean() < 0.95
    assert apart.max() <= 1 and apart.mean() < 1e-3


def test_pca_sift_patches(switch_to):
    picture, settings = data.camera()[::3, ::4].copy(), PcaSift()
    tuned = settings.patches(picture).descriptors
    switch_to("plain")
    assert len(tuned) > 50
    np.testing.assert_allclose(settings.patches(picture).descriptors, tuned, atol=1e-5)


@pytest.mark.skipif(not AVX512, reason="this run already takes the narrow kernels")
@pytest.mark.parametrize(
    ("cpu", "tests"),
    [
        (
            {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2"},
            "sparse_b or binary or fused or unbiased or are_exact",
        ),
        ({"NUMBA_CPU_NAME": "generic"}, "binary or are_exact"),
    ],
    ids=["avx2", "generic"],
)
@pytest.mark.slow
def test_the_kernels_of_a_cpu_without_avx512(cpu, tests):
    done = subprocess.run(
        [sys.executable, "-m", "pytest", __file__, "-k", tests],
        env=os.environ | cpu | {"ATEN_CPU_CAPABILITY": "avx2"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
