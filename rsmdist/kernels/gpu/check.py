"""Each tuned form on a device, beside its plain form on the CPU. A difference raises."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import scipy.sparse as sp
import torch
import triton
from torch import Tensor

from rsmdist.kernels import gpu
from rsmdist.kernels.batch import DenseBatch
from rsmdist.kernels.dense import affine
from rsmdist.kernels.devices import Subject
from rsmdist.kernels.distances import plain_nearest
from rsmdist.kernels.fusing import fusing
from rsmdist.kernels.gradients import Contrast, Slope
from rsmdist.kernels.hidden import Baseline, Inputs, binomial_response
from rsmdist.kernels.losses import softmax_loss
from rsmdist.kernels.random import multinomial
from rsmdist.kernels.rows import DeviceRows
from rsmdist.kernels.update import Learning, Step, plain_update, update

TOLERANCE = 0.02  # of a result's norm; bfloat16 costs about a tenth of that
DEVIATIONS = 6  # by which a sampler may stray


def verdict(device: torch.device, subject: Subject) -> str:
    """What differs, if anything. It is kept beside Triton's kernels, by all that could change it."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    facts = subject, torch.cuda.get_device_name(device), torch.__version__, triton.__version__
    digest = hashlib.sha256(b"".join([repr(facts).encode(), *map(Path.read_bytes, sources)]))
    file = Path(triton.knobs.cache.dir, f"rsmdist-{digest.hexdigest()[:32]}.json")
    with suppress(OSError, ValueError):
        return json.loads(file.read_bytes())
    check, fault = Check(device), ""
    try:
        {"training": check.training, "word assignment": check.nearest, "dense SIFT": check.sift}[
            subject
        ]()
    except ArithmeticError as error:
        fault = str(error)
    with suppress(OSError):
        file.write_text(json.dumps(fault))
    return fault


class Check:
    """On made-up counts of this shape. The default one compiles what a default RSM needs."""

    def __init__(
        self, device: torch.device, rows: int = 100, words: int = 336, hidden: int = 80
    ) -> None:
        self.device, self.rows, self.words, self.hidden = device, rows, words, hidden
        self.generator, self.rng = torch.Generator(device).manual_seed(0), np.random.default_rng(0)

    def training(self) -> None:
        for part in (
            self.batches,
            self.dropout,
            self.loss,
            self.upward,
            self.downward,
            self.sampler,
            self.update,
            self.replay,
        ):
            part()

    def batches(self) -> None:
        counts, order = self._counts(), self.rng.permutation(self.rows)
        rows = DeviceRows(sp.csr_array(counts.numpy()), self.device)
        with fusing(self.generator, self.device):
            batch = rows.take(torch.tensor(order, device=self.device))
        _compare("batch", batch.dense(), counts[order], 0)
        _compare("lengths", batch.row_sums(slice(0, self.words)), counts[order].sum(1), 0)

    def dropout(self, rate: float = 0.25) -> None:
        values = self._counts() + 1
        with fusing(self.generator, self.device):
            batch = DenseBatch(*self._moved(values)).dropout(rate, self.generator)
        kept, found = (batch.dense() > 0).float().cpu(), batch.dense().cpu()
        _compare("kept values", found, kept * values / (1 - rate), 1e-6)
        _compare("kept lengths", batch.row_sums(slice(0, self.words)), found.sum(1), 1e-5)
        chances = torch.full_like(values, 1 - rate)
        _compare_draws("kept cells", kept, chances, chances * rate)

    def loss(self, smoothing: float = 0.3) -> None:
        logits = 5 * self._noise(self.rows, self.hidden)
        labels = torch.tensor(self.rng.integers(self.hidden, size=self.rows))
        with fusing(self.generator, self.device):
            loss, deltas = softmax_loss(logits.to(self.device), labels.to(self.device), smoothing)
        wanted = softmax_loss(logits, labels, smoothing)
        _compare("losses", loss + 1, wanted[0] + 1, 1e-4)
        _compare("output gradients", deltas + 1, wanted[1] + 1, 1e-5)

    def upward(self, levels: int = 1, wings: int = 1) -> None:
        """`wings` are those that are centred."""
        counts, weights = self._counts(), self._noise(self.words, self.hidden) / self.words**0.5
        unit, bias, sizes = (
            self._noise(self.rows),
            self._noise(self.hidden),
            self._noise(self.rows, wings),
        )
        shift = self._noise(wings, self.hidden) if wings else None
        wanted = counts @ weights + Baseline(unit, bias, sizes, shift).dense
        counts, weights, *terms = self._moved(counts, weights, unit, bias, sizes, shift)
        inputs = Inputs(DenseBatch(counts), weights, Baseline(*terms))
        with fusing(self.generator, self.device):
            _compare("inputs", inputs.dense(), wanted)
            means, states = binomial_response(inputs, levels, self.generator)
        _compare("hidden means", means, levels * (chances := wanted.sigmoid()))
        deviations = (levels * chances * (1 - chances)).clamp(min=0.05)
        _compare_draws("hidden states", states, levels * chances, deviations)

    def downward(self, offset: float = 0.25) -> None:
        states, bias = (self._noise(self.rows, self.hidden) > 0).float(), self._noise(self.words)
        wanted = (states - offset) @ (weights := self._noise(self.words, self.hidden)).T + bias
        states, weights, bias = self._moved(states, weights, bias)
        with fusing(self.generator, self.device):
            _compare("visible inputs", affine(states, offset, weights.T, bias), wanted)

    def sampler(self, longest: int = 3000) -> None:
        logits, lengths = self._noise(self.rows, self.words), torch.linspace(longest, 0, self.rows)
        with fusing(self.generator, self.device):
            counts = multinomial(
                logits.to(self.device), lengths.round_().to(self.device), self.generator
            )
        _compare("drawn lengths", counts.sum(1), lengths, 0)
        means = lengths[:, None] * logits.softmax(1)
        _compare_draws("drawn words", counts, means, means.clamp(min=0.5))

    def update(self, kind: str = "contrast", adam: bool = True, wings: int = 1) -> None:
        """`kind` is `slope`, `contrast`, or `thesis` for a contrast without the unit."""
        shapes = {"weights": (self.words, self.hidden), "bias": (self.hidden,)}
        shapes |= {} if kind == "slope" else {"visible_bias": (self.words,)}
        rows = [self._counts(), self._counts(), *self._noise(2, self.rows, self.hidden).sigmoid()]
        terms = (
            self._noise(self.rows),
            self._noise(self.rows, wings),
            self._noise(wings, self.words),
        )

        def gradients(*tensors: Tensor) -> Slope | Contrast:
            data, fantasy, positive, negative, unit, sizes, offsets = tensors
            own = Slope(DenseBatch(data), positive, unit, sizes, offsets if wings else None)
            against = DenseBatch(fantasy), negative, 0.25, kind != "thesis"
            return own if kind == "slope" else Contrast(own, *against)

        plain, tuned = {}, {}
        for name, shape in shapes.items():
            rate, decay = 2.0 if name == "bias" else 0.5, 3.0 * (name == "weights")
            start = self._noise(*shape), 9 * self._noise(1 + adam, *shape).abs()
            plain[name] = Learning(*start, Step(rate, 0.9, 0.99 * adam, 1.5, decay))
            parameter, moments, pace = self._moved(*start, torch.tensor([rate, 0.9, 1.5]))
            tuned[name] = Learning(
                parameter, moments, Step(pace[0], pace[1], 0.99 * adam, pace[2], decay)
            )
        moved = self._moved(*rows, *terms)
        with fusing(self.generator, self.device):
            update(gradients(*moved), tuned)
        for name, gradient in gradients(*rows, *terms).parts().items():
            parameter, moments, step = plain[name]
            plain_update(parameter, moments, gradient, step)
            _compare(name, tuned[name].parameter, parameter)
            for found, wanted in zip(tuned[name].moments, moments, strict=True):
                _compare(f"moments of the {name}", found, wanted)

    def nearest(self, width: int = 128, levels: int = 256, count: int = 1) -> None:
        points, centres = (
            torch.tensor(self.rng.integers(levels, size=(size, width), dtype=np.uint8))
            for size in (self.rows, self.words)
        )
        found = gpu.distances.nearest(points.to(self.device), centres.to(self.device), count)
        _compare("nearest centres", found.float(), plain_nearest(points, centres, count).float(), 0)

    def sift(self, root: bool = True) -> None:
        from rsmdist.kernels.patches import Grid, dense_sift

        grey = self.rng.integers(256, size=(15, 34), dtype=np.uint8)
        grey[:, 12:] = 90  # too flat to describe
        tops, lefts, window = (
            np.arange(0, 3, 2),
            np.arange(0, 22, 3),
            self._noise(128).abs().numpy(),
        )
        grid, triangle = (
            Grid(tops, lefts, 4, window, 12.0, 0.2, 512.0, root),
            np.bartlett(9)[1:-1] / 4,
        )
        dense_sift(grey, triangle, grid, wanted := np.empty((16, 128), np.uint8), "cpu")
        found = gpu.patches.dense_sift(grey, triangle, grid, self.device)
        _compare("descriptors", torch.tensor(found).float(), torch.tensor(wanted).float())

    def replay(self) -> None:
        """Replays must draw what ordinary calls would, from inputs that change."""

        def draw(logits: Tensor) -> Tensor:
            with fusing(self.generator, self.device):
                return multinomial(logits, logits.new_full((self.rows,), 50), self.generator)

        graphs, start = gpu.graphs.Graphs(self.generator), self.generator.get_state()
        inputs = self._moved(*self._noise(4, self.rows, self.words))
        replayed = [graphs(draw, logits).cpu() for logits in inputs]
        self.generator.set_state(start)
        _compare("replayed draws", torch.cat(replayed), torch.cat([*map(draw, inputs)]).cpu(), 0)

    def _noise(self, *shape: int) -> Tensor:
        return torch.tensor(self.rng.standard_normal(shape, np.float32))

    def _counts(self) -> Tensor:
        return torch.tensor(self.rng.poisson(0.7, (self.rows, self.words)), dtype=torch.float32)

    def _moved(self, *tensors: Tensor | None) -> list:
        return [None if own is None else own.to(self.device, copy=True) for own in tensors]


def _compare(name: str, found: Tensor, wanted: Tensor, tolerance: float = TOLERANCE) -> None:
    error = float((found.cpu() - wanted).norm() / wanted.norm().clamp(min=1e-9))
    if not error <= tolerance:
        raise ArithmeticError(f"its {name} differ by {error:.1%}.")


def _compare_draws(name: str, found: Tensor, means: Tensor, variances: Tensor) -> None:
    """No row, column or cell may lean to one side, which `variances` bound from above."""
    errors = found.cpu() - means
    for scores in (
        *(errors.sum(d) / variances.sum(d).sqrt() for d in (0, 1)),
        errors / variances.sqrt() / 2,
    ):
        if not scores.abs().max() <= DEVIATIONS:
            raise ArithmeticError(f"its {name} have another distribution.")
