"""Sculley's mini-batch k-means (section 2.2), on any device."""

import math

import numpy as np
import torch
from torch import Generator, Tensor

from rsmdist.errors import InputError
from rsmdist.features.settings import Clustering
from rsmdist.kernels.dense import matmul
from rsmdist.kernels.distances import nearest
from rsmdist.kernels.generators import generator_for, generator_state, restore_generator
from rsmdist.kernels.threads import own_threads
from rsmdist.records import Record

ROUNDS = 20  # starved centres are reseeded, and a checkpoint may be taken, between rounds
STARVED = 0.05  # of the mean count
PASSES = 4  # over the sample, by default
ROUNDABLE = 100  # the variance of a dimension from which whole-number centres lose nothing


class KMeans:
    @own_threads()
    def __init__(
        self, sample: np.ndarray, settings: Clustering, seed: int, device: torch.device
    ) -> None:
        if len(sample) < settings.words:
            raise InputError(
                f"{settings.words:,} words need at least as many descriptors, but there are "
                f"{len(sample):,}. Ask for fewer words."
            )
        self.settings, self.generator = settings, generator_for(seed, "codebook", device)
        shuffling = generator_for(seed, "sample", torch.device("cpu"))
        order = torch.randperm(len(sample), generator=shuffling)
        chosen = order[: max(settings.sample, settings.words)].numpy()
        self.points = torch.from_numpy(sample.take(chosen, 0)).to(device)
        self.batch_size = min(len(chosen), settings.batch_size or max(1024, 4 * settings.words))
        iterations = settings.iterations or max(3 * ROUNDS, PASSES * len(chosen) // self.batch_size)
        self.epochs = min(ROUNDS, iterations)
        self.iterations = math.ceil(iterations / self.epochs)  # in each round
        first = self.points[: 10 * settings.words].float()
        variance = float(first.var(0, correction=0).mean())
        self.whole = sample.dtype == np.uint8 and variance >= ROUNDABLE
        plus = settings.seeding == "k-means++"
        seeds = _plus_plus(first, settings.words, self.generator) if plus else first
        self.centres = seeds[: settings.words].clone()
        self.counts = self.centres.new_zeros(settings.words)
        self.epochs_done = 0

    def result(self) -> Tensor:
        """The centres: bytes, if the descriptors allow it, for the exact integer search."""
        return self.centres.round().to(torch.uint8) if self.whole else self.centres

    @own_threads()
    def epoch(self) -> None:
        batches = len(self.points) // self.batch_size
        first = self.epochs_done * self.iterations
        for step in range(first, first + self.iterations):
            batch = self.points[step % batches * self.batch_size :][: self.batch_size]
            words, ones = nearest(batch, self.result())[:, 0], self.counts.new_ones(len(batch))
            sums = torch.zeros_like(self.centres).index_add_(0, words, batch.float())
            hits = torch.zeros_like(self.counts).index_add_(0, words, ones)
            self.counts += hits  # each point moves its centre by 1 / the count so far
            pull = sums.addcmul_(self.centres, hits[:, None], value=-1)
            self.centres += pull.div_(self.counts.clamp(min=1e-9)[:, None])
        self.epochs_done += 1
        if self.epochs_done <= 0.6 * self.epochs:
            starved = self.counts < STARVED * self.counts.mean()
            picks = torch.randint(
                len(self.points), starved.shape, device=starved.device, generator=self.generator
            )
            self.centres = torch.where(starved[:, None], self.points[picks].float(), self.centres)
            self.counts = torch.where(starved, STARVED * self.counts.mean(), self.counts)
        if self.settings.forgetting:  # less and less, so that the last rounds average out the noise
            self.counts *= (self.epochs_done / self.epochs) ** 2

    def state(self) -> Record:
        arrays = {"centres": self.centres.cpu().numpy(), "counts": self.counts.cpu().numpy()}
        return arrays | {"epochs_done": self.epochs_done} | generator_state(self.generator)

    def restore(self, state: Record) -> None:
        self.centres = torch.tensor(state["centres"], device=self.points.device)
        self.counts = torch.tensor(state["counts"], device=self.points.device)
        self.epochs_done = state["epochs_done"]
        restore_generator(self.generator, state, self.epochs_done)


def _plus_plus(points: Tensor, words: int, generator: Generator) -> Tensor:
    """Each seed is drawn in proportion to its squared distance from the seeds so far."""
    centred = points - points.mean(0)
    norms, seeds = centred.square().sum(1), []
    distances = torch.full_like(norms, 1e30)
    for _ in range(words):
        waits = torch.empty_like(norms).exponential_(generator=generator)
        seed = (distances / waits).argmax()[None]
        fresh = norms + norms[seed] - 2 * matmul(centred, centred[seed].T)[:, 0]
        distances = torch.minimum(distances, fresh.clamp(min=0))
        seeds.append(seed)
    return points[torch.cat(seeds)]
