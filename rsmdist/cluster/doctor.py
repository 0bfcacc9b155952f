"""Checks that every node can take part in a sweep."""

import platform
import uuid
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from rsmdist.cluster.capacity import check_gpus
from rsmdist.cluster.pool import GpuWorker
from rsmdist.cluster.resources import my_device
from rsmdist.cluster.tasks import describe
from rsmdist.data.dataset import Item, digest_of
from rsmdist.errors import InputError, WorkError
from rsmdist.plan.grid import Plan
from rsmdist.plugins import Plugin, find_plugin
from rsmdist.results.ledger import code_version
from rsmdist.store.store import Store

PACKAGES = "torch numba numpy scipy scikit-learn opencv-python-headless pillow pystemmer"
PATIENCE = 120  # seconds
NO_WORKER = "The cluster has no worker at present, so none was checked."


def versions(encoding: bool) -> dict[str, str]:
    found = {"rsmdist": code_version(), "Python": ".".join(platform.python_version_tuple()[:2])}
    for name in PACKAGES.split() + ["transformers"] * encoding:
        try:
            found[name] = version(name).partition("+")[0]  # a CPU head may have another build
        except PackageNotFoundError:
            found[name] = "missing"
    return found


def examine(
    expected: dict[str, str], store: Store | None, probe: str, items: list[Item], code: list[Plugin]
) -> list[str]:
    """One node's faults, each with its cure."""
    cure = "Install the same version on every node."
    found = versions("transformers" in expected)
    others = {name: own for name, own in found.items() if own != expected[name]}
    faults = [f"has {n} {own}, and the driver {expected[n]}. {cure}" for n, own in others.items()]
    for plugin in code:
        try:
            with plugin.running():
                if not plugin.files and find_plugin(plugin.name, ()) != plugin:
                    faults.append(f"has another version of {plugin.name}. Install the driver's.")
        except (InputError, WorkError) as error:
            faults.append(f"cannot load the user's code. {error}")
    if store is None:
        return faults
    try:
        if store.has(probe):
            store.write(own := f"{probe}-{uuid.uuid4().hex}", {"probe": True})
            store.remove(own)
        else:
            cure = "Set store: to a shared folder or an s3:// URI."
            faults.append(f"does not see the store {store.location}. {cure}")
    except Exception as error:  # each file system has kinds of its own
        cure = "Give it access and credentials."
        faults.append(f"cannot use the store {store.location} ({describe(error)}). {cure}")
    for item in items:
        where = item.file.location if item.file else item.name
        try:
            if digest_of(item.read()) != item.digest:
                return [*faults, f"has another version of {where}. Give every node the same data."]
        except Exception as error:
            cure = "Put the data on a shared folder or on s3://."
            return [*faults, f"cannot read {where} ({type(error).__name__}). {cure}"]
    return faults


def _exercise() -> None:
    """A failed self-check shows in the worker's note."""
    import torch

    from rsmdist.kernels.devices import trusted

    ones = torch.ones(64, 64, device=(device := my_device()))
    if (ones @ ones).mean().item() != 64:
        raise WorkError("It multiplies wrongly.")
    trusted(device, "training")


def try_gpus() -> list[str]:
    """A line about each GPU. All are held at once, so that each is tried."""
    places = [
        (_name(node), NodeAffinitySchedulingStrategy(node["NodeID"], False))
        for node in ray.nodes()
        for _ in range(int(node["Alive"] and node["Resources"].get("GPU", 0)))
    ]
    hire = partial(GpuWorker.options, num_cpus=0, num_gpus=1)  # type: ignore[attr-defined]
    workers = [hire(scheduling_strategy=place).remote() for _, place in places]
    answers, lines, faults = [worker.call.remote(_exercise) for worker in workers], [], []
    try:
        ray.wait(answers, num_returns=len(answers), timeout=PATIENCE)
        for (name, _), answer in zip(places, answers, strict=True):
            try:
                found = ray.get(answer, timeout=0)[1]
                verdict = found.get("note") or f"{found['gpu_name']} works"
                lines.append(f"{name}, GPU {found['gpus'][0]}: {verdict}")
            except ray.exceptions.GetTimeoutError:
                lines.append(f"{name}: a GPU is in use, and was not tried")
            except ray.exceptions.RayError as error:
                cure = "Check its driver and its build of PyTorch."
                faults.append(f"{name} cannot compute on a GPU ({describe(error)}). {cure}")
    finally:
        for worker in workers:
            ray.kill(worker)
    if faults:
        raise InputError("\n".join(faults))
    return sorted(lines)


def _name(node: dict) -> str:
    return f"Node {node['NodeManagerAddress']} ({node['NodeManagerHostname']})"


def check_cluster(plan: Plan | None) -> list[str]:
    """Raises one error with every fault. Gives a line about each node if there is none."""
    probe, store = f"probes/{uuid.uuid4().hex}", plan.store if plan else None
    files = [item for item in plan.corpus.dataset.items if item.file] if plan else []
    nodes = [node for node in ray.nodes() if node["Alive"]]
    task: Any = ray.remote(num_cpus=0, max_retries=0)(examine)
    if store:
        store.open(create=True)
        store.write(probe, {"probe": True})
    faults, lines = [], []
    try:
        code = plan.sweep.plugins if plan else []
        expected = versions(bool(plan and plan.corpus.encoders))
        arguments = expected, store, probe, files[:: 1 + len(files) // 3], code
        places = (NodeAffinitySchedulingStrategy(node["NodeID"], False) for node in nodes)
        answers = [task.options(scheduling_strategy=place).remote(*arguments) for place in places]
        for node, answer in zip(nodes, answers, strict=True):
            name = _name(node)
            try:
                faults += [f"{name} {fault}" for fault in ray.get(answer, timeout=PATIENCE)]
            except (ray.exceptions.RayTaskError, ray.exceptions.GetTimeoutError) as error:
                cure = "Install it there, at the driver's version."
                faults.append(f"{name} cannot run rsmdist ({describe(error)}). {cure}")
            except ray.exceptions.RayError:  # it has just left, and Ray will do without it
                continue
            cpus, gpus = (node["Resources"].get(kind, 0) for kind in ("CPU", "GPU"))
            lines.append(f"{name}: {cpus:g} CPUs, {gpus:g} GPUs")
    finally:
        if store:
            store.remove(probe)
    try:
        if plan and ray.cluster_resources().get("CPU"):
            check_gpus(plan.sweep.resources.gpus_per_trial)
    except InputError as error:
        faults.append(str(error))
    if faults:
        raise InputError("\n".join(faults))
    return lines + [NO_WORKER] * (not ray.cluster_resources().get("CPU"))
