"""A real Ray cluster on one machine. Each host has its own network namespace and its own /tmp.

The code and the data stay in sight even if they lie in /tmp. Nothing routes out of it.
It needs root and iproute2.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from tests.samples import COMMAND

POSSIBLE = os.geteuid() == 0 and bool(shutil.which("ip"))
HEAD = "10.77.0.1"
BIN = Path(sys.executable).parent
# The shell stays in the covered /tmp, and mounts its arguments from there. Without the last file,
# Ray asks cloud metadata services where it runs.
BOOT = """
cd /tmp; mount -t tmpfs none /tmp
for kept; do mkdir -p "/tmp/$kept"; mount --no-canonicalize --rbind "./$kept" "/tmp/$kept"; done
echo {} > /tmp/ray_bootstrap_config.yaml; ip link set lo up; echo; exec cat
"""


def needed_from_tmp():
    places = [sys.prefix, sys.base_prefix, Path(__file__).parents[2], *sys.path]
    places.append(os.environ.get("RSMDIST_DATA", "/"))
    paths = {Path(form(place)) for place in places for form in (os.path.abspath, os.path.realpath)}
    return sorted(p.relative_to("/tmp") for p in paths if Path("/tmp") in p.parents and p.is_dir())


class Hosts:
    """`shared` is the one folder that all hosts see."""

    def __init__(self):
        self.shared = Path(tempfile.mkdtemp(dir="/var/tmp", prefix="rsmdist-"))
        self.holders = {}
        self.environment = {
            name: v for name, v in os.environ.items() if not name.startswith(("RAY_", "TMP"))
        } | {
            "HOME": "/tmp",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": "0123456789abcdef" * 4,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
            "RAY_health_check_period_ms": "1000",
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "MLFLOW_MODEL_CATALOG_URI": "",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": f"http://{HEAD}:9000",
        }
        self.environment = {
            name: v for name, v in self.environment.items() if "proxy" not in name.lower()
        }

    def __enter__(self):
        self._boot(1)
        self.shell(
            1, f"ip link add lan type bridge; ip addr add {HEAD}/24 dev lan; ip link set lan up"
        )
        return self

    def __exit__(self, *_):
        for host in list(self.holders):
            self.lose(host)
        shutil.rmtree(self.shared, ignore_errors=True)

    def _boot(self, host):
        holder = subprocess.Popen(
            ["unshare", "--net", "--mount", "sh", "-ec", BOOT, "-", *needed_from_tmp()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert holder.stdout.readline()
        self.holders[host] = holder

    def add(self, host):
        self._boot(host)
        link = f"to{self.holders[host].pid}"
        self.shell(
            1,
            f"ip link add {link} type veth peer name lan netns {self.holders[host].pid}; ip link set {link} master lan up",
        )
        self.shell(host, f"ip addr add 10.77.0.{host}/24 dev lan; ip link set lan up")

    def start(self, host, *args, **options):
        enter = [
            "nsenter",
            "--target",
            self.holders[host].pid,
            "--net",
            "--mount",
            f"--wd={self.shared}",
        ]
        options = {
            "stdout": subprocess.DEVNULL,
            "stderr": subprocess.DEVNULL,
            "env": self.environment,
        } | options
        return subprocess.Popen([*map(str, (*enter, *args))], text=True, **options)

    def run(self, host, *args, status=0):
        with tempfile.TemporaryFile("w+") as output:  # a pipe would stay open in Ray's daemons
            code = self.start(host, *args, stdout=output, stderr=output).wait(600)
            output.seek(0)
            text = output.read()
        assert code == status, text
        return text

    def shell(self, host, script):
        return self.run(host, "sh", "-ec", script)

    def rsmdist(self, *args, status=0):
        return self.run(1, *COMMAND, *args, status=status)

    def ray(self, host, cpus, gpus=0):
        role = ["--head", "--include-dashboard=false"] if host == 1 else [f"--address={HEAD}:6379"]
        sizes = f"--num-cpus={cpus}", f"--num-gpus={gpus}", "--object-store-memory=200000000"
        self.run(host, BIN / "ray", "start", *role, *sizes, f"--node-ip-address=10.77.0.{host}")

    def serve(self, port, *args):
        process = self.start(1, *args, start_new_session=True)
        wait_until(lambda: self.shell(1, f"ss -Hltn sport = :{port}"))
        return process

    def mlflow(self):
        arguments = (
            f"--host={HEAD}",
            "--workers=1",
            f"--backend-store-uri=sqlite:///{self.shared}/server.db",
        )
        return self.serve(
            5000,
            BIN / "mlflow",
            "server",
            *arguments,
            f"--artifacts-destination={self.shared}/artifacts",
        )

    def processes(self, host):
        """Only those in this host's namespace, which this object made."""
        own, found = os.readlink(f"/proc/{self.holders[host].pid}/ns/net"), {}
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if os.readlink(folder / "ns" / "net") == own:
                    found[int(folder.name)] = (folder / "cmdline").read_text().replace("\0", " ")
        return found

    def lose(self, host):
        holder = self.holders[host]
        while others := set(self.processes(host)) - {holder.pid}:
            for pid in others:
                kill(pid)
        holder.communicate()
        del self.holders[host]


def kill(pid):
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return found
