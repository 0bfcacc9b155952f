"""Choosing a device, and training on a real GPU."""

import warnings

import numpy as np
import pytest
import torch

import rsmdist
from rsmdist.kernels import devices, gpu
from rsmdist.kernels.fusing import fusing
from rsmdist.kernels.rows import to_rows
from rsmdist.models.contrastive import Pretrainer
from rsmdist.models.finetuning import Finetuner
from rsmdist.models.kinds import KINDS
from rsmdist.models.settings import recipe_named
from rsmdist.models.stacking import train
from tests.samples import picture, topic_counts

CUDA = torch.device("cuda", 0)
HARMONIUMS = [n for n, k in KINDS.items() if k.learner.uses_gpu and k.hidden and not k.upper]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("name", ["mps", "meta", "xpu", "hpu", "cuda:99", "cuda:256", "gpu"])
def test_a_device_that_cannot_train_is_refused(name):
    with pytest.raises(rsmdist.InputError, match=f"CUDA GPU, not '{name}'"):
        rsmdist.RSM(4, device=name).fit(topic_counts()[0])


@pytest.fixture
def unchecked(monkeypatch, tmp_path):
    """A GPU at its first use, with a check that the test supplies."""
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(devices, "_faults", {})
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Test card")
    monkeypatch.setattr(gpu.check.Check, "__init__", lambda *_: None)
    return lambda check: monkeypatch.setattr(gpu.check.Check, "training", check)


def failing(error):
    def check(_):
        raise error

    return check


def test_a_check_that_passes_is_not_repeated(unchecked):
    calls = []
    unchecked(lambda _: calls.append(1))
    for _ in range(2):  # processes
        assert devices.trusted(CUDA, "training") and not devices.faults(CUDA)
        devices._faults.clear()
    assert calls == [1]


@pytest.mark.parametrize(
    ("error", "lasting"),
    [(ArithmeticError("Its bias differs."), True), (OSError("No gcc."), False)],
)
def test_a_failed_check_is_told_and_a_wrong_result_is_remembered(unchecked, error, lasting):
    unchecked(failing(error))
    with pytest.warns(RuntimeWarning, match=f"Test card, training runs in its .* plain .*{error}"):
        assert not devices.trusted(CUDA, "training")
    assert str(error) in devices.faults(CUDA)[0]
    devices._faults.clear()
    unchecked(lambda _: None)
    with warnings.catch_warnings(action="ignore"):
        assert devices.trusted(CUDA, "training") != lasting


def test_the_switch_turns_the_tuned_step_off(unchecked, switch_to):
    unchecked(failing(AssertionError()))
    switch_to("plain")
    assert not devices.trusted(CUDA, "training") and not devices.faults(CUDA)


@needs_gpu
@pytest.mark.parametrize("subject", ["training", "word assignment", "dense SIFT"])
def test_a_gpu_passes_its_checks(subject):
    assert devices.trusted(CUDA, subject), devices.faults(CUDA)


@needs_gpu
@pytest.mark.parametrize("kernels", ["tuned", "plain"])
@pytest.mark.parametrize("recipe", ["fast", "thesis"])
def test_a_gpu_classifies_as_well_as_a_cpu(recipe, kernels, switch_to):
    switch_to(kernels)
    rows, unseen = topic_counts(2000), topic_counts(2000, seed=1)
    settings = {"epochs": 60, "finetune_epochs": 60, "rbm_hidden": (16,), "rbm_epochs": 60}
    on_cpu, on_gpu = (
        rsmdist.RSMClassifier(32, device=name, recipe=recipe, **settings).fit(*rows).score(*unseen)
        for name in ("cpu", "cuda")
    )
    assert abs(on_cpu - on_gpu) < 0.03


def pretrainer(device, kind="rsm", **changes):
    own = KINDS[kind]
    settings = recipe_named("fast", 3000).first.but(hidden=32, units=own.hidden, **changes)
    counts = topic_counts(3000)[0].toarray()
    if kind == "up-lsi":
        counts = counts.clip(max=1) * (np.arange(60) % 2)  # at most one level for each word
    wings = [(name, 60 // len(own.wings)) for name in own.wings]
    return Pretrainer(to_rows(counts, torch.device(device)), wings, settings, 0)


@needs_gpu
@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        *((name, {}) for name in HARMONIUMS),
        ("rsm", {"persistent": True, "cd_steps": 2, "sparsity_cost": 0.1, "momentum_epochs": 5}),
    ],
)
def test_a_gpu_pretrains_as_well_as_a_cpu(kind, changes):
    on_cpu, on_gpu = (train(pretrainer(d, kind, **changes), 50).losses for d in ("cpu", "cuda"))
    assert abs(on_cpu[-1] - on_gpu[-1]) < 0.2 * abs(on_cpu[0] - on_cpu[-1])


@needs_gpu
@pytest.mark.parametrize("phase", ["pre-training", "fine-tuning"])
def test_replayed_training_continues_from_a_checkpoint_as_if_it_had_not_stopped(phase):
    def make():
        own = pretrainer("cuda")
        settings = recipe_named("fast", 3000).softmax.but(output_epochs=2)
        tuner = Finetuner([own.model.layer], own.rows, topic_counts(3000)[1], 3, settings, 0)
        return own if phase == "pre-training" else tuner

    whole, resumed = train(make(), 8), make()
    resumed.restore(train(make(), 5).state())
    np.testing.assert_equal(train(resumed, 8).state(), whole.state())
    steps = whole.steps if phase == "pre-training" else whole.whole.steps
    assert len(steps.runs.captured) == 2 and all(steps.runs.captured.values())


@needs_gpu
@pytest.mark.parametrize("kind", HARMONIUMS)
def test_the_profiler_sees_at_most_25_launches_in_a_step(kind):
    own, index = train(pretrainer("cuda", kind), 1), torch.arange(128, device=CUDA)
    pace, activities = torch.ones(4, device=CUDA), [torch.profiler.ProfilerActivity.CUDA]
    with fusing(own.generator, CUDA):
        torch.cuda.synchronize()
        with torch.profiler.profile(activities=activities) as profile:
            own.step(own.rows.take(index), index, pace)
            torch.cuda.synchronize()
    names = [event.name for event in profile.events() if event.device_type.name == "CUDA"]
    assert "_update" in names and len(names) <= 25, names


@needs_gpu
def test_a_gpu_counts_nearly_the_words_of_a_cpu():
    pictures = [picture("ellipse", seed, 128) for seed in range(6)]
    words = rsmdist.VisualWords(16, kind="dense-sift", device="cuda").fit(pictures)
    on_gpu, on_cpu = (words.set_params(device=d).transform(pictures) for d in ("cuda", "cpu"))
    assert abs(on_gpu - on_cpu).sum() < 0.01 * on_cpu.sum()


@needs_gpu
def test_a_gpu_learns_as_good_a_codebook():
    points = np.random.default_rng(0).integers(256, size=(20_000, 32), dtype=np.uint8)
    cpu, gpu = (rsmdist.Codebook(64, device=d).fit(points).score(points) for d in ("cpu", "cuda"))
    assert gpu == pytest.approx(cpu, rel=0.01)
