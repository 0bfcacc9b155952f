"""The files that start clusters, read by Ray's own code where there is some. Nothing starts Ray."""

import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from ruamel.yaml import YAML

ROOT = Path(__file__).parents[2]
SLURM = ROOT / "clusters" / "slurm.sh"
LOCKED_RAY = re.search(r"^ray==(.+)", (ROOT / "requirements.lock").read_text(), re.M)[1]
IMAGE = f"rayproject/ray:{LOCKED_RAY}-py314-cpu"

# Ray's command line imports Ray Serve, which pydantic warns about.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:ray.*")


def load(name):
    return YAML(typ="safe").load(ROOT / name)


@pytest.fixture
def launcher(monkeypatch):
    from ray.autoscaler._private.util import prepare_config, validate_config

    monkeypatch.chdir(ROOT)
    config = prepare_config(load("cluster.yaml"))
    validate_config(config)
    return config


def ray_start_options(arguments):
    from ray.scripts.scripts import start

    return start.make_context("start", list(arguments)).params


def test_the_launcher_uses_rays_image_of_the_locked_version(launcher):
    assert launcher["docker"]["image"] == IMAGE
    assert "--ulimit nofile=65536:65536" in launcher["docker"]["run_options"]


def test_every_node_type_installs_the_package_and_only_gpu_nodes_a_compiler(launcher):
    shared = load("cluster.yaml")["setup_commands"]
    assert "rsmdist[cluster]" in shared[0] and "requirements.lock" in shared[0]
    assert launcher["head_setup_commands"] == launcher["worker_setup_commands"] == shared
    *same, compiler = launcher["available_node_types"]["gpu"]["worker_setup_commands"]
    assert same == shared and " gcc " in compiler


def test_the_launcher_opens_nothing_to_the_public(launcher):
    head = shlex.split(launcher["head_start_ray_commands"][-1])
    assert ray_start_options(head[2:])["dashboard_host"] == "127.0.0.1"
    assert launcher["auth_mode"] == "token"
    for node_type in launcher["available_node_types"].values():
        assert node_type["node_config"]["SecurityGroupIds"]  # or Ray makes a group, open to all
    stack = load("clusters/aws-access.yaml")
    (rule,) = stack["Resources"]["Group"]["Properties"]["SecurityGroupIngress"]
    assert rule == {"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "CidrIp": {"Ref": "SshFrom"}}
    allowed = re.compile(stack["Parameters"]["SshFrom"]["AllowedPattern"]).fullmatch
    assert allowed("203.0.113.7/32") and not allowed("0.0.0.0/0")


def test_the_head_may_start_and_end_each_type_of_worker(launcher):
    resources = load("clusters/aws-access.yaml")["Resources"]
    roles = {
        resource["Properties"]["InstanceProfileName"]: resource["Properties"]["Roles"][0]["Ref"]
        for resource in resources.values()
        if resource["Type"] == "AWS::IAM::InstanceProfile"
    }
    nodes = {name: kind["node_config"] for name, kind in launcher["available_node_types"].items()}
    head = roles[nodes.pop("head")["IamInstanceProfile"]["Name"]]
    rights = {
        action: statement
        for statement in resources[head]["Properties"]["Policies"][0]["PolicyDocument"]["Statement"]
        for action in re.findall(r"\w+:[\w*]+", str(statement["Action"]))
    }
    assert {"ec2:RunInstances", "ssm:GetParameters"} <= set(rights)
    tags = rights["ec2:TerminateInstances"]["Condition"]["StringEquals"]
    assert tags == {"aws:ResourceTag/ray-cluster-name": launcher["cluster_name"]}
    for node in nodes.values():
        role = roles[node["IamInstanceProfile"]["Name"]]
        assert rights["iam:PassRole"]["Resource"] == {"Fn::GetAtt": [role, "Arn"]}
        assert node["ImageId"].startswith("resolve:ssm:/aws/service/")


def test_rays_autoscaler_reads_the_ray_job():
    from ray.autoscaler._private.kuberay.autoscaling_config import (
        _derive_autoscaling_config_from_ray_cr,
    )

    spec = load("clusters/rayjob.yaml")["spec"]["rayClusterSpec"]
    assert (spec["rayVersion"], spec["authOptions"]) == (LOCKED_RAY, {"mode": "token"})
    cluster = {"metadata": {"name": "sweep", "namespace": "default"}, "spec": spec}
    kinds = _derive_autoscaling_config_from_ray_cr(cluster)["available_node_types"]
    offers = {
        name: (kind["resources"]["CPU"], kind["resources"].get("GPU", 0))
        for name, kind in kinds.items()
    }
    assert offers == {"headgroup": (0, 0), "cpu": (8, 0), "gpu": (6, 1)}


def test_the_image_holds_all_that_the_wheel_is_built_from():
    text = (ROOT / "clusters" / "Dockerfile").read_text()
    assert f"\nFROM {IMAGE}\n" in text
    copied = {name for line in re.findall(r"^COPY (.+) \S+$", text, re.M) for name in line.split()}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {*wheel["packages"], *wheel["force-include"], project["project"]["readme"]}
    assert copied == needed | {"pyproject.toml", "requirements.lock"}


RECORDER = """#!{python}
import json, os, sys
with open(os.path.join(os.environ["RAY_TMPDIR"], "calls"), "a") as calls:
    print(json.dumps([sys.argv, dict(os.environ)]), file=calls)
sys.exit({status})
"""


@pytest.fixture
def batch(tmp_path):
    """Runs the Slurm script as a job of one node, with recorders for Ray and rsmdist."""
    programs = {
        "ray": RECORDER.format(python=sys.executable, status=0),
        "rsmdist": RECORDER.format(python=sys.executable, status=3),
        "scancel": RECORDER.format(python=sys.executable, status=0),
        "srun": '#!/bin/sh\nwhile [ "$1" != bash ]; do shift; done; exec "$@"',
        "getent": "#!/bin/sh\necho 127.0.1.1; echo 10.0.0.5",
        "python": f'#!/bin/sh\n[ "$1" = - ] || exec "{sys.executable}" "$@"',  # skips the wait
    }
    for name, text in programs.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)

    def run(*arguments, **variables):
        variables |= {"PATH": f"{tmp_path}:{os.defpath}", "RAY_TMPDIR": str(tmp_path)}
        (log := tmp_path / "calls").write_text("")
        done = subprocess.run(
            [SLURM, *arguments], env=variables, capture_output=True, text=True, timeout=60
        )
        calls = map(json.loads, log.read_text().splitlines())
        return done, {Path(argv[0]).name: (argv[1:], environment) for argv, environment in calls}

    return run


linux = pytest.mark.skipif(sys.platform != "linux", reason="Slurm runs on Linux")
JOB = {"SLURM_JOB_ID": "7", "SLURMD_NODENAME": "n1", "SLURM_CPUS_PER_TASK": "4"}


@linux
@pytest.mark.parametrize(
    ("granted", "gpus", "memory"),
    [
        ({"SLURM_MEM_PER_CPU": "2560"}, 0, 7 * 2**30),
        ({"SLURM_MEM_PER_NODE": "10240", "SLURM_GPUS_ON_NODE": "2"}, 2, 7 * 2**30),
        ({"SLURM_MEM_PER_GPU": "5120", "SLURM_GPUS_ON_NODE": "2"}, 2, 7 * 2**30),
        ({"SLURM_MEM_PER_NODE": "0"}, 0, None),  # --mem=0 is the whole node
    ],
)
def test_slurm_gives_ray_the_jobs_share(batch, granted, gpus, memory):
    _, calls = batch("sweep.yaml", **JOB, **granted)
    options = ray_start_options(calls["ray"][0][1:])
    assert (options["num_cpus"], options["num_gpus"], options["memory"]) == (4, gpus, memory)
    assert options["head"] and options["include_dashboard"] is False
    assert calls["rsmdist"][1]["RAY_ADDRESS"] == f"10.0.0.5:{options['port']}"


@linux
def test_slurm_runs_the_sweep_with_a_new_token_and_ends_only_its_own_job(batch):
    done, calls = batch("my sweep.yaml", "model.hidden=[8, 16]", **JOB)
    arguments, environment = calls["rsmdist"]
    assert (done.returncode, arguments) == (3, ["run", "my sweep.yaml", "model.hidden=[8, 16]"])
    assert calls["scancel"][0] == ["--signal=TERM", "7"]
    token = environment["RAY_AUTH_TOKEN"]
    assert (
        calls["ray"][1]["RAY_AUTH_MODE"] == "token" and calls["ray"][1]["RAY_AUTH_TOKEN"] == token
    )
    assert token not in done.stdout + done.stderr + str(calls["ray"][0])
    assert batch("sweep.yaml", **JOB)[1]["rsmdist"][1]["RAY_AUTH_TOKEN"] != token


@linux
def test_slurm_script_starts_nothing_outside_a_job(batch):
    done, calls = batch("sweep.yaml")
    assert (done.returncode, calls) == (2, {}) and "Usage: sbatch" in done.stderr
