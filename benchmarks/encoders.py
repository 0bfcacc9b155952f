"""Encoding beside a plain batched loop of `transformers`, on one core."""

import time
from functools import partial
from itertools import batched

import numpy as np
import torch
from PIL import Image
from torch.nn.functional import normalize

from benchmarks.measure import Side, compare, in_a_fresh_process
from benchmarks.topics import posts
from rsmdist.features.encoders import USUAL, find_encoder
from rsmdist.features.pretrained import Pretrained
from rsmdist.features.sentences import embed
from rsmdist.features.settings import Tokenizing

BATCH = 32


def our_pictures(found, side):
    own, weights = Pretrained(side=side), found.weights
    return lambda paths: [
        one.vector for one in own.describe_all("cpu", map(own.pixels, paths), weights)
    ]


def our_texts(found):
    return partial(embed, reading=Tokenizing(), weights=found.weights)


def plain_pictures(found, side):
    from transformers import AutoModel

    network = AutoModel.from_pretrained(found.folder)
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])

    def work(paths):
        for batch in batched(paths, BATCH):
            pixels = [Image.open(path).convert("RGB").resize((side, side)) for path in batch]
            values = (torch.tensor(np.stack(pixels)) / 255 - mean) / deviation
            states = network(values.permute(0, 3, 1, 2)).last_hidden_state
            yield from torch.cat([normalize(states[:, 0]), normalize(states[:, 1:].mean(1))], 1)

    return lambda paths: torch.stack([*work(paths)])


def plain_texts(found):
    """It reads the same pieces as we do, in their order."""
    from transformers import AutoModel, AutoTokenizer

    network, tokenizer = (own.from_pretrained(found.folder) for own in (AutoModel, AutoTokenizer))

    def work(texts):
        pieces = tokenizer(texts, truncation=True, max_length=256, return_overflowing_tokens=True)
        vectors, rows = [], torch.tensor(pieces["overflow_to_sample_mapping"])
        for batch in batched(pieces["input_ids"], BATCH):
            padded = tokenizer.pad({"input_ids": [*batch]}, return_tensors="pt")
            real = padded["attention_mask"][..., None]
            sums = (network(**padded).last_hidden_state * real).sum(1)
            vectors.append(normalize(sums) * real.sum(1))
        vectors = torch.cat(vectors)
        return torch.zeros(len(texts), vectors.shape[1]).index_add(0, rows, vectors)

    return work


@torch.inference_mode()
def _in_turns(makers, medium, inputs, *more):
    """Each side's seconds for all inputs, and the least cosine between their vectors."""
    sides = [make(find_encoder(USUAL[medium], medium), *more) for make in makers]
    seconds, cosines = np.zeros(2), []
    for work in sides:
        work(inputs[:1])
    for part in batched(inputs, BATCH):
        found = []
        for number, work in enumerate(sides):
            start = time.perf_counter()
            found.append(torch.tensor(np.asarray(work([*part]), float)))
            seconds[number] += time.perf_counter() - start
        cosines.append(torch.cosine_similarity(*found).min().item())
    return *seconds, min(cosines)


def main(voc):
    paths, texts = sorted(voc.glob("JPEGImages/*.jpg")), [own for own in posts() if own.strip()]
    pictures = (our_pictures, plain_pictures), "images", paths[:96]
    for work, arguments in {
        "96 VOC pictures at 224 pixels, `dinov2-small`": (*pictures, 224),
        "The same at 336 pixels": (*pictures, 336),
        "128 whole posts, `all-MiniLM-L6-v2`": (
            (our_texts, plain_texts),
            "text",
            texts[::80][:128],
        ),
    }.items():
        ours, plain, cosine = in_a_fresh_process(_in_turns, *arguments)
        side = Side(ours, remark=f"least cosine {cosine:.6f}")
        compare(work, side, {"a plain loop": Side(plain)}, 1.5)
