"""Encoding beside a plain batched loop of `transformers`, on one core."""

from functools import partial
from itertools import batched

import numpy as np
import torch
from PIL import Image

from benchmarks.measure import apart, best_of, compare
from benchmarks.topics import posts
from rsmdist.features.encoders import USUAL, find_encoder
from rsmdist.features.pretrained import Pretrained
from rsmdist.features.sentences import embed
from rsmdist.features.settings import Tokenizing

BATCH, PICTURES, POSTS = 32, 32, 96


def _timed(work, inputs):
    work(inputs[:1])
    return best_of(2, work, inputs)


def our_pictures(paths):
    own, weights = Pretrained(), find_encoder(USUAL["images"], "images").weights
    return _timed(lambda some: [*own.describe_all("cpu", map(own.pixels, some), weights)], paths)


def our_texts(texts):
    weights = find_encoder(USUAL["text"], "text").weights
    return _timed(partial(embed, reading=Tokenizing(), weights=weights), texts)


@torch.inference_mode()
def plain_pictures(paths):
    from transformers import AutoModel

    network = AutoModel.from_pretrained(find_encoder(USUAL["images"], "images").folder)

    def work(some):
        for batch in batched(some, BATCH):
            pixels = [Image.open(path).convert("RGB").resize((224, 224)) for path in batch]
            network((torch.tensor(np.stack(pixels)).permute(0, 3, 1, 2) / 255 - 0.45) / 0.225)

    return _timed(work, paths)


@torch.inference_mode()
def plain_texts(texts):
    """It reads the same pieces as we do, in their order."""
    from transformers import AutoModel, AutoTokenizer

    folder = find_encoder(USUAL["text"], "text").folder
    network, tokenizer = AutoModel.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)

    def work(some):
        found = tokenizer(some, truncation=True, max_length=256, return_overflowing_tokens=True)
        for batch in batched(found["input_ids"], BATCH):
            network(**tokenizer.pad({"input_ids": [*batch]}, return_tensors="pt"))

    return _timed(work, texts)


def main(voc):
    paths, texts = sorted(voc.glob("JPEGImages/*.jpg"))[:PICTURES], posts()[::100][:POSTS]
    for work, ours, plain, inputs in (
        (f"{PICTURES} VOC pictures, `dinov2-small`", our_pictures, plain_pictures, paths),
        (f"{POSTS} whole posts, `all-MiniLM-L6-v2`", our_texts, plain_texts, texts),
    ):
        compare(work, apart(ours, inputs), {"a plain loop": apart(plain, inputs)}, 1.5)
