"""K-means actors on a real Ray."""

import pytest
import ray

from rsmdist.cluster.capacity import Capacity
from rsmdist.cluster.codebooks import learn_codebooks
from rsmdist.cluster.features import FeatureMaker
from rsmdist.cluster.resources import Node, live_nodes
from rsmdist.plan.schedule import Schedule
from rsmdist.store.graph import CodebookStage
from rsmdist.store.stages import of_kind
from tests.samples import picture_folder
from tests.sweep.by_hand import plan_of


@pytest.mark.usefixtures("local_ray")
def test_a_codebook_moves_to_a_core_when_the_last_gpu_leaves(tmp_path, monkeypatch):
    if ray.cluster_resources().get("GPU"):
        pytest.skip("the GPU must be gone")

    def after_a_glimpse_of_a_gpu(store, samples, _, advance):
        views = [[Node(1, 1, 0)]] * 2
        capacity = Capacity(None, True, lambda: views.pop() if views else live_nodes())
        learn_codebooks(store, samples, capacity, advance)

    monkeypatch.setattr("rsmdist.cluster.features.learn_codebooks", after_a_glimpse_of_a_gpu)
    data = {"format": "folders", "path": str(picture_folder(tmp_path / "pictures"))}
    plan = plan_of({"name": "p", "data": data, "features": {"kind": "sift", "words": 8}}, tmp_path)
    plan.store.open(create=True)
    leaves = [point.scores for point in Schedule(plan).pending]
    FeatureMaker(plan, Capacity(None, False)).provide(leaves)
    (book,) = of_kind(leaves, CodebookStage)
    learnt = plan.store.of(book).read(book.name)
    assert len(learnt["centres"]) == 8 and learnt["worker"]["gpus"] == []
