"""A sentence encoder's vector for each document, which it reads whole, in pieces."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from rsmdist.features.encoders import POOLING, SENTENCES, TOKENIZER, Weights
from rsmdist.features.loading import Loaded, loaded, rounded, unit
from rsmdist.features.settings import Tokenizing
from rsmdist.features.text import plain

LONGEST = 510  # tokens in a piece, unless the encoder names the length that it was trained on


def embed(
    documents: Iterable[str | bytes], reading: Tokenizing, weights: Weights, device: str = "cpu"
) -> np.ndarray:
    """The mean of each one's pieces, by their lengths. An empty one gets zeros."""
    encoder = loaded(weights, device)
    config = encoder.network.config
    most = min(LONGEST, getattr(config, "max_position_embeddings", LONGEST) - 2)
    length = encoder.settings(SENTENCES).get("max_seq_length") or most
    tokenizer = _tokenizer(encoder.files[TOKENIZER], length)
    texts = [plain(document, reading).encode(errors="replace").decode() for document in documents]
    firsts = ((row, tokenizer.encode(text)) for row, text in enumerate(texts) if text.strip())
    pieces = [(row, own.ids) for row, first in firsts for own in (first, *first.overflowing)]
    out = torch.zeros(len(texts), config.hidden_size)
    for rows, tokens in _batches(pieces, 512 if device == "cpu" else 32_768):
        out.index_add_(0, torch.tensor(rows), _weighted(encoder, tokens).cpu())
    return rounded(out)


@lru_cache(2)
def _tokenizer(definition: str, length: int) -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_str(definition)
    tokenizer.no_padding()
    tokenizer.enable_truncation(length)
    return tokenizer


def _batches(pieces: list[tuple[int, list[int]]], tokens: int) -> Iterator[Any]:
    """Of pieces that are about equally long, so that little is padding."""
    pieces, top = sorted(pieces, key=lambda piece: -len(piece[1])), 0
    while top < len(pieces):
        count = max(1, tokens // max(1, len(pieces[top][1])))
        yield zip(*pieces[top : top + count], strict=True)
        top += count


def _weighted(encoder: Loaded, pieces: Iterable[list[int]]) -> torch.Tensor:
    """Each piece's vector, as long as it has tokens."""
    rows, device = [*map(torch.tensor, pieces)], encoder.network.device
    padding = encoder.network.config.pad_token_id or 0
    tokens = torch.nn.utils.rnn.pad_sequence(rows, True, padding).to(device)
    lengths = torch.tensor([*map(len, rows)], device=device)[:, None]
    real = torch.arange(tokens.shape[1], device=device) < lengths
    states = encoder.states(input_ids=tokens, attention_mask=real.long())
    first = encoder.settings(POOLING).get("pooling_mode_cls_token")
    return lengths * unit(states[:, 0] if first else (states * real[..., None]).sum(1))
