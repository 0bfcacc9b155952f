"""A plan's stages computed one by one in this process, without Ray."""

from functools import cache

import torch

from rsmdist.features.kmeans import KMeans
from rsmdist.features.sampling import Sampler
from rsmdist.features.visual import part_of
from rsmdist.models.stacking import train
from rsmdist.plan.grid import make_plan
from rsmdist.spec.file import load
from rsmdist.store.graph import origin_of
from rsmdist.store.shards import read_index
from rsmdist.store.stages import walk
from rsmdist.work import extraction
from rsmdist.work.scoring import score, train_model
from rsmdist.work.workshop import Workshop

CPU = torch.device("cpu")


def plan_of(sweep, workdir, *overrides):
    return make_plan(load(sweep, overrides), workdir)


class ByHand:
    """Each table is one shard, of all files and their mirror images."""

    def __init__(self, plan):
        self.corpus, self.store = plan.corpus, plan.store
        self.shop = Workshop(self.store, cache(self.counts), CPU, lambda: None)
        self.everything = self.corpus.select(self.corpus.parts._fields, mirror=True)[0]
        self.done = set()

    def make(self, roots):
        """Gives each stage as soon as it is computed."""
        for stage in walk(roots):
            if stage not in self.done:
                self.done.add(stage)
                getattr(self, f"_{stage.kind}", lambda _: None)(stage)
                yield stage

    def counts(self, matrix):
        if places := [self._inputs(table, rows)[1] for table, rows in matrix.counted]:
            return extraction.assemble(self.store, matrix.tables, places)
        return extraction.side_by_side(matrix.tables, self.corpus.given(matrix))

    def _inputs(self, table, rows):
        items = self.corpus.items(rows)
        digests, index = [item.digest for item in items], read_index(self.store, table)
        return digests, [index[digest] for digest in digests] if index else items

    def _labels(self, stage):
        labels = self.corpus.dataset.labels[self.corpus.chosen[stage]]
        self.store.write(stage.name, {"labels": labels})

    def _projection(self, stage):
        extraction.learn_projection(self.store, stage, self.corpus.items(stage.rows))

    def _descriptors(self, stage):
        extraction.extract(self.store, stage, self.corpus.items(self.everything), {})

    _tokens = _sentences = _descriptors

    def _encoder(self, stage):
        self.store.write(stage.name, self.corpus.encoders[stage.digest].read())

    def _embedding(self, stage):
        extraction.copy_vectors(self.store, [stage], *self._inputs(stage.origin, self.everything))

    def _samples(self, stage):
        inputs = self._inputs(stage.descriptors, stage.rows)
        extraction.sample(self.store, stage, *inputs, Sampler(stage.seed, 0.8, 100))

    def _codebook(self, stage):
        places = self._inputs(stage.samples, stage.samples.rows)[1]
        found = part_of(extraction.gather_sample(self.store, places), stage.columns)
        means = KMeans(found, stage.clustering, stage.seed, CPU)
        self.store.write(stage.name, {"centres": train(means, means.epochs).result().numpy()})

    def _words(self, stage):
        inputs = self._inputs(origin_of(stage), self.everything)
        extraction.count_images(self.store, [stage], *inputs)

    _distances = _words

    def _vocabulary(self, stage):
        extraction.learn_vocabulary(self.store, stage, self._inputs(stage.tokens, stage.rows)[1])

    def _terms(self, stage):
        inputs = self._inputs(origin_of(stage), self.everything)
        extraction.count_documents(self.store, [stage], *inputs)

    def _layer(self, stage):
        self.shop.pretrain(stage)

    def _model(self, stage):
        train_model(self.shop, stage)

    def _scores(self, stage):
        score(self.shop, stage)
