"""What decides which code runs: RSMDIST_KERNELS, and Numba's cache."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rsmdist
from rsmdist.kernels.switch import tuned
from tests.samples import topic_counts

PROBE = """
from rsmdist.kernels.cpu.constant import VALUE
from rsmdist.kernels.cpu.simd import kernel

@kernel
def probe():
    return VALUE

print(probe(), sum(probe.stats.cache_hits.values()))
"""


def test_the_values_of_the_switch(switch_to, monkeypatch):
    for value, wanted in (("", True), ("tuned", True), ("plain", False)):
        switch_to(value)
        assert tuned() == wanted
    monkeypatch.setenv("RSMDIST_KERNELS", "fast")
    with pytest.raises(rsmdist.InputError, match="must be plain, tuned or unset, not 'fast'"):
        rsmdist.RSM(4).fit(topic_counts()[0])


def test_a_cached_kernel_follows_an_edit_to_another_file(tmp_path):
    package, skipped = Path(rsmdist.__file__).parent, shutil.ignore_patterns("__pycache__")
    folder = shutil.copytree(package, tmp_path / "rsmdist", ignore=skipped) / "kernels" / "cpu"
    (folder / "probe.py").write_text(PROBE)

    def value_and_hits(value):
        (folder / "constant.py").write_text(f"VALUE = {value}")
        arguments = sys.executable, "-Bc", "import rsmdist.kernels.cpu.probe"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output(arguments, cwd=tmp_path, env=environment, text=True).strip()

    assert [*map(value_and_hits, (1, 1, 2))] == ["1 0", "1 1", "2 0"]
