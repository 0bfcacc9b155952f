import os

import pytest
import torch

from rsmdist.kernels.switch import SWITCH, read_switch

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it as the kernels are imported


@pytest.fixture
def switch_to(monkeypatch):
    def switch(value):
        monkeypatch.setenv(SWITCH, value)
        read_switch()

    yield switch
    monkeypatch.undo()
    read_switch()
