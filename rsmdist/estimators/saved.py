"""An exported model: the whole pipeline from raw files to labels, in one folder without pickles."""

import json
import os
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import safetensors.numpy
import scipy.sparse as sp

from rsmdist.data.dataset import as_columns, digest_of
from rsmdist.data.inputs import Expected, as_list
from rsmdist.data.locations import read_file, write_atomically
from rsmdist.errors import InputError, counted, some
from rsmdist.features.encoders import check_installed
from rsmdist.metrics.calibration import probabilities
from rsmdist.plugins import NO_TRUST, Trust
from rsmdist.records import Record, section, split

if TYPE_CHECKING:
    import torch

    from rsmdist.models.model import Model

FORMAT = 4  # an earlier reader would pass over all but one of a blend's models
SETTINGS, WEIGHTS = "model.json", "model.safetensors"
TOPICS, SHEET = "topics.json", "topics.png"  # show rows of the data, and the model needs neither
BLOCK = 4096  # inputs whose counts exist at one time
SCORES = 2**19  # that exist at one time, with their probabilities
BLANK = {"text": "no known word", "images": "no descriptors", "counts": "no counts"}


@dataclass
class SavedModel:
    """Inputs are images (paths, bytes or pixels), documents (paths, bytes or texts), or counts.

    `record` holds `model.*`, `features.NUMBER.*` for each counter, and `sources`: for each block of
    columns its counter, and what it counts.
    """

    record: Record
    device_name: str = "cpu"
    trust: Trust = NO_TRUST

    @property
    def classes(self) -> list[str]:
        return self.record["classes"]

    @property
    def medium(self) -> str:
        """`images`, `text` or `counts`."""
        return self.record["medium"]

    @property
    def classifies(self) -> bool:
        return len(self.record["model.steps"]) > self.record["model.encoder"]

    @cached_property
    def topics(self) -> list[dict[str, Any]]:
        """Each one's name, its `size` in training rows and its words; none for a classifier."""
        record, found = self.record, []
        terms = record.get("features.1.vocabulary") if self.medium == "text" else None
        for number, columns in enumerate(record.get("topic.words", ())):
            words = [terms[i] if terms else str(i) for i in columns]
            name = f"{number + 1}: {' '.join(words[:3])}" if terms else f"topic {number + 1}"
            found.append({"topic": name, "size": record["topic.sizes"][number], "words": words})
        return found

    @property
    def outputs(self) -> list[str]:
        """What the columns of its scores stand for: classes, or topics."""
        return self.classes if self.classifies else [own["topic"] for own in self.topics]

    @property
    def about(self) -> dict[str, Any]:
        """The sweep, params and scores that it came from."""
        return self.record["about"]

    @property
    def code(self) -> list[dict[str, Any]]:
        """The user's own parts, as they are stored."""
        return [own for name, own in self.record.items() if name.endswith(".code")]

    @property
    def expected(self) -> Expected:
        record = self.record
        captioned = self.medium != "counts" and any(n == "caption" for _, n in record["sources"])
        columns = as_columns(record["columns"])
        reading = columns, record.get("encoding"), record.get("from_table", False)
        rest = captioned, record.get("width", 0), record.get("label_separator")
        return Expected(self.medium, *reading, *rest)

    def predict(self, inputs: Any, captions: Sequence[str] | None = None) -> list[Any]:
        """Each input's class, or its list of classes or topics if it can have several."""
        labels = [row for scores in self._warning(inputs, captions) for row in self.labels(scores)]
        return labels if "thresholds" in self.record else [row[0] for row in labels]

    def decision_function(self, inputs: Any, captions: Sequence[str] | None = None) -> np.ndarray:
        """(inputs, classes) scores. Larger is likelier; they are logits, not probabilities."""
        return np.concatenate([*self._warning(inputs, captions)])

    def predict_proba(self, inputs: Any, captions: Sequence[str] | None = None) -> np.ndarray:
        """(inputs, classes) probabilities. With one class for each input, a row's add up to 1."""
        if self.topics:
            raise InputError(
                "Topics have no probabilities. decision_function gives their strengths."
            )
        if self.classifies and not self.calibrated:
            raise InputError("An earlier release exported this model. Export it again.")
        return self.probabilities(np.concatenate([*self._warning(inputs, captions)]))

    @property
    def calibrated(self) -> bool:
        return "calibration" in self.record

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """No column at all, unless the model is `calibrated`."""
        if not self.calibrated:
            return scores[:, :0]
        return probabilities(scores, self.record["calibration"], self.record.get("bend", 0.0))

    def scored(
        self, inputs: Any, captions: Sequence[str] | None = None
    ) -> Iterator[tuple[np.ndarray, list[str]]]:
        """Block by block: the scores, and for each row a warning if they rest on nothing in it."""
        if not self.outputs:
            raise InputError(
                "This model was trained without an output layer. It gives codes and searches, but no labels."
            )
        step = max(1, SCORES // len(self.outputs))
        for block in self._blocks(inputs, captions):
            for counts in (block[top : top + step] for top in range(0, block.shape[0] or 1, step)):
                blank = (abs(counts).sum(1) == 0).tolist()
                yield self._scores(counts), [BLANK[self.medium] * row for row in blank]

    def doubt(self, rows: str) -> str:
        """What to say of rows with a warning."""
        if self.classifies:
            return f"The labels of {rows} are mere guesses"
        return f"There are no topics for {rows}"

    def _scores(self, counts: sp.csr_array) -> np.ndarray:
        if self.classifies:
            return self._model.scores(counts)
        return self._strengths(self._model.codes(counts), counts)

    def _strengths(self, codes: Any, counts: sp.csr_array) -> np.ndarray:
        from rsmdist.models.topics import strengths

        return strengths(section("topic", self.record), codes, counts)

    def codes_and_topics(
        self, inputs: Any, captions: Sequence[str] | None = None
    ) -> Iterator[tuple[np.ndarray, list[str]]]:
        """Row by row, from one reading of the inputs."""
        for counts in self._blocks(inputs, captions):
            codes = self._model.codes(counts)
            yield from zip(codes, self.labels(self._strengths(codes, counts)), strict=True)

    def _warning(self, inputs: Any, captions: Sequence[str] | None) -> Iterator[np.ndarray]:
        marks: list[str] = []
        for scores, own in self.scored(inputs, captions):
            marks += own
            yield scores
        if rows := [str(row) for row, mark in enumerate(marks) if mark]:
            doubt = self.doubt(f"{counted(len(rows), 'input')} with {BLANK[self.medium]}")
            warnings.warn(f"{doubt}. Counted from 0: {some(rows)}.", stacklevel=3)

    def transform(
        self, inputs: Any, captions: Sequence[str] | None = None
    ) -> np.ndarray | sp.csr_array:
        """The codes: the top hidden layer, or for a linear baseline its sparse weighted counts."""
        parts = [self._model.codes(counts) for counts in self._blocks(inputs, captions)]
        return sp.vstack(parts, format="csr") if sp.issparse(parts[0]) else np.concatenate(parts)

    def embed(self, inputs: Any, captions: Sequence[str] | None = None) -> np.ndarray:
        """The pretrained encoder's vectors."""
        if (start := self.record.get("embedding.start")) is None:
            raise InputError("This model has no embedding. features.encoder gives it one.")
        stop = start + len(self.record["embedding.middle"])
        return np.vstack([own[:, start:stop].toarray() for own in self._blocks(inputs, captions)])

    @property
    def has_encoder(self) -> bool:
        return any(
            name.startswith("features.") and name.endswith(".encoder") for name in self.record
        )

    def labels(self, scores: np.ndarray) -> list[list[str]]:
        """The classes that each row of scores stands for, the highest score first."""
        if "thresholds" not in self.record:
            return [[self.classes[best]] for best in scores.argmax(1)]
        present = map(np.flatnonzero, scores > self.record["thresholds"])
        orders = (own[np.argsort(-row[own])] for row, own in zip(scores, present, strict=True))
        names = self.outputs
        return [[names[i] for i in order] for order in orders]

    def counts(self, inputs: Any, captions: Sequence[str] | None = None) -> sp.csr_array:
        """The inputs' words, as the model gets them."""
        return sp.vstack(list(self._blocks(inputs, captions)), format="csr")

    @cached_property
    def checksum(self) -> str:
        known = self.record.get("checksum")
        return known or digest_of(safetensors.numpy.save(split(self.record)[0]))

    def save(self, folder: str | os.PathLike) -> None:
        folder = Path(folder).expanduser()
        arrays, rest = split(self.record)
        if (folder / SETTINGS).is_file() and holds_another(folder, self):
            for name in (TOPICS, SHEET):
                (folder / name).unlink(missing_ok=True)
        write_atomically(folder / WEIGHTS, safetensors.numpy.save(arrays))
        settings = rest | {"format": FORMAT, "checksum": self.checksum}
        write_atomically(folder / SETTINGS, json.dumps(settings, indent=1).encode())

    @classmethod
    def load(
        cls, folder: str | os.PathLike, device: str = "cpu", trust: Collection[str] = ()
    ) -> Self:
        """Open a folder that `rsmdist export` wrote. Of its own code, only what `trust` names may run."""
        path = Path(folder).expanduser()
        try:
            settings = json.loads((path / SETTINGS).read_bytes())
            weights = (path / WEIGHTS).read_bytes()
            if settings["format"] > FORMAT:
                raise InputError(f"{folder} was exported by a newer rsmdist. Upgrade to use it.")
            if settings["checksum"] != digest_of(weights):
                raise InputError(f"{path / WEIGHTS} is damaged. Export the model again.")
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{folder} is not an exported model. `rsmdist export NAME DIR` writes one."
            ) from error
        trusted = Trust([trust] if isinstance(trust, str) else list(trust), str(path.absolute()))
        model = cls(settings | safetensors.numpy.load(weights), device, trusted)
        trusted.admit(*model.code)
        if model.has_encoder:
            check_installed()
        return model

    @cached_property
    def _device(self) -> "torch.device":
        from rsmdist.kernels.devices import device_named

        return device_named(self.device_name)

    @cached_property
    def _model(self) -> "Model":
        from rsmdist.models.model import Model

        return Model.from_state(section("model", self.record), self._device, self.trust)

    def _blocks(self, inputs: Any, captions: Sequence[str] | None) -> Iterable[sp.csr_array]:
        if self.medium == "counts":
            matrix = self._checked(inputs)
            yield from (matrix[top : top + BLOCK] for top in range(0, matrix.shape[0] or 1, BLOCK))
            return
        inputs = [inputs] if isinstance(inputs, str | bytes | os.PathLike) else as_list(inputs)
        captions = [""] * len(inputs) if captions is None else list(captions)
        if not inputs or len(captions) != len(inputs):
            raise InputError("Give at least one input, and either no captions or one for each.")
        for top in range(0, len(inputs), BLOCK):
            yield self._count(inputs[top : top + BLOCK], captions[top : top + BLOCK])

    def _count(self, inputs: list[Any], captions: list[str]) -> sp.csr_array:
        from rsmdist.features.counters import ImageCounter, TextCounter, TextEmbedder

        sources = self.record["sources"]
        parts: dict[tuple[int, str], sp.csr_array] = {}
        for counter in sorted({counter for counter, _ in sources}):
            state = section(f"features.{counter}", self.record)
            names = [name for c, name in sources if c == counter]
            if "centres" in state:
                images = ImageCounter.from_state(state, self.trust)
                matrices = images.counts(inputs, names, self._device)
            elif "reading" in state:
                embedder = TextEmbedder.from_state(state)
                matrices = [embedder.counts(map(_document, inputs), str(self._device))]
            else:
                texts = (captions if n == "caption" else map(_document, inputs) for n in names)
                matrices = [*map(TextCounter.from_state(state).counts, texts)]
            parts |= {(counter, name): matrix for name, matrix in zip(names, matrices, strict=True)}
        return sp.hstack([parts[counter, name] for counter, name in sources], format="csr")

    def _checked(self, counts: Any) -> sp.csr_array:
        width = self.record["width"]
        try:
            matrix = sp.csr_array(counts, dtype=np.float32)
        except (ValueError, TypeError) as error:
            raise InputError(
                f"This model takes a matrix of counts with {width} columns."
            ) from error
        usable = (np.isfinite(matrix.data) & (matrix.data >= 0)).all()
        if matrix.shape[1:] != (width,) or not usable:
            raise InputError(
                f"This model takes counts with {width} columns that are not negative, but got the shape {matrix.shape}."
            )
        return matrix


def _document(document: Any) -> str | bytes:
    """A `Path` is a file. A string is a file if one has that name, and otherwise the text itself."""
    named = isinstance(document, str) and os.path.isfile(document)
    if named or isinstance(document, os.PathLike):
        document = read_file(os.fspath(document))
    if not isinstance(document, str | bytes):
        raise InputError(f"A document must be a text, bytes or a path, not {document!r}.")
    return document


def holds_another(folder: Path, model: SavedModel) -> bool:
    """Whether saving `model` there would overwrite something else."""
    if (folder / WEIGHTS).exists():
        return digest_of((folder / WEIGHTS).read_bytes()) != model.checksum
    return (folder / SETTINGS).exists()


load_model = SavedModel.load
