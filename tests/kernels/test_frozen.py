"""A frozen network's tuned calls, against PyTorch's own in float64."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from rsmdist.kernels import cpu
from rsmdist.kernels.frozen import tuned_calls
from rsmdist.kernels.threads import own_threads

pytestmark = pytest.mark.skipif(not cpu.simd.AVX2, reason="needs AVX2")
quick = settings(max_examples=25, deadline=None, derandomize=True)
sizes = st.integers(1, 150)


@pytest.fixture(autouse=True)
def without_gradients():
    with torch.random.fork_rng([]), torch.inference_mode():
        torch.manual_seed(0)
        yield


def tuned(function, *args, **named):
    network = function if isinstance(function, torch.nn.Module) else torch.nn.Linear(1, 1)
    with tuned_calls(network):
        return function(*args, **named)


@quick
@given(sizes, sizes, sizes, st.booleans(), st.integers(-12, 12))
def test_a_linear_layer(rows, width, count, bias, power):
    layer, inputs = torch.nn.Linear(width, count, bias), torch.randn(2, rows, width) * 10.0**power
    inputs[0, 0] = 0
    found, wanted = tuned(layer, inputs), layer.double()(inputs.double())
    bound = 2e-4 * inputs.norm(dim=2, keepdim=True) * layer.weight.norm(dim=1) + 1e-6
    assert found.shape == wanted.shape and ((found - wanted).abs() <= bound).all()


@pytest.mark.parametrize("width", [1, 2, 4096])
def test_the_largest_product_does_not_overflow(width):
    layer = torch.nn.Linear(width, width, False)
    np.testing.assert_allclose(tuned(layer, -layer.weight[:3]), layer(-layer.weight[:3]), atol=1e-3)


def test_odd_inputs_are_left_to_pytorch():
    layer, parts = torch.nn.Linear(7, 5), (torch.ones(1, 1, 2, n) for n in (90, 4, 4))
    assert torch.equal(tuned(layer, torch.ones(7)), layer(torch.ones(7)))
    for call in ((layer, torch.ones(2, 9)), (functional.scaled_dot_product_attention, *parts)):
        with pytest.raises(RuntimeError):
            tuned(*call)


def test_rows_depend_on_neither_their_company_nor_the_threads():
    layer, inputs = torch.nn.Linear(400, 400), torch.randn(131, 400)
    with own_threads(3):
        together = tuned(layer, inputs)
    assert torch.equal(together[70:73], tuned(layer, inputs[70:73]))
    assert not torch.equal(together, layer(inputs))


@quick
@given(sizes, st.integers(1, 70), st.sampled_from([None, 0.01, 0.5]), st.booleans())
def test_attention(tokens, depth, scale, padded):
    parts = torch.randn(3, 2, tokens, 3, depth).transpose(2, 3)
    mask = torch.arange(tokens) < torch.tensor([tokens, 1 + tokens // 2]).view(2, 1, 1, 1)
    named = {"attn_mask": mask.expand(2, 1, tokens, tokens) if padded else None, "scale": scale}
    found = tuned(functional.scaled_dot_product_attention, *parts, **named)
    wanted = functional.scaled_dot_product_attention(*parts.double(), **named)
    assert (found - wanted).abs().max() < 5e-3
    if padded:
        short = parts[:, 1:, :, : 1 + tokens // 2]
        alone = tuned(functional.scaled_dot_product_attention, *short, scale=scale)
        assert torch.equal(alone[0], found[1, :, : 1 + tokens // 2])


@pytest.mark.parametrize(
    "named",
    [
        {"is_causal": True},
        {"attn_mask": torch.ones(1, 1, 9, 9).tril().bool()},
        {"attn_mask": torch.arange(9).view(1, 1, 1, 9) > 2},
        {"attn_mask": torch.linspace(0, 1, 81).view(1, 1, 9, 9)},
    ],
)
def test_other_attention_is_left_to_pytorch(named):
    parts, attention = torch.randn(3, 1, 2, 9, 8), functional.scaled_dot_product_attention
    torch.testing.assert_close(tuned(attention, *parts, **named), attention(*parts, **named))


@pytest.mark.parametrize("form", ["none", "tanh"])
def test_gelu(form):
    values = torch.linspace(-30, 30, 10_000).view(100, 100).T
    wanted = functional.gelu(values.double(), approximate=form).float()
    torch.testing.assert_close(tuned(functional.gelu, values, approximate=form), wanted)
