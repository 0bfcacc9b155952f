"""Whole trials on a pretended GPU, whose tensors have a device and a shape but no values.

PyTorch then raises where devices mix. Triton's launches are checked for that and counted here.
"""

from collections import Counter

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from rsmdist.features.kmeans import KMeans
from rsmdist.features.settings import Clustering
from rsmdist.kernels import devices, generators, gpu
from rsmdist.kernels.fusing import fused, fusing
from rsmdist.kernels.rows import to_rows
from rsmdist.models.contrastive import Pretrainer
from rsmdist.models.kinds import KINDS
from rsmdist.models.settings import recipe_named
from rsmdist.models.stacking import train
from rsmdist.work.workshop import Workshop
from tests.samples import counts_folder, topic_counts
from tests.sweep.by_hand import ByHand, plan_of

CUDA = torch.device("cuda", 0)
NETWORKS = [name for name, kind in KINDS.items() if kind.learner.uses_gpu]
pytestmark = [
    pytest.mark.skipif(torch.cuda.is_available(), reason="a real GPU has tests of its own"),
    pytest.mark.filterwarnings("ignore:Accessing the data pointer"),
]


def indexed(tensor, index):
    parts = index if isinstance(index, tuple) else (index,)
    tensors = [part for part in parts if torch.is_tensor(part)]
    assert all(part.device == tensor.device for part in tensors)
    blank = tuple(
        part.new_empty(part.shape, device="cpu") if torch.is_tensor(part) else part
        for part in parts
    )
    found = torch.empty_strided(tensor.shape, tensor.stride())[blank]
    if tensors:
        return torch.ops.aten.clone(tensor.new_empty(found.shape))  # a launch
    return torch.ops.aten.as_strided(tensor, found.shape, found.stride())


# A build without CUDA refuses these methods before they reach the fake tensors.
GUARDED = {
    "__getitem__": indexed,
    "__setitem__": lambda own, index, value: indexed(own, index).add_(value),
    "contiguous": lambda own: (
        own if own.is_contiguous() else own.clone(memory_format=torch.contiguous_format)
    ),
    "copy_": torch.ops.aten.copy_,
}


class Answers(TorchFunctionMode):
    """Stands in for what only a real GPU could give: values, and a generator."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        if name in ("__float__", "__bool__", "item", "numpy") and hasattr(args[0], "fake_mode"):
            assert not fused(), "a training step waits for the device"
            if name == "numpy":
                assert args[0].is_cpu
                return np.ones(args[0].shape, str(args[0].dtype).removeprefix("torch."))
            return True if name == "__bool__" else 1.0
        if name in GUARDED and args[0].is_cuda:
            return GUARDED[name](*args, **kwargs)
        if name == "bincount":
            return args[0].new_empty(kwargs["minlength"])
        if name in ("binomial", "exponential_"):  # PyTorch has no shape rule for these draws
            return args[0].clone()
        if isinstance(kwargs.get("generator"), FakeGenerator):
            place = args[0].device if torch.is_tensor(args[0]) else kwargs.get("device", "cpu")
            assert torch.device(place).type == kwargs["generator"].device.type
        return function(*args, **kwargs)


class FakeGenerator(torch.Generator):
    def __new__(cls, device):
        return super().__new__(cls)

    def __init__(self, device):
        self.pretended = device

    device = property(lambda self: self.pretended)


class Launches(TorchDispatchMode):
    def __init__(self, counts):
        super().__init__()
        self.counts = counts

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name = operation.__name__
        if operation.namespace == "aten" and not operation.is_view and "empty" not in name:
            self.counts[name] += 1
        return operation(*args, **(kwargs or {}))


@pytest.fixture
def launches(monkeypatch):
    """A pretended GPU that passes its checks, and the count of each Triton kernel's launches."""
    counts = Counter()

    def run(kernel, *args, **_):
        assert {own.device for own in args if torch.is_tensor(own)} == {CUDA}
        counts[kernel.__name__] += 1

    monkeypatch.setattr(type(gpu.rows._take), "run", run)
    monkeypatch.setattr(gpu.graphs, "Graphs", lambda _: lambda own, *inputs: own(*inputs))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (8, 0))
    monkeypatch.setattr(torch.cuda, "device_of", lambda _: torch.no_grad())
    monkeypatch.setattr(generators, "Generator", FakeGenerator)
    monkeypatch.setattr(devices, "_faults", {(0, "training"): "", (0, "word assignment"): ""})
    with FakeTensorMode(allow_non_fake_inputs=True), Answers():
        yield counts


@pytest.mark.slow
@pytest.mark.parametrize("kernels", ["tuned", "plain"])
@pytest.mark.parametrize("kind", NETWORKS)
def test_a_whole_trial_stays_on_its_device(kind, kernels, launches, switch_to, tmp_path):
    switch_to(kernels)
    data = {"format": "counts", "path": str(counts_folder(tmp_path / "counts", 60, words=20))}
    model = {"kind": kind, "hidden": 6, "epochs": 1, "rbm_epochs": 1}
    if not KINDS[kind].upper:
        del model["rbm_epochs"]
    if kind == "dual-rsm":
        model["wings"] = [{"source": "words"}] * 2
    plan = plan_of(
        {"name": "fake", "data": data, "model": model, "finetune": {"epochs": 1}}, tmp_path
    )
    hand, (point,) = ByHand(plan), plan.points(plan.spaces[0])
    hand.shop = Workshop(hand.store, hand.counts, CUDA, lambda: None)
    list(hand.make([point.scores]))
    assert "test_accuracy" in hand.store.read(point.scores.name)["metrics"]
    assert bool(launches["_update"]) == (kernels == "tuned")


def test_mixed_devices_would_be_noticed(launches):
    with pytest.raises(RuntimeError, match="device"):
        torch.ones(3, device=CUDA) + torch.ones(3)
    with pytest.raises(AssertionError):
        gpu.products.product(torch.ones(3, 3, device=CUDA), torch.ones(3, 3))


def test_a_codebook_stays_on_its_device(launches):
    points = np.random.default_rng(0).integers(256, size=(300, 16), dtype=np.uint8)
    trainer = KMeans(points, Clustering(words=8, iterations=3, seeding="k-means++"), 0, CUDA)
    assert train(trainer, trainer.epochs).result().device == CUDA
    assert launches["_nearest"] == 3


@pytest.mark.parametrize("recipe", ["fast", "thesis"])
@pytest.mark.parametrize("kind", [name for name in NETWORKS if KINDS[name].hidden])
def test_a_step_has_at_most_25_launches(kind, recipe, launches):
    own = KINDS[kind]
    settings = recipe_named(recipe, 300).first.but(hidden=8, units=own.hidden)
    wings = [(name, 60 // len(own.wings)) for name in own.wings]
    trainer = Pretrainer(to_rows(topic_counts()[0], CUDA), wings, settings, 0)
    index, pace = torch.arange(32, device=CUDA), torch.ones(4, device=CUDA)
    with fusing(trainer.generator, CUDA), Launches(launches):
        trainer.step(trainer.rows.take(index), index, pace)
    assert launches["_update"] == 1 and launches.total() <= 25, launches
