import os
import shutil
import tarfile
from pathlib import Path

import pytest
from hypothesis import settings

from rsmdist.data.downloads import unpack
from rsmdist.data.locations import write_atomically

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--faults", type=int, default=3, help="cases of the fault suite")


@pytest.fixture(scope="session")
def shared():
    if not (folder := os.environ.get("RSMDIST_DATA")):
        pytest.skip("RSMDIST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def voc(shared, tmp_path_factory):
    """160 real VOC 2007 images."""
    folder = tmp_path_factory.mktemp("voc")
    unpack(shared / "voc2007-mini.tar", folder)
    return folder / "VOCdevkit" / "VOC2007"


@pytest.fixture(scope="session")
def news(shared, tmp_path_factory):
    """About 400 real posts of four groups."""
    folder = tmp_path_factory.mktemp("news")
    groups = ("sci.space", "rec.autos", "comp.graphics", "talk.politics.guns")
    with tarfile.open(shared / "20news-bydate.tar.xz") as archive:
        for member in archive:
            if member.name.endswith("0") and Path(member.name).parent.name in groups:
                write_atomically(folder / member.name, archive.extractfile(member).read())
    return folder / "20news-bydate"


@pytest.fixture(scope="session")
def local_ray():
    """One real Ray, started as the product starts it, for the tests that sweep in this process."""
    from rsmdist.cluster.session import connected

    with connected(None):
        yield


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """MLflow's migrations take seconds, so the tests share their result."""
    from rsmdist.tracking.client import connect, local_uri

    folder = tmp_path_factory.mktemp("database")
    connect(local_uri(folder), folder)
    return folder


@pytest.fixture
def workdir(empty_database, tmp_path):
    return shutil.copytree(empty_database, tmp_path / "work")


@pytest.fixture
def other_workdir(empty_database, tmp_path):
    return shutil.copytree(empty_database, tmp_path / "other-work")


@pytest.fixture(scope="session")
def miniatures(tmp_path_factory):
    return tmp_path_factory.mktemp("miniatures")


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = [
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ]
        yield playwright.chromium.launch(executable_path=program, args=quiet)
