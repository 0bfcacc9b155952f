import pytest

from rsmdist.kernels.switch import SWITCH, read_switch


@pytest.fixture
def switch_to(monkeypatch):
    def switch(value):
        monkeypatch.setenv(SWITCH, value)
        read_switch()

    yield switch
    monkeypatch.undo()
    read_switch()
