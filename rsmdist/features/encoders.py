"""Finding a pretrained encoder's files. Loads no heavy library, and runs nothing that it finds."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rsmdist.errors import InputError
from rsmdist.records import Record
from rsmdist.settings import Settings, setting

EMBEDDING = "embedding"  # the source of an encoder's vectors
CONFIG, WEIGHTS = "config.json", "model.safetensors"
PICTURES, TOKENIZER = "preprocessor_config.json", "tokenizer.json"
POOLING, SENTENCES = "1_Pooling/config.json", "sentence_bert_config.json"
NEEDED = {"images": (CONFIG, WEIGHTS, PICTURES), "text": (CONFIG, WEIGHTS, TOKENIZER)}
OPTIONAL = {"images": (), "text": (POOLING, SENTENCES)}
USUAL = {"images": "facebook/dinov2-small", "text": "sentence-transformers/all-MiniLM-L6-v2"}


class Embedding(Settings):
    section, stage = "features", "descriptors"

    encoder: str | None = setting(
        "A [pretrained encoder](encoders.md): a name on the Hugging Face hub, or a folder. For `pretrained` by default `facebook/dinov2-small`, and for `text` by default `none`.",
        default=None,
    )


class Weights(NamedTuple):
    """An encoder, wherever it lies. A process that has loaded this digest does not read it again."""

    digest: str
    read: Callable[[], Record]  # each file's bytes, as an array


@dataclass(frozen=True)
class Found:
    name: str  # on the hub, or the folder's whole path
    folder: Path
    files: Sequence[str]
    digest: str
    width: int  # of the embedding

    def read(self) -> Record:
        return {name: np.fromfile(self.folder / name, np.uint8) for name in self.files}

    @property
    def weights(self) -> Weights:
        """With the bytes themselves, so that a pickled estimator does not depend on the folder."""
        return Weights(self.digest, self.read().copy)


def is_installed() -> bool:
    return bool(find_spec("transformers"))


def check_installed() -> None:
    if not is_installed():
        raise InputError(
            "A pretrained encoder needs the extra `pretrained`. In rsmdist's folder, run: "
            "pip install '.[pretrained]'"
        )


def find_encoder(name: str, medium: str, folders: Sequence[Path] = (Path(),)) -> Found:
    """A folder beside one of `folders` comes before a name on the hub."""
    check_installed()
    local = next((own for f in folders if (own := f / Path(name).expanduser()).is_dir()), None)
    if not local and (name.startswith((".", "~")) or Path(name).is_absolute()):
        raise InputError(f"features.encoder: {name} is not a folder.")
    folder = local.resolve() if local else _fetched(name, medium)
    if lacking := _lacking(folder, medium):
        raise InputError(
            f"{name} has no {' and no '.join(lacking)}, which an encoder for {medium} needs. "
            f"One that has is {USUAL[medium]}."
        )
    files = [own for own in NEEDED[medium] + OPTIONAL[medium] if (folder / own).is_file()]
    digest = hashlib.sha256()
    for file in files:
        with open(folder / file, "rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    try:
        settings = {n: json.loads((folder / n).read_bytes()) for n in files if n != WEIGHTS}
    except ValueError as error:
        raise InputError(f"A JSON file in {folder} is damaged: {error}") from error
    modes = {n for n, on in settings.get(POOLING, {}).items() if n.startswith("pooling") and on}
    if others := modes - {"pooling_mode_cls_token", "pooling_mode_mean_tokens"}:
        raise InputError(f"{name} has {min(others)}. Only the mean and the class token work here.")
    try:
        width = _width(settings[CONFIG], medium)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"The {CONFIG} of {name} is not that of a plain encoder, as {USUAL[medium]} is."
        ) from error
    return Found(str(folder) if local else name, folder, files, digest.hexdigest()[:24], width)


def _lacking(folder: Path, medium: str) -> list[str]:
    return [name for name in NEEDED[medium] if not (folder / name).is_file()]


def _fetched(name: str, medium: str) -> Path:
    """A copy in the hub's cache is used as it is, so that results stay and no network is needed."""
    from huggingface_hub import constants, snapshot_download

    # Its HTTP client overflows on a timeout of weeks, which is how some say "wait for ever".
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 86_400)
    wanted: Any = {"allow_patterns": [*NEEDED[medium], *OPTIONAL[medium]]}
    with suppress(OSError, ValueError):
        cached = Path(snapshot_download(name, local_files_only=True, **wanted))
        if not _lacking(cached, medium):
            return cached
    try:
        return Path(snapshot_download(name, **wanted))
    except Exception as error:  # the hub's client has kinds of its own
        raise InputError(
            f"features.encoder: {name} is not a folder, and could not be fetched from the Hugging "
            f"Face hub ({type(error).__name__}). Check the name and the network."
        ) from error


def _width(config: dict[str, Any], medium: str) -> int:
    """A vision transformer's has its class token and its mean patch."""
    if config.get("is_encoder_decoder") or not config["model_type"]:
        raise ValueError
    if medium == "text":
        return int(config.get("hidden_size") or config["dim"])
    return int(
        config["hidden_sizes"][-1] if "hidden_sizes" in config else 2 * config["hidden_size"]
    )
