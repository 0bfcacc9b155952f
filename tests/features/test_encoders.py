"""Pretrained encoders, against a plain use of `transformers`."""

import json
import pickle
import shutil

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import rsmdist
from rsmdist.features import loading
from rsmdist.features.encoders import USUAL, find_encoder
from rsmdist.features.pretrained import Pretrained
from rsmdist.features.sentences import embed
from rsmdist.features.settings import Tokenizing
from tests.encoders import sentence_encoder, vision_encoder
from tests.samples import tickets

PIXELS = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@pytest.mark.parametrize("family", ["dinov2", "vit", "resnet"])
def test_patches_are_the_networks_own_in_their_places(tmp_path, family):
    found = find_encoder(str(vision_encoder(tmp_path, family)), "images")
    ours = Pretrained(side=64).describe_on("cpu", PIXELS, found.weights)
    values = torch.tensor((PIXELS / 255 - [0.4, 0.5, 0.6]) / [0.2, 0.25, 0.3]).float()
    more = {"interpolate_pos_encoding": True} if family == "vit" else {}
    network = transformers.AutoModel.from_pretrained(tmp_path)
    states = network(values.permute(2, 0, 1)[None], **more).last_hidden_state[0].detach().numpy()
    patches = states.reshape(16, -1).T if family == "resnet" else states[1:]
    pooled = [*map(unit, [states[0]] * (family != "resnet") + [patches.mean(0)])]
    assert (unit(ours.descriptors - 128.0) * unit(patches)).sum(1).min() > 0.99
    assert ours.vector @ unit(np.concatenate(pooled)) > 0.995 and len(ours.vector) == found.width
    assert ours.positions[[0, 1, 8]].tolist() == [[16, 16], [48, 16], [16, 48]]


def test_an_encoder_that_drops_patches_is_refused(tmp_path):
    weights = find_encoder(str(vision_encoder(tmp_path, "vit_mae")), "images").weights
    with pytest.raises(rsmdist.InputError, match="each of its patches"):
        Pretrained(side=32).describe_on("cpu", PIXELS, weights)


def test_a_pickled_estimator_holds_its_encoder(tmp_path):
    words = rsmdist.TextWords(encoder=sentence_encoder(tmp_path / "own", seed=5))
    wanted, pickled = words.fit_transform(["tax box"]), pickle.dumps(words)
    shutil.rmtree(tmp_path / "own")
    loading._loaded.clear()
    assert (pickle.loads(pickled).transform(["tax box"]) != wanted).nnz == 0


def test_many_patches_are_averaged_to_fit(tmp_path):
    found = find_encoder(str(vision_encoder(tmp_path, hidden_size=256)), "images")
    ours = Pretrained(side=256).describe_on("cpu", PIXELS, found.weights)
    assert 100_000 < sum(own.nbytes for own in (*ours, ours.vector)) <= 150_000


def test_a_document_is_read_whole_and_alone(tmp_path):
    weights = find_encoder(str(sentence_encoder(tmp_path)), "text").weights
    text, network = tickets(1)[0][0], transformers.AutoModel.from_pretrained(tmp_path)
    numbers = json.loads((tmp_path / "tokenizer.json").read_text())["model"]["vocab"]
    tokens, wanted = [numbers[word] for word in text.split()], 0
    for piece in ([2, *tokens[top : top + 10], 3] for top in (0, 10, 20)):
        states = network(torch.tensor([piece])).last_hidden_state[0].detach().numpy()
        wanted += len(piece) * unit(states.mean(0))
    texts = [text, " ", "tax \ud800", f"From: a\nTo: b\n\n{text}\n> tax".encode()]
    found = embed(texts, Tokenizing(strip_headers=True, strip_quotes=True), weights)
    np.testing.assert_allclose(found[[0, 3]], [unit(wanted)] * 2, atol=0.01)
    assert not found[1].any() and found[2].any()


def test_a_configuration_cannot_bring_code(tmp_path):
    config = json.loads((file := sentence_encoder(tmp_path) / "config.json").read_text())
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config |= {"auto_map": {"AutoModel": "own.Model"}, "_attn_implementation_internal": "a/b"}
    file.write_text(json.dumps(config))
    assert embed(["tax"], Tokenizing(), find_encoder(str(tmp_path), "text").weights).any()
    assert not (tmp_path / "ran").exists()


def test_what_is_no_encoder_is_named(tmp_path, monkeypatch):
    config = json.loads((file := sentence_encoder(tmp_path) / "config.json").read_text())
    with pytest.raises(rsmdist.InputError, match="no preprocessor_config.json"):
        find_encoder(str(tmp_path), "images")
    file.write_text(json.dumps(config | {"num_hidden_layers": 2}))
    with pytest.raises(rsmdist.InputError, match="lacks weights"):
        embed(["tax"], Tokenizing(), find_encoder(str(tmp_path), "text").weights)
    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(rsmdist.InputError, match="no model.safetensors"):
        find_encoder(str(tmp_path), "text")
    with pytest.raises(rsmdist.InputError, match="is not a folder"):
        find_encoder(str(tmp_path / "gone"), "text")
    monkeypatch.setattr("rsmdist.features.encoders.is_installed", lambda: False)
    with pytest.raises(rsmdist.InputError, match=r"\.\[pretrained\]"):
        find_encoder(USUAL["text"], "text")


@pytest.mark.slow
def test_real_encoders_know_what_is_alike():
    from skimage import data

    try:
        text, vision = (find_encoder(USUAL[medium], medium) for medium in ("text", "images"))
    except rsmdist.InputError:
        pytest.skip("needs the Hugging Face hub, or its cache")
    sentences = "My card was charged twice", "I paid double", "The parcel is late"
    first, alike, other = embed(sentences, Tokenizing(), text.weights).astype(float)
    assert first @ alike > first @ other + 0.2
    cat = Image.fromarray(data.chelsea())
    pictures = map(np.asarray, (cat, cat.rotate(20), data.coffee()))
    found = Pretrained().describe_all("cpu", pictures, vision.weights)
    first, alike, other = (own.vector.astype(float) for own in found)
    assert first @ alike > first @ other + 0.4
