"""From files to counts, on a real Ray."""

import pytest
import ray

from rsmdist.cluster.capacity import Capacity
from rsmdist.cluster.codebooks import learn_codebooks
from rsmdist.cluster.features import FeatureMaker
from rsmdist.cluster.resources import Node, live_nodes
from rsmdist.plan.schedule import Schedule
from rsmdist.store.graph import CodebookStage, DescriptorsStage
from rsmdist.store.shards import read_index
from rsmdist.store.stages import of_kind
from tests.samples import picture_folder
from tests.sweep.by_hand import plan_of

pytestmark = pytest.mark.usefixtures("local_ray")


def provided(folder, workdir):
    data = {"format": "folders", "path": str(folder)}
    plan = plan_of({"name": "p", "data": data, "features": {"kind": "sift", "words": 8}}, workdir)
    plan.store.open(create=True)
    leaves = [point.scores for point in Schedule(plan).pending]
    return plan, leaves, FeatureMaker(plan, Capacity(None, False)).provide(leaves)


def test_a_codebook_moves_to_a_core_when_the_last_gpu_leaves(tmp_path, monkeypatch):
    if ray.cluster_resources().get("GPU"):
        pytest.skip("the GPU must be gone")

    def after_a_glimpse_of_a_gpu(store, samples, _, advance):
        views = [[Node(1, 1, 0)]] * 2
        capacity = Capacity(None, True, lambda: views.pop() if views else live_nodes())
        learn_codebooks(store, samples, capacity, advance)

    monkeypatch.setattr("rsmdist.cluster.features.learn_codebooks", after_a_glimpse_of_a_gpu)
    plan, leaves, _ = provided(picture_folder(tmp_path / "pictures"), tmp_path)
    (book,) = of_kind(leaves, CodebookStage)
    learnt = plan.store.of(book).read(book.name)
    assert len(learnt["centres"]) == 8 and learnt["worker"]["gpus"] == []


def test_many_files_make_larger_shards_and_the_same_counts(tmp_path, monkeypatch):
    folder, found = picture_folder(tmp_path / "pictures"), {}
    monkeypatch.setattr("rsmdist.cluster.features.SHARD_IMAGES", 2)
    monkeypatch.setattr("rsmdist.cluster.features.SHARDS_PER_CORE", 0)
    for shards in (256, 4):
        monkeypatch.setattr("rsmdist.cluster.features.SHARDS", shards)
        plan, leaves, matrices = provided(folder, tmp_path / str(shards))
        (table,) = of_kind(leaves, DescriptorsStage)
        made = {place.shard for place in read_index(plan.store, table).values()}
        found[len(made)] = {
            k: ray.get(own).matrix.toarray().tolist() for k, own in matrices.items()
        }
    assert [*found] == [26, 4] and found[26] == found[4]
