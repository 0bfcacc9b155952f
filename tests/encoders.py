"""Real architectures at a tiny size, with seeded weights, as folders."""

import json

import numpy as np
import torch

from tests.samples import FILLER, TOPICS

SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


def _save(family, settings, folder, seed):
    """The same bytes on every CPU and with every release of the libraries."""
    from transformers import AutoConfig, AutoModel

    network = AutoModel.from_config(AutoConfig.for_model(family, **settings))
    rng = np.random.default_rng(seed)
    for name, own in sorted(network.named_parameters()):
        if own.ndim > 1:
            scale = 32 if "word" in name else 256
            own.data = torch.tensor(rng.integers(-16, 17, own.shape) / scale, dtype=own.dtype)
    network.save_pretrained(folder)
    (folder / "config.json").write_text(json.dumps({"model_type": family} | settings))


def vision_encoder(folder, family="dinov2", seed=0, **more):
    settings = SMALL | {"image_size": 32, "patch_size": 8, "intermediate_size": 16}
    if family == "resnet":
        settings = {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]}
    _save(family, settings | more, folder, seed)
    usual = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.25, 0.3]}
    (folder / "preprocessor_config.json").write_text(json.dumps(usual))
    return folder


def sentence_encoder(folder, seed=0):
    """Its pieces hold ten words."""
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *" ".join([*TOPICS.values(), FILLER]).split()]
    _save("bert", SMALL | {"vocab_size": len(words), "intermediate_size": 16}, folder, seed)
    tokenizer = Tokenizer(models.WordLevel({w: i for i, w in enumerate(words)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 12}')
    return folder
