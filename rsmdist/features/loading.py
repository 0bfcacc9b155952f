"""From an encoder's files to a network on a device, once for each process."""

import json
import tempfile
import threading
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from rsmdist.errors import InputError
from rsmdist.features.encoders import CONFIG, WEIGHTS, Weights, check_installed
from rsmdist.kernels import cpu
from rsmdist.kernels.frozen import tuned_calls
from rsmdist.kernels.switch import tuned

# Through these, a configuration can name code or other files to load.
_UNSAFE = "_", "auto_map", "attn_implementation", "quantization", "transformers_weights", "custom"
_lock = threading.Lock()
_loaded: dict[tuple, "Loaded"] = {}


class Loaded(NamedTuple):
    network: Any
    files: dict[str, str]  # all but the weights
    tuning: AbstractContextManager

    def settings(self, name: str) -> dict[str, Any]:
        return json.loads(self.files.get(name, "{}"))

    @torch.inference_mode()
    def states(self, **inputs: Any) -> torch.Tensor:
        """The last layer's."""
        with self.tuning:
            return self.network(**inputs).last_hidden_state.float()


def loaded(weights: Weights, device: str) -> Loaded:
    with _lock:
        if (
            key := (weights.digest, device, precision(torch.device(device)), tuned())
        ) not in _loaded:
            _loaded.clear()
            _loaded[key] = _load(weights, torch.device(device))
        return _loaded[key]


def unit(vectors: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.normalize(vectors, dim=-1)


def rounded(vectors: torch.Tensor) -> np.ndarray:
    """As the store keeps an embedding, so that new rows get what training rows got."""
    return unit(vectors).cpu().numpy().astype(np.float16)


def precision(device: torch.device) -> torch.dtype:
    half = torch.cuda.is_bf16_supported() if device.type == "cuda" else cpu.dense.native_bfloat16()
    return torch.bfloat16 if half and tuned() else torch.float32


def _load(weights: Weights, device: torch.device) -> Loaded:
    check_installed()
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    files = weights.read()
    texts = {name: own.tobytes().decode() for name, own in files.items() if name != WEIGHTS}
    config = {n: v for n, v in json.loads(texts[CONFIG]).items() if not n.startswith(_UNSAFE)}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        Path(folder, CONFIG).write_text(json.dumps(config), "utf-8")
        files[WEIGHTS].tofile(Path(folder, WEIGHTS))
        try:
            network, report = transformers.AutoModel.from_pretrained(
                folder,
                dtype=precision(device),
                use_safetensors=True,
                trust_remote_code=False,
                local_files_only=True,
                output_loading_info=True,
            )
        except Exception as error:  # each of its libraries has kinds of its own
            raise InputError(f"Cannot load the encoder: {str(error).splitlines()[0]}") from error
    if missing := sorted(name for name in report["missing_keys"] if "pooler" not in name):
        raise InputError(f"The encoder's {WEIGHTS} lacks weights, such as {missing[0]}.")
    return Loaded(network.to(device).eval(), texts, tuned_calls(network))
