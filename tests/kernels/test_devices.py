"""The GPU path. On the meta device, any wait for a value or data-dependent shape raises."""

import numpy as np
import pytest
import torch

import rsmdist
from rsmdist.kernels import distances
from rsmdist.kernels.random import multinomial
from rsmdist.kernels.rows import to_rows
from rsmdist.models.backprop import backpropagate
from rsmdist.models.contrastive import cd_gradients, initial_model
from rsmdist.models.kinds import KINDS
from rsmdist.models.layer import lay_out
from rsmdist.models.optimizer import Optimizer
from rsmdist.models.settings import recipe_named
from rsmdist.models.targets import SigmoidTargets
from tests.samples import topic_counts

META = torch.device("meta")
# PyTorch has no shape rule for this elementwise sampler.
torch.library.register_fake("aten::binomial", lambda count, prob, generator=None: count + prob)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("recipe", ["fast", "thesis"])
@pytest.mark.parametrize(
    "kind", [n for n, k in KINDS.items() if k.learner.pretrained and k.hidden and not k.upper]
)
def test_a_training_step_never_waits_for_the_device(kind, recipe):
    wings, units, defaults = KINDS[kind].wings, KINDS[kind].hidden, recipe_named(recipe, 300)
    settings = defaults.first.but(hidden=8, units=units, sparsity_cost=0.1)
    layout = lay_out([(name, 60 // len(wings)) for name in wings])
    means, sizes = torch.empty(len(wings), 60, device=META), torch.empty(len(wings), device=META)
    model, index = (
        initial_model(layout, means, sizes, settings, None),
        torch.arange(32, device=META),
    )
    batch = to_rows(topic_counts()[0], META).take(index)
    gradients = cd_gradients(model, batch, settings, None, torch.empty(32, 8, device=META))
    Optimizer(model.parameters(), settings, 30.0).ascend(gradients, 1e-3, 0.9)
    targets = SigmoidTargets(torch.empty(300, 8, device=META), 0.1)
    _, (tuning,) = backpropagate(
        [model.layer], batch, lambda x: targets.loss(x, index), defaults.sigmoid, None
    )
    assert gradients["weights"].dense().shape == tuning["weights"].dense().shape == (60, 8)


def test_features_never_wait_for_the_device():
    points = torch.empty(100, 128, dtype=torch.uint8, device=META)
    assert distances.nearest(points, points[:7], 3).shape == (100, 3)
    assert distances.distance_histogram(points, 0.7, 1.3, 50).shape == (50,)


@pytest.mark.parametrize("name", ["mps", "meta", "xpu", "hpu", "cuda:99", "cuda:256", "gpu"])
def test_a_device_that_cannot_train_is_refused(name):
    with pytest.raises(rsmdist.InputError, match=f"CUDA GPU, not '{name}'"):
        rsmdist.RSM(4, device=name).fit(topic_counts()[0])


@needs_gpu
def test_the_gpu_sampler_keeps_lengths():
    lengths = torch.tensor([0.0, 1, 77, 50_000], device="cuda")
    counts = multinomial(torch.randn(4, 2000, device="cuda"), lengths, torch.Generator("cuda"))
    assert torch.equal(counts.sum(1), lengths)


@needs_gpu
@pytest.mark.parametrize("graphs", ["0", "1"])
def test_a_gpu_trains_as_well_as_a_cpu(graphs, monkeypatch):
    monkeypatch.setenv("RSMDIST_CUDA_GRAPHS", graphs)
    train, test = topic_counts(2000), topic_counts(2000, seed=1)
    cpu, gpu = (
        rsmdist.RSMClassifier(32, device=d).fit(*train).score(*test) for d in ("cpu", "cuda")
    )
    assert abs(cpu - gpu) < 0.02


@needs_gpu
def test_a_gpu_learns_as_good_a_codebook():
    points = np.random.default_rng(0).integers(256, size=(20_000, 32), dtype=np.uint8)
    cpu, gpu = (rsmdist.Codebook(64, device=d).fit(points).score(points) for d in ("cpu", "cuda"))
    assert gpu == pytest.approx(cpu, rel=0.01)
