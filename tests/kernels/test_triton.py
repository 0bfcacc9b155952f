"""The Triton kernels against their plain forms: on a GPU, or else in Triton's interpreter."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from scipy import stats

from rsmdist.kernels import gpu, steps
from rsmdist.kernels.distances import plain_nearest
from rsmdist.kernels.fusing import fusing
from rsmdist.kernels.random import multinomial
from rsmdist.kernels.rows import DeviceRows
from rsmdist.models.contrastive import Pretrainer
from rsmdist.models.finetuning import Finetuner
from rsmdist.models.kinds import KINDS
from rsmdist.models.settings import recipe_named
from rsmdist.models.stacking import train
from tests.kernels.gpu_cases import CASES
from tests.samples import topic_counts

REAL = torch.cuda.is_available()
DEVICE = torch.device("cuda:0" if REAL else "cpu")
# Rows, words and hidden units. No side is a multiple of a tile.
SHAPES = [(5, 70, 19), *([(1, 1, 1), (131, 2077, 50), (300, 20_001, 1030)] if REAL else [])]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize(("name", "options"), CASES, ids=str)
def test_a_kernel_equals_its_plain_form(name, options, shape):
    getattr(gpu.check.Check(DEVICE, *shape), name)(**options)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("batches", (2, 2500, 1)),
        ("dropout", (2, 2500, 1)),
        ("upward", (2, 1300, 3)),
        ("downward", (131, 70, 140)),
        ("sampler", (2, 4200, 1)),
        ("update", (131, 140, 131)),
        ("nearest", (131, 300, 1)),
    ],
)
def test_a_kernel_spans_several_tiles(name, shape):
    getattr(gpu.check.Check(DEVICE, *shape), name)()


@pytest.mark.parametrize(
    ("module", "function", "name"),
    [("products", "product", "downward"), ("random", "multinomial", "sampler")],
)
def test_the_check_notices_a_wrong_kernel(module, function, name, monkeypatch):
    right = getattr(getattr(gpu, module), function)
    monkeypatch.setattr(getattr(gpu, module), function, lambda *own: right(*own).roll(1, 1))
    with pytest.raises(ArithmeticError):
        getattr(gpu.check.Check(DEVICE, 3, 70, 19), name)()


def draw(logits, lengths, times=1):
    generator = torch.Generator(DEVICE).manual_seed(0)
    with fusing(generator, DEVICE):
        inputs = logits.to(DEVICE), torch.tensor(lengths, device=DEVICE)
        return torch.stack([multinomial(*inputs, generator) for _ in range(times)]).cpu()


def test_drawn_words_follow_the_softmax_and_differ_between_rows_and_launches():
    logits, length = torch.linspace(-2, 2, 37).repeat(2, 1), 1e6 if REAL else 4000.0
    counts = draw(logits, [length] * 2, times=2).flatten(0, 1).double()
    for own in counts:
        assert stats.chisquare(own, length * logits[0].double().softmax(0)).pvalue > 1e-3
    assert len(counts.unique(dim=0)) == 4


def test_an_impossible_word_is_never_drawn_and_a_diverged_model_stays_in_bounds():
    logits = torch.tensor([[-torch.inf, 0, -200, 0, -torch.inf], [torch.nan] * 5, [0.0] * 5])
    with np.errstate(all="ignore"):
        (counts,) = draw(logits, [900.0, 7.0, 0.0])
    assert counts[0, [0, 2, 4]].sum() == 0
    assert counts.sum(1).tolist() == [900, 7, 0]


def test_the_nearest_centres_of_measurements():
    points, centres = (
        1000 + torch.randn(70, 36, generator=torch.Generator().manual_seed(0))
    ).split(50)
    found = gpu.distances.nearest(points.to(DEVICE), centres.to(DEVICE), 3)
    assert torch.equal(found.cpu(), plain_nearest(points, centres, 3))


@pytest.mark.parametrize("kind", ["rsm", "dual-rsm"])
def test_fused_epochs_follow_the_plain_ones(kind, monkeypatch):
    """Without dropout, fine-tuning draws nothing but the order of the rows."""
    counts, labels = topic_counts(21)
    wings = [(name, 60 // len(KINDS[kind].wings)) for name in KINDS[kind].wings]
    rows, recipe = (
        DeviceRows(sp.csr_array(counts, dtype=np.float32), DEVICE),
        recipe_named("fast", 21),
    )
    tuning = recipe.softmax.but(
        batch_size=8, output_epochs=0, input_dropout=0.0, hidden_dropout=0.0
    )
    layer = Pretrainer(rows, wings, recipe.first.but(hidden=5), 0).model.layer
    if not REAL:
        monkeypatch.setattr(gpu.graphs, "Graphs", lambda _: lambda own, *inputs: own(*inputs))
    monkeypatch.setattr(steps, "RUN", 2)
    moves = []
    for fused in (False, True):
        monkeypatch.setattr(steps, "trusted", lambda *_, fused=fused: fused)
        tuner = train(Finetuner([layer], rows, labels, 3, tuning, 0), 1)
        moves.append(
            [tuner.network.layers[0].weights - layer.weights, tuner.network.layers[1].weights]
        )
    for plain, tuned in zip(*moves, strict=True):
        assert 0 < (plain - tuned).norm() < 0.1 * plain.norm()


@pytest.mark.slow
@pytest.mark.parametrize("capability", ["80", "90"])
def test_every_kernel_compiles(capability, tmp_path):
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    command = sys.executable, "-m", "tests.kernels.compiling", capability
    built = [
        line.split()
        for line in subprocess.check_output(command, env=environment, text=True).splitlines()
    ]
    sources = "".join(file.read_text() for file in Path(gpu.__file__).parent.glob("*.py"))
    assert len({name for name, *_ in built}) == sources.count("@triton.jit(")
    assert all(
        int(size) and int(shared) <= 99 * 1024 for _, size, shared in built
    )  # an L4 has 99 kB
