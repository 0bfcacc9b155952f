"""Seeded generators that survive a checkpoint."""

import torch
from torch import Generator

from rsmdist.records import Record
from rsmdist.seeds import stream


def generator_for(seed: int, stage: str, device: torch.device) -> Generator:
    return Generator(device).manual_seed(stream(seed, stage))


def generator_state(generator: Generator) -> Record:
    return {f"generator.{generator.device.type}": generator.get_state().numpy()}


def restore_generator(generator: Generator, state: Record, progress: int) -> None:
    if (name := f"generator.{generator.device.type}") in state:
        generator.set_state(torch.tensor(state[name]))
    else:  # saved on another kind of device, whose generator has another algorithm
        generator.manual_seed(stream(generator.initial_seed(), str(progress)))
