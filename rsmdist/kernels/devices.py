"""Which device to use, and whether its tuned forms can be trusted."""

import threading
import warnings
from contextlib import suppress
from typing import Literal

import torch

from rsmdist.errors import InputError
from rsmdist.kernels import gpu
from rsmdist.kernels.switch import read_switch, tuned

Subject = Literal["training", "word assignment", "dense SIFT"]
_checking = threading.Lock()
_faults: dict[tuple[int, Subject], str] = {}  # by the GPU's number; empty where the check passed


def device_named(name: str) -> torch.device:
    """`auto` is the GPU, if there is one. PyTorch's other kinds of device lack what training needs."""
    read_switch()  # every fit and prediction passes here
    if name in ("auto", None):
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, index = str(name).partition(":")
    present = map(str, range(torch.cuda.device_count() if kind == "cuda" else 0))
    if kind == "cpu" or (kind == "cuda" and index in ("", *present)):
        with suppress(RuntimeError, AssertionError):
            return torch.empty(0, device=name).device
    raise InputError(f"device must be auto, cpu or an available CUDA GPU, not {name!r}.")


def trusted(device: torch.device, subject: Subject) -> bool:
    """Whether a GPU's tuned forms run here. The first use checks them against the plain ones."""
    if device.type != "cuda" or not tuned():
        return False
    with _checking:
        if (case := (_number(device), subject)) not in _faults:
            _faults[case] = _examine(torch.device("cuda", case[0]), subject)
            if _faults[case]:
                warnings.warn(_faults[case], RuntimeWarning, stacklevel=2)
    return not _faults[case]


def faults(device: torch.device) -> list[str]:
    """A sentence for each check that has failed on this GPU so far."""
    return [own for (number, _), own in _faults.items() if own and number == _number(device)]


def _number(device: torch.device) -> int:
    return torch.cuda.current_device() if device.index is None else device.index


def _examine(device: torch.device, subject: Subject) -> str:
    try:
        fault = gpu.check.verdict(device, subject)
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # no Triton, no C compiler, too old a card: each has its own kind
        fault = f"{type(error).__name__}: {' '.join(str(error).split())[-200:]}"
    name = torch.cuda.get_device_name(device)
    return (
        fault
        and f"On the {name}, {subject} runs in its slower, plain form. The tuned one failed its check: {fault}"
    )
