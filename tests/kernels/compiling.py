"""Builds each kernel for a card that is not there, with the arguments that it is launched with.

It is a program of its own, as a process that interprets Triton cannot compile it.
"""

import sys
from unittest import mock

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime.jit import mangle_type

from rsmdist.kernels import gpu
from tests.kernels.gpu_cases import CASES

OPTIONS = ("num_warps", "num_stages")


def main(capability):
    built = set()

    def build(kernel, *args, grid, warmup, launch_pdl, **fixed):
        options = {name: fixed.pop(name) for name in OPTIONS if name in fixed}
        given = dict(zip(kernel.arg_names, args, strict=False))
        fixed |= {name: None for name, value in given.items() if value is None}
        fixed["EARLY"] = capability >= 90
        types = {n: "constexpr" if n in fixed else mangle_type(given[n]) for n in kernel.arg_names}
        if (variant := repr((kernel.__name__, types, fixed))) not in built:
            built.add(variant)
            target = GPUTarget("cuda", capability, 32)
            code = triton.compile(ASTSource(kernel, types, fixed), target, options)
            print(kernel.__name__, len(code.asm["cubin"]), code.metadata.shared, flush=True)

    with (
        mock.patch.object(triton.JITFunction, "run", build),
        mock.patch.multiple(gpu.check, _compare=mock.DEFAULT, _compare_draws=mock.DEFAULT),
    ):
        for name, options in CASES:
            getattr(gpu.check.Check(torch.device("cpu")), name)(**options)


if __name__ == "__main__":
    main(int(sys.argv[1]))
