"""Real architectures at a tiny size, with seeded weights, as folders."""

import json

import torch

from tests.samples import FILLER, TOPICS

SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


def vision_encoder(folder, family="dinov2", seed=0, **more):
    from transformers import AutoConfig, AutoModel

    settings = SMALL | {"image_size": 32, "patch_size": 8, "intermediate_size": 16}
    if family == "resnet":
        settings = {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]}
    torch.manual_seed(seed)
    AutoModel.from_config(AutoConfig.for_model(family, **settings | more)).save_pretrained(folder)
    usual = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.25, 0.3]}
    (folder / "preprocessor_config.json").write_text(json.dumps(usual))
    return folder


def sentence_encoder(folder, seed=0):
    """Its pieces hold ten words."""
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import BertConfig, BertModel

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *" ".join([*TOPICS.values(), FILLER]).split()]
    torch.manual_seed(seed)
    config = BertConfig(vocab_size=len(words), intermediate_size=16, **SMALL)
    BertModel(config).save_pretrained(folder)
    tokenizer = Tokenizer(models.WordLevel({w: i for i, w in enumerate(words)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 12}')
    return folder
