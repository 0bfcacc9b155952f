"""An objective that holds each trial in mid-training, until a test lets it go on."""

from typing import NamedTuple

OBJECTIVE = "held:hits"
SOURCE = """
import os, pathlib, time
import ray

def hits(labels, scores):
    folder, gpus = pathlib.Path({folder!r}), len(ray.get_gpu_ids())
    while not ((folder / "all").exists() or (gpus and (folder / "gpus").exists())):
        (folder / f"{{os.getpid()}}.{{os.getppid()}}.{{gpus}}").touch()
        time.sleep(0.2)
    return float((scores.argmax(1) == labels).mean())
"""


class Held(NamedTuple):
    process: int
    raylet: int
    gpus: int


class Gate:
    """For the sweep files in `folder`."""

    def __init__(self, folder):
        self.folder = folder / "gate"
        self.folder.mkdir()
        (folder / "held.py").write_text(SOURCE.format(folder=str(self.folder)))

    def held(self):
        """Every worker that has waited here."""
        return [Held(*map(int, path.name.split("."))) for path in self.folder.glob("*.*")]

    def open(self, to="all"):
        (self.folder / to).touch()

    def reset(self):
        for path in self.folder.iterdir():
            path.unlink()
